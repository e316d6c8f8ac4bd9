"""`goalward watch`."""

import sys

import click

from goalward.cli.common import goal_option, say
from goalward.errors import UserError
from goalward.store.goals import Goal


@click.command()
@goal_option
def watch(name: str | None) -> None:
    """Follow a goal live, and steer it from the keyboard.

    It fills the terminal. Leaving it never stops the run.

    \b
    Example:
      goalward run --detach && goalward watch
    """
    goal = Goal.find(name)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UserError("watch needs a terminal.", "For plain lines: goalward log --follow")
    from goalward.views.status import overview
    from goalward.views.watch import Watch

    Watch(goal).run()
    if goal.folder.exists():
        say(overview(goal, goal.standing()))
