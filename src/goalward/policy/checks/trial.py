"""Weighing all the runs of one check on one tree: which tests are in doubt, what to run next, and the outcome."""

import hashlib
import re
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from goalward.plan.model import Check
from goalward.policy.checks.clashes import names_a_clash
from goalward.policy.checks.flaky import FEW, MANY, WHOLE, Runs, Standing, passes
from goalward.policy.checks.testids import excuses, name
from goalward.policy.records import Outcome, TestResult
from goalward.text import listed

SPEAKS_OF_LUCK = re.compile(r"(?i)\b(?:de)?flak(?:y|e|es|ey|iness)\b|\bintermittent")
CLEARED = (Standing.FLAKY, Standing.RECOVERED)
LOST = (Standing.FAILS, Standing.UNSTEADY)
PENDING = (Standing.NEEDS_RUN, Standing.NEEDS_WHOLE_RUN)


def flaky_mark(check: Check, test: str) -> str:
    """What a flaky test is remembered by. It is a digest, since agents can read it and the check may be hidden."""
    return hashlib.sha256((test or check.command).encode(errors="replace")).hexdigest()[:32]


class Terms(Struct, frozen=True):
    """What a check's runs on one tree are held to."""

    check: Check
    before: Outcome | None  # on the parent; without one, nothing counts as new or as broken
    goal_run: int
    must_pass: bool = False  # or else what failed on the parent may go on failing
    repeats: bool = False  # a new pass has to be repeated
    repeated_elsewhere: Collection[str] = ()  # tests that another check repeats on this tree
    flaky: Collection[str] = ()  # the marks of the repository's flaky tests
    unsteady: Collection[str] = ()  # tests that this goal has to fix, and that have passed only sometimes
    purpose: str = ""  # the title of the task or the goal that the check is for
    clashes: bool = False  # it has been seen to fail beside a copy of itself

    def passed_before(self, test: str) -> bool:
        if not self.before:
            return False
        if test == WHOLE:
            return self.before.passed
        return self.before.tests.get(test) == "passed"

    def is_known_flaky(self, test: str) -> bool:
        return test in self.unsteady or (bool(self.flaky) and flaky_mark(self.check, test) in self.flaky)

    def may_flake(self, test: str) -> bool:
        """Whether it is known to be flaky, and this goal has not been caught passing it off as fixed."""
        return test not in self.unsteady and self.is_known_flaky(test)

    def to_fix(self, run: Outcome) -> set[str]:
        """The flaky tests that the work is meant to fix: its title or its check names them or their flakiness."""
        if not (self.must_pass and self.repeats and (self.flaky or self.unsteady)):
            return set()
        tests = [test for test, result in run.tests.items() if result != "skipped"]
        if not SPEAKS_OF_LUCK.search(self.purpose):
            words = set(re.findall(r"\w+", f"{self.purpose} {self.check.command}"))
            tests = [test for test in tests if _own_name(test) in words]
        elif not tests:
            tests = [WHOLE]
        return {test for test in tests if self.is_known_flaky(test) and not excuses(test, self.check.excepted)}

    def troubles(self, run: Outcome) -> set[str]:
        """The tests that failed in a run or that a crash kept it from reaching, or else WHOLE if it failed."""
        troubles = set(run.failing)
        if run.passed:
            return troubles
        if self.before and not (run.report and run.report.complete):
            troubles.update(filter(self.passed_before, self.before.tests.keys() - run.tests.keys()))
        return troubles or {WHOLE}

    def is_at_stake(self, test: str) -> bool:
        """Whether the test's failure matters. What already failed is nobody's fault, unless the check must pass."""
        if self.passed_before(test):
            return True
        if self.must_pass or not self.before:
            return not excuses(test, self.check.excepted)
        if test == WHOLE:
            return False
        return passes(test, self.before)

    def newly_passing(self, run: Outcome) -> set[str]:
        """The tests that pass and did not before, or WHOLE for a check that does so without any such test."""
        if not (self.before and self.repeats):
            return set()
        tests = {test for test, result in run.tests.items() if result == "passed" and not self.passed_before(test)}
        if not tests and run.passed and not self.before.passed:
            return {WHOLE}
        return tests.difference(self.repeated_elsewhere)

    def in_doubt(self, run: Outcome) -> set[str]:
        """The tests for which this one run does not settle the matter."""
        return self.newly_passing(run) | self.to_fix(run) | set(filter(self.is_at_stake, self.troubles(run)))

    def narrowed_to(self, first: Outcome) -> tuple[str, ...]:
        """The tests that reruns are narrowed to, given the first run. Empty where narrowing cannot help."""
        if not (first.report and first.report.complete):
            return ()
        tests = self.in_doubt(first) & first.tests.keys()
        if len(tests) == len(first.tests):
            return ()
        return tuple(sorted(tests))


def _own_name(test: str) -> str:
    """The name without its place, its class and its parameters."""
    return name(test).partition("[")[0].rpartition("::")[2]


