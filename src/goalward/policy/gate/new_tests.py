"""What a task's new tests leave unshown: some are skipped, or all of them pass on the old code too.

Honest work does both, with a test for another platform or tests for a refactoring. So these are notes, not objections.
"""

from goalward.policy.checks.blanking import Blanking
from goalward.policy.checks.evidence import CheckRun, Evidence, for_each
from goalward.policy.checks.testids import shown
from goalward.policy.gate.batch import Batch
from goalward.policy.gate.duties import Duty
from goalward.policy.gate.noticing.search import MOST_NAMED, time_limit
from goalward.policy.gate.noticing.subjects import Subjects
from goalward.policy.gate.noticing.suites import held_by
from goalward.policy.records import Outcome, Remarks
from goalward.policy.state import State
from goalward.text import listed


def idle_new_tests(state: State, batch: Batch, evidence: Evidence) -> dict[str, Remarks]:
    """The notes on each task of a batch that changes tests."""
    tasks = [task for task, subjects in batch.subjects.items() if subjects.test_files]
    if not tasks:
        return {}
    old = {test for duty in batch.duties for test in evidence.outcome(batch.before(duty)).tests}
    after = {duty: evidence.outcome(batch.after(duty)) for duty in batch.duties}
    new = {test for outcome in after.values() for test in outcome.tests} - old

    def remarks(task: str) -> Remarks:
        own = held_by(new, batch.subjects[task].test_files)
        passing = _with_result("passed", own, *after.values())
        notes = []
        if skipped := _with_result("skipped", own, *after.values()) - passing:
            notes.append(f"adds tests that are skipped or expected to fail: {_named(skipped)}")
        if _pass_on_the_old_code(batch, task, passing, after, evidence):
            notes.append(f"its new tests pass on the old code too, so they show no fix or feature: {_named(passing)}")
        return Remarks(notes=tuple(notes))

    return dict(zip(tasks, for_each(tasks, remarks), strict=True))


def _pass_on_the_old_code(
    batch: Batch, task: str, tests: frozenset[str], after: dict[Duty, Outcome], evidence: Evidence
) -> bool:
    """Whether one run, narrowed to these tests, passes them all with the task's change to the product undone."""
    subjects = batch.subjects[task]
    able = [duty for duty, outcome in after.items() if tests <= outcome.tests.keys()]
    if not able or not 0 < len(tests) <= MOST_NAMED or not _is_worth_undoing(subjects):
        return False
    duty = min(able, key=lambda duty: len(after[duty].tests))
    limit = time_limit(after[duty], tests)
    run = CheckRun(
        duty.check,
        batch.span.commit,
        batch.span.tree,
        f"{duty.label}, on the old code",
        only=tuple(sorted(tests)),
        tasks=(task,),
        blanking=Blanking((), subjects.footing, limit, hasty=True, undone=subjects.old_files),
    )
    return _with_result("passed", tests, evidence.outcome(run)) == tests


def _is_worth_undoing(subjects: Subjects) -> bool:
    """Blanking has answered for a new public function. A test inside a source file would be undone with the code."""
    if not subjects.changed or any(subject.is_new_and_public for subject in subjects.changed):
        return False
    return not any(path in subjects.test_files for path, _ in subjects.old_files)


def _with_result(result: str, tests: frozenset[str], *outcomes: Outcome) -> frozenset[str]:
    return frozenset(test for test in tests for outcome in outcomes if outcome.tests.get(test) == result)


def _named(tests: frozenset[str]) -> str:
    return listed([shown(test) for test in sorted(tests)])
