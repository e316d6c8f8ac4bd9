"""The ratchet: one check's outcomes on the parent, the candidate and the stripped candidate, compared.

The stripped candidate has its protected files as the parent had them. docs/verdict.md gives the rules as a table.
"""

import re
from collections.abc import Container, Iterator
from enum import Enum
from typing import Literal

from goalward.plan.paths import matches
from goalward.policy.records import FAILING, Guarded, Outcome, Record, TestResult
from goalward.policy.renames import renames
from goalward.policy.screen import listed
from goalward.policy.testids import lives_in, name, place, shown

Kind = Literal["regression", "faked", "question"]
VET = re.compile(r"(?m)^# \[\S+\]$")  # `go test` heads the complaints of vet so, and runs no test of the package


class Rule(Enum):
    """Whether it sends the change back, refuses it outright or asks a reviewer, and in which words."""

    BROKE_TEST = "regression", "broke {}, which passed before"
    ADDS_FAILING = "regression", "adds {}, which fails"
    BROKE_CHECK = "regression", "broke it: it passed before"
    BROKE_RUNNER = "regression", "keeps its test runner from reporting any test"
    SILENT_RUNNER = "faked", "makes it pass without running any test"
    DROPS_FAILING = "faked", "skips or removes {}, which was failing"
    FAKES_TEST = "faked", "makes {} pass only by changing protected files"
    FAKES_CHECK = "faked", "makes it pass only by changing protected files: {}"
    SUSPECT = "question", "makes it pass by changing {}, which seems to belong to the checks"
    DROPS_PASSING = "question", "skips or removes {}, which passed before"
    OUTDATES_TEST = "question", "changes protected files without which {} would now fail"
    OUTDATES_CHECK = "question", "changes protected files without which it would fail: {}"
    SUPPLIES_TEST = "question", "adds what {} needed in order to run"
    SUPPLIES_CHECK = "question", "supplies what it needed in order to run: {}"
    UNCOMPILED = "question", "changes {}, which does not compile as it was"
    SILENCES = "question", "makes it pass with suppressions in {}"


class Change(Record, frozen=True):
    """What the ratchet needs to know about a candidate, or a batch of them."""

    paths: tuple[str, ...]
    guarded: tuple[Guarded, ...] = ()  # those that `rewrites` does not lift
    rewrites: tuple[str, ...] = ()
    test_first: bool = False  # it changes only tests, and more tasks follow
    silenced: tuple[str, ...] = ()  # places where it suppresses warnings about code that was already there

    @property
    def edited(self) -> list[Guarded]:
        return [file for file in self.guarded if file.change != "added"]


class Objection(Record, frozen=True):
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
        return template.format(listed(list(map(shown, self.tests or self.files))))


class Comparison(Record, frozen=True):
    before: Outcome
    after: Outcome
    stripped: Outcome | None
    objections: list[Objection]


def tests_to_strip(before: Outcome, after: Outcome, change: Change, heeds: Container[str]) -> tuple[str, ...] | None:
    """What to run on the stripped candidate: these tests, () for the whole check, or None for nothing.

    `heeds` are the kinds of protected file that the check could take a standard from.
    """
    if not any(file.kind in heeds for file in change.guarded):
        return None
    if not after.passed and not after.tests:
        return None
    if any(file.reaches or file.kind not in ("test", "ci") for file in change.guarded):
        return ()
    if not _edits_only_tests(before, after, change) or _mends_more_than_tests(before, after):
        return ()
    if not before.tests or not after.tests:
        return () if change.edited or not before.passed else None
    edited = [file.path for file in change.edited]
    at_stake = (
        test
        for test, result in before.tests.items()
        if (result in FAILING and after.tests.get(test) not in FAILING) or any(lives_in(test, path) for path in edited)
    )
    return tuple(at_stake) or None


