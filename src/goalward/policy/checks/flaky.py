"""Telling a real failure from a flaky test, a clash with a check that ran beside it, or a fault of the machine."""

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from goalward.plan.github import asks_github
from goalward.plan.model import Check
from goalward.policy.checks.testids import excuses
from goalward.policy.queue.screen import listed
from goalward.policy.records import FAILING, Outcome, Report

WHOLE = ""  # stands for the check itself, when it fails and no test does
CLASH = re.compile(
    r"(?i)already (?:in use|exists|running|allocated|held)|EADDRINUSE|File exists|is locked|timed out|deadlock"
    r"|(?:acquire|obtain|get) \w* ?lock|resource (?:busy|temporarily)|connection re(?:fused|set)|too many (?:open|conn)"
    r"|cannot allocate|out of memory"
)
# The passes in a row that clear a failure. Few will do after a clash, or once they have taken this many seconds.
FEW, MANY, PATIENCE = 3, 10, 120

# "recovering" needs more passes. "unsteady" has both passed and failed, and nothing accounts for that.
Standing = Literal["cleared", "recovering", "unsteady", "failing"]


def is_inconclusive(check: Check, outcome: Outcome) -> bool:
    """Whether a failure says nothing about the tree: the check could not run, or GitHub may have more to say."""
    if outcome.passed or "failed" in outcome.tests.values():
        return False
    return outcome.could_not_run or outcome.unprepared or asks_github(check.command)


class Trial(Struct, frozen=True):
    """Every run of a check on one tree. A trouble is a test that failed in any of them, or WHOLE."""

    runs: list[Outcome]
    before: Outcome | None  # on the parent
    run: int  # of the goal
    excepted: tuple[str, ...] = ()
    doubted: Collection[str] = ()  # troubles that were unsteady on another tree
    clashes: bool = False  # it has been seen to fail beside a copy of itself

    def wants_rerun(self, must_pass: bool) -> bool:
        """Whether to run the check once more, alone."""
        last, standings = self.runs[-1], self._standings()
        if must_pass or not self.before:
            at_stake = {each for each in standings if self._passed_before(each) or not excuses(each, self.excepted)}
        else:
            at_stake = standings.keys() - self._troubles(self.before)  # what already failed is nobody's fault
        failing = [each for each in at_stake if standings[each] in ("failing", "unsteady")]
        if failing and last.run < self.run:
            return True  # the cause may have been put right since
        if failing and len(self.runs) == 1:
            # Where somebody is about to be blamed, no sign of a clash is needed.
            to_blame = last.crowded and (must_pass or self.before is not None)
            return to_blame or any(self._passed_before(each) or self._clashed(each, last) for each in failing)
        return not (must_pass and failing) and any(standings[each] == "recovering" for each in at_stake)

    def unsteady(self) -> set[str]:
        return {trouble for trouble, standing in self._standings().items() if standing == "unsteady"}

    def may_have_clashed(self) -> bool:
        """Whether a clash that left no sign would account for something."""
        return bool(replace(self, clashes=True).unsteady() < self.unsteady())

    def outcome(self, label: str) -> Outcome:
        """One outcome for all the runs. `label` names the check."""
        last, standings = self.runs[-1], self._standings()
        failed = {trouble for trouble in standings if self._failures(trouble)}
        flaky = sorted(trouble or label for trouble in failed if standings[trouble] in ("cleared", "unsteady"))
        unproven = {trouble for trouble in failed if standings[trouble] != "cleared"}
        tests = dict(last.tests)
        tests.update((test, "passed") for test in failed - unproven - {WHOLE} if not self._passes(test, last))
        tests.update((test, "failed") for test in unproven - {WHOLE} if self._passes(test, last))
        outcome = replace(last, report=last.report and Report(tests, last.report.complete), flaky=tuple(flaky))
        if last.passed and (owed := sorted(each for each in unproven if not excuses(each, self.excepted))):
            what = listed([each or "it" for each in owed])
            reason = f"{what} failed and then passed on the same tree, and a flaky pass is no evidence for a fix"
            return replace(outcome, passed=False, reason=reason, output=self._failures(owed[0])[-1].output)
        return outcome

    def _standings(self) -> dict[str, Standing]:
        troubles = set(self.doubted).union(*map(self._troubles, self.runs))
        return {trouble: self._standing(trouble) for trouble in troubles}

    def _standing(self, trouble: str) -> Standing:
        passes = [self._passes(trouble, run) for run in self.runs]
        if not any(passes):
            return "failing"
        if self._passed_before(trouble) and any(passes[:2]):
            return "cleared"
        failures = self._failures(trouble)
        streak = list(takewhile(lambda run: self._passes(trouble, run), reversed(self.runs)))
        clashed = bool(failures) and all(self._clashed(trouble, run) for run in failures)
        # Each broken streak doubles the next, so that no number of tries gives a flaky check many chances.
        factor = 2 ** sum(earlier and not later for earlier, later in pairwise(passes))
        is_long = len(streak) >= MANY * factor or sum(run.seconds for run in streak) >= PATIENCE
        if len(streak) >= FEW * factor and (clashed or is_long):
            return "cleared"
        accounted_for = all(run.run < self.run or self._clashed(trouble, run) for run in failures)
        return "recovering" if streak and accounted_for else "unsteady"

    def _troubles(self, run: Outcome) -> set[str]:
        troubles = set(run.failing)
        if self.before and not run.passed and not (run.report and run.report.complete):
            troubles.update(test for test in self.before.tests.keys() - run.tests.keys() if self._passed_before(test))
        return troubles or (set() if run.passed else {WHOLE})

    def _passes(self, trouble: str, run: Outcome) -> bool:
        if trouble in run.tests:
            return run.tests[trouble] not in FAILING
        return run.passed or (trouble != WHOLE and bool(run.report and run.report.complete and run.tests))

    def _failures(self, trouble: str) -> list[Outcome]:
        return [run for run in self.runs if not self._passes(trouble, run)]

    def _passed_before(self, trouble: str) -> bool:
        before = self.before
        return bool(before and (before.passed if trouble == WHOLE else before.tests.get(trouble) == "passed"))

    def _clashed(self, trouble: str, run: Outcome) -> bool:
        """Whether a check that ran beside it may be to blame. The parent's very failure is no sign of that."""
        if not run.crowded:
            return False
        if self.clashes or _names_a_clash(run.reason, run.output):
            return True
        if trouble == WHOLE:
            return not self.before or _ending(run) != _ending(self.before)
        return bool(self.before and self.before.tests.get(trouble) != run.tests.get(trouble))


@lru_cache(maxsize=8)  # it is asked once for each failing test
def _names_a_clash(reason: str, output: str) -> bool:
    return CLASH.search(f"{reason}\n{output}") is not None


def _ending(run: Outcome) -> tuple[int, str]:
    return run.status, re.sub(r"\d+", "", run.output.strip().rpartition("\n")[2])
