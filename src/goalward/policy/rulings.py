"""Which checks a batch has to face at the gate, and what their outcomes add up to."""

from collections.abc import Collection, Iterator
from itertools import takewhile

from msgspec.structs import replace

from goalward.plan.model import Check, Task
from goalward.plan.paths import matches, overlap
from goalward.policy import screen
from goalward.policy.events import GatePassed, GateSplit
from goalward.policy.ratchet import Change, Comparison, Objection, Rule
from goalward.policy.records import Outcome, Record, Refusal, Remarks, Work
from goalward.policy.state import Entry, State
from goalward.policy.testids import lives_in

WAY_OUT = (
    "Protected files (tests, snapshots, runner settings, check scripts) may change in this way only if the approved "
    "plan lists them under the task's `rewrites`. Undo that part and fix the code itself. If the task really needs the "
    "change, reply with `blocked` and ask the user to add `rewrites`."
)


class Duty(Record, frozen=True):
    """A check that a batch has to face."""

    check: Check
    label: str
    owners: tuple[str, ...] = ()  # the tasks in the batch whose own check it is
    landed: tuple[str, ...] = ()  # the earlier tasks whose check it is, unless it is also a criterion's


class Blame(Record, frozen=True):
    task: str
    refusal: Refusal


def duties(state: State, batch: list[Entry]) -> list[Duty]:
    found: dict[Check, Duty] = {}
    for entry in batch:
        if check := state.check_of(entry.task):
            duty = found.get(check) or Duty(check, f"{entry.task}'s check")
            found[check] = replace(duty, owners=(*duty.owners, entry.task))
    for criterion in state.criteria:
        if criterion.check and not criterion.final:
            found.setdefault(criterion.check, Duty(criterion.check, criterion.id))
    for entry in batch:
        if (first := forerunner(state, entry.task)) != entry.task and (check := state.check_of(first)):
            found.setdefault(check, Duty(check, f"{first}'s check"))
    ahead = {entry.task for entry in _ahead(state, batch[0].task)}
    for task in state.index.writers(path for entry in batch for path in state.work_of(entry.task).paths):
        progress, check = state.tasks[task], state.check_of(task)
        if check and (progress.phase == "landed" or task in ahead) and not progress.retired_by:
            duty = found.setdefault(check, Duty(check, f"{task}'s check", landed=(task,)))
            if duty.landed and task not in duty.landed:
                found[check] = replace(duty, landed=(*duty.landed, task))
    return list(found.values())


def _ahead(state: State, task: str) -> list[Entry]:
    return list(takewhile(lambda entry: entry.task != task, state.queue))


def forerunner(state: State, task: str) -> str:
    """The first of the tasks that this one replaces, or else itself."""
    while state.tasks[task].depth and (
        earlier := next((name for name, other in state.tasks.items() if task in other.replacements), "")
    ):
        task = earlier
    return task


def describe(state: State, batch: list[Entry], change: Change) -> Change:
    """The change, with what only the plan and the scans can tell."""
    done_by_then = len(_ahead(state, batch[-1].task)) + 1
    more_follow = len(state.unfinished) - len(state.failed) > done_by_then
    silenced = (
        f"{hit.path}:{hit.line}"
        for entry in batch
        for hit in state.work_of(entry.task).hits
        if hit.silences and not matches(hit.path, state.specs[entry.task].rewrites)
    )
    test_first = len(batch) == 1 and more_follow and changes_only_tests(state.work_of(batch[0].task))
    return replace(change, test_first=test_first, silenced=tuple(silenced))


def changes_only_tests(work: Work) -> bool:
    """Tests may bring their fixtures, in a conftest.py too."""
    kinds = {file.path: file.kind for file in work.guarded if not file.mixed}
    is_test = [kinds.get(path) in ("test", "fixture") for path in work.paths]
    return any(is_test) and all(kinds.get(path) in ("test", "fixture", "runner") for path in work.paths)


def ahead_is_ruled(state: State, task: str) -> bool:
    has_criteria = any(criterion.check and not criterion.final for criterion in state.criteria)
    return bool(state.baseline or not has_criteria) and all(entry.passed for entry in _ahead(state, task))


def may_change_nothing(state: State, task: Task) -> bool:
    """A checkpoint, a manual step, or a fix that another change may have made: the next review will tell."""
    tracked = state.findings.get(state.tasks[task.id].fixes)
    return task.milestone or task.mode == "direct" or bool(tracked and not tracked.seen.startswith(state.tree))


def own_failure(duty: Duty, before: Outcome, after: Outcome) -> Blame:
    refusal = Refusal("check", f"its check fails: {after.reason}", f"$ {duty.check.command}\n{after.output}")
    return Blame(duty.owners[0], replace(refusal, kind="set-up") if before.unprepared and after.unprepared else refusal)


def with_hints(state: State, task: str, refusal: Refusal) -> Refusal:
    work = state.work_of(task)
    ignored = work.ignored and f"Git ignores {screen.listed(list(work.ignored), 10)}, so the checks did not see that."
    reason = f"{refusal.reason}. {work.denial}" if work.denial else refusal.reason
    return replace(refusal, reason=reason, detail="\n\n".join(filter(None, (refusal.detail, ignored or ""))))


