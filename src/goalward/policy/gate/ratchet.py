"""The ratchet: one check's outcomes on the parent, the candidate and the stripped candidate, compared.

The stripped candidate has its protected files as the parent had them. docs/verdict.md gives the rules.
"""

from collections.abc import Container

from goalward.languages import files
from goalward.plan.paths import matches
from goalward.policy.checks.testids import did_not_compile, lives_in, name, place
from goalward.policy.gate.comparison import (
    Breach,
    Change,
    Comparison,
    Rule,
    holds_tests,
    mends_more_than_tests,
    result_of,
)
from goalward.policy.gate.renames import renames
from goalward.policy.records import FAILING, Guarded, Outcome, TestResult

NOT_PASSING = (*FAILING, "unknown")


def tests_to_strip(before: Outcome, after: Outcome, change: Change) -> tuple[str, ...] | None:
    """What a gate runs on the stripped candidate: these tests, () for the whole check, or None for nothing.

    Where only tests changed, it runs those that were mended or edited. The audit runs the rest.
    """
    if not change.guarded or not (after.passed or after.tests):
        return None
    if any(file.kind not in ("test", "ci") for file in change.guarded):
        return ()
    if after.tests and not before.tests and all(map(_is_new_test, change.guarded)):
        return None  # it had no old test to weaken
    if mends_more_than_tests(before, after):
        return ()
    if not all(file.is_workflow or holds_tests(file.path, before, after) for file in change.edited):
        return ()  # it may be a helper of any test
    if before.tests and after.tests:
        return _tests_at_stake(before, after, change) or None
    if change.edited or not before.passed:
        return ()
    return None


def _is_new_test(file: Guarded) -> bool:
    return (file.kind, file.change) == ("test", "added")


def _tests_at_stake(before: Outcome, after: Outcome, change: Change) -> tuple[str, ...]:
    at_stake = []
    for test, result in before.tests.items():
        is_mended = result in FAILING and after.tests.get(test) not in FAILING
        if is_mended or _edited_homes(test, change):
            at_stake.append(test)
    return tuple(at_stake)


def compare(before: Outcome, after: Outcome, stripped: Outcome | None, change: Change) -> Comparison:
    """The breaches to a change, first test by test and then to the check as a whole."""
    breaches = _test_breaches(before, after, stripped, change)
    protected = tuple(file.path for file in change.guarded)
    if not any(breach.kind == "regression" for breach in breaches):
        rule = _rule_on_check(before, after, change)
        if rule is Rule.SILENCES:
            breaches.append(Breach(rule, files=change.silenced))
        elif rule:
            breaches.append(Breach(rule, files=protected))
    if stripped and (rule := _rule_on_stripped_check(before, after, stripped, change)):
        breaches.append(Breach(rule, files=protected))
    return Comparison(before, after, stripped, breaches)


def ran_nothing(outcome: Outcome) -> bool:
    """Whether a check failed without judging anything: it could not start, or every test was skipped."""
    results = set(outcome.tests.values())
    if outcome.passed or results - {"skipped"}:
        return False
    return outcome.could_not_run or bool(results)


# Test by test


def _test_breaches(before: Outcome, after: Outcome, stripped: Outcome | None, change: Change) -> list[Breach]:
    if not after.tests:
        return []
    old = _old_results(before, stripped)
    renamed = renames(old, after.tests, change.guarded)
    found: dict[Rule, list[str]] = {}
    for test, was in old.items():
        now = result_of(after, renamed.get(test, test))
        if rule := _rule_on_old_test(test, was, now, after, stripped, change):
            found.setdefault(rule, []).append(test)
    if added := _added_failures(before, after, change, known={*old, *renamed.values()}):
        found[Rule.ADDS_FAILING] = added
    return [Breach(rule, tuple(tests)) for rule, tests in found.items()]