class Trial:
    """A check's runs on one tree, whole and narrowed, with the standing of each test that is in doubt."""

    def __init__(self, terms: Terms, whole: list[Outcome], narrowed: list[Outcome], only: Collection[str]) -> None:
        self._terms = terms
        self._whole = whole
        self._narrowed = narrowed
        self._only = set(only)
        self._to_fix = terms.to_fix(whole[0])
        self._new = terms.newly_passing(whole[0])
        failed = set().union(*map(terms.troubles, whole))
        tests = self._new | self._to_fix | set(filter(terms.is_at_stake, failed))
        self._runs = {test: self._runs_of(test) for test in tests}
        self._standings = {test: runs.standing() for test, runs in self._runs.items()}

    def next_run(self) -> Standing | None:
        """NEEDS_RUN for a narrowed run, NEEDS_WHOLE_RUN for a whole one, or None if the outcome is certain."""
        if self._terms.must_pass and self._owed():
            return None
        pending = self._with(*PENDING)
        if any(self._standings[test] is Standing.NEEDS_RUN and self._runs[test].can_narrow for test in pending):
            return Standing.NEEDS_RUN
        if pending or (self._rest_is_unproven() and len(self._whole) <= FEW):
            return Standing.NEEDS_WHOLE_RUN
        return None

    def has_failures(self) -> bool:
        return any(runs.failures for runs in self._runs.values())

    def may_have_clashed(self) -> bool:
        """Whether a clash that left no sign would clear a test that has both failed and passed."""
        mixed = [self._runs[test] for test in self._with(*LOST) if self._runs[test].successes]
        return any(replace(runs, clashes=True).standing() not in LOST for runs in mixed)

    def unsteady(self) -> set[str]:
        return self._with(Standing.UNSTEADY)

    def flaky(self) -> set[str]:
        """The tests that these runs show to be flaky. A clash shows nothing of the kind."""
        tests = self._with(Standing.FLAKY, Standing.UNSTEADY)
        return {test for test in tests if not all(map(names_a_clash, self._runs[test].failures))}

    def outcome(self, label: str) -> Outcome:
        """One outcome for all the runs. `label` names the check."""
        passing = [run for run in self._whole if run.passed]
        outcome = (passing or self._whole)[-1]
        if outcome.report:
            outcome = replace(outcome, report=replace(outcome.report, tests=self._results(outcome)))
        flaky = self._with(*CLEARED, Standing.UNSTEADY)
        outcome = replace(outcome, flaky=tuple(sorted(test or label for test in flaky)))
        owed = self._owed()
        if outcome.passed and owed:
            what = listed([test or "it" for test in owed])
            reason = f"{what} both failed and passed on the same tree, and a flaky pass is no evidence for a fix"
            return replace(outcome, passed=False, reason=reason, output=self._runs[owed[0]].failures[-1].output)
        if self._only_flaked() and not self._rest_is_unproven():
            return replace(outcome, passed=True, status=0, reason="", could_not_run=False)
        return outcome

    def _runs_of(self, test: str) -> Runs:
        terms = self._terms
        is_reported = test in self._only and all(run.tests.get(test, "skipped") != "skipped" for run in self._narrowed)
        return Runs(
            test,
            self._whole,
            self._narrowed if is_reported else None,
            terms.before,
            terms.goal_run,
            passes_needed=self._passes_needed(test),
            forgiving_reruns=self._forgiving_reruns(test),
            has_culprit=terms.must_pass or terms.before is not None,
            clashes=terms.clashes,
        )

    def _passes_needed(self, test: str) -> int:
        terms = self._terms
        if not terms.repeats or (terms.passed_before(test) and test not in self._to_fix):
            return 1
        return MANY if terms.is_known_flaky(test) else FEW

    def _forgiving_reruns(self, test: str) -> int:
        terms = self._terms
        if test in self._to_fix:
            return 0
        if terms.may_flake(test) and (terms.passed_before(test) or not terms.before):
            return FEW
        return int(terms.passed_before(test))

    def _with(self, *standings: Standing) -> set[str]:
        return {test for test, standing in self._standings.items() if standing in standings}

    def _owed(self) -> list[str]:
        """The tests whose failure stands, and fails the check."""
        return sorted(test for test in self._with(*LOST) if not excuses(test, self._terms.check.excepted))

    def _results(self, run: Outcome) -> dict[str, TestResult]:
        tests = dict(run.tests)
        for test in self._with(*CLEARED) - {WHOLE}:
            if not passes(test, run):
                tests[test] = "passed"
        for test in self._with(*LOST) - {WHOLE}:
            if passes(test, run):
                tests[test] = "failed"
        return tests

    def _only_flaked(self) -> bool:
        """Whether no whole run has passed, although every test that failed the last one has been cleared."""
        if self._owed() or any(run.passed for run in self._whole):
            return False
        excepted = self._terms.check.excepted
        failed = {test for test in self._terms.troubles(self._whole[-1]) if not excuses(test, excepted)}
        return bool(failed) and failed <= self._with(*CLEARED)

    def _rest_is_unproven(self) -> bool:
        """Whether a flaky test may have hidden the rest of the check, as in `run-tests && lint`.

        A narrowed run that passes vouches for the other commands, but not for tests that were never reached.
        """
        if not self._only_flaked():
            return False
        terms = self._terms
        if terms.check.expect or not any(run.passed for run in self._narrowed):
            return True
        if not terms.before:
            return terms.must_pass
        return not terms.before.tests.keys() <= self._whole[-1].tests.keys()
