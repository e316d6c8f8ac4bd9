"""Outcomes of a whole suite that are put together from its last full run and from narrowed runs since."""

from collections.abc import Collection

from msgspec.structs import replace

from goalward.policy.checks.testids import is_selected, place
from goalward.policy.records import Forecast, Outcome, Report


def completed(narrowed: Outcome, only: Collection[str], assumed: Outcome) -> Outcome:
    """A run that was narrowed to `only`, with the assumed results of the tests that it left out."""
    if not narrowed.report and not narrowed.passed:
        return narrowed  # it did not get to its tests
    asked = {*only, *narrowed.tests}  # a place that did not load stands for all of its tests
    loaded = set(map(place, narrowed.tests))
    left_out = {
        test: result for test, result in assumed.tests.items() if test not in loaded and not is_selected(test, asked)
    }
    is_complete = not narrowed.report or narrowed.report.complete
    return replace(narrowed, report=Report(left_out | narrowed.tests, is_complete, narrowed.test_seconds))


def without_assumptions(outcome: Outcome, runs: list[Outcome]) -> Outcome:
    """A completed outcome, with only the tests that one of its narrowed runs reported."""
    if not outcome.report:
        return outcome
    reported = {test for run in runs for test in run.tests}
    tests = {test: result for test, result in outcome.tests.items() if test in reported}
    return replace(outcome, report=replace(outcome.report, tests=tests))


def difference(before: Outcome, after: Outcome) -> Forecast:
    """What has to be remembered, besides `before`, to know `after`."""
    results = {test: result for test, result in after.tests.items() if before.tests.get(test) != result}
    gone = tuple(test for test in before.tests if test not in after.tests)
    return Forecast(after.passed, results, gone, before.seconds)


def applied(before: Outcome, forecast: Forecast) -> Outcome:
    """The outcome that the forecast stands for."""
    tests = before.tests | forecast.results
    for test in forecast.gone:
        tests.pop(test, None)
    return replace(before, passed=forecast.passed, report=Report(tests, seconds=before.test_seconds), flaky=())