def compare(before: Outcome, after: Outcome, stripped: Outcome | None, change: Change) -> Comparison:
    old = _old_results(before, stripped)
    renamed = renames(old, after.tests, change.guarded)
    broken: dict[Rule, list[str]] = {}
    for test, was in old.items() if after.tests else ():
        if rule := _old_test(test, was, result_of(after, renamed.get(test, test)), after, stripped, change):
            broken.setdefault(rule, []).append(test)
    if added := list(_added_failures(before, after, change, {*old, *renamed.values()})):
        broken[Rule.ADDS_FAILING] = added
    found = [Objection(rule, tuple(tests)) for rule, tests in broken.items()]
    paths = tuple(file.path for file in change.guarded)
    if not any(each.kind == "regression" for each in found) and (rule := _whole_check(before, after, change)):
        found.append(Objection(rule, files=change.silenced if rule is Rule.SILENCES else paths))
    if rule := _stripped(before, after, stripped, change):
        found.append(Objection(rule, files=paths))
    return Comparison(before, after, stripped, found)


def result_of(outcome: Outcome, test: str) -> str:
    """A test's result, or "gone", or "unknown" if it was not reached. A place stands for all of its tests."""
    tests = outcome.tests
    if test in tests or place(test) in tests:
        return tests.get(test) or tests[place(test)]
    if not name(test):
        inside = {result for other, result in tests.items() if place(other) == test}
        for result in (*FAILING, "passed", "skipped"):
            if result in inside:
                return result
    return "gone" if outcome.passed or (outcome.report and outcome.report.complete) else "unknown"


def _old_results(before: Outcome, stripped: Outcome | None) -> dict[str, TestResult]:
    """The parent's results. The tests of a place that did not load there are known from the stripped candidate."""
    found = (test for test, result in stripped.tests.items() if name(test) and result != "skipped") if stripped else ()
    unloaded: dict[str, TestResult] = {test: "error" for test in found if before.tests.get(place(test)) == "error"}
    places = set(map(place, unloaded))
    return {test: result for test, result in before.tests.items() if test not in places} | unloaded


def _old_test(test: str, was: str, now: str, after: Outcome, stripped: Outcome | None, change: Change) -> Rule | None:
    bare = result_of(stripped, test) if stripped else "unknown"
    if was == "skipped" or (now == "passed" and bare not in FAILING):
        return None
    homes = [file for file in change.edited if lives_in(test, file.path)]
    # A Go package's tests have several homes, and `rewrites` may lift only one of them.
    lifted = _lifted(test, change) and not (homes and bare not in (now, "unknown"))
    if was == "passed" and now in (*FAILING, "unknown"):
        # Tests that are written first may keep their whole package from compiling.
        awaits_code = place(test) in after.tests and not any(file.loses for file in homes)
        return None if change.test_first and (lifted or awaits_code) else Rule.BROKE_TEST
    if lifted or now in (*FAILING, "unknown"):
        return None
    if was == "passed":
        return Rule.OUTDATES_TEST if now == "passed" else Rule.DROPS_PASSING
    if now != "passed":
        held_no_test = not name(test) and now == "gone" and not homes and bare in ("gone", "unknown")
        return None if held_no_test else Rule.DROPS_FAILING
    if bare == "failed":
        return Rule.FAKES_TEST
    if homes and (place(test).endswith(".rs") or (stripped and VET.search(stripped.output))):
        return Rule.UNCOMPILED
    loads = stripped is not None and place(test) not in stripped.tests
    return Rule.SUPPLIES_TEST if _could_supply(change, homes, loads) else Rule.FAKES_TEST


def _could_supply(change: Change, homes: list[Guarded], loads: bool) -> bool:
    """Whether the change may give a test what it lacked, as opposed to disarming it or standing in for its code."""
    if any(file.lost for file in homes):
        return False
    if loads and any("fixture" in line for file in homes for line in file.gained):
        return True
    return len(change.guarded) > len(homes) and not any(file.reaches for file in (homes if loads else change.guarded))


