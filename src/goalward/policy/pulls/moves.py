"""What `pr --follow` does next, given the goal's state and one look at its pull request.

It makes one move and looks again. So after a crash it needs only the journal and GitHub to go on.
"""

from typing import Literal

from msgspec import Struct

from goalward.policy.pulls import comments
from goalward.policy.pulls.seen import Seen
from goalward.policy.records import Concern
from goalward.policy.state import State

MOST_TASKS_IN_A_ROUND = 30


class End(Struct, frozen=True):
    """Following is over."""

    why: Literal[
        "green",
        "merged",
        "closed",
        "rewritten",
        "rewritten here",
        "out of rounds",
        "ci fails",
        "base fails",
        "ci held up",
        "changes requested",
    ]
    checks: tuple[str, ...] = ()  # the names of those that it is about


class Wait(Struct, frozen=True):
    """There is nothing to do until GitHub has more to say."""

    awaited: Literal["push", "mergeability", "ci", "ci to start"]


class Drop(Struct, frozen=True):
    """Forget a concern that is gone, or whose work is, and cancel its unfinished tasks."""

    concern: Concern


class TakeCommits(Struct, frozen=True):
    """Bring what somebody else has pushed into the goal's branch."""


class Build(Struct, frozen=True):
    """Run the loop until the goal is done again."""


class Push(Struct, frozen=True):
    """Push the done goal's branch."""


class Reply(Struct, frozen=True):
    """Answer concerns whose work is pushed."""

    concerns: tuple[Concern, ...]


class MergeBase(Struct, frozen=True):
    """Merge the base into the goal's branch. That takes a round."""

    concern: Concern


class AddTasks(Struct, frozen=True):
    """Make a task of each concern. Together they take a round."""

    concerns: tuple[Concern, ...]


Move = End | Wait | Drop | TakeCommits | Build | Push | Reply | MergeBase | AddTasks


def next_move(state: State, seen: Seen, is_done: bool, most_rounds: int) -> Move:
    """Finish the round that is under way, or else begin one, or else wait or end."""
    if seen.state != "open":
        return End(seen.state)
    return _finish_round(state, seen, is_done) or _begin_round(state, seen, most_rounds) or _wait_or_end(seen)


def _finish_round(state: State, seen: Seen, is_done: bool) -> Move | None:
    if seen.remote_is == "rewritten" or seen.remote_is == "rewritten here":
        return End(seen.remote_is)
    for concern in state.pull.concerns.values():
        if not state.unfinished.isdisjoint(tasks_of(state, concern)) and _is_gone(concern, seen):
            return Drop(concern)
    if not is_done:
        return Build()
    if seen.remote_is == "ahead":
        return TakeCommits()
    if seen.remote_is == "behind":
        return Push()
    return _answer(state, seen)


def _answer(state: State, seen: Seen) -> Move | None:
    due = tuple(concern for concern in state.pull.concerns.values() if _is_owed_a_reply(state, concern, seen))
    for concern in due:
        if any(task in seen.lost_tasks for task in tasks_of(state, concern)):  # so it will be taken up again
            return Drop(concern)
    if due:
        return Reply(due)
    if seen.head != seen.remote_tip:
        return Wait("push")
    return None


def _is_gone(concern: Concern, seen: Seen) -> bool:
    """Whether a comment was edited, deleted or settled, or CI has passed after all or has another commit to check."""
    if concern.kind == "comments":
        return len(comments.requests_of(concern, seen)) < len(concern.keys)
    may_still_fail = (*seen.ci.failed, *seen.ci.failed_on_base, *seen.ci.running)
    return set(concern.names).isdisjoint(may_still_fail) or concern.commit != seen.head


def _is_owed_a_reply(state: State, concern: Concern, seen: Seen) -> bool:
    if concern.id in state.pull.answered or concern.id in comments.answered_on_github(seen):
        return False
    if concern.kind == "conflict":
        return state.branch.joined == concern.commit
    if concern.kind == "comments" and not comments.requests_of(concern, seen):
        return False
    return any(state.tasks[task].phase == "landed" for task in tasks_of(state, concern))


def _begin_round(state: State, seen: Seen, most_rounds: int) -> Move | None:
    has_rounds_left = state.pull.rounds < most_rounds
    if seen.mergeable is False:  # first, since GitHub runs no CI for a pull request that conflicts
        conflict = Concern("conflict", (f"conflict-{seen.base_tip[:12]}",), commit=seen.base_tip)
        was_begun = conflict.id in state.pull.concerns
        return MergeBase(conflict) if has_rounds_left or was_begun else End("out of rounds")
    concerns = _failing_ci(state, seen) + comments.new_concerns(state, seen)
    if not concerns:
        return None
    return AddTasks(tuple(concerns[:MOST_TASKS_IN_A_ROUND])) if has_rounds_left else End("out of rounds")


def _failing_ci(state: State, seen: Seen) -> list[Concern]:
    """One concern for all that fails on a commit, once no check is running that could add to it."""
    concern = Concern("ci", (f"ci-{seen.head[:12]}",), commit=seen.head, names=seen.ci.failed)
    if not seen.ci.failed or seen.ci.running or concern.id in state.pull.concerns:
        return []
    return [concern]


def _wait_or_end(seen: Seen) -> Wait | End:
    ci = seen.ci
    if ci.running:
        return Wait("ci")
    if ci.failed:
        return End("ci fails", ci.failed)
    if ci.more_may_start:
        return Wait("ci to start")
    if seen.mergeable is None:
        return Wait("mergeability")
    if ci.failed_on_base:
        return End("base fails", ci.failed_on_base)
    if ci.held_up:
        return End("ci held up", ci.held_up)
    if seen.requesting_changes:
        return End("changes requested")
    return End("green", ci.passed)


def left_unanswered(state: State, seen: Seen) -> list[str]:
    """Once nothing is left to do: the tasks that were cancelled although their comments stand."""
    answered = state.pull.answered | comments.answered_on_github(seen)
    concerns = [concern for concern in state.pull.concerns.values() if concern.id not in answered]
    return [concern.task for concern in concerns if comments.requests_of(concern, seen)]


def tasks_of(state: State, concern: Concern) -> list[str]:
    """The concern's task, and those that a planner has put in its place."""
    tasks = [concern.task] if concern.task in state.tasks else []
    for task in tasks:
        tasks += [other for other in state.tasks[task].replacements if other in state.tasks]
    return tasks


def forbidden_to_all(state: State) -> tuple[str, ...]:
    """The paths that every approved task is forbidden. A comment does not lift that."""
    approved = [task for name, task in state.specs.items() if not state.tasks[name].added_by]
    paths = dict.fromkeys(path for task in approved for path in task.forbid)
    return tuple(path for path in paths if all(path in task.forbid for task in approved))
