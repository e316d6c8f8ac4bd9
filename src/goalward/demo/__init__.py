"""An example goal in a scratch repository, run by the real engine."""

import json
import sys
from pathlib import Path

from goalward.errors import UserError
from goalward.git.command import run_git
from goalward.git.repo import Repo
from goalward.jobs.sandbox import mechanism

EDITS = Path(__file__).with_name("edits")
GOAL = "Add CSV export"
CHECK = "python3 -m unittest"
REPLAY = "replay"
# The repository must not depend on who the user is, or on how they sign and check their commits.
GIT_SETTINGS = {
    "user.name": "goalward demo",
    "user.email": "demo@example.invalid",
    "commit.gpgsign": "false",
    "core.hooksPath": "/dev/null",
    "core.autocrlf": "false",
}


def create(folder: Path, agent: str | None) -> None:
    """Make the example project. With no agent, its settings name one that replays the bundled edits."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise UserError(f"{folder} is not empty.", "Name a new or empty folder for the demo.")
    run_git(["init", "--quiet", "--initial-branch=main"], folder)
    repo = Repo.find(folder)
    for key, value in GIT_SETTINGS.items():
        repo.git("config", key, value)
    repo.git("apply", str(EDITS / "start.patch"))
    roles = "".join(f"{role} = {json.dumps([agent or REPLAY])}\n" for role in ("plan", "build", "review", "judge"))
    settings = f'checks = []\nsetup = ""\nnotify = []\nreview = "standard"\n\n[roles]\n{roles}'
    if not agent:
        command = json.dumps([sys.executable, "-I", str(Path(__file__).with_name("replay.py"))], ensure_ascii=False)
        settings += f"\n[agents.{REPLAY}]\ncommand = {command}\n"
        # The replay is our own script, so it may run where there is no sandbox. A real agent may not.
        settings += f"\n[sandbox]\nenabled = {json.dumps(bool(mechanism()))}\n"
    (folder / "goalward.toml").write_text(settings, encoding="utf-8")
    repo.git("add", "--all")
    repo.git("commit", "--quiet", "--message", "Add up expenses")
