"""Which candidates share a reviewer, and how long they wait for each other.

Most of a small review is spent on finding one's way around, so under `standard` small candidates are read together.
No builder waits for that: a task is built on the queued work that it needs, whether or not that has been read.
"""

from math import inf

from msgspec import Struct

from goalward.policy.calls.by_hand import agent_calls, is_person
from goalward.policy.calls.routing import TRIES
from goalward.policy.objections.disputes import awaiting_ruling
from goalward.policy.queue.admission import needs_review
from goalward.policy.queue.state import Entry
from goalward.policy.records import review_key
from goalward.policy.run.limits import is_near_a_limit
from goalward.policy.state import State

MOST_LINES = 400  # changed lines for one reviewer, unless a single candidate has more
MOST_CANDIDATES = 8
LONGEST_WAIT = 30 * 60  # seconds


class Share(Struct):
    """What one reviewer reads, in the order of the queue."""

    entries: list[Entry]
    has_room: bool = True

    @property
    def tasks(self) -> list[str]:
        return [entry.task for entry in self.entries]


def shares(state: State) -> list[Share]:
    """The candidates that wait for a reviewer, in shares."""
    found: list[Share] = []
    filling: dict[str, Share] = {}  # by `_builder_to_avoid`
    for entry in _unread(state):
        lines = state.work_of(entry.task).lines
        if is_read_alone(state, entry.task) or lines >= MOST_LINES:
            found.append(Share([entry], has_room=False))
            continue
        builder = _builder_to_avoid(state, entry.task)
        share = filling.get(builder)
        if share and _lines(state, share) + lines > MOST_LINES:
            share.has_room = False
        if not share or not share.has_room:
            share = filling[builder] = Share([])
            found.append(share)
        share.entries.append(entry)
        share.has_room = len(share.entries) < MOST_CANDIDATES
    return found


def _unread(state: State) -> list[Entry]:
    """The candidates that have passed their gates and need a review which is not under way."""
    calls = state.calls.open.values()
    being_read = {(candidate.task, candidate.snapshot) for call in calls for candidate in call.candidates}
    due = [entry for entry in state.queue.entries if entry.passed and needs_review(state, entry.task)]
    return [entry for entry in due if (entry.task, state.work_of(entry.task).commit) not in being_read]


def _builder_to_avoid(state: State, task: str) -> str:
    """The task's builder, if another agent can review it. Only one builder's candidates then share a reviewer."""
    reviewers = {choice.agent for choice in state.rules.roles.get("review", ())}
    builder = state.tasks[task].agent
    return builder if builder in reviewers and len(reviewers) > 1 else ""


def is_read_alone(state: State, task: str) -> bool:
    """Whether the candidate needs a reviewer to itself, so that whatever that one finds is surely about it.

    That holds where a ruling is asked for, and after a shared review that failed or left open whom it meant.
    """
    if state.rules.review != "standard" or state.is_merge(task):
        return True
    progress = state.tasks[task]
    work = state.work_of(task)
    if progress.remarks.questions or awaiting_ruling(state, task) or not work.paths:
        return True
    failed_tries = len(state.calls.complaints.get(review_key(task, work.commit), ()))
    return bool(progress.suspected) or failed_tries >= TRIES - 1


def is_worth_waiting(state: State, share: Share) -> bool:
    """Whether more is on its way to a share that has room, and nothing is lost by waiting for it."""
    if _is_awaited(state, share) or is_near_a_limit(state):
        return False
    if not all(entry.passed for entry in state.queue.entries):
        return True
    builds = [call for call in agent_calls(state) if call.purpose == "build"]
    if not builds:
        return False
    if any(state.tasks[task].phase == "pending" for task in state.unfinished):
        return True
    # The last tasks are being built. What they are built on is read meanwhile, since a fault in it costs the most.
    beneath = {task for call in builds for task in call.upon}
    return beneath.isdisjoint(share.tasks)


def _is_awaited(state: State, share: Share) -> bool:
    """Whether a person, a milestone or the blame for a fault waits for this review, or it has waited long enough."""
    for task in share.tasks:
        progress = state.tasks[task]
        if is_person(progress.agent) or state.specs[task].milestone:
            return True
        if state.run.elapsed >= progress.built_at + LONGEST_WAIT:
            return True
    if any(state.tasks[task].fault for task in state.held):
        return True
    read = (entry.task for entry in state.queue.entries if not needs_review(state, entry.task))
    return any(state.open_findings(state.tasks[task].findings) for task in read)


def next_deadline(state: State) -> float:
    """The running time at which the next candidate will have waited long enough for others."""
    if state.rules.review != "standard":
        return inf
    deadlines = (state.tasks[entry.task].built_at + LONGEST_WAIT for entry in state.queue.entries)
    return min((deadline for deadline in deadlines if deadline > state.run.elapsed), default=inf)


def _lines(state: State, share: Share) -> int:
    return sum(state.work_of(task).lines for task in share.tasks)