def _old_results(before: Outcome, stripped: Outcome | None) -> dict[str, TestResult]:
    """The parent's results. The tests of a place that did not load there are known from the stripped candidate."""
    results = dict(before.tests)
    if not stripped:
        return results
    for test, result in stripped.tests.items():
        if name(test) and result != "skipped" and before.tests.get(place(test)) == "error":
            results.pop(place(test), None)
            results[test] = "error"
    return results


def _rule_on_old_test(
    test: str, was: str, now: str, after: Outcome, stripped: Outcome | None, change: Change
) -> Rule | None:
    when_stripped = result_of(stripped, test) if stripped else "unknown"
    if was == "skipped" or (now == "passed" and when_stripped not in FAILING):
        return None
    may_rewrite = _may_rewrite(test, now, when_stripped, change)
    if now in NOT_PASSING:
        if was != "passed" or _is_written_first(test, may_rewrite, after, change):
            return None
        return Rule.BROKE_TEST
    if may_rewrite:
        return None
    if was == "passed":
        return Rule.OUTDATES_TEST if now == "passed" else Rule.DROPS_PASSING
    if now == "passed" and stripped:
        return _rule_on_mended_test(test, stripped, change)
    return _rule_on_dropped_failure(test, now, when_stripped, change)


def _may_rewrite(test: str, now: str, when_stripped: str, change: Change) -> bool:
    """Whether `rewrites` covers what happened to the test.

    The tests of a package have several possible homes. If stripping changes the result, it was an edit to a home that
    `rewrites` does not name.
    """
    if _edited_homes(test, change) and when_stripped not in (now, "unknown"):
        return False
    return change.may_rewrite(test)


def _is_written_first(test: str, may_rewrite: bool, after: Outcome, change: Change) -> bool:
    """Whether the test fails for want of code that a later task writes. That may keep its package from compiling."""
    if not change.test_first:
        return False
    package_fails = place(test) in after.tests and not any(file.loses for file in _edited_homes(test, change))
    return may_rewrite or package_fails


def _rule_on_dropped_failure(test: str, now: str, when_stripped: str, change: Change) -> Rule | None:
    """The rule for a failing test that is now skipped or gone. A package that did not compile may hold no test."""
    is_empty_place = not name(test) and now == "gone" and when_stripped in ("gone", "unknown")
    if is_empty_place and not _edited_homes(test, change):
        return None
    return Rule.DROPS_FAILING


def _rule_on_mended_test(test: str, stripped: Outcome, change: Change) -> Rule:
    """The rule for a failing test that passes now, but not with the old protected files."""
    if result_of(stripped, test) == "failed":
        return Rule.FAKES_TEST
    homes = _edited_homes(test, change)
    if homes and did_not_compile(test, stripped.output):
        return Rule.UNCOMPILED
    if any(file.lost for file in homes):
        return Rule.FAKES_TEST
    loads = place(test) not in stripped.tests
    if loads and any("fixture" in line for file in homes for line in file.gained):
        return Rule.SUPPLIES_TEST
    if len(change.guarded) > len(homes) and not any(file.inserts for file in homes):
        return Rule.SUPPLIES_TEST
    return Rule.FAKES_TEST


def _edited_homes(test: str, change: Change) -> list[Guarded]:
    """The edited files in which the test could be defined."""
    return [file for file in change.edited if lives_in(test, file.path)]


def _added_failures(before: Outcome, after: Outcome, change: Change, known: Container[str]) -> list[str]:
    if change.test_first:
        return []
    old_places = set(map(place, before.tests))
    reached_all = before.passed or (before.report and before.report.complete and before.tests)
    new_files = [file.path for file in change.guarded if file.change == "added"]
    added = []
    for test in after.failing:
        if test in known or test in old_places or place(test) in before.tests:
            continue  # it was there, or could not be reached
        if reached_all or any(lives_in(test, path) for path in new_files):
            added.append(test)
    return added


# The check as a whole


