"""What the experiments come to for each task: a record of them, and perhaps objections.

| unnoticed                                                   | follows       |
|-------------------------------------------------------------|---------------|
| a new public function, in a language that has a suite       | an objection  |
| every changed function, although the task changes tests     | an objection  |
| anything else, such as old code that never had a test       | only a record |
"""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from goalward.plan.github import asks_github
from goalward.policy.checks.evidence import Evidence, for_each
from goalward.policy.checks.state import check_key
from goalward.policy.gate.batch import Batch
from goalward.policy.gate.duties import Duty, ahead_of
from goalward.policy.gate.noticing.planned import is_left_to_later
from goalward.policy.gate.noticing.search import Answer, Search
from goalward.policy.gate.noticing.subjects import Subject, Subjects
from goalward.policy.gate.noticing.suites import Suite, has_tests_for, held_by, smallest_first, suite_of
from goalward.policy.gate.noticing.witnesses import find_witnesses
from goalward.policy.records import Noticing, Objection, Remarks
from goalward.policy.state import State
from goalward.text import listed


class Budget(Struct, frozen=True):
    """How much one task's experiments may take."""

    most_subjects: int
    suite_runs: float
    least_seconds: float  # where the suite is quick

    def seconds(self, suites: list[Suite]) -> float:
        return max(self.least_seconds, self.suite_runs * sum(suite.seconds for suite in suites))


FOR_OBJECTIONS = Budget(most_subjects=40, suite_runs=4, least_seconds=120)
FOR_THE_RECORD = Budget(most_subjects=8, suite_runs=0.5, least_seconds=20)
FOR_A_SLOW_SUITES_RECORD = Budget(most_subjects=8, suite_runs=1, least_seconds=5)  # runs of its related tests
BLANKED = "returns at once with an empty value (such as null, 0 or an empty list)"


def would_the_checks_notice(state: State, batch: Batch, evidence: Evidence) -> dict[str, Remarks]:
    """The remarks on each task of a batch that changes functions."""
    tasks = [task for task, subjects in batch.subjects.items() if subjects.changed]
    if not tasks:
        return {}
    suites = _suites(batch, batch.duties, evidence)
    remarks = for_each(tasks, lambda task: _remarks(state, batch, task, suites, evidence))
    return dict(zip(tasks, remarks, strict=True))


def _suites(batch: Batch, duties: list[Duty], evidence: Evidence) -> list[Suite]:
    def read(duty: Duty) -> Suite | None:
        run = replace(batch.after(duty), assumed=None)  # only tests that really ran can be shown a blank
        after = evidence.outcome(run)
        if not evidence.has(batch.before(duty)):  # as with a slow criterion, which is not worth a run on the parent
            return suite_of(duty, after, after, evidence.flaky)
        suite = suite_of(duty, evidence.outcome(batch.before(duty)), after, evidence.flaky)
        return suite and replace(suite, only=run.only)

    return smallest_first(for_each(duties, read))


def _remarks(state: State, batch: Batch, task: str, suites: list[Suite], evidence: Evidence) -> Remarks:
    """A suite that is too slow for every landing is consulted only before an objection."""
    remarks = _experiment(state, batch, task, suites, evidence)
    slow = _slow_suites(state) + [duty for duty in batch.duties if duty.check in batch.span.narrowings]
    if not slow:
        return remarks
    while objected := _objected_to(batch.subjects[task], remarks):
        witnesses = None if _slow_suites(state) else find_witnesses(batch, task, objected, evidence)
        if witnesses == []:
            break
        suites = smallest_first([*suites, *(witnesses or ())])
        remarks = _experiment(state, batch, task, suites, evidence)
        if not any(subject.title in remarks.noticing.noticed for subject in objected):
            in_full = _suites(replace(batch, span=replace(batch.span, narrowings={})), slow, evidence)
            return _experiment(state, batch, task, smallest_first([*suites, *in_full]), evidence)
    record = remarks.noticing
    unnoticed = tuple(subject.title for subject in objected)
    unsure = tuple(title for title in record.unnoticed if title not in unnoticed)
    return replace(remarks, noticing=replace(record, unnoticed=unnoticed, not_tried=unsure + record.not_tried))


def _objected_to(subjects: Subjects, remarks: Remarks) -> list[Subject]:
    """The unnoticed subjects that the objections are about."""
    unnoticed = [subject for subject in subjects.changed if subject.title in remarks.noticing.unnoticed]
    if any(objection.rule == "idle tests" for objection in remarks.objections):
        return unnoticed
    places = {(objection.path, objection.line) for objection in remarks.objections}
    return [subject for subject in unnoticed if (subject.path, subject.line) in places]


def _slow_suites(state: State) -> list[Duty]:
    """The criteria that run only at milestones, unless the goal's start has shown that they report no tests."""
    duties = []
    for criterion in state.criteria:
        if not criterion.check or not criterion.final or asks_github(criterion.check.command):
            continue
        at_the_start = state.checks.baseline and state.checks.baseline.results.get(check_key(criterion.check))
        if not at_the_start or at_the_start.tests:
            duties.append(Duty(criterion.check, criterion.id))
    return duties


