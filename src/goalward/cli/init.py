"""`goalward init`: write goalward.toml from what the repository shows."""

import sys
from typing import get_args

import click

from goalward import agents
from goalward.cli.common import json_option, print_json, say
from goalward.commands.init import NOTES, SETTINGS, Survey, survey, write_missing
from goalward.policy.records import Role
from goalward.store.settings import Settings


@click.command()
@click.option("-y", "--yes", is_flag=True, help="Ask nothing, and write AGENTS.md too if there is none.")
@json_option
def init(yes: bool, as_json: bool) -> None:
    """Write a first goalward.toml for this repository.

    It fills in the test and lint commands that it finds. Existing files are left as they are.

    \b
    Example:
      goalward init
    """
    found = survey()
    may_ask = not (yes or as_json) and sys.stdin.isatty() and sys.stdout.isatty()
    roles = {}
    if may_ask and found.lacks(SETTINGS):
        roles = _pick_roles(found.agents, found.settings)
    with_notes = found.lacks(NOTES) and _wants_notes(yes, may_ask)
    written = write_missing(found, roles, with_notes)  # only now, so that leaving the questions leaves nothing
    if as_json:
        print_json({"written": written, "checks": found.checks, "agents": found.agents})
    else:
        _report(found, written, was_asked=may_ask)


def _wants_notes(yes: bool, may_ask: bool) -> bool:
    if may_ask:
        return click.confirm("Write an AGENTS.md, which tells agents how to test?", default=True)
    return yes


def _report(found: Survey, written: list[str], was_asked: bool) -> None:
    say(f"Wrote {found.root / SETTINGS}" if SETTINGS in written else "Kept your goalward.toml as it is.")
    say(f"  Checks found: {'; '.join(found.checks) or 'none'}")
    say(f"  Agents found: {', '.join(found.agents) or 'none; install one of ' + ', '.join(agents.BUILT_IN)}")
    if NOTES in written:
        say("Wrote AGENTS.md. Add your conventions and commit it: agents see only what is committed.")
    elif not was_asked and found.lacks(NOTES):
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
