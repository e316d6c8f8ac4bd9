"""A sweep: the slow suites in full, on the last of the candidates whose gates ran only related tests.

It holds if every test does as the gates forecast, and if the tests of edited files also pass as they were. It blames
nobody. If it does not hold, the candidates go through gates that run everything.
"""

from functools import partial
from itertools import groupby

from goalward.policy.checks.evidence import CheckRun, Evidence, Needed, for_each
from goalward.policy.checks.state import check_key
from goalward.policy.checks.testids import lives_in
from goalward.policy.events import Swept
from goalward.policy.gate import ratchet
from goalward.policy.gate.audit import MOST_NARROWED
from goalward.policy.gate.comparison import Change, result_of
from goalward.policy.gate.duties import Duty
from goalward.policy.gate.related import expected, run_beneath, writes_more
from goalward.policy.gate.rulings import flaky_remarks
from goalward.policy.gate.span import Span
from goalward.policy.queue.state import Entry
from goalward.policy.records import FAILING, Outcome
from goalward.policy.state import State


def stretches(entries: list[Entry]) -> list[list[Entry]]:
    """The candidates between those whose edits to tests were allowed. Each stretch is stripped as one change."""
    by_leave = groupby(entries, lambda entry: any(forecast.is_stripped for forecast in entry.forecasts.values()))
    return [list(stretch) for is_allowed, stretch in by_leave if not is_allowed]


def whole_runs(state: State, entries: list[Entry]) -> dict[Duty, CheckRun]:
    """The runs of the suites that these candidates have yet to face in full."""
    owed = {key for entry in entries for key in entry.forecasts}
    last = entries[-1]
    runs = {}
    for criterion in state.criteria:
        if criterion.check and check_key(criterion.check) in owed:
            runs[Duty(criterion.check, criterion.id)] = CheckRun(criterion.check, last.commit, last.tree, criterion.id)
    return runs


def begin(state: State, evidence: Evidence) -> None:
    """Ask for the whole runs, for as long as one of the candidates is still at its gate."""
    entries = state.queue.in_sweep()
    if not entries:
        raise Needed  # nothing: its step is about to be cancelled
    if not all(entry.passed for entry in entries):
        for_each(whole_runs(state, entries).values(), evidence.outcome)
        raise Needed


def rule(state: State, entries: list[Entry], spans: list[Span], evidence: Evidence) -> Swept:
    """Rule on candidates that have all passed their gates. `spans` has the change of each stretch."""
    if state.queue.in_sweep() != entries:
        raise Needed  # nothing: its step is about to be cancelled
    runs = whole_runs(state, entries)

    def sweep(duty: Duty) -> Outcome | None:
        suite = _Suite(entries, run_beneath(state, entries[0], duty.check, duty.label), evidence)
        parts = [partial(suite.as_forecast, runs[duty]), *(partial(suite.stripped, span, duty.label) for span in spans)]
        outcomes = for_each(parts, lambda part: part())
        return outcomes[0] if all(outcomes) else None

    outcomes = dict(zip(runs, for_each(runs, sweep), strict=True))
    passed = {duty: outcome for duty, outcome in outcomes.items() if outcome}
    return Swept(entries[-1].commit, holds=len(passed) == len(runs), flaky=flaky_remarks(passed))


class _Suite:
    """One slow suite in a sweep. `start` is its run beneath the first candidate."""

    def __init__(self, entries: list[Entry], start: CheckRun, evidence: Evidence) -> None:
        self._entries = entries
        self._start = start
        self._evidence = evidence

    def as_forecast(self, run: CheckRun) -> Outcome | None:
        """The whole suite's outcome, unless it has a surprise. A test that no gate ran may be new, but has to pass."""
        forecast = self._expected_on(run.commit)
        outcome = self._evidence.proven(run, forecast, must_pass=False, purpose="")
        is_mended = any(result_of(outcome, test) == "passed" for test in forecast.failing)
        if is_mended or outcome.passed != forecast.passed or writes_more(outcome, forecast):
            return None
        if ratchet.compare(forecast, outcome, None, Change(paths=())).breaches:
            return None
        return outcome

    def stripped(self, span: Span, label: str) -> Outcome | None:
        """The outcome with the files that a stretch edits as they were, unless one of their tests fails then."""
        before = self._expected_on(span.parent)
        passing = (test for test, result in before.tests.items() if result == "passed")
        tests = tuple(test for test in passing if any(lives_in(test, file.path) for file in span.change.edited))
        if not tests or span.stripped[()] == span.parent_tree:
            return before
        is_nearly_all = len(tests) > MOST_NARROWED * len(before.tests)  # the audit may then share the run
        only = () if is_nearly_all else tests
        run = span.on_tree(span.stripped[()], self._start.check, f"{label}, with the old tests", only)
        stripped = self._evidence.settled(run, before, must_pass=False)
        return None if any(result_of(stripped, test) in FAILING for test in tests) else stripped

    def _expected_on(self, commit: str) -> Outcome:
        commits = [self._entries[0].onto, *(entry.commit for entry in self._entries)]
        return expected(self._entries[: commits.index(commit)], self._start, self._evidence)
