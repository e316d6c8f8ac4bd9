"""Which checks a batch has to face at the gate, and when an earlier task's check gives way."""

from itertools import takewhile

from msgspec.structs import replace

from goalward.plan.model import Check, Criterion, Task
from goalward.plan.paths import matches, overlap
from goalward.policy.checks.state import SLOW, check_key
from goalward.policy.gate.comparison import Breach, Change, Rule
from goalward.policy.gate.scope import forerunner, scope_of
from goalward.policy.queue.state import Entry
from goalward.policy.records import Record
from goalward.policy.state import State


class Duty(Record, frozen=True):
    """A check that a batch has to face."""

    check: Check
    label: str
    owners: tuple[str, ...] = ()  # the tasks in the batch whose own check it is
    landed: tuple[str, ...] = ()  # the earlier tasks whose check it is, unless it is also a criterion's


def duties(state: State, batch: list[Entry]) -> list[Duty]:
    """The tasks' own checks, the quick criteria, and the checks of replaced tasks and of work that it touches."""
    found: dict[Check, Duty] = {}
    for entry in batch:
        if check := state.check_of(entry.task):
            duty = found.get(check) or Duty(check, f"{entry.task}'s check")
            found[check] = replace(duty, owners=(*duty.owners, entry.task))
    for criterion in state.criteria:
        if criterion.check and not criterion.final and not _cannot_pass_yet(state, batch, criterion):
            found.setdefault(criterion.check, Duty(criterion.check, criterion.id))
    for entry in batch:
        first = forerunner(state, entry.task)
        if check := state.check_of(first):
            found.setdefault(check, Duty(check, f"{first}'s check"))
    for task, check in _touched_work(state, batch).items():
        if check not in found:
            found[check] = Duty(check, f"{task}'s check", landed=(task,))
        elif found[check].landed:
            found[check] = replace(found[check], landed=(*found[check].landed, task))
    return list(found.values())


def _cannot_pass_yet(state: State, batch: list[Entry], criterion: Criterion) -> bool:
    """Whether the criterion waits for a task that is still to come, and the batch has nothing that could fake it."""
    if not may_be_put_off(state, criterion):
        return False
    so_far = {entry.task for entry in (*ahead_of(state, batch[0].task), *batch)}
    to_come = state.unfinished - so_far - state.failed.keys()
    if not any(criterion.id in state.specs[task].covers for task in to_come):
        return False
    return all(_keeps_to_its_product(state, entry.task) for entry in batch)


def may_be_put_off(state: State, criterion: Criterion) -> bool:
    """Whether it is slow, and had nothing to lose at the start: it failed, and reported no test."""
    if not criterion.check or not state.checks.baseline:
        return False
    start = state.checks.baseline.results.get(check_key(criterion.check))
    if not start or start.outcome.passed:
        return False
    return start.outcome.seconds >= SLOW and not start.tests


def _keeps_to_its_product(state: State, task: str) -> bool:
    """Whether it wrote only files that a person listed for it, and none that is protected but for new tests."""
    work = state.work_of(task)
    listed = scope_of(state, task).listed
    adds_only_tests = all((file.kind, file.change) == ("test", "added") for file in work.guarded)
    return bool(work.paths) and adds_only_tests and all(matches(path, listed) for path in work.paths)


def ahead_of(state: State, task: str) -> list[Entry]:
    return list(takewhile(lambda entry: entry.task != task, state.queue.entries))


def _touched_work(state: State, batch: list[Entry]) -> dict[str, Check]:
    """The earlier tasks whose files the batch touches, with the checks that still bind."""
    ahead = {entry.task for entry in ahead_of(state, batch[0].task)}
    paths = (path for entry in batch for path in state.work_of(entry.task).paths)
    touched = {}
    for task in state.index.writers(paths):
        progress = state.tasks[task]
        check = state.check_of(task)
        is_earlier = progress.phase == "landed" or task in ahead
        if check and is_earlier and not progress.retired_by:
            touched[task] = check
    return touched


def retires(state: State, batch: list[Entry], change: Change, duty: Duty, breaches: list[Breach]) -> bool:
    """Whether an earlier task's check gives way to a task that builds on it and lists its files.

    A broken test never does.
    """
    grounds = {breach.rule for breach in breaches if breach.kind != "question"}
    if not duty.landed or not grounds or not grounds <= {Rule.BROKE_CHECK, Rule.BROKE_RUNNER}:
        return False
    tasks = [state.specs[entry.task] for entry in batch]
    return all(any(_supersedes(state, task, earlier, change) for task in tasks) for earlier in duty.landed)


def _supersedes(state: State, task: Task, earlier: str, change: Change) -> bool:
    if state.tasks[task.id].added_by == "planner" and not _planner_may_retire(state, task.id, earlier):
        return False
    earlier_files = state.specs[earlier].files
    if work := state.tasks[earlier].work:
        earlier_files += work.paths
    listed_and_changed = [path for path in change.paths if matches(path, task.files + task.rewrites)]
    return overlap(listed_and_changed, earlier_files) and state.index.graph.needs(task.id, earlier)


def _planner_may_retire(state: State, task: str, earlier: str) -> bool:
    """Nobody approves a planner's task, so it may retire only what planners added, or what its forerunner could."""
    if state.tasks[earlier].added_by == "planner":
        return True
    first = forerunner(state, task)
    if state.tasks[first].added_by == "planner":
        return False
    return state.index.graph.needs(first, earlier) and overlap(state.specs[first].files, state.specs[earlier].files)
