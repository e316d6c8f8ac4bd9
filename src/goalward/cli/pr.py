"""`goalward pr`."""

from functools import partial

import click

from goalward.cli.common import Count, Duration, goal_option, json_option, print_json, require_posix, say, show
from goalward.errors import UserError
from goalward.store.goals import Goal
from goalward.store.settings_file import load_settings

ROUNDS = 5
WAIT = 2 * 3600  # longer than GitHub's hourly rate limit can last


@click.command()
@click.option(
    "--base",
    metavar="BRANCH",
    help="Open the pull request against this branch. [default: the one that the goal started from]",
)
@click.option("--draft", is_flag=True, help="Open the pull request as a draft.")
@click.option(
    "--follow",
    is_flag=True,
    help="Stay with the pull request: fix failing CI and conflicts, and act on reviews. It never merges.",
)
@click.option(
    "--rounds",
    type=Count(least=0),
    help="With --follow, make at most this many rounds of changes to a pull request. [default: 5]",
)
@click.option(
    "--wait", type=Duration(), help="With --follow, wait at most this long at a time for CI or GitHub. [default: 2h]"
)
@click.option("--stay", type=Duration(), help="With --follow, watch for comments this long, even if CI passes sooner.")
@click.option("--all", "every_goal", is_flag=True, help="Do this for every goal that is done.")
@goal_option
@json_option
def pr(
    base: str | None,
    draft: bool,
    follow: bool,
    rounds: int | None,
    wait: float | None,
    stay: float | None,
    every_goal: bool,
    name: str | None,
    as_json: bool,
) -> int:
    """Open a GitHub pull request for a goal that is done.

    It pushes the goal's branch, and puts a summary of the proof in the description. It is safe to repeat.

    \b
    Examples:
      goalward pr --draft
      goalward pr --all --follow --stay 8h
    """
    require_posix()
    if not follow and (rounds, wait, stay) != (None, None, None):
        raise UserError("--rounds, --wait and --stay work only with --follow.", "Add it: goalward pr --follow")
    if every_goal and name:
        raise UserError("--all is for every goal, and -g for one.", "Leave one of them out.")
    from goalward.commands import pull_requests
    from goalward.commands.follow.follower import Limits
    from goalward.commands.pr import open_pull_request

    if not follow and not every_goal:
        goal = Goal.find(name)
        pull = open_pull_request(goal, load_settings(goal.repo.root), base, draft)
        show(as_json, pull, pull.message)
        return 0

    limits = Limits(ROUNDS if rounds is None else rounds, wait or WAIT, stay or 0) if follow else None
    request = pull_requests.Request(base, draft, limits)
    tell = partial(say, err=True)
    if every_goal:
        results = pull_requests.for_all_goals(request, tell)
    else:
        results = [pull_requests.for_one_goal(Goal.find(name), request, tell)]
    if as_json:
        print_json({"pull_requests": results} if every_goal else results[0])
    else:
        say(pull_requests.summary(results))
    return pull_requests.exit_status(results)
