"""`goalward merge`."""

import click

from goalward.cli.common import goal_option, json_option, print_json, require_posix, say
from goalward.store.goals import Goal
from goalward.store.settings_file import load_settings


@click.command()
@goal_option
@json_option
def merge(name: str | None, as_json: bool) -> None:
    """Bring a done goal's branch into yours. If yours has moved, the checks run on the combination first.

    \b
    Example:
      goalward merge
    """
    require_posix()
    from goalward.commands.merge import merge as merge_goal

    goal = Goal.find(name)
    merged = merge_goal(goal, load_settings(goal.repo.root), lambda step: say(step, err=True))
    if as_json:
        print_json(merged)
    else:
        say(f"✓ {merged.message}\n  Free its disk space: goalward clear -g {goal.name}")
