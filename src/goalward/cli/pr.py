"""`goalward pr`."""

import click

from goalward.cli.common import goal_option, json_option, print_json, require_posix, say
from goalward.store.goals import Goal
from goalward.store.settings_file import load_settings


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
    from goalward.commands.pr import open_pull_request

    goal = Goal.find(name)
    pull = open_pull_request(goal, load_settings(goal.repo.root), base, draft)
    if as_json:
        print_json(pull)
    elif pull.created:
        say(f"✓ Opened {pull.url}")
    else:
        say(f"✓ Pushed to the open pull request {pull.url}")
