"""A change between two commits, and the runs by which one check judges it."""

import re
from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from goalward.plan.model import Check
from goalward.plan.paths import matches
from goalward.policy.checks.evidence import CheckRun, Evidence, for_each, patience_after
from goalward.policy.checks.testids import is_selected
from goalward.policy.gate import experiments, ratchet
from goalward.policy.gate.comparison import Breach, Change, Comparison, Experiment, Rule, holds_tests
from goalward.policy.records import Guarded, Outcome

PATH_IN_COMMAND = re.compile(r"[\w./*-]+")
PROBE = re.compile(r"goalward probe (?:browser|http) [^;&|\n]*")
LABELS: dict[Experiment, str] = {
    "alone": "with the old code",
    "undone": "without the unlisted changes",
    "emptied": "with empty scripts",
    "isolated": "on its data alone",
    "isolated before": "on its old data alone",
}


class Narrowing(Struct, frozen=True):
    """How a slow suite is cut down to the tests that are related to a change."""

    only: tuple[str, ...]
    expected: Outcome  # of the whole suite on the parent
    last_in_full: CheckRun  # the run that this expectation starts from


class Span(Struct, frozen=True):
    """A change between two commits, with every tree that a check may have to run on."""

    parent: str
    parent_tree: str
    commit: str
    tree: str
    change: Change
    stripped: Mapping[tuple[str, ...], str] = {}  # by the protected files that are left in place, mostly none
    experiments: Mapping[Experiment, str] = {}
    tasks: tuple[str, ...] = ()  # those that its checks are evidence about
    narrowings: Mapping[Check, Narrowing] = {}
    forecast: Outcome | None = None  # of the one check that the audit asks about, on a parent where it never ran whole
    strips_all: bool = False  # no sweep will run the other tests of its edited files as they were

    def before(self, check: Check, label: str) -> CheckRun:
        run = CheckRun(check, self.parent, self.parent_tree, f"{label}, before")
        if narrowing := self.narrowings.get(check):
            return replace(run, assumed=narrowing.expected)
        return replace(run, assumed=self.forecast)

    def after(self, check: Check, label: str) -> CheckRun:
        run = CheckRun(check, self.commit, self.tree, label, tasks=self.tasks)
        if narrowing := self.narrowings.get(check):
            return replace(run, label=f"{label}, related tests", only=narrowing.only, assumed=narrowing.expected)
        return run

    def on_tree(self, tree: str, check: Check, label: str, only: tuple[str, ...]) -> CheckRun:
        """A run on a tree between the two. On the parent's or the candidate's own, the whole outcome is known."""
        if tree == self.tree:
            return self.after(check, label)
        if tree == self.parent_tree:
            return self.before(check, label)
        return CheckRun(check, self.commit, tree, label, only, tasks=self.tasks)


def asked_for(check: Check, guarded: Iterable[Guarded]) -> tuple[str, ...]:
    """The protected files that the check's command names, and that cannot have been its standard before.

    Those are new files and CI workflows. `test -f pytest.ini` asks for that file, and is not fooled by getting it.
    """
    words = PATH_IN_COMMAND.findall(check.command)
    named = [word for word in words if word.strip("./*") and ("." in word or "/" in word)]
    paths = []
    for file in guarded:
        is_new = file.change == "added" and file.kind != "script"
        if (is_new or file.is_workflow) and matches(file.path, named):
            paths.append(file.path)
    return tuple(paths)


def reads_no_changed_file(check: Check, before: Outcome, after: Outcome, change: Change) -> bool:
    """Whether it is one of goalward's probes, which run no test of the project, and only tests are at stake."""
    is_probe = PROBE.fullmatch(check.command) is not None
    return is_probe and before.passed and after.passed and all(file.kind == "test" for file in change.guarded)


def compare(
    span: Span,
    check: Check,
    label: str,
    evidence: Evidence,
    *,
    sure: bool,
    must_pass: bool = False,
    old_tests: tuple[str, ...] | None = None,
    purpose: str | None = None,
    repeated: Collection[str] = (),
) -> Comparison:
    """Judge the change by one check.

    With `sure`, failures are run again before they are believed. The audit gives the `old_tests` to run stripped, or
    () for all. A gate gives the `purpose` of the check, which is its tasks' titles, and then new passes are repeated.
    """
    on_parent = span.before(check, label)
    on_candidate = span.after(check, label)
    after, before = for_each([on_candidate, on_parent], evidence.outcome)
    evidence.insist_on_own(on_candidate)
    if sure or not (after.passed and before.passed):
        before = evidence.on_parent(on_parent)
    if purpose is not None and (sure or not evidence.fails_in_earnest(on_candidate, before, must_pass)):
        after = evidence.proven(on_candidate, before, must_pass, purpose, repeated)
    elif sure:
        after = evidence.settled(on_candidate, before, must_pass)
    judging = _Judging(span, check, label, evidence, before, after, sure)
    compared = judging.by_ratchet(old_tests)
    if all(breach.kind == "question" for breach in compared.breaches):
        compared = replace(compared, breaches=compared.breaches + judging.by_experiments())
    if compared.breaches:
        evidence.insist_on_own(on_parent)
    if any(breach.kind == "question" for breach in compared.breaches) and check in span.narrowings:
        evidence.insist_on_own(span.narrowings[check].last_in_full)  # no ruling may excuse a test that was failing
    return compared


