"""What the comparisons of a batch's checks add up to: it passes, it is split, or one of its tasks is refused."""

from collections.abc import Collection

from msgspec.structs import replace

from goalward.plan.paths import matches
from goalward.policy.events import GatePassed, GateSplit
from goalward.policy.gate.comparison import Breach, Change, Comparison, holds_tests
from goalward.policy.gate.duties import Duty, ahead_of, retires
from goalward.policy.gate.settings import hides_code
from goalward.policy.gate.span import is_answered
from goalward.policy.gate.unprepared import blind_check
from goalward.policy.queue import screen
from goalward.policy.queue.state import Entry
from goalward.policy.records import Guarded, Outcome, Record, Refusal, Remarks, Work
from goalward.policy.redaction import unless_hidden
from goalward.policy.state import State
from goalward.text import listed

WAY_OUT = (
    "Protected files (tests, snapshots, runner settings, check scripts) may change in this way only if the approved "
    "plan lists them under the task's `rewrites`, and any other file that a check depends on only if it is under the "
    "task's `files`. Undo that part and fix the code itself. If the task really needs the change, reply with `blocked` "
    "and ask the user to add the file to the plan."
)
MOST_FAILING = 50  # tests that a refusal names
PROVES_NOTHING = "its check passed before this change already, so it proves nothing about the task"


class Blame(Record, frozen=True):
    """A refusal, and the task in the batch that it goes to."""

    task: str
    refusal: Refusal
    duty: Duty | None = None  # if one check is the cause


def describe(state: State, batch: list[Entry], change: Change) -> Change:
    """The change, with what only the plan and the scans can tell."""
    done_by_then = len(ahead_of(state, batch[-1].task)) + 1
    more_follow = len(state.unfinished) - len(state.failed) > done_by_then
    test_first = len(batch) == 1 and more_follow and changes_only_tests(state.work_of(batch[0].task))
    silenced = []
    for entry in batch:
        for hit in state.work_of(entry.task).hits:
            if hit.silences and not matches(hit.path, state.specs[entry.task].rewrites):
                silenced.append(f"{hit.path}:{hit.line}")
    return replace(change, test_first=test_first, silenced=tuple(silenced))


def changes_only_tests(work: Work) -> bool:
    """Whether the work is nothing but tests, with any fixtures and settings that they bring."""
    kind_by_path = {file.path: file.kind for file in work.guarded if not file.mixed}
    kinds = {kind_by_path.get(path) for path in work.paths}
    return bool(kinds & {"test", "fixture"}) and kinds <= {"test", "fixture", "runner"}


def ahead_is_ruled(state: State, task: str) -> bool:
    """Whether everything under the task's candidate is settled, so that a failure can only be its own."""
    return not lacks_its_start(state) and all(entry.passed for entry in ahead_of(state, task))


def lacks_its_start(state: State) -> bool:
    """Whether the criteria that gates face have yet to be run on the goal's first tree."""
    has_criteria = any(criterion.check and not criterion.final for criterion in state.criteria)
    return has_criteria and not state.checks.baseline


def own_failure(duty: Duty, before: Outcome, after: Outcome) -> Blame:
    """The refusal of a task whose own check fails."""
    refusal = Refusal("check", f"its check fails: {after.reason}", f"$ {duty.check.command}\n{after.output}")
    if not duty.check.hidden:
        refusal = replace(refusal, failing=tuple(after.failing[:MOST_FAILING]))
    if before.unprepared and after.unprepared:
        refusal = replace(refusal, kind="set-up")
    return Blame(duty.owners[0], refusal, duty)


def with_hints(state: State, task: str, refusal: Refusal) -> Refusal:
    """The refusal, with what may explain it: something that the sandbox denied, or work that was left out."""
    work = state.work_of(task)
    if work.denial:
        refusal = replace(refusal, reason=f"{refusal.reason}. {work.denial}")
    hints = list(work.notes)
    if work.ignored:
        hints.append(f"Git ignores {listed(work.ignored, 10)}, so the checks did not see that.")
    if work.strays:
        hints.append(
            f"These look like by-products, so they were left out: {listed(work.strays, 10)}. If one "
            f"belongs to the task, bring it back with `git checkout {work.with_strays} -- PATH`, and name it in your "
            'reply: `{"keep": ["PATH"]}`.'
        )
    for hint in hints:
        refusal = replace(refusal, detail=f"{refusal.detail}\n\n{hint}".lstrip("\n"))
    return refusal


