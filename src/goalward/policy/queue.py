"""The landing queue: who joins it, who is checked together, who is blamed, and who lands."""

from collections.abc import Iterator
from itertools import groupby, takewhile

from goalward.policy import events as on
from goalward.policy.records import Finding, Refusal
from goalward.policy.routing import gave_up
from goalward.policy.screen import screen
from goalward.policy.state import Entry, Load, State, check_key

MOST_CHECKS = 24
RESERVED_MEMORY = 2 << 30
UNMEASURED = Load(1, 0)


def admit(state: State) -> Iterator[on.Event]:
    """Settle each held candidate that can be settled."""
    for task in list(state.held):
        progress = state.tasks[task]
        if progress.phase != "held":
            continue
        if progress.fault:
            onto, refusal = progress.fault
            if onto in state.on_branch:
                yield on.Refused(task, refusal)
            elif all(entry.commit != onto for entry in state.queue):
                yield on.Excused(task)
        elif unit := _ready_unit(state, task):
            if refused := [on.Refused(member, why) for member in unit if (why := screen(state, member))]:
                yield from refused
            else:
                yield on.Queued(tuple(unit))


def _ready_unit(state: State, task: str) -> list[str]:
    unit = state.index.group(task)
    if any(member not in state.held or state.tasks[member].fault for member in unit):
        return []
    needs = {need for member in unit for need in state.index.tasks[member].after}.difference(unit)
    if any(need in state.unfinished and state.tasks[need].phase != "queued" for need in needs):
        return []
    return state.index.landing_order(unit)


def share(state: State, kind: str) -> float:
    """The part of the machine that one run of this kind of check takes."""
    rules, load = state.rules, state.loads.get(kind, UNMEASURED)
    if rules.check_jobs:
        return 1 / rules.check_jobs
    memory = load.memory / max(rules.memory - RESERVED_MEMORY, 1 << 30)
    return min(1, max(load.cores / rules.cores, memory, 1 / MOST_CHECKS))


def _gate_slots(state: State) -> int:
    checks = [criterion.check for criterion in state.criteria if criterion.check and not criterion.final]
    slots = [1 if check.exclusive else int(1.05 / share(state, check_key(check))) for check in checks]
    slots_now = min(slots, default=int(1.05 / share(state, "")))
    if not checks or state.baseline:
        return slots_now
    return min(slots_now, state.rules.check_jobs or 2) - 1  # nothing is measured yet, and the base takes one slot


def open_gates(state: State) -> Iterator[on.GateOpened]:
    """Check each candidate by itself while there are slots for that, and in batches when there are not."""
    stacked = list(takewhile(lambda entry: entry.commit, state.queue))
    if all(entry.gate for entry in stacked):
        return
    units = [list(unit) for _, unit in groupby(stacked, lambda entry: state.specs[entry.task].group or entry.commit)]
    if len(units[-1]) < len(state.index.group(units[-1][0].task)):
        units.pop()
    free, waiting = _gate_slots(state), sum(not unit[0].gate for unit in units)
    busy = len({entry.gate for entry in stacked if entry.gate and not entry.passed})
    position, ahead = 0, False
    while position < len(units):
        batch = units[position]
        position += 1
        if not batch[0].gate:
            # Gates behind wait for this one's ruling, so the first that lacks one may not wait for their slots.
            if busy >= free and (ahead or not busy):
                return
            # The first batch takes all that the other slots cannot, but equal ones are better where some may fail.
            slots = max(free - busy, 1)
            left = slots - 1 if all(state.recent) else waiting - waiting // slots
            while waiting > left + 1 and position < len(units) and _can_join(state, batch, units[position]):
                batch = batch + units[position]
                position, waiting = position + 1, waiting - 1
            busy, waiting = busy + 1, waiting - 1
            yield on.GateOpened(tuple(entry.task for entry in batch))
        ahead |= not batch[0].passed


def _can_join(state: State, batch: list[Entry], unit: list[Entry]) -> bool:
    """Whether checking them together could hide nothing that checking them apart would show."""
    if unit[0].gate or len(batch) + len(unit) > min(batch[0].batch_limit, unit[0].batch_limit):
        return False
    if any(_stands_alone(state, entry.task) for entry in (batch[0], *unit)):
        return False
    task = unit[0].task
    inputs = {*state.index.tasks[task].after, *state.tasks[task].upon}
    guarded = {file.path for file in state.work_of(task).guarded}
    for earlier in batch if inputs or guarded else ():
        work = state.work_of(earlier.task)
        if not guarded.isdisjoint(work.paths):  # it could weaken a test that the batch itself adds
            return False
        # While a criterion fails, one could fix it and the next break it again.
        if earlier.task in inputs and (not state.green or len(work.guarded) == len(work.paths)):
            return False
    return True


def _stands_alone(state: State, task: str) -> bool:
    spec, work = state.specs[task], state.work_of(task)
    tampers = any(file.kind != "test" and (file.kind, file.change) != ("fixture", "added") for file in work.guarded)
    return bool(spec.group or not work.paths or tampers or (spec.rewrites and work.guarded))


def needs_review(state: State, task: str) -> bool:
    progress = state.tasks[task]
    if state.rules.review != "standard" and not progress.remarks.questions:
        return False
    return progress.reviewed != state.work_of(task).commit or not set(progress.remarks.questions) <= set(progress.ruled)


def _objections(state: State, task: str) -> tuple[Finding, ...]:
    """What blocks in the review of this very candidate."""
    progress = state.tasks[task]
    if progress.reviewed != state.work_of(task).commit:
        return ()
    return tuple(tracked.finding for tracked in state.open_findings(progress.findings))


def refuse_reviewed(state: State) -> Iterator[on.Refused]:
    """Send back candidates with a blocking finding, and set aside those that no reviewer would rule on."""
    for task in [entry.task for entry in state.queue if entry.passed]:
        progress, snapshot = state.tasks[task], state.work_of(task).commit
        if progress.phase != "queued":
            continue
        if found := _objections(state, task):
            yield on.Refused(task, Refusal("findings", f"the reviewer found: {found[0].title}", findings=found))
        elif state.complaints and needs_review(state, task) and (why := gave_up(state, "task", task, snapshot)):
            yield on.Refused(task, Refusal("unreviewed", f"its review is missing ({why})"))


def landable(state: State) -> list[Entry]:
    """The front of the queue, up to the last tree on which the checks ran, as far as reviews allow."""

    def is_clear(entry: Entry) -> bool:
        return entry.passed and not needs_review(state, entry.task) and not _objections(state, entry.task)

    cleared = list(takewhile(is_clear, state.queue))
    while cleared and cleared[-1].gate != cleared[-1].commit:
        cleared.pop()
    return cleared