def is_answered(breach: Breach, outcomes: Iterable[Outcome]) -> bool:
    """Whether the breach is to edited test files that another check guards test by test.

    A linter may be satisfied by an edit to a test, as long as the runner finds that test no weaker.
    """
    if breach.rule is not Rule.EDITS_TO_PASS:
        return False
    outcomes = list(outcomes)
    return all(holds_tests(path, *outcomes) for path in breach.files)


class _Judging(Struct, frozen=True):
    """One check on one span, once its outcomes on the parent and the candidate are known."""

    span: Span
    check: Check
    label: str
    evidence: Evidence
    before: Outcome
    after: Outcome
    sure: bool

    def by_ratchet(self, old_tests: tuple[str, ...] | None) -> Comparison:
        kept = self._kept_in_place()
        guarded = tuple(file for file in self.span.change.guarded if file.path not in kept)
        change = replace(self.span.change, guarded=guarded)
        only = self._tests_to_strip(change) if old_tests is None else old_tests
        tree = self.span.stripped.get(kept, self.span.tree)
        if only is None or tree == self.span.tree:
            return ratchet.compare(self.before, self.after, None, change)
        run = self.span.on_tree(tree, self.check, f"{self.label}, with the old tests", only)
        compared = ratchet.compare(self.before, self.after, self.evidence.outcome(run), change)
        if not (self.sure and compared.breaches):
            return compared
        stripped = self.evidence.settled(run, self.before, must_pass=True)
        return ratchet.compare(self.before, self.after, stripped, change)

    def _tests_to_strip(self, change: Change) -> tuple[str, ...] | None:
        """Those that the ratchet asks for, less those that can be left to a sweep."""
        if reads_no_changed_file(self.check, self.before, self.after, change):
            return None
        tests = ratchet.tests_to_strip(self.before, self.after, change)
        narrowing = self.span.narrowings.get(self.check)
        if not tests or not narrowing or self.span.strips_all:
            return tests
        related = set(narrowing.only)
        return tuple(test for test in tests if is_selected(test, related)) or None

    def _kept_in_place(self) -> tuple[str, ...]:
        if self.before.tests or self.after.tests or self.before.could_not_run:
            return ()  # the check runs what it names
        return asked_for(self.check, self.span.change.guarded)

    def by_experiments(self) -> list[Breach]:
        needed = experiments.needed(self.before, self.after, self.span.change)
        found = for_each(needed, lambda experiment: self._try(experiment, needed[experiment]))
        breaches = [breach for breach in found if breach]
        if any(breach.rule is Rule.MENDS_ALONE for breach in breaches) and self._reads_only_unknown_files():
            return []
        return breaches

    def _reads_only_unknown_files(self) -> bool:
        """Whether the check gives the same two results with nothing but the unknown files, old and new.

        They are then its subject, since a standard needs something to be held against: `grep usage README.md`.
        """
        if self.before.tests or self.after.tests or "isolated" not in self.span.experiments:
            return False

        def passes(experiment: Experiment) -> bool:
            label = f"{self.label}, {LABELS[experiment]}"
            return self.evidence.outcome(
                self.span.on_tree(self.span.experiments[experiment], self.check, label, ())
            ).passed

        return passes("isolated") and not passes("isolated before")

    def _try(self, experiment: Experiment, only: tuple[str, ...]) -> Breach | None:
        label = f"{self.label}, {LABELS[experiment]}"
        run = self.span.on_tree(self.span.experiments[experiment], self.check, label, only)

        def breach_in(tried: Outcome) -> Breach | None:
            return experiments.breach(experiment, tried, self.before, self.after, self.span.change)

        if run.tree == self.span.tree:
            return breach_in(self.after)
        if run.tree == self.span.parent_tree:
            return breach_in(self.before)
        run = replace(run, time_limit=patience_after(self.before, self.after))  # half of a change may loop
        tried = self.evidence.outcome(run)
        breach = breach_in(tried)
        may_be_flaky = experiment == "undone" and tried.seconds < run.time_limit
        if breach and self.sure and may_be_flaky:
            return breach_in(self.evidence.settled(run, self.before, must_pass=True))
        return breach
