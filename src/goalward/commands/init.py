"""`init`: what a repository shows about itself, and the files that are written from that."""

import os
from pathlib import Path

from msgspec import Struct

from goalward import agents
from goalward.commands.starter_files import agent_notes, settings_text
from goalward.git.repo import Repo
from goalward.projects import propose_checks
from goalward.store.settings import Settings
from goalward.store.settings_file import load_settings

SETTINGS = "goalward.toml"
NOTES = "AGENTS.md"


class Survey(Struct, frozen=True):
    """What was found in the repository and on this machine."""

    root: Path
    settings: Settings
    checks: list[str]
    agents: list[str]

    def lacks(self, name: str) -> bool:
        """Whether the repository has no such file. A broken link counts as one, and is left alone."""
        return not os.path.lexists(self.root / name)


def survey() -> Survey:
    """Look at the repository around the current folder, which is made if there is none."""
    root = Repo.find(Path.cwd(), create=True).root
    settings = load_settings(root)
    return Survey(root, settings, propose_checks(root), agents.installed(settings))


def write_missing(found: Survey, roles: dict[str, list[str]], with_notes: bool) -> list[str]:
    """Write the files that the repository lacks, and return their names."""
    texts = {}
    if found.lacks(SETTINGS):
        texts[SETTINGS] = settings_text(found.checks, roles, found.settings)
    if with_notes and found.lacks(NOTES):
        texts[NOTES] = agent_notes(found.root.name, found.checks)
    for name, text in texts.items():
        with (found.root / name).open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    return list(texts)
