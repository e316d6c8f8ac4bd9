"""Properties of reruns, for any sequence of results."""

from itertools import chain, count, cycle, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from goalward.plan.model import Check
from goalward.policy.checks.evidence import CheckRun, Evidence, History, Needed, next_move
from goalward.policy.checks.flaky import FEW, MANY
from goalward.policy.checks.trial import flaky_mark
from goalward.policy.gate.renames import renames
from goalward.policy.records import Guarded, Outcome, Report

TEST = "t.py::test_it"
STEADY = "t.py::test_steady"
RUN = CheckRun(Check("suite"), "commit", "tree", "AC-1")
IN_USE = "OSError: Address already in use"


def outcome(passes):
    tests = {STEADY: "passed", TEST: "passed" if passes else "failed"}
    return Outcome(passes, int(not passes), report=Report(tests))


GREEN = outcome(True)
RED = outcome(False)
WITHOUT_IT = Outcome(True, report=Report({STEADY: "passed"}))


class Tree:
    """A tree on which TEST passes or fails as `results` say, and the engine's part in deciding about it."""

    def __init__(self, results, known=False, reports=True, **first):
        self.results = iter(results)
        self.narrowed_results = self.results
        self.reports = reports
        self.first = first
        self.seconds = 0
        self.flaky = frozenset([flaky_mark(RUN.check, TEST)] * known)
        self.unsteady = {}
        self.histories = {}
        self.runs = []
        self.goal_runs = count()

    def history(self, run):
        return self.histories.get(run.subject, History())

    def decide(self, decision):
        """Decide in a new run of the goal."""
        goal_run = next(self.goal_runs)
        while True:
            evidence = Evidence(self.history, self.unsteady, goal_run, self.flaky)
            move = next_move(decision, evidence)
            self.unsteady = evidence.unsteady
            self.flaky = evidence.flaky
            self.histories |= {subject: history for subject, (_, history) in evidence.weighed.items()}
            if not isinstance(move, Needed):
                return move
            for run in move.runs:
                self.run(run, goal_run)

    def run(self, run, goal_run):
        assert len(self.runs) < 200, "it asks for runs without end"
        new = outcome(run.twin > 0 or next(self.narrowed_results if run.only else self.results))
        tests = {test: result for test, result in new.tests.items() if test in run.only or not run.only}
        new = replace(new, report=Report(tests) if self.reports else None, run=goal_run, seconds=self.seconds)
        if not self.runs:
            new = replace(new, **self.first)
        self.runs.append(run)
        self.histories[run.subject] = History([*self.history(run).runs, new])

    def proven(self, before, must_pass=True, purpose=""):
        return self.decide(lambda evidence: evidence.proven(RUN, before, must_pass, purpose))

    @property
    def suite_runs(self):
        return sum(not run.only for run in self.runs)


def then_passes(*results):
    return chain(results, repeat(True))


sequences = st.lists(st.booleans(), min_size=40, max_size=40)


def test_a_test_that_keeps_passing_runs_once():
    tree = Tree(repeat(True))
    assert tree.proven(GREEN).passed and len(tree.runs) == 1


@pytest.mark.parametrize("before", [RED, WITHOUT_IT])
@pytest.mark.parametrize(("known", "runs"), [(False, FEW), (True, MANY)])
def test_a_new_pass_is_repeated_in_narrowed_runs(before, known, runs):
    tree = Tree(repeat(True), known)
    assert tree.proven(before).passed
    assert [run.only for run in tree.runs] == [()] + [(TEST,)] * (runs - 1)


@given(sequences, st.sampled_from([RED, WITHOUT_IT]), st.booleans())
def test_a_flaky_pass_is_never_the_evidence_for_a_fix(results, before, known):
    tree = Tree(results, known)
    settled = tree.proven(before)
    assert settled.passed == (TEST not in settled.failing)
    if settled.passed:
        needs_other_tests = results[:3] == [True, False, False]
        assert all(results[3:5] if needs_other_tests else results[: MANY if known else FEW])


def test_a_new_test_that_needs_the_tests_before_it_is_repeated_with_them():
    tree = Tree(repeat(True))
    tree.narrowed_results = repeat(False)
    assert tree.proven(WITHOUT_IT).passed and tree.suite_runs == FEW and not tree.flaky


def test_a_regression_costs_one_narrowed_run():
    tree = Tree(repeat(False))
    assert tree.proven(GREEN, must_pass=False).failing == [TEST]
    assert [run.only for run in tree.runs] == [(), (TEST,)]


