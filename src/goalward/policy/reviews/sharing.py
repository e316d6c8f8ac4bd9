"""Which candidates share a reviewer, and how long they wait for each other.

Most of a small review is spent on finding one's way around, so under `standard` small candidates are read together.
No builder waits for that: a task is built on the queued work that it needs, whether or not that has been read.
"""

from math import inf

from goalward.policy.calls.by_hand import agent_calls, is_person
from goalward.policy.calls.routing import TRIES
from goalward.policy.objections.disputes import awaiting_ruling
from goalward.policy.queue.admission import needs_review
from goalward.policy.queue.state import Entry
from goalward.policy.records import review_key
from goalward.policy.state import State

MOST_LINES = 400  # changed lines for one reviewer, unless a single candidate has more
MOST_CANDIDATES = 8
LONGEST_WAIT = 20 * 60  # seconds

Share = list[Entry]  # what one reviewer reads, in the order of the queue


def shares(state: State) -> list[Share]:
    """The candidates that wait for a reviewer. Only the last share has room for more."""
    being_read = {
        (candidate.task, candidate.snapshot) for call in state.calls.open.values() for candidate in call.candidates
    }
    closed: list[Share] = []
    filling: Share = []
    for entry in state.queue.entries:
        if not entry.passed or not needs_review(state, entry.task):
            continue
        if (entry.task, state.work_of(entry.task).commit) in being_read:
            continue
        if is_read_alone(state, entry.task) or _lines(state, [entry]) >= MOST_LINES:
            closed.append([entry])
        elif len(filling) < MOST_CANDIDATES and _lines(state, [*filling, entry]) <= MOST_LINES:
            filling.append(entry)
        else:
            closed.append(filling)
            filling = [entry]
    return [*closed, filling] if filling else closed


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


def is_full(state: State, share: Share) -> bool:
    """Whether no other candidate could join."""
    if is_read_alone(state, share[0].task):
        return True
    return len(share) >= MOST_CANDIDATES or _lines(state, share) >= MOST_LINES


def is_worth_waiting(state: State, share: Share) -> bool:
    """Whether more is on its way to a share that has room, and nothing is lost by waiting for it."""
    if _is_awaited(state, share):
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
    return beneath.isdisjoint(entry.task for entry in share)


def _is_awaited(state: State, share: Share) -> bool:
    """Whether a person, a milestone or the blame for a fault waits for this review, or it has waited long enough."""
    for entry in share:
        progress = state.tasks[entry.task]
        if is_person(progress.agent) or state.specs[entry.task].milestone:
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
    return sum(state.work_of(entry.task).lines for entry in share)
