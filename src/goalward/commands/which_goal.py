"""Which goal a command means when `-g` is left out.

A command that reads takes the latest goal. One that changes or destroys never guesses: it takes the only goal that it
can be about, and asks for a name where there are several.
"""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.policy.calls.by_hand import has_jobs
from goalward.store import goal_folders
from goalward.store.goals import Goal
from goalward.store.nights import nights
from goalward.views.merged import merged_into


class AllGoals(Struct, frozen=True):
    readable: list[Goal]  # the latest comes last
    unreadable: dict[str, UserError]  # by name


def all_goals(repo: Repo) -> AllGoals:
    """Open every goal. One whose journal is damaged does not hide the others."""
    found = AllGoals([], {})
    for name in goal_folders.names(repo):
        try:
            goal = Goal.open(repo, name)
        except UserError as error:
            found.unreadable[name] = error
            continue
        if goal.state.name:
            found.readable.append(goal)
    return found


def goal_at_work(name: str | None) -> Goal:
    """The goal that `stop` or `pause` means: the one that is running, or whose killed run has left jobs behind."""
    return _only_goal(name, is_at_work, "Several goals are at work")


def goals_at_work(name: str | None, every: bool) -> list[Goal]:
    """The goals that `stop` or `pause` means. Those of one night are one run, so they need no `--all`."""
    if every and name:
        raise UserError("--all is about every goal, and -g is about one.", "Leave one of them out.")
    repo, name = goal_folders.locate(name, Path.cwd())
    known = nights(repo)
    if every or (known and not name):
        at_work = [goal for goal in all_goals(repo).readable if is_at_work(goal)]
        is_one_night = at_work and any(all(map(night.has, at_work)) for night in known)
        if every or (is_one_night and all(goal.state.run.share for goal in at_work)):
            return at_work
    return [goal_at_work(name)]


def unfinished_goal(name: str | None) -> Goal:
    """The goal that a command about a task, a finding or a plan means. Their ids repeat from goal to goal."""
    return _only_goal(name, _is_unfinished, "Several goals are unfinished")


def goal_to_revise(name: str | None) -> Goal:
    """The goal that `revise` means: the latest, if all the others are merged."""
    latest = Goal.find(name)
    if name:
        return latest
    return _only_goal(
        None, lambda goal: goal.name == latest.name or not _is_merged(goal), "Several goals could be meant"
    )


def goal_to_clear(name: str | None) -> tuple[Repo, str]:
    """The repository and the name of the goal that `clear` means. Its journal is not opened, for it may be damaged."""
    repo, name = goal_folders.locate(name, Path.cwd())
    known = goal_folders.names(repo)
    if not name and len(known) > 1:
        raise _ambiguous("This repository has several goals", known)
    return repo, goal_folders.known_name(repo, name)


def _only_goal(name: str | None, qualifies: Callable[[Goal], bool], several: str) -> Goal:
    repo, name = goal_folders.locate(name, Path.cwd())
    if name or len(goal_folders.names(repo)) < 2:
        return Goal.find(name, repo)
    found = all_goals(repo)
    candidates = [goal.name for goal in found.readable if qualifies(goal)]
    candidates += [damaged for damaged in found.unreadable if goal_folders.is_running(repo, damaged)]
    if len(candidates) > 1:
        raise _ambiguous(several, candidates)
    return Goal.find(next(iter(candidates), None), repo)


def is_at_work(goal: Goal) -> bool:
    return goal.running() or has_jobs(goal.state)


def _is_unfinished(goal: Goal) -> bool:
    _, gaps = goal.verdict()
    return bool(gaps)


def _is_merged(goal: Goal) -> bool:
    return not _is_unfinished(goal) and bool(merged_into(goal))


def _ambiguous(cause: str, candidates: list[str]) -> UserError:
    return UserError(f"{cause}: {', '.join(candidates)}. Nothing was changed.", "Say which one you mean, with -g NAME.")
