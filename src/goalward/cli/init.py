"""`goalward init`: write goalward.toml from what the repository shows."""

import os
import sys
from pathlib import Path
from typing import get_args

import click

from goalward import agents
from goalward.cli.common import json_option, print_json, say
from goalward.git.repo import Repo
from goalward.policy.records import Role
from goalward.projects import propose_checks
from goalward.projects.starter import agent_notes, settings_text
from goalward.store.settings import Settings
from goalward.store.settings_file import load_settings

SETTINGS = "goalward.toml"
NOTES = "AGENTS.md"


@click.command()
@click.option("-y", "--yes", is_flag=True, help="Ask nothing, and write AGENTS.md too if there is none.")
@json_option
def init(yes: bool, as_json: bool) -> None:
    """Write goalward.toml from what the repository shows. Existing files are left as they are.

    \b
    Example:
      goalward init
    """
    root = Repo.find(Path.cwd(), create=True).root
    settings = load_settings(root)
    checks = propose_checks(root)
    found = agents.installed(settings)
    may_ask = not (yes or as_json) and sys.stdin.isatty() and sys.stdout.isatty()
    texts: dict[str, str] = {}
    if not os.path.lexists(root / SETTINGS):
        roles = _pick_roles(found, settings) if may_ask else {}
        texts[SETTINGS] = settings_text(checks, roles, settings)
    if not os.path.lexists(root / NOTES) and _wants_notes(yes, may_ask):
        texts[NOTES] = agent_notes(root.name, checks)
    for name, text in texts.items():  # only now, so that leaving the questions leaves nothing half made
        with (root / name).open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    if as_json:
        print_json({"written": list(texts), "checks": checks, "agents": found})
    else:
        _report(root, list(texts), checks, found, was_asked=may_ask)


def _wants_notes(yes: bool, may_ask: bool) -> bool:
    if may_ask:
        return click.confirm("Write an AGENTS.md, which tells agents how to test?", default=True)
    return yes


def _report(root: Path, written: list[str], checks: list[str], found: list[str], was_asked: bool) -> None:
    say(f"Wrote {root / SETTINGS}" if SETTINGS in written else "Kept your goalward.toml as it is.")
    say(f"  Checks found: {'; '.join(checks) or 'none'}")
    say(f"  Agents found: {', '.join(found) or 'none; install one of ' + ', '.join(agents.BUILT_IN)}")
    if NOTES in written:
        say("Wrote AGENTS.md. Add your conventions and commit it: agents see only what is committed.")
    elif not was_asked and not os.path.lexists(root / NOTES):
        say("There is no AGENTS.md. To start one: goalward init --yes")
    say('Next: goalward run "Your goal"')


def _pick_roles(found: list[str], settings: Settings) -> dict[str, list[str]]:
    """Ask who is to do each role. The answer is empty if the user leaves that to the defaults."""
    if not found or not click.confirm(f"Found {', '.join(found)}. Choose agents and models by role?"):
        return {}
    say("Name agents in order of preference. An empty model or effort is the CLI's own default.")
    roles: dict[str, list[str]] = {}
    for role in get_args(Role):
        usual = [entry.partition(":")[0] for entry in settings.roles.get(role, ())] or found
        names = click.prompt(role.title(), ", ".join(usual), value_proc=lambda answer: _names(answer, found))
        roles[role] = [_pick_model(name, role) for name in names]
    return roles


def _names(answer: str, found: list[str]) -> list[str]:
    names = list(dict.fromkeys(answer.replace(",", " ").split()))
    if not names or not set(names) <= set(found):
        raise click.BadParameter(f"choose from {', '.join(found)}")
    return names


def _pick_model(name: str, role: Role) -> str:
    """Ask for an agent's model and effort, and return its entry for `[roles]`."""
    if name not in agents.BUILT_IN:
        return name
    quick_model, least_effort = agents.preset(name, "build", "fast")
    strong_model, most_effort = agents.preset(name, role, "max")
    model = _ask(f"{name} model", quick_model, strong_model)
    effort = ""
    if least_effort and most_effort:  # not every CLI has such a setting
        effort = _ask(f"{name} effort", least_effort, most_effort)
    return f"{name}:{model}:{effort}".rstrip(":")


def _ask(what: str, *examples: str) -> str:
    hint = f" (such as {' or '.join(examples)})" if all(examples) else ""
    return str(click.prompt(f"  {what}{hint}", "", show_default=False)).strip()