def rule(
    state: State, batch: list[Entry], change: Change, compared: dict[Duty, Comparison]
) -> Blame | GatePassed | GateSplit:
    """The gate's decision on a batch whose checks have all been compared."""
    retired = [duty for duty, one in compared.items() if retires(state, batch, change, duty, one.breaches)]
    for duty, one in compared.items():
        if duty.owners and not one.after.passed:
            return own_failure(duty, one.before, one.after)
        if _is_several(state, batch) and _adds_skipped_test(one):
            return GateSplit(batch[-1].commit)  # one may have added a test, and another made it skip
        if duty not in retired and (blame := _refusal(state, batch, change, duty, one)):
            return blame
    return _no_set_up(batch, compared) or _pass_if_ruled_on(state, batch, change, compared, retired)


def _pass_if_ruled_on(
    state: State, batch: list[Entry], change: Change, compared: dict[Duty, Comparison], retired: list[Duty]
) -> Blame | GatePassed | GateSplit:
    """Pass the batch on to its reviewer. A question or a retired check has to be pinned on one task, or one group."""
    top = batch[-1].commit
    questions = _questions(change, compared)
    if _is_several(state, batch) and (questions or retired):
        return GateSplit(top)
    author = _author(state, batch, change)
    if questions and state.rules.review == "off":
        reason = f"{questions[0]}. That needs a reviewer's ruling or `rewrites` in the plan, and review is off"
        return Blame(author, Refusal("faked", reason, WAY_OUT))
    remarks = _remarks(state, batch, compared, retired)
    remarks[author] = replace(remarks[author], questions=questions, objections=hides_code(change, compared))
    said = {task: remark for task, remark in remarks.items() if remark != Remarks()}
    return GatePassed(top, said, green=_is_green(state, compared))


def _is_green(state: State, compared: dict[Duty, Comparison]) -> bool:
    """Whether every check passes, and no criterion was put off because it cannot pass yet."""
    at_gates = {criterion.check for criterion in state.criteria if criterion.check and not criterion.final}
    return at_gates <= {duty.check for duty in compared} and all(one.after.passed for one in compared.values())


def _is_several(state: State, batch: list[Entry]) -> bool:
    """Whether the batch could be split, which a group cannot."""
    return len(batch) > 1 and not state.specs[batch[-1].task].group


def _adds_skipped_test(compared: Comparison) -> bool:
    skipped = (test for test, result in compared.after.tests.items() if result == "skipped")
    return any(test not in compared.before.tests for test in skipped)


def _refusal(state: State, batch: list[Entry], change: Change, duty: Duty, compared: Comparison) -> Blame | None:
    """The first breach from this check that no ruling can lift."""
    for breach in compared.breaches:
        reason = _reason(duty, breach)
        if breach.kind == "faked":
            files = listed([file.path for file in change.edited or change.guarded]) or "tests"
            reason += f". To allow that, the task's `rewrites` in the plan has to list {files}"
            return Blame(_author(state, batch, change), Refusal("faked", reason, WAY_OUT), duty)
        if breach.kind == "regression":
            output = unless_hidden(duty.check, f"$ {duty.check.command}\n{compared.after.output}", instead="")
            failing = () if duty.check.hidden else breach.tests[:MOST_FAILING]
            return Blame(batch[-1].task, Refusal("check", reason, output, failing=failing), duty)
    return None


def _reason(duty: Duty, breach: Breach) -> str:
    verb = "breaks" if breach.kind == "regression" else "tampers with"
    return unless_hidden(duty.check, f"{breach.reason} ({duty.label})", instead=f"{verb} {duty.label}, a hidden check")


