"""The names of goals, tasks and findings, for the shell's Tab key."""

from functools import partial
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.store.goal_folders import names
from goalward.store.goals import Goal
from goalward.views.style import brief


def completing(command: click.Command) -> click.Command:
    """Make a command's parameters complete. All commands give them the same names, so none has to ask for this."""
    for param in command.params:
        kind = _kind(param)
        if kind:
            param.shell_complete = partial(_complete, kind)  # type: ignore[method-assign]
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            completing(subcommand)
    return command


def _kind(param: click.Parameter) -> str | None:
    if "--goal" in param.opts:
        return "goal"
    if isinstance(param, click.Argument) and param.name in ("task", "finding"):
        return param.name
    return None


def _complete(kind: str, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
    try:
        known = _known(kind, ctx.params.get("name"))
    except (UserError, OSError):
        return []
    typed = incomplete.casefold()
    return [CompletionItem(name, help=brief(title, 60)) for name, title in known if name.casefold().startswith(typed)]


def _known(kind: str, goal: str | None) -> list[tuple[str, str]]:
    if kind == "goal":
        return [(name, "") for name in names(Repo.find(Path.cwd()))]
    state = Goal.find(goal).state
    if kind == "task":
        return [(task.id, task.title) for task in state.current.tasks]
    return [(tracked.finding.id, tracked.finding.title) for tracked in state.open_findings()]
