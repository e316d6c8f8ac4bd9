"""The checks that can notice a blanked function, and what one run on a blanked tree shows."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec import Struct

from goalward.languages import LANGUAGES
from goalward.policy.checks.testids import lives_in, may_only_build, name, place
from goalward.policy.checks.trial import flaky_mark
from goalward.policy.gate.duties import Duty
from goalward.policy.records import FAILING, Outcome


class Suite(Struct, frozen=True):
    """A check that passes tests on the candidate. If its runner names none, it is a script and `tests` is empty."""

    duty: Duty
    outcome: Outcome  # on the candidate
    tests: frozenset[str] = frozenset()  # those that pass steadily
    fresh: frozenset[str] = frozenset()  # those of them that did not pass on the parent
    is_mended: bool = False  # it failed on the parent
    has_failures: bool = False  # some of its tests fail on the candidate, or only sometimes pass
    only: tuple[str, ...] = ()  # if these are just the related tests of a slow suite

    @property
    def seconds(self) -> float:
        return self.outcome.seconds


class Showing(Struct, frozen=True):
    """What a run on a blanked tree shows. Of a test that is in neither set, it shows nothing."""

    noticed: frozenset[str]
    cleared: frozenset[str]  # they do not mind


def suite_of(duty: Duty, before: Outcome, after: Outcome, flaky_marks: frozenset[str]) -> Suite | None:
    """The check with these outcomes on the parent and the candidate, if it could notice anything.

    A flaky test is left out, since its failure would show nothing.
    """
    flaky = {*before.flaky, *after.flaky}
    if flaky_marks:
        flaky.update(test for test in after.tests if flaky_mark(duty.check, test) in flaky_marks)
    passing = _passing(after) - flaky
    is_script = after.passed and not after.tests and not may_only_build(duty.check.command)
    if not passing and not is_script:
        return None
    fresh = passing - _passing(before)
    return Suite(duty, after, passing, fresh, not before.passed, has_failures=bool(after.failing or flaky))


def smallest_first(suites: Iterable[Suite | None]) -> list[Suite]:
    """In order of size and not of time, since a restack should ask for the runs that it has had already."""
    return sorted(filter(None, suites), key=lambda suite: (len(suite.tests), not suite.duty.owners))


def has_tests_for(path: str, suites: Iterable[Suite]) -> bool:
    """Whether the file's language has a suite."""
    languages = [language for language in LANGUAGES if language.grammar(path)]
    tests = (test for suite in suites for test in suite.tests)
    return any(language.reports_test(place(test), name(test)) for test in tests for language in languages)


def _passing(outcome: Outcome) -> frozenset[str]:
    return frozenset(test for test, result in outcome.tests.items() if result == "passed")


def showing(suite: Suite, asked: Collection[str], outcome: Outcome) -> Showing:
    """Read a run of the tests `asked`.

    Only a test that ran and failed has noticed. A file or package that did not build has not, and neither has a linter
    or a coverage threshold that failed the check around the tests.
    """
    noticed = set()
    cleared = set()
    for test, result in outcome.tests.items():
        did_not_load = result == "error" and not name(test)
        if result not in FAILING:
            cleared.add(test)
        elif test in suite.tests and not did_not_load:
            noticed.add(test)
    if outcome.passed:  # a test that is missing then has a name that changes, or cases that the function supplied
        cleared.update(asked)
    return Showing(frozenset(noticed), frozenset(cleared))


def held_by(tests: Iterable[str], paths: Collection[str]) -> frozenset[str]:
    """Those of the tests that these files could define."""
    if not paths:
        return frozenset()
    by_module = defaultdict(list)  # since there may be thousands of tests, one speaks for its module
    for test in tests:
        by_module[place(test), name(test).rpartition("::")[0]].append(test)
    held: set[str] = set()
    for members in by_module.values():
        if any(lives_in(members[0], path) for path in paths):
            held.update(members)
    return frozenset(held)
