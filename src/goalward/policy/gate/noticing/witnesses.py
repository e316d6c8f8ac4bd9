"""Asking the whole of a narrowed suite about functions that its related tests have not noticed.

One run with the functions blanked is enough. If it passes, no test notices them. If some tests fail, only those have
to be run without the blank, and then serve like the related ones.
"""

from msgspec.structs import replace

from goalward.policy.checks.evidence import CheckRun, Evidence
from goalward.policy.gate.batch import Batch
from goalward.policy.gate.noticing.search import MOST_NAMED, Search
from goalward.policy.gate.noticing.subjects import Subject
from goalward.policy.gate.noticing.suites import Suite, suite_of


def find_witnesses(batch: Batch, task: str, subjects: list[Subject], evidence: Evidence) -> list[Suite] | None:
    """The tests that fail with the subjects blanked and pass without: none if all pass, or None if that is unclear."""
    search = Search(task, batch.subjects[task], [], batch.span, evidence)
    for duty in batch.duties:
        narrowing = batch.span.narrowings.get(duty.check)
        if not narrowing:
            continue
        whole = suite_of(duty, narrowing.expected, narrowing.expected, evidence.flaky)
        if not whole or not narrowing.expected.passed:
            return None
        blanked = search.run(whole, subjects)
        if blanked.passed:
            continue
        failing = tuple(blanked.failing[:MOST_NAMED])
        if not failing:
            return None
        label = f"{duty.label}, without the blank"
        plain = evidence.outcome(CheckRun(duty.check, batch.span.commit, batch.span.tree, label, failing))
        witnesses = suite_of(duty, plain, plain, evidence.flaky)
        return [replace(witnesses, only=failing)] if witnesses and witnesses.tests else None
    return []
