"""Telling what a test's runs on one tree show, so that luck neither passes bad work nor blames good work.

1. A test that is new or newly passing has to pass three runs, or ten if it is known to be flaky.
2. A test that passed before is a regression if it fails a rerun too, or three if it is known to be flaky.
3. Any other failure stands, unless a clash or a machine mended since may explain it and ten passes follow.

Reruns are narrowed to their tests, and a check without per-test results counts as one test. `trial.py` applies the
rules to all of a check's tests.
"""

from enum import Enum, auto

from msgspec import Struct

from goalward.plan.github import asks_github
from goalward.plan.model import Check
from goalward.policy.checks.clashes import fails_differently, names_a_clash
from goalward.policy.records import FAILING, Outcome

WHOLE = ""  # stands for the check itself, where no test speaks for it
FEW = 3
MANY = 10
PATIENCE = 120  # seconds of reruns after which fewer passes will do
SLOW = 30  # seconds of passes after which a whole check is not repeated just because it newly passes


class Standing(Enum):
    """What a test's runs show so far."""

    PASSES = auto()
    FLAKY = auto()  # it passed before, and has now both failed and passed: nobody is blamed
    RECOVERED = auto()  # its failures are explained, and enough passes have followed
    FAILS = auto()
    UNSTEADY = auto()  # it had to pass every time, and passed only sometimes
    NEEDS_RUN = auto()  # narrowed, where that works
    NEEDS_WHOLE_RUN = auto()


def is_inconclusive(check: Check, outcome: Outcome) -> bool:
    """Whether a failure says nothing about the tree: the check could not run, or GitHub may have more to say."""
    if outcome.lack and not outcome.passed:
        return True
    if outcome.passed or "failed" in outcome.tests.values():
        return False
    return outcome.could_not_run or outcome.unprepared or asks_github(check.command)


def passes(test: str, run: Outcome) -> bool:
    """Whether a run has nothing against the test. One that a finished runner did not report has not failed."""
    if test in run.tests:
        return run.tests[test] not in FAILING
    if run.passed:
        return True
    return test != WHOLE and bool(run.report and run.report.complete and run.tests)


class Runs(Struct, frozen=True):
    """One test's runs on one tree, and what is asked of it there."""

    test: str
    whole: list[Outcome]  # of the whole check; there is at least one
    narrowed: list[Outcome] | None  # None where a narrowed run cannot speak for this test
    before: Outcome | None  # on the parent
    goal_run: int
    passes_needed: int = 1
    forgiving_reruns: int = 0  # one pass in this many makes up for a failure
    has_culprit: bool = False  # somebody is blamed if it fails
    clashes: bool = False  # the check has been seen to fail beside a copy of itself

    @property
    def can_narrow(self) -> bool:
        return self.narrowed is not None and not self._needs_other_tests()

    @property
    def failures(self) -> list[Outcome]:
        return [run for run in self._that_count() if not passes(self.test, run)]

    @property
    def successes(self) -> list[Outcome]:
        return [run for run in self._that_count() if passes(self.test, run)]

    def standing(self) -> Standing:
        """Apply the three rules."""
        if not self.failures:
            return self._after(self.passes_needed, Standing.PASSES)
        if self.forgiving_reruns and (standing := self._forgiven()):
            return standing
        if self._failed_once_narrowed():
            return Standing.NEEDS_RUN  # to see whether it only needs the other tests
        if not all(map(self._is_explained, self.failures)):
            return self._unexplained()
        if not self.successes:
            return Standing.NEEDS_RUN
        if not self._passes_in(self.whole):
            return Standing.NEEDS_WHOLE_RUN
        if self.passes_needed < MANY and all(map(names_a_clash, self.failures)):
            return self._after(FEW, Standing.RECOVERED)
        return self._after(MANY, Standing.RECOVERED)

    def _that_count(self) -> list[Outcome]:
        if self.narrowed and self.can_narrow:
            return self.whole + self.narrowed
        return self.whole

    def _passes_in(self, runs: list[Outcome]) -> bool:
        return any(passes(self.test, run) for run in runs)

    def _needs_other_tests(self) -> bool:
        """Whether it passes in the whole check and keeps failing by itself, as if an earlier test set it up."""
        first_two = (self.narrowed or [])[:2]
        return len(first_two) == 2 and not self._passes_in(first_two) and self._passes_in(self.whole[:1])

    def _failed_once_narrowed(self) -> bool:
        if self.narrowed is None or len(self.narrowed) != 1:
            return False
        return not self._passes_in(self.narrowed) and self._passes_in(self.whole[:1])

    def _after(self, count: int, standing: Standing) -> Standing:
        """That standing once the test has passed so many times, or for as long as can be afforded."""
        successes = self.successes
        if len(successes) >= count:
            return standing
        if count == MANY or self.failures:
            is_enough = len(successes) >= FEW and _seconds(successes[1:]) >= PATIENCE
        elif self.narrowed is None:
            is_enough = _seconds(successes) >= SLOW
        else:
            is_enough = self.can_narrow and _seconds(self.narrowed) >= PATIENCE
        return standing if is_enough else Standing.NEEDS_RUN

    def _forgiven(self) -> Standing | None:
        """The second rule, or None once its reruns have all failed. Later runs give it no further chance."""
        reruns = self.forgiving_reruns
        if self.narrowed is None or not self.can_narrow:
            return self._forgiven_by_whole_runs(1 + reruns)
        if self._passes_in(self.whole[:1]):
            return Standing.FLAKY
        if not self._passes_in(self.narrowed[:reruns]):
            return Standing.NEEDS_RUN if len(self.narrowed) < reruns else None
        if reruns == FEW:
            return Standing.FLAKY
        # It is not known to be flaky, and may fail only after other tests. Only the whole check can show that.
        return self._forgiven_by_whole_runs(FEW)

    def _forgiven_by_whole_runs(self, count: int) -> Standing | None:
        if self._passes_in(self.whole[:count]):
            return Standing.FLAKY
        return Standing.NEEDS_WHOLE_RUN if len(self.whole) < count else None

    def _is_explained(self, failure: Outcome) -> bool:
        """Whether a mended machine or a clash may account for a failure.

        An outage ends before the first pass, so a test that has passed and then fails gains nothing by a new run.
        """
        if failure.run < min((run.run for run in self.successes), default=self.goal_run):
            return True
        if not failure.crowded:
            return False
        if self.clashes or names_a_clash(failure):
            return True
        return failure is self.whole[0] and fails_differently(self.test, failure, self.before)

    def _unexplained(self) -> Standing:
        if self._passes_in(self.whole):
            return Standing.UNSTEADY
        is_untried = len(self._that_count()) == 1
        if self.has_culprit and is_untried and self.whole[0].crowded:
            return Standing.NEEDS_RUN  # a clash may leave no sign
        return Standing.FAILS


def _seconds(runs: list[Outcome]) -> float:
    return sum(run.seconds for run in runs)
