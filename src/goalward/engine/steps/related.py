"""Reading from a batch's change which tests it bears on. `policy/gate/related.py` chooses among them."""

import posixpath
from collections.abc import Iterable

from goalward.engine.context import Run
from goalward.engine.tests_in_tree import TestFiles, text_of
from goalward.evidence.headings import sources_of_tests, touched_tests
from goalward.evidence.protection.names import kind_of
from goalward.plan.model import Check
from goalward.policy.checks.evidence import CheckRun
from goalward.policy.gate.batch import Related
from goalward.policy.gate.noticing.subjects import Subjects
from goalward.policy.gate.related import is_worth_narrowing
from goalward.policy.gate.span import Span

MOST_SOURCES = 50  # changed files whose tests are looked for


async def related_tests(run: Run, span: Span, tests: TestFiles, subjects: Iterable[Subjects]) -> Related | None:
    """None if no suite is slow, or if a candidate that changes nothing has to be explained by whole runs."""
    suites = slow_suites(run)
    if not suites or any(entry.is_empty for entry in run.state.queue.at_gate(span.commit)):
        return None
    test_files = [path for path in span.change.paths if kind_of(path) == "test"]
    touched = []
    for path in test_files:
        old = await text_of(run.git, span.parent_tree, path)
        touched += touched_tests(path, old, await text_of(run.git, span.tree, path))
    near = await _near(tests, [path for path in span.change.paths if path not in test_files], test_files)
    functions = [subject for each in subjects for subject in each.changed]
    ranked = sorted(near, key=lambda name: not any(function.is_named_in(near[name]) for function in functions))
    return Related(suites, tuple(touched), tuple(ranked))


def slow_suites(run: Run) -> frozenset[Check]:
    """The criteria that were slow suites on the tip."""
    branch = run.state.branch
    slow = []
    for criterion in run.state.criteria:
        if not criterion.check or criterion.final:
            continue
        history = run.checks.history(CheckRun(criterion.check, branch.tip, branch.tree, criterion.id))
        if history.runs and is_worth_narrowing(criterion.check, history.outcome):
            slow.append(criterion.check)
    return frozenset(slow)


async def _near(tests: TestFiles, sources: list[str], test_files: list[str]) -> dict[str, str]:
    """The text of each test near the change: in files named after a changed one, in changed files, in related ones."""
    sources = sources[:MOST_SOURCES]
    related = [test for path in sources for test in await tests.related_to(path)]
    stems = {posixpath.basename(path).partition(".")[0] for path in sources}
    namesakes = [test for test in related if any(stem in posixpath.basename(test) for stem in stems if stem)]
    texts = await tests.texts()
    near: dict[str, str] = {}
    for path in dict.fromkeys([*namesakes, *test_files, *related]):
        near |= sources_of_tests(path, texts.get(path, ""))
    return near
