"""How long some of a suite's tests take, going by one run of it."""

from collections import defaultdict
from collections.abc import Collection

from goalward.policy.checks.testids import is_selected, selector
from goalward.policy.records import Outcome

QUICK = 0.5  # seconds, for a test with all of its cases


def longest_run(outcome: Outcome, only: Collection[str]) -> float:
    """The seconds that a run narrowed to `only` may take: those of its tests, and all that no test accounts for."""
    if not only:
        return outcome.seconds
    took = outcome.test_seconds
    asked = set(map(selector, only))
    in_its_tests = sum(seconds for test, seconds in took.items() if is_selected(test, asked))
    around_the_tests = max(outcome.seconds - sum(took.values()), 0)
    return min(outcome.seconds, around_the_tests + in_its_tests)


def saves_time(outcome: Outcome, fewer: Collection[str], more: Collection[str]) -> bool:
    """Whether a run that is narrowed to `fewer` takes less than half as long as one that is narrowed to `more`."""
    return 2 * longest_run(outcome, fewer) < longest_run(outcome, more)


def quick_ones(outcome: Outcome, tests: frozenset[str]) -> frozenset[str]:
    """The quick ones among the tests, if those are worth a run by themselves."""
    by_selector: dict[str, float] = defaultdict(float)
    for test, seconds in outcome.test_seconds.items():
        by_selector[selector(test)] += seconds
    quick = frozenset(test for test in tests if by_selector[selector(test)] < QUICK)
    return quick if saves_time(outcome, quick, tests) else frozenset()


def shares(outcome: Outcome) -> dict[str, float]:
    """The part of the run's time that each `place::title` takes. What no test accounts for is spread evenly."""
    took = outcome.test_seconds
    in_tests = sum(took.values())
    total = max(outcome.seconds, in_tests) or 1  # tests that run side by side add up to more than the run
    spread = (total - in_tests) / len(outcome.tests)
    by_selector: dict[str, float] = defaultdict(float)
    for test in outcome.tests:
        by_selector[selector(test)] += (took.get(test, 0) + spread) / total
    return dict(by_selector)