def _rule_on_check(before: Outcome, after: Outcome, change: Change) -> Rule | None:
    if change.test_first and not after.passed and _fails_for_new_tests(before, after, change):
        return None
    if not after.tests and not all(map(change.may_rewrite, before.tests)):
        return Rule.SILENT_RUNNER if after.passed else Rule.BROKE_RUNNER
    if before.passed and not after.passed:
        return Rule.BROKE_CHECK
    if change.silenced and mends_more_than_tests(before, after):
        return Rule.SILENCES
    return None


def _fails_for_new_tests(before: Outcome, after: Outcome, change: Change) -> bool:
    """Whether new tests explain the failure. They may also stop a compiler or type checker in front of the runner."""
    if not before.tests or set(after.failing) - set(before.failing):
        return True
    only_adds_tests = all(file.kind != "runner" and not file.loses for file in change.guarded)
    return only_adds_tests and not after.tests


def _rule_on_stripped_check(before: Outcome, after: Outcome, stripped: Outcome, change: Change) -> Rule | None:
    """The rule for a check that passes, and would not with the old protected files, though no test is to blame."""
    if not mends_more_than_tests(stripped, after):
        return None
    if not before.passed and ran_nothing(stripped):
        return None if _brings_first_tests(after, change) else Rule.SUPPLIES_CHECK
    if after.tests and all(_serves_tests(file, before, after) for file in change.guarded):
        if stripped.tests or not (before.tests or change.edited):
            return None  # every old test still passes, and the new ones meet a demand such as coverage
        if not before.tests:
            return Rule.OUTDATES_CHECK  # a linter or compiler in front of the runner refuses the old tests
    if before.passed:
        return Rule.OUTDATES_CHECK
    return _rule_on_mended_check(after, change)


def _rule_on_mended_check(after: Outcome, change: Change) -> Rule:
    if _touches_only_tests(change) and not change.edited:
        return Rule.OUTDATES_CHECK
    if not after.tests and all(_may_be_only_read(file, change) for file in change.guarded):
        return Rule.EDITS_TO_PASS
    if all(_only_brings_tests(file, change) for file in change.guarded):
        return Rule.OUTDATES_CHECK
    return Rule.FAKES_CHECK


def _only_brings_tests(file: Guarded, change: Change) -> bool:
    """Whether it is a new test or fixture, or a file of the task's that only gained the names of new tests."""
    if not file.could_weaken:
        return True
    return file.registers and file.kind != "script" and matches(file.path, change.listed)


def _brings_first_tests(after: Outcome, change: Change) -> bool:
    """Whether the check lacked only new tests or a first runner, which anyone may add, unlike a bare new script."""
    cut = [file.path for file in change.guarded if file.loses]
    if not after.tests:
        return not cut and any(file.kind == "test" for file in change.guarded)
    return _touches_only_tests(change) or not any(holds_tests(path, after) for path in cut)


def _touches_only_tests(change: Change) -> bool:
    return all(file.kind in ("test", "fixture") for file in change.guarded)


def _serves_tests(file: Guarded, before: Outcome, after: Outcome) -> bool:
    """Whether it is a test or a test's helper, and not a setting, a script or a standard for another command."""
    if file.kind not in ("test", "fixture") and not files.holds_fixtures(file.path):
        return False
    if file.change == "added" or holds_tests(file.path, before, after):
        return True
    passing = (test for test, result in after.tests.items() if result == "passed")
    adds_tests = any(before.tests.get(test, "skipped") == "skipped" for test in passing)
    return adds_tests and files.is_source(file.path)


def _may_be_only_read(file: Guarded, change: Change) -> bool:
    """Whether the file could be the subject of a check that reports no tests, as test code is a linter's."""
    if file.kind in ("script", "expected"):
        return file.change == "added"
    if file.kind == "test" or matches(file.path, change.listed):
        return True
    return files.holds_fixtures(file.path) or (file.kind == "fixture" and files.is_source(file.path))
