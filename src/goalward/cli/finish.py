"""`merge` and `pr`."""

import click

from goalward.cli.common import goal_option, json_option, print_json, require_posix, say
from goalward.system.goals import Goal
from goalward.system.settings import load_settings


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


@click.command()
@click.option("--base", metavar="BRANCH", help="What to merge into. [default: the branch that the goal started from]")
@click.option("--draft", is_flag=True, help="Open it as a draft.")
@goal_option
@json_option
def pr(base: str | None, draft: bool, name: str | None, as_json: bool) -> None:
    """Push a done goal's branch and open a pull request with the proof's summary. It is safe to repeat.

    \b
    Example:
      goalward pr --draft
    """
    require_posix()
    from goalward.engine.publishing import open_pull_request

    goal = Goal.find(name)
    pull = open_pull_request(goal, load_settings(goal.repo.root), base, draft)
    what = "Opened" if pull.created else "Pushed to the open pull request"
    print_json(pull) if as_json else say(f"✓ {what} {pull.url}")