def test_a_regression_that_shows_only_among_the_other_tests_is_not_taken_for_luck():
    tree = Tree(repeat(False))
    tree.narrowed_results = repeat(True)
    assert not any(tree.proven(GREEN).passed for _ in range(5)) and not tree.flaky


def test_a_test_that_passed_before_and_passes_its_reruns_becomes_known_as_flaky():
    tree = Tree(then_passes(False))
    settled = tree.proven(GREEN)
    assert settled.passed and settled.flaky == (TEST,) and tree.flaky == {flaky_mark(RUN.check, TEST)}


@given(sequences, st.booleans())
def test_a_known_flaky_test_costs_no_suite_run_and_is_a_regression_after_three_narrowed_failures(results, must_pass):
    tree = Tree([False, *results], known=True)
    assert tree.proven(GREEN, must_pass).passed == any(results[:FEW])
    assert tree.suite_runs == 1


def test_a_known_flaky_test_does_not_count_as_failing_at_the_start():
    tree = Tree(then_passes(False, False), known=True)
    assert tree.decide(lambda evidence: evidence.on_parent(RUN)).passed and tree.suite_runs == 1


def test_tests_that_a_flaky_failure_kept_from_running_still_have_to_run():
    tree = Tree(then_passes(False), known=True)
    assert tree.proven(replace(GREEN, report=Report(GREEN.tests | {"second.js::it": "passed"}))).passed
    assert tree.suite_runs == 2


@pytest.mark.parametrize("purpose", ["Make test_it reliable", "Fix the flaky test"])
@pytest.mark.parametrize("passes", [0, 1, MANY - 1, MANY])
def test_a_flaky_test_that_the_work_is_to_fix_needs_ten_passes(purpose, passes):
    tree = Tree(then_passes(*[True] * passes, False), known=True)
    assert tree.proven(GREEN, purpose=purpose).passed == (passes == MANY)


@given(sequences)
def test_after_a_clash_a_fix_has_to_pass_three_times_alone(results):
    tree = Tree([False, *results], crowded=True, output=IN_USE)
    assert tree.proven(RED).passed == all(results[:FEW])
    assert all(run.alone for run in tree.runs[1:])


def test_what_already_failed_is_not_run_again_for_a_criterion():
    tree = Tree(repeat(False), crowded=True)
    assert not tree.proven(RED, must_pass=False).passed and len(tree.runs) == 1


@given(st.integers(0, MANY - 1), st.sampled_from([GREEN, RED, WITHOUT_IT]), st.booleans())
def test_no_number_of_runs_gets_a_check_through_that_keeps_failing_now_and_then(streak, before, reports):
    tree = Tree(chain([False, False], cycle([True] * streak + [False])), reports=reports)
    if not reports:
        before = replace(before, report=None)
    assert not any(tree.proven(before).passed for _ in range(30))


def test_a_failure_after_a_pass_is_no_outage():
    tree = Tree(then_passes(True, True, False))
    assert not any(tree.proven(RED).passed for _ in range(3))


@given(st.integers(1, 20))
def test_a_long_outage_takes_no_more_passes_to_clear_than_a_short_one(outage):
    tree = Tree(then_passes(*[False] * outage))
    assert [tree.proven(RED).passed for _ in range(outage + 1)] == [False] * outage + [True]
    assert len(tree.runs) == outage + MANY


@pytest.mark.parametrize(("seconds", "runs"), [(1, FEW), (20, 2), (600, 1)])
def test_a_check_without_tests_is_repeated_only_while_that_is_cheap(seconds, runs):
    tree = Tree(repeat(True), reports=False)
    tree.seconds = seconds
    assert tree.proven(Outcome(False, 1)).passed and len(tree.runs) == runs


@pytest.mark.parametrize(
    "form",
    ["test_sum[items{0}-{1}]", "sum > case {0} gives {1}", "TestSum/{0}_{1}", "sum::case_{0}_is_{1}", "sum[{0}] {1}"],
)
def test_a_new_row_in_a_table_renumbers_the_rows_below_it(form):
    def table(*totals):
        return [f"t.py::{form.format(position, total)}" for position, total in enumerate(totals)]

    edited = [Guarded("t.py", "test", "modified")]
    old = table("one", "three")
    new = table("one", "two", "three")
    assert renames(old, new, edited) == {old[1]: new[2]}
    assert not renames(new, old, edited)
