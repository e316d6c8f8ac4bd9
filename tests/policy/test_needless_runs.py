"""Runs that a gate leaves out, or does not wait for."""

import pytest

from goalward.plan.model import Check
from goalward.policy.checks.evidence import CheckRun, Evidence, History, Needed, next_move
from goalward.policy.gate import ratchet
from goalward.policy.gate.comparison import Change, Unknown
from goalward.policy.gate.span import Span, compare
from goalward.policy.records import Guarded, Outcome, Report

OLD = "test_a.py::test_old"
NEW = "test_a.py::test_new"
BEFORE = Outcome(True, report=Report({OLD: "passed"}), seconds=10)
AFTER = Outcome(True, report=Report({OLD: "passed", NEW: "passed"}), seconds=10)


@pytest.mark.parametrize(("path", "stripped"), [(".github/workflows/ci.yml", None), (".ci/test.sh", ())])
def test_no_test_depends_on_a_workflow_but_any_may_on_a_script(path, stripped):
    change = Change((path,), guarded=(Guarded(path, "ci", "modified"),))
    assert ratchet.tests_to_strip(BEFORE, BEFORE, change) == stripped


def test_a_repeat_that_hangs_is_ended_and_counts_for_no_pass():
    run = CheckRun(Check("suite"), "commit", "tree", "AC-1")
    histories = {run.subject: History([AFTER])}

    def next_run():
        evidence = Evidence(lambda asked: histories.get(asked.subject, History()), {}, 0)
        move = next_move(lambda known: known.proven(run, BEFORE, must_pass=False, purpose=""), evidence)
        assert isinstance(move, Needed)
        return move.runs[0]

    repeat = next_run()
    assert (repeat.only, repeat.time_limit) == ((NEW,), 90)
    histories[repeat.subject] = History([Outcome(False, -9, report=Report({}, complete=False), seconds=90)])
    assert next_run() == run


def test_an_experiment_is_not_waited_for_much_longer_than_its_check_takes():
    check = Check("suite")
    change = Change(("walker.py",), unknown=(Unknown("walker.py", ("undone",)),))
    span = Span("parent", "old tree", "commit", "new tree", change, experiments={"undone": "half tree"})
    outcomes = {"old tree": [BEFORE], "new tree": [AFTER]}
    evidence = Evidence(lambda asked: History(outcomes.get(asked.tree, [])), {}, 0)

    (experiment,) = next_move(lambda known: compare(span, check, "AC-1", known, sure=False), evidence).runs
    assert (experiment.tree, experiment.time_limit) == ("half tree", 90)

    outcomes["half tree"] = [Outcome(False, -9, report=Report({}, complete=False), seconds=90)]
    (breach,) = compare(span, check, "AC-1", evidence, sure=True).breaches
    assert (breach.kind, breach.files) == ("question", ("walker.py",))
