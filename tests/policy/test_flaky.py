"""Properties of reruns, for any sequence of results."""

from itertools import chain, cycle, repeat

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from goalward.policy.checks.flaky import FEW, MANY, Trial
from goalward.policy.records import Outcome, Report

TESTS = ("t.py::one", "t.py::two")
IN_USE = "OSError: Address already in use"


def outcome(failing, crowded=False, output="", run=0):
    tests = {test: "failed" if test in failing else "passed" for test in TESTS}
    return Outcome(not failing, int(bool(failing)), report=Report(tests), crowded=crowded, output=output, run=run)


def rerun(first, later, before, must_pass=True):
    runs = [first]
    while (trial := Trial(runs, before, 0)).wants_rerun(must_pass):
        runs.append(outcome(later[len(runs) - 1]))
    return runs, trial.outcome("AC-1")


def ask_again(runs, results, times, before=None, seconds=0):
    """Whether the check gets through in that many more runs of the goal."""
    for run in range(1, times + 1):
        while (trial := Trial(runs, before, run)).wants_rerun(must_pass=True):
            runs.append(replace(outcome(next(results), run=run), seconds=seconds))
        if trial.outcome("AC-1").passed:
            return True
    return False


some_failures = st.sampled_from([{TESTS[0]}, {TESTS[1]}, set(TESTS)])
failures = st.just(set()) | some_failures
sequels = st.lists(failures, min_size=20, max_size=20)


@given(failures, failures, sequels, st.booleans(), st.sampled_from(["", IN_USE]), st.booleans())
def test_a_pass_runs_once_and_a_failure_a_few_times(was, first, later, crowded, output, must_pass):
    runs, _ = rerun(outcome(first, crowded, output), later, outcome(was), must_pass)
    assert len(runs) <= (1 + FEW if first else 1)


@given(failures, failures, sequels, st.booleans())
def test_a_flaky_pass_is_never_the_evidence_for_a_fix(was, first, later, crowded):
    _, settled = rerun(outcome(first, crowded), later, outcome(was))
    assert was & first <= set(settled.failing)
    assert not (was & first and settled.passed)


@given(some_failures, sequels, st.booleans())
def test_a_test_that_passed_before_is_blamed_only_if_it_fails_every_time(first, later, must_pass):
    runs, settled = rerun(outcome(first), later, outcome(()), must_pass)
    always = {test for test in TESTS if all(test in run.failing for run in runs)}
    assert len(runs) > 1 and set(settled.failing) == always
    assert first - always <= set(settled.flaky)


@given(some_failures, sequels)
def test_after_a_clash_a_fix_has_to_pass_three_times_alone(was, later):
    _, settled = rerun(outcome(was, crowded=True, output=IN_USE), later, outcome(was))
    assert settled.passed or any(later[:FEW])
    assert not (settled.passed and was & set().union(*later[:FEW]))


@given(failures, sequels)
def test_what_already_failed_is_not_run_again_for_a_criterion(was, later):
    runs, _ = rerun(outcome(was, crowded=True), later, outcome(was), must_pass=False)
    assert len(runs) == 1


@given(st.integers(0, MANY - 1), st.sampled_from([None, outcome(()), outcome(TESTS)]))
def test_no_number_of_runs_gets_a_check_through_that_keeps_failing_now_and_then(streak, before):
    assert not ask_again([outcome(TESTS)] * 2, cycle([()] * streak + [TESTS]), 30, before)


@given(st.integers(0, 20))
def test_a_long_outage_takes_no_more_passes_to_clear_than_a_short_one(outage):
    runs = [outcome(TESTS)]
    assert ask_again(runs, chain([TESTS] * outage, repeat(())), outage + 1)
    assert sum(run.passed for run in runs) == MANY


def test_a_broken_streak_doubles_the_next_and_a_slow_check_needs_a_short_one():
    runs = [outcome(TESTS)]
    assert ask_again(runs, chain([(), TESTS], repeat(())), 2, seconds=600)
    assert len(runs) == 3 + 2 * FEW