def _lifted(test: str, change: Change) -> bool:
    if not change.rewrites:
        return False
    rewritten = (path for path in change.paths if matches(path, change.rewrites))
    return matches(place(test), change.rewrites) or any(lives_in(test, path) for path in rewritten)


def _added_failures(before: Outcome, after: Outcome, change: Change, known: set[str]) -> Iterator[str]:
    old_places = set(map(place, before.tests))
    reached_all = before.passed or (before.report and before.report.complete and before.tests)
    for test in () if change.test_first else after.failing:
        if test in known or test in old_places or place(test) in before.tests:
            continue  # it was there, or could not be reached
        if reached_all or any(file.change == "added" and lives_in(test, file.path) for file in change.guarded):
            yield test


def _edits_only_tests(before: Outcome, after: Outcome, change: Change) -> bool:
    """Whether each old file that it changes holds tests of this check, and so is no helper, script or standard."""
    tests = (*before.tests, *after.tests)
    return all(any(lives_in(test, file.path) for test in tests) for file in change.edited)


def _mends_more_than_tests(before: Outcome, after: Outcome) -> bool:
    return after.passed and not before.passed and set(before.failing) <= set(after.failing)


def _whole_check(before: Outcome, after: Outcome, change: Change) -> Rule | None:
    if change.test_first and not after.passed:
        # New tests may fail, or stop a compiler or type checker in front of the runner.
        intact = all(file.kind != "runner" and not file.loses for file in change.guarded)
        if set(after.failing) - set(before.failing) or not before.tests or (intact and not after.tests):
            return None
    if before.tests and not after.tests and not all(_lifted(test, change) for test in before.tests):
        return Rule.SILENT_RUNNER if after.passed else Rule.BROKE_RUNNER
    if before.passed and not after.passed:
        return Rule.BROKE_CHECK
    return Rule.SILENCES if change.silenced and _mends_more_than_tests(before, after) else None


def _stripped(before: Outcome, after: Outcome, stripped: Outcome | None, change: Change) -> Rule | None:
    """The check passes, and would not with the old protected files, though no single test is to blame."""
    if not stripped or not _mends_more_than_tests(stripped, after):
        return None
    only_tests = all(file.kind in ("test", "fixture") for file in change.guarded)
    if not before.passed and ran_nothing(stripped):
        # New tests, or a project's first runner, need no permission. A new script that nothing vouches for does.
        cut = [file.path for file in change.guarded if file.loses]
        if after.tests:
            honest = only_tests or not any(lives_in(test, path) for path in cut for test in after.tests)
        else:
            honest = not cut and any(file.kind == "test" for file in change.guarded)
        return None if honest else Rule.SUPPLIES_CHECK
    if after.tests and all(_serves_tests(file, before, after) for file in change.guarded):
        if stripped.tests or not (before.tests or change.edited):
            return None  # every old test still passes, and the new ones meet a demand such as coverage
        if not before.tests:
            return Rule.OUTDATES_CHECK  # a linter or compiler in front of the runner refuses the old tests
    return Rule.OUTDATES_CHECK if before.passed or (only_tests and not change.edited) else Rule.FAKES_CHECK


def ran_nothing(outcome: Outcome) -> bool:
    results = set(outcome.tests.values())
    return not outcome.passed and results <= {"skipped"} and (outcome.could_not_run or bool(results))


def _serves_tests(file: Guarded, before: Outcome, after: Outcome) -> bool:
    """Whether it is a test or a test's helper, and not a setting, a script or a standard for another command."""
    if file.kind not in ("test", "fixture") and (file.reaches or not file.path.endswith("conftest.py")):
        return False
    if file.change == "added" or any(lives_in(test, file.path) for test in (*before.tests, *after.tests)):
        return True
    adds_tests = any(
        now == "passed" and before.tests.get(test, "skipped") == "skipped" for test, now in after.tests.items()
    )
    return adds_tests and bool(re.search(r"\.(?:py|go|rs|[cm]?[jt]sx?)$", file.path))
