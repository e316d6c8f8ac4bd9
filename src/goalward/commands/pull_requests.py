"""`pr --all` and `pr --follow`: open the pull requests of one or more goals, and follow them by turns."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from goalward.commands.follow.follower import Follower, Limits
from goalward.commands.pr import open_pull_request
from goalward.commands.which_goal import all_goals
from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.github.api import Repository
from goalward.github.errors import Transient
from goalward.github.gh import require_gh
from goalward.github.pulls import read_pull
from goalward.hints import name_goal
from goalward.policy.wording import EXIT_STATUS, Standing, Word
from goalward.store.goals import Goal
from goalward.store.settings_file import load_settings
from goalward.text import count
from goalward.views.merged import merged_into
from goalward.views.notify import notify
from goalward.views.pulls import ended_by
from goalward.views.steps import aimed

SECONDS_PER_LOOK = 20  # a look is about ten requests, and GitHub allows 5,000 an hour


class Request(Struct, frozen=True):
    """The arguments of `pr`."""

    base: str | None
    draft: bool
    follow: Limits | None


class Comment(Struct, frozen=True):
    author: str
    body: str
    url: str


class Result(Struct):
    """What became of one goal's pull request, as `--json` prints it."""

    goal: str
    url: str | None = None
    created: bool = False
    state: Word = "done"
    reason: str = "it is open"
    next: str = "goalward pr --follow"
    rounds: int = 0
    not_acted_on: list[Comment] = []


def exit_status(results: list[Result]) -> int:
    """3 if any pull request waits for the user, or else 1 if any has stopped."""
    return max((EXIT_STATUS[result.state] for result in results), default=0)


def summary(results: list[Result]) -> str:
    lines = []
    for result in results:
        sign = {"done": "✓", "stopped": "✗"}.get(result.state, "!")
        lines += [f"{sign} {result.goal}: {result.reason}", f"  {result.url or 'It has no pull request.'}"]
        if result.not_acted_on:
            lines.append(f"  Not acted on: {count(len(result.not_acted_on), 'comment')} from others")
        lines.append(f"  Next: {result.next}")
    return "\n".join(lines) or "No goal needs a pull request."


def for_one_goal(goal: Goal, request: Request, tell: Callable[[str], None]) -> Result:
    require_gh()
    result = _open(goal, request, tell)
    if request.follow:
        _follow({goal: result}, request.follow, lambda _, line: tell(line))
    return result


def for_all_goals(request: Request, tell: Callable[[str], None]) -> list[Result]:
    """Take every done goal, and every one with an open pull request. One that fails holds up no other."""
    require_gh()
    found = all_goals(Repo.find(Path.cwd()))
    results = [_failed(name, error) for name, error in found.unreadable.items()]
    opened = {}

    def tell_of(goal: Goal, line: str) -> None:
        tell(f"{goal.name}: {line}")

    for goal in found.readable:
        try:
            if _is_wanted(goal, request):
                opened[goal] = _open(goal, request, partial(tell_of, goal))
        except UserError as error:
            results.append(_failed(goal.name, error))
    if request.follow:
        _follow(opened, request.follow, tell_of)
    return [*opened.values(), *results]


def _failed(name: str, error: UserError) -> Result:
    return Result(name, state=ended_by(error).state, reason=error.cause, next=name_goal(error.fix, name))


def _is_wanted(goal: Goal, request: Request) -> bool:
    """A pull request that was closed or merged is never opened a second time unless its goal is named."""
    _, gaps = goal.verdict()
    if link := goal.state.pull.link:
        try:
            is_open = read_pull(Repository(link.host, link.repository), str(link.number)).state == "open"
        except Transient:
            if request.follow:  # which waits for GitHub
                return True
            raise
        return is_open and bool(request.follow or not gaps)
    return not gaps and goal.state.branch.tip != goal.state.branch.base and not merged_into(goal)


def _open(goal: Goal, request: Request, tell: Callable[[str], None]) -> Result:
    """Open the pull request. One that is to be followed may be in the middle of a round, and is left as it is."""
    if request.follow and goal.state.pull.link:
        return Result(goal.name, goal.state.pull.link.url)
    pull = open_pull_request(goal, load_settings(goal.repo.root), request.base, request.draft)
    tell(pull.message)
    return Result(goal.name, pull.url, pull.created, next=aimed(goal, "goalward pr --follow"))


def _follow(results: dict[Goal, Result], limits: Limits, tell: Callable[[Goal, str], None]) -> None:
    """Give each pull request turns until all have ended. So one goal at a time has builders at work."""
    limits = replace(limits, longest_pause=max(limits.longest_pause, SECONDS_PER_LOOK * len(results)))
    followers = [Follower(goal, limits, partial(tell, goal)) for goal in results]
    while followers:
        follower = min(followers, key=lambda each: each.next_turn)
        time.sleep(max(follower.next_turn - time.monotonic(), 0))
        if standing := follower.take_turn():
            followers.remove(follower)
            _end(follower, standing, results[follower.goal])


def _end(follower: Follower, standing: Standing, result: Result) -> None:
    goal = follower.goal
    result.state = standing.state
    result.reason = goal.mask.text(standing.reason)
    result.next = aimed(goal, standing.next)
    result.rounds = goal.state.pull.rounds
    result.not_acted_on = [Comment(each.author, each.body, each.url) for each in follower.not_acted_on.values()]
    goal.save_snapshot()
    notify(goal, load_settings(goal.repo.root), standing)
