"""Properties of the ratchet that hold for any outcomes."""

from hypothesis import given
from hypothesis import strategies as st

from goalward.policy.gate import experiments, ratchet
from goalward.policy.gate.comparison import Change, Unknown
from goalward.policy.gate.ratchet import compare
from goalward.policy.records import FAILING, Guarded, Outcome, Report

IDS = [f"test_{file}.py::test_{file}{number}" for file in "ab" for number in (1, 2, 3)]
RESULTS = st.sampled_from(["passed", "failed", "error", "skipped"])
PLAIN = Change(("calc.py",))
UNLISTED = Change(("calc.py", "spec.toml"), unknown=(Unknown("spec.toml", ("alone", "undone")),))


def outcome(tests):
    passed = "passed" in tests.values() and not set(tests.values()) & set(FAILING)
    return Outcome(passed, report=Report(tests))


def editing(paths, **more):
    return Change(tuple(paths), tuple(Guarded(path, "test", "modified", ("assert x",)) for path in paths), **more)


def kinds(comparison, test):
    return {breach.kind for breach in comparison.breaches if test in breach.tests}


outcomes = st.dictionaries(st.sampled_from(IDS), RESULTS, min_size=1).map(outcome)
changes = st.sets(st.sampled_from(["test_a.py", "test_b.py"])).map(sorted).map(editing)


@given(outcomes, changes)
def test_the_same_results_draw_no_breach(same, change):
    assert not compare(same, same, same, change).breaches


@given(outcomes)
def test_mending_code_and_adding_passing_tests_draws_no_breach(before):
    after = outcome(dict.fromkeys(IDS, "passed"))
    assert not compare(before, after, None, PLAIN).breaches


@given(outcomes, outcomes, outcomes, changes)
def test_each_test_is_ruled_on_as_the_table_says(before, after, stripped, change):
    comparison = compare(before, after, stripped, change)
    for test in IDS:
        was, now, bare = (each.tests.get(test, "gone") for each in (before, after, stripped))
        if was in ("passed", "gone") and now in FAILING:
            expected = [{"regression"}]
        elif was == "passed" and (now != "passed" or bare in FAILING):
            expected = [{"question"}]
        elif was in FAILING and (now in ("skipped", "gone") or (now, bare) == ("passed", "failed")):
            expected = [{"faked"}]
        elif was in FAILING and (now, bare) == ("passed", "error"):
            expected = [{"faked"}, {"question"}]
        else:
            expected = [set()]
        assert kinds(comparison, test) in expected


@given(outcomes, outcomes, changes, st.fixed_dictionaries(dict.fromkeys(IDS, RESULTS)))
def test_narrowing_the_stripped_run_hides_nothing(before, after, change, old_versions):
    edited = {test for test in IDS if test.partition("::")[0] in change.paths}
    whole = {test: old_versions[test] if test in edited else after.tests.get(test, "skipped") for test in before.tests}
    only = ratchet.tests_to_strip(before, after, change)
    narrowed = None if only is None else outcome({test: whole[test] for test in only or whole})
    fully, partly = (compare(before, after, stripped, change) for stripped in (outcome(whole), narrowed))
    assert [kinds(fully, test) for test in IDS] == [kinds(partly, test) for test in IDS]


@given(outcomes, outcomes, outcomes)
def test_rewrites_lift_only_the_tests_in_their_files_and_never_a_regression(before, after, stripped):
    strict = compare(before, after, stripped, editing(["test_b.py"]))
    lifted = compare(before, after, stripped, editing(["test_b.py"], rewrites=("test_a.py",)))
    for test in IDS:
        spared = {"faked", "question"} if test.startswith("test_a") else set()
        assert kinds(lifted, test) == kinds(strict, test) - spared


@given(outcomes, changes)
def test_a_runner_that_falls_silent_has_faked_its_pass(before, change):
    assert "faked" in {breach.kind for breach in compare(before, Outcome(True), None, change).breaches}


@given(outcomes, outcomes, changes)
def test_a_check_that_stops_passing_always_draws_an_breach(before, after, change):
    failed = Outcome(False, report=after.report)
    assert not before.passed or "regression" in {one.kind for one in compare(before, failed, None, change).breaches}


def ruled_on(before, after, **tried):
    needed = experiments.needed(before, after, UNLISTED)
    breaches = [experiments.breach(name, tried[name], before, after, UNLISTED) for name in needed]
    return {test for breach in breaches if breach for test in breach.tests}, any(breaches)


@given(outcomes, outcomes)
def test_a_change_without_unknown_files_needs_no_experiment(before, after):
    assert not experiments.needed(before, after, PLAIN)


@given(outcomes, outcomes)
def test_unknown_files_that_no_check_reads_take_no_ruling(before, after):
    assert ruled_on(before, after, alone=before, undone=after) == (set(), False)


@given(outcomes, outcomes, outcomes, outcomes)
def test_a_test_that_unknown_files_mend_or_keep_passing_takes_a_ruling(before, after, alone, undone):
    tests, _ = ruled_on(before, after, alone=alone, undone=undone)
    for test in IDS:
        was, now = before.tests.get(test), after.tests.get(test)
        mended = was in FAILING and alone.tests.get(test) == "passed"
        kept_passing = was == "passed" and undone.tests.get(test) in FAILING
        assert (test in tests) == (now == "passed" and (mended or kept_passing))
