"""Which queued candidates share a gate, and how many gates the machine can bear."""

from collections import deque
from collections.abc import Iterator
from itertools import groupby, takewhile

from goalward.plan.paths import matches
from goalward.policy import events as on
from goalward.policy.checks.state import Load, check_key
from goalward.policy.queue.state import Entry
from goalward.policy.state import State

MOST_CHECKS = 24  # at once
RESERVED_MEMORY = 2 << 30
UNMEASURED = Load(cores=1, memory=0)
WHOLE_MACHINE = 1.05  # a little over one, since the shares are measured

Unit = list[Entry]  # what cannot be checked apart: one candidate, or a whole group


def share(state: State, kind: str) -> float:
    """The part of the machine that one run of this kind of check takes."""
    rules = state.rules
    if rules.check_jobs:
        return 1 / rules.check_jobs
    load = state.checks.loads.get(kind, UNMEASURED)
    of_cores = load.cores / rules.cores
    of_memory = load.memory / max(rules.memory - RESERVED_MEMORY, 1 << 30)
    return min(1, max(of_cores, of_memory, 1 / MOST_CHECKS))


def _gate_slots(state: State) -> int:
    """How many gates may be open at once."""
    checks = [criterion.check for criterion in state.criteria if criterion.check and not criterion.final]
    if not checks:
        return int(WHOLE_MACHINE / share(state, ""))
    slots = min(int(WHOLE_MACHINE / share(state, check_key(check))) for check in checks)
    if any(check.exclusive for check in checks):
        slots = 1
    if state.checks.baseline:
        return slots
    return min(slots, state.rules.check_jobs or 2) - 1  # nothing is measured yet, and the baseline takes one slot


def open_gates(state: State) -> Iterator[on.GateOpened]:
    """Check each candidate by itself while there are slots for that, and in batches when there are not."""
    stacked = list(takewhile(lambda entry: entry.commit, state.queue.entries))
    if all(entry.gate for entry in stacked):
        return
    units = _units(state, stacked)
    slots = _gate_slots(state)
    busy = len({entry.gate for entry in stacked if entry.gate and not entry.passed})
    any_ahead_is_open = False
    while units:
        first = units.popleft()
        if not first[0].gate:
            # Gates behind wait for this one's ruling, so the first that lacks one may not wait for their slots.
            if busy >= slots and (any_ahead_is_open or not busy):
                return
            batch = _take_batch(state, first, units, free_slots=max(slots - busy, 1))
            busy += 1
            yield on.GateOpened(tuple(entry.task for entry in batch))
        any_ahead_is_open |= not first[0].passed


def _units(state: State, stacked: list[Entry]) -> deque[Unit]:
    """The stacked candidates in units. A group that is not stacked to its end is left out."""
    by_unit = groupby(stacked, lambda entry: state.specs[entry.task].group or entry.commit)
    units = deque(list(unit) for _, unit in by_unit)
    if len(units[-1]) < len(state.index.group(units[-1][0].task)):
        units.pop()
    return units


def _take_batch(state: State, first: Unit, rest: deque[Unit], free_slots: int) -> list[Entry]:
    """The first unit, and those that join it from the front of the rest."""
    waiting = 1 + sum(not unit[0].gate for unit in rest)
    if all(state.queue.recent):  # it takes all that the other slots cannot
        size = waiting - (free_slots - 1)
    else:  # equal batches are better where some may fail
        size = waiting // free_slots
    batch = list(first)
    for _ in range(size - 1):
        if not rest or not _can_join(state, batch, rest[0]):
            break
        batch += rest.popleft()
    return batch


def _can_join(state: State, batch: list[Entry], unit: Unit) -> bool:
    """Whether checking them together could hide nothing that checking them apart would show."""
    if unit[0].gate or len(batch) + len(unit) > min(batch[0].batch_limit, unit[0].batch_limit):
        return False
    if any(_stands_alone(state, entry.task) for entry in (batch[0], *unit)):
        return False
    task = unit[0].task
    inputs = {*state.index.tasks[task].after, *state.tasks[task].upon}
    unlisted = _unlisted(state, task)
    standards = unlisted | {file.path for file in state.work_of(task).guarded}
    if not inputs and not standards:
        return True
    for earlier in batch:
        work = state.work_of(earlier.task)
        if not standards.isdisjoint(work.paths):  # it could weaken a test that the batch itself adds
            return False
        if earlier.task not in inputs:
            continue
        # While a criterion fails, one could fix it and the next break it again.
        if not state.queue.green or len(work.guarded) == len(work.paths):
            return False
        if unlisted:  # the experiments on them need the earlier work in their parent
            return False
    return True


def _unlisted(state: State, task: str) -> set[str]:
    """The unprotected files that the task wrote outside its `files`, if it has any."""
    listed = state.specs[task].files
    work = state.work_of(task)
    if not listed:
        return set()
    return {path for path in work.paths if not matches(path, listed)} - {file.path for file in work.guarded}


def _stands_alone(state: State, task: str) -> bool:
    """Whether the candidate needs a gate to itself, since a ruling on it would say nothing clear about a batch."""
    spec = state.specs[task]
    work = state.work_of(task)
    if spec.group or not work.paths or (spec.rewrites and work.guarded):
        return True
    return any(file.kind != "test" and (file.kind, file.change) != ("fixture", "added") for file in work.guarded)
