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
    took = by_selector(outcome)
    quick = frozenset(test for test in tests if took[selector(test)] < QUICK)
    return quick if saves_time(outcome, quick, tests) else frozenset()


def by_selector(outcome: Outcome) -> defaultdict[str, float]:
    """The seconds of each `place::title`, which are 0 if it is very quick or its runner does not tell."""
    took: defaultdict[str, float] = defaultdict(float)
    for test, seconds in outcome.test_seconds.items():
        took[selector(test)] += seconds
    return took
