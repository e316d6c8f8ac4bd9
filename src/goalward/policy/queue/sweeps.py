"""When a sweep is due: one run of the slow suites in full, for all the candidates that met only their related tests.

The tip waits for a sweep, but builders and reviewers do not wait for the tip. So a sweep is put off until somebody
does wait, or until a surprise would undo too much.
"""

from collections.abc import Iterator
from math import inf

from goalward.policy import events as on
from goalward.policy.calls.by_hand import agent_calls, is_person
from goalward.policy.gate.duties import ahead_of
from goalward.policy.queue.state import Entry
from goalward.policy.reviews.milestones import more_to_build
from goalward.policy.run.limits import deadline, is_near_a_limit
from goalward.policy.state import State

MOST_UNSWEPT = 20  # candidates
PATIENCE = 20  # a candidate waits at most this many times as long as the suites take
LAST_CALL = 4  # a time limit leaves this many times as long for a sweep


def open_sweep(state: State) -> Iterator[on.SweepOpened]:
    """Open a sweep if one is due. They run one at a time."""
    unswept = state.queue.unswept()
    if not unswept or state.queue.in_sweep():
        return
    if not all(entry.passed for entry in ahead_of(state, unswept[0].task)):
        return
    if _is_awaited(state, unswept) or _is_overdue(state, unswept):
        yield on.SweepOpened(unswept[-1].commit)


def _is_awaited(state: State, unswept: list[Entry]) -> bool:
    """Whether something waits for these candidates to land."""
    behind = state.queue.entries[state.queue.entries.index(unswept[-1]) + 1 :]
    if not behind and not more_to_build(state):
        return True  # the last gate's repeats and experiments need not hold it up
    if not unswept[-1].passed:
        return False
    if any(state.specs[entry.task].milestone or is_person(state.tasks[entry.task].agent) for entry in unswept):
        return True
    if state.rules.milestones_asked and len(unswept) >= state.rules.review_every:
        return True
    faults = [state.tasks[task].fault for task in state.held]
    if any(fault and fault[0] not in state.branch.commits for fault in faults):
        return True  # a candidate is blamed only once its parent has landed
    if behind:
        return behind[0].is_widened or behind[0].passed
    return not any(call.purpose == "build" for call in agent_calls(state))


def _is_overdue(state: State, unswept: list[Entry]) -> bool:
    return len(unswept) >= MOST_UNSWEPT or is_near_a_limit(state) or state.run.elapsed >= _due_at(state, unswept[0])


def _due_at(state: State, entry: Entry) -> float:
    """The running time at which this candidate's sweep is put off no longer."""
    seconds = sum(forecast.seconds for forecast in entry.forecasts.values())
    return min(entry.forecast_at + PATIENCE * seconds, deadline(state) - LAST_CALL * seconds)


def next_deadline(state: State) -> float:
    """The running time at which a sweep will be due, even if nothing happens until then."""
    unswept = state.queue.unswept()
    due_at = _due_at(state, unswept[0]) if unswept else inf
    return due_at if due_at > state.run.elapsed else inf