def rule(
    state: State, batch: list[Entry], change: Change, compared: dict[Duty, Comparison]
) -> Blame | GatePassed | GateSplit:
    last, top = batch[-1].task, batch[-1].commit
    # In a group, whoever changed protected files answers for them.
    author = max(reversed(batch), key=lambda entry: _tampering(state.work_of(entry.task), change)).task
    several = len(batch) > 1 and not state.specs[last].group
    questions = list(_unvouched(change, compared.values()))
    flaky: list[str] = []
    retires: list[str] = []
    notes = {entry.task: screen.notes(state, entry.task) for entry in batch}
    for duty, one in compared.items():
        before, after, objections = one.before, one.after, one.objections
        if not duty.check.hidden:
            flaky += [what if what.startswith(duty.label) else f"{duty.label}: {what}" for what in after.flaky]
        if duty.owners and not after.passed:
            return own_failure(duty, before, after)
        for owner in duty.owners if before.passed else ():
            notes[owner].append("its check passed before this change already, so it proves nothing about the task")
        if several and any(result == "skipped" and test not in before.tests for test, result in after.tests.items()):
            return GateSplit(top)  # one may have added a test, and another made it skip
        if _retires(state, batch, change, duty, objections):
            retires += duty.landed
            notes[last].append(f"makes {duty.label} obsolete: `{duty.check.command}`")
            objections = [objection for objection in objections if objection.kind == "question"]
        for objection in objections:
            reason = _reason(duty, objection)
            if objection.kind == "faked":
                files = screen.listed([file.path for file in change.edited or change.guarded]) or "tests"
                reason += f"; only `rewrites` in the plan allows that for {files}"
                return Blame(author, Refusal("faked", reason, WAY_OUT))
            if objection.kind == "regression":
                output = "" if duty.check.hidden else f"$ {duty.check.command}\n{after.output}"
                return Blame(last, Refusal("check", reason, output))
            questions.append(reason)
    if compared and all(one.after.unprepared for one in compared.values()):
        return Blame(last, _no_set_up(compared))
    if several and (questions or retires):
        return GateSplit(top)
    if questions and state.rules.review == "off":
        reason = f"{questions[0]}; that needs a reviewer's ruling, or `rewrites` in the plan"
        return Blame(author, Refusal("faked", reason, WAY_OUT))
    remarks = {task: Remarks(notes=tuple(said)) for task, said in notes.items()}
    remarks[last] = replace(remarks[last], flaky=tuple(flaky), retires=tuple(retires))
    remarks[author] = replace(remarks[author], questions=tuple(dict.fromkeys(questions)))
    said = {task: remark for task, remark in remarks.items() if remark != Remarks()}
    return GatePassed(top, said, green=all(one.after.passed for one in compared.values()))


def _no_set_up(compared: dict[Duty, Comparison]) -> Refusal:
    if any(duty.check.hidden for duty in compared):
        return Refusal("set-up", "no check could run: the set-up failed")
    outcome = next(iter(compared.values())).after
    return Refusal("set-up", f"no check could run: {outcome.reason}", outcome.output)


def _reason(duty: Duty, objection: Objection) -> str:
    if duty.check.hidden:
        return f"{'breaks' if objection.kind == 'regression' else 'tampers with'} {duty.label}, a hidden check"
    return f"{objection.reason} ({duty.label})"


def _tampering(work: Work, change: Change) -> int:
    own = [file for file in change.guarded if file.path in work.paths]
    return sum(file.change != "added" or file.kind != "test" for file in own)


def _unvouched(change: Change, compared: Collection[Comparison]) -> Iterator[str]:
    """Losses that no test's result can speak for."""
    may_have_moved = any(file.kind == "test" and file.change == "added" for file in change.guarded)
    for file in (file for file in change.guarded if file.lost):
        if file.kind == "ci":
            yield f"changes {file.path}, which no check can vouch for"
        elif (file.kind, file.change) == ("test", "deleted") and not (may_have_moved or file.mixed):  # noqa: SIM102
            if not any(lives_in(test, file.path) for one in compared for test in one.before.tests):
                yield f"removes {file.path}, which no check can vouch for"


def _retires(state: State, batch: list[Entry], change: Change, duty: Duty, objections: list[Objection]) -> bool:
    """An earlier task's check gives way to a task that builds on it and lists its files, but a broken test does not."""
    refusals = {objection.rule for objection in objections if objection.kind != "question"}
    if not duty.landed or not refusals or not refusals <= {Rule.BROKE_CHECK, Rule.BROKE_RUNNER}:
        return False

    def supersedes(task: Task, earlier: str) -> bool:
        if state.tasks[task.id].added_by == "planner" and not _stands_in(state, task.id, earlier):
            return False
        work = state.tasks[earlier].work
        files = state.specs[earlier].files + (work.paths if work else ())
        listed_and_changed = [path for path in change.paths if matches(path, task.files + task.rewrites)]
        return overlap(listed_and_changed, files) and state.index.graph.needs(task.id, earlier)

    return all(any(supersedes(state.specs[entry.task], earlier) for entry in batch) for earlier in duty.landed)


def _stands_in(state: State, task: str, earlier: str) -> bool:
    """Nobody approves a planner's task, so it may retire only what planners added, or what its forerunner could."""
    if state.tasks[earlier].added_by == "planner":
        return True
    if state.tasks[task := forerunner(state, task)].added_by == "planner":
        return False
    return state.index.graph.needs(task, earlier) and overlap(state.specs[task].files, state.specs[earlier].files)
