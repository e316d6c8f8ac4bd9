"""The terms in which a change is compared with its parent: what it touches, and which rules it breaches."""

from enum import Enum
from typing import Literal

from goalward.plan.paths import matches
from goalward.policy.checks.testids import lives_in, name, place, shown
from goalward.policy.records import FAILING, Guarded, Outcome, Record
from goalward.text import listed

# A regression goes back to the builder, a faked pass is refused outright, and a question takes a reviewer's ruling.
Kind = Literal["regression", "faked", "question"]
# The trees on which unknown files are tried. See `experiments.py`.
Experiment = Literal["alone", "undone", "emptied", "isolated", "isolated before"]


class Rule(Enum):
    """A ground for a breach, with its kind and its words."""

    BROKE_TEST = "regression", "broke {}, which passed before"
    ADDS_FAILING = "regression", "adds {}, which fails"
    BROKE_CHECK = "regression", "broke a check that passed before"
    BROKE_RUNNER = "regression", "keeps the test runner from reporting any test"
    SILENT_RUNNER = "faked", "makes a check pass without running any test"
    DROPS_FAILING = "faked", "skips or removes {}, which was failing"
    FAKES_TEST = "faked", "edits a failing test or its set-up instead of fixing the code: {}"
    FAKES_CHECK = "faked", "edits {}, which the check relies on, instead of fixing the code"
    EDITS_TO_PASS = "question", "makes a check pass by editing protected files that it may run or only read: {}"
    CORRECTS = "question", "changes a test that this goal wrote, which is right only if that test was wrong: {}"
    DROPS_PASSING = "question", "skips or removes {}, which passed before"
    OUTDATES_TEST = "question", "changes protected files; with their old content, {} would now fail"
    OUTDATES_CHECK = "question", "changes protected files; with their old content, a check would fail: {}"
    SUPPLIES_TEST = "question", "adds what {} needed in order to run"
    SUPPLIES_CHECK = "question", "supplies what a check needed in order to run: {}"
    UNCOMPILED = "question", "changes {}, whose old version no longer compiles"
    SILENCES = "question", "makes a check pass by suppressing warnings in {}"
    MENDS_ALONE = "question", "passes the check just by changing {}, which may hold the expected results"
    MOVES_STANDARD = "question", "would fail the check without its change to {}, which may hold the expected results"


class Unknown(Record, frozen=True):
    """A changed file that neither its name nor the plan shows to be a standard or the product."""

    path: str
    experiments: tuple[Experiment, ...]


class Change(Record, frozen=True):
    """What the ratchet needs to know about a candidate, or a batch of them."""

    paths: tuple[str, ...]
    guarded: tuple[Guarded, ...] = ()  # the protected files that `rewrites` does not lift
    rewrites: tuple[str, ...] = ()
    unknown: tuple[Unknown, ...] = ()
    listed: tuple[str, ...] = ()  # the approved `files` of its tasks
    alters_code: bool = False  # it edits or deletes something that is not wholly protected
    test_first: bool = False  # it changes only tests, and more tasks follow
    silenced: tuple[str, ...] = ()  # places where it suppresses warnings about code that was already there

    @property
    def edited(self) -> list[Guarded]:
        """The protected files that were there before."""
        return [file for file in self.guarded if file.change != "added"]

    def tried_in(self, experiment: Experiment) -> tuple[str, ...]:
        return tuple(file.path for file in self.unknown if experiment in file.experiments)

    def may_rewrite(self, test: str) -> bool:
        """Whether `rewrites` names a file that holds the test."""
        if not self.rewrites:
            return False
        if matches(place(test), self.rewrites):
            return True
        return any(matches(path, self.rewrites) and lives_in(test, path) for path in self.paths)


class Breach(Record, frozen=True):
    rule: Rule
    tests: tuple[str, ...] = ()
    files: tuple[str, ...] = ()

    @property
    def kind(self) -> Kind:
        kind: Kind = self.rule.value[0]
        return kind

    @property
    def reason(self) -> str:
        template: str = self.rule.value[1]
        subjects = list(self.files) or [shown(test) for test in self.tests]
        return template.format(listed(subjects))


class Comparison(Record, frozen=True):
    """One check's outcomes on the parent, the candidate and the stripped candidate, and what follows from them."""

    before: Outcome
    after: Outcome
    stripped: Outcome | None
    breaches: list[Breach]


def result_of(outcome: Outcome, test: str) -> str:
    """A test's result, or "gone", or "unknown" if it was not reached. A place stands for all of its tests."""
    tests = outcome.tests
    if test in tests:
        return tests[test]
    if place(test) in tests:
        return tests[place(test)]
    if not name(test):
        inside = {result for other, result in tests.items() if place(other) == test}
        for result in (*FAILING, "passed", "skipped"):
            if result in inside:
                return result
    if outcome.passed or (outcome.report and outcome.report.complete):
        return "gone"
    return "unknown"


def mends_more_than_tests(before: Outcome, after: Outcome) -> bool:
    """Whether a check goes from failing to passing although no test does, as when a linter is satisfied."""
    return after.passed and not before.passed and set(before.failing) <= set(after.failing)


def holds_tests(path: str, *outcomes: Outcome) -> bool:
    """Whether a runner reported a test that could be defined in this file."""
    return any(lives_in(test, path) for outcome in outcomes for test in outcome.tests)