def _no_set_up(batch: list[Entry], compared: dict[Duty, Comparison]) -> Blame | None:
    """The refusal of a batch that a failed set-up or a missing runner has left unchecked."""
    blind = blind_check([one.after for one in compared.values()])
    if not blind:
        return None
    check, before = next((duty.check, one.before) for duty, one in compared.items() if one.after is blind)
    in_full = Refusal("set-up", f"no check could run: {blind.reason}", blind.output)
    in_short = Refusal("set-up", "no check could run: the set-up failed")
    refusal = unless_hidden(check, in_full, instead=in_short)
    if blind.lack and not before.lack:  # the change itself calls what is missing, so other builders may fare better
        refusal = replace(refusal, kind="check")
    return Blame(batch[-1].task, refusal)


def _author(state: State, batch: list[Entry], change: Change) -> str:
    """The task of a group that answers for its protected and unknown files: the last of those that changed most."""
    suspects = {file.path for file in change.guarded if (file.kind, file.change) != ("test", "added")}
    suspects |= {file.path for file in change.unknown}
    tasks = [entry.task for entry in reversed(batch)]
    return max(tasks, key=lambda task: len(suspects.intersection(state.work_of(task).paths)))


def _questions(change: Change, compared: dict[Duty, Comparison]) -> tuple[str, ...]:
    """Everything that a reviewer has to rule on."""
    questions = _unvouched_losses(change, compared.values())
    outcomes = [one.after for one in compared.values()]
    for duty, one in compared.items():
        for breach in one.breaches:
            if breach.kind == "question" and not is_answered(breach, outcomes):
                questions.append(_reason(duty, breach))
    return tuple(dict.fromkeys(questions))


def _unvouched_losses(change: Change, compared: Collection[Comparison]) -> list[str]:
    """Questions about losses that no test's result can speak for."""
    may_have_moved = any((file.kind, file.change) == ("test", "added") for file in change.guarded)
    on_parent = [one.before for one in compared]
    questions = []
    for file in change.guarded:
        if not file.lost:
            continue
        is_removed_test = (file.kind, file.change) == ("test", "deleted") and not (may_have_moved or file.mixed)
        if file.kind == "ci":
            questions.append(_about_ci(file.path))
        elif is_removed_test and not holds_tests(file.path, *on_parent):
            questions.append(f"removes {file.path}, which no check can vouch for")
    return questions


def bears_on_tests(remarks: Remarks, guarded: Collection[Guarded]) -> bool:
    """Whether a reviewer is asked about more than lines that were taken out of CI files."""
    return not {_about_ci(file.path) for file in guarded}.issuperset(remarks.questions)


def _about_ci(path: str) -> str:
    return f"changes {path}, which no check can vouch for"


def _remarks(
    state: State, batch: list[Entry], compared: dict[Duty, Comparison], retired: list[Duty]
) -> dict[str, Remarks]:
    """What reviewers and the proof are told about each task. What concerns the whole batch goes to its last."""
    last = batch[-1].task
    notes = {entry.task: screen.notes(state, entry.task) for entry in batch}
    passed_before = {owner for duty, one in compared.items() if one.before.passed for owner in duty.owners}
    for owner in passed_before:
        if state.work_of(owner).paths:  # for a task that changed nothing, that goes without saying
            notes[owner].append(PROVES_NOTHING)
    obsolete: list[str] = []
    for duty in retired:
        obsolete += duty.landed
        notes[last].append(f"makes {duty.label} obsolete: `{duty.check.command}`")
    remarks = {task: Remarks(notes=tuple(said), passed_before=task in passed_before) for task, said in notes.items()}
    flaky = flaky_remarks({duty: one.after for duty, one in compared.items()})
    remarks[last] = replace(remarks[last], flaky=flaky, retires=tuple(obsolete))
    return remarks


def flaky_remarks(outcomes: dict[Duty, Outcome]) -> tuple[str, ...]:
    """The tests that these outcomes found to be flaky, each with its check."""
    flaky = []
    for duty, outcome in outcomes.items():
        for what in unless_hidden(duty.check, outcome.flaky, instead=()):
            flaky.append(what if what.startswith(duty.label) else f"{duty.label}: {what}")
    return tuple(flaky)