def _experiment(state: State, batch: Batch, task: str, suites: list[Suite], evidence: Evidence) -> Remarks:
    subjects = batch.subjects[task]
    paths = {subject.path for subject in subjects.changed}
    with_suite = {path for path in paths if has_tests_for(path, suites)}
    due = _due(state, task, subjects, with_suite)
    required = [subject for subject in due if subject.is_new_and_public and subject.path in with_suite]
    answers = _answers(Search(task, subjects, suites, batch.span, evidence), due, required, suites)
    objections = [_to_new_function(subject) for subject in required if answers[subject] == "unnoticed"]
    if not objections and subjects.test_files and _are_all_unnoticed(due, answers):
        objections.append(_to_tests(subjects, due, suites))
    return Remarks(noticing=_record(answers), objections=tuple(objections))


def _due(state: State, task: str, subjects: Subjects, with_suite: set[str]) -> list[Subject]:
    """The subjects that some check is meant to test by now. `with_suite` are the paths whose language has a suite."""
    checked = {task, *state.index.group(task), *(entry.task for entry in ahead_of(state, task))}
    due = []
    for subject in subjects.changed:
        may_have_tests = subjects.test_files or subject.path in with_suite
        if may_have_tests and not is_left_to_later(state, task, subject, checked):
            due.append(subject)
    return due


def _are_all_unnoticed(subjects: list[Subject], answers: Mapping[Subject, Answer]) -> bool:
    return {answers[subject] for subject in subjects} == {"unnoticed"}


def _answers(search: Search, due: list[Subject], required: list[Subject], suites: list[Suite]) -> dict[Subject, Answer]:
    """Where a blank does not build, as for a type without a zero, a trap may still show that no test gets there."""
    _search(search, due, required, suites)
    answers = {subject: search.answer(subject) for subject in search.subjects.changed}
    lacks_one = search.subjects.test_files and not search.has_noticed_any()
    unbuilt = [subject for subject in (due if lacks_one else required) if search.did_not_build(subject)]
    trapping = search.with_traps()
    trapping.try_nearby(unbuilt, FOR_OBJECTIONS.seconds(suites))
    trapping.try_everywhere(FOR_OBJECTIONS.seconds(suites))
    for subject in unbuilt:
        if trapping.answer(subject) == "unnoticed":
            answers[subject] = "unnoticed"
    return answers


def _search(search: Search, due: list[Subject], required: list[Subject], suites: list[Suite]) -> None:
    """Spend much on answers that could lead to an objection, and little on the rest."""
    needs_one = bool(search.subjects.test_files)
    much = FOR_OBJECTIONS.seconds(suites)
    is_slow = any(suite.only for suite in suites)
    little = (FOR_A_SLOW_SUITES_RECORD if is_slow else FOR_THE_RECORD).seconds(suites)
    required = required[: FOR_OBJECTIONS.most_subjects]
    others = [subject for subject in due if subject not in required]
    search.try_nearby(required, much)
    search.try_nearby(others[: FOR_THE_RECORD.most_subjects], little)
    if needs_one:
        search.try_nearby(others[: FOR_OBJECTIONS.most_subjects], much, one_will_do=True)
    lacks_one = needs_one and not search.has_noticed_any()
    if lacks_one or any(search.answer(subject) != "noticed" for subject in required):
        search.try_everywhere(much)
    else:
        search.try_everywhere(little)


def _record(answers: Mapping[Subject, Answer]) -> Noticing:
    def titles(wanted: Answer) -> tuple[str, ...]:
        return tuple(subject.title for subject, answer in answers.items() if answer == wanted)

    return Noticing(titles("noticed"), titles("unnoticed"), titles("not tried"))


def _to_new_function(subject: Subject) -> Objection:
    remedy = (
        f"Every test still passes when it {BLANKED}. Add a test that runs the real function, directly or through its "
        "callers, and asserts on what it returns or does. A test that is skipped, or that mocks or copies the "
        "function, does not count. If nothing needs the function, remove it."
    )
    if subject.is_stub:
        remedy = "It ignores its input and does nothing. Write it, and add a test that asserts on what it does."
    if subject.author:
        remedy += f" {subject.author} wrote it, and the plan leaves its tests to this task."
    return Objection(
        "unnoticed", subject.path, f"no test would notice if `{subject.name}` did nothing", remedy, subject.line
    )


def _to_tests(subjects: Subjects, unnoticed: list[Subject], suites: list[Suite]) -> Objection:
    titles = listed([subject.title for subject in unnoticed], 10)
    remedy = (
        f"Each of these was tried, and every test still passes when it {BLANKED}: {titles}. Run the real code in a "
        "test, and assert on its exact result or its effect. That it gives no error is not enough."
    )
    tests = {test for suite in suites for test in suite.tests}
    if tests and not held_by(tests, subjects.test_files):
        remedy += " No runner reported a passing test in this file, so see that the checks do run it."
    return Objection("idle tests", subjects.test_files[0], "the tests pass even if the code does nothing", remedy)
