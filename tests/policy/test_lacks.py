"""Which lacks stop a run before any work, and which are left to its tasks."""

from random import Random

import pytest
from msgspec.structs import replace

from goalward.plan.model import Check, Criterion, Plan, Task
from goalward.policy import events as on
from goalward.policy.checks.lacks import stops_before_work
from goalward.policy.checks.state import check_key
from goalward.policy.decide import decide, steps
from goalward.policy.fold import apply
from goalward.policy.records import Choice, Flags, Lack, Outcome, Result, Rules
from goalward.policy.state import State

PROGRAM = Lack("program", "jq", "jq is not installed", "Install it.", files=("check.sh",), installers=("package.json",))
WRITE = Lack("path", "/home/a/.tool", "the sandbox denied a write", "Allow it.")


def started(*tasks, hidden=False):
    state = State()
    plan = Plan("Goal", criteria=(Criterion("AC-1", "Suite", check=Check("suite", hidden=hidden)),), tasks=tasks)
    rules = Rules(roles=dict.fromkeys(("plan", "build"), (Choice("a"),)))
    events = [on.Opened("g", plan, "base", "tree"), on.Configured(Flags(), rules), on.Drafted(plan), on.Approved()]
    record(state, *events, on.RunStarted(tries_machine=True))
    return state


def record(state, *events):
    """Returns the kinds of the events that follow."""
    for event in events:
        apply(state, event, 0)
    kinds = []
    for event in decide(state, 0):
        apply(state, event, 0)
        kinds.append(type(event))
    return kinds


def on_base(state, lack, tests=0):
    (trial,) = (step for step in steps(state) if step.kind == "try")
    result = Result(Outcome(False, 127, lack=lack), tests=tests)
    return on.Proved("base", "tree", {check_key(state.criteria[0].check): result}), on.Tried(trial.about)


def test_no_agent_is_called_until_the_machine_is_tried():
    state = started(Task("T1", "Do it"))
    assert not state.calls.open
    assert record(state, on.Tried("plan")) == [on.CallStarted]


@pytest.mark.parametrize(
    ("lack", "task", "stops"),
    [
        (PROGRAM, Task("T1", "Do it", files=("a.py",)), True),
        (PROGRAM, Task("T1", "Filter it with jq", files=("a.py",)), True),
        (PROGRAM, Task("T1", "Do it", files=("web/package.json",)), False),
        (PROGRAM, Task("T1", "Do it", files=("*.sh",)), False),
        (PROGRAM, Task("T1", "Do it"), False),
        (replace(PROGRAM, name="greet"), Task("T1", "Do it", files=("cmd/greet/main.go",)), False),
        (WRITE, Task("T1", "Do it"), True),
        (replace(WRITE, is_doubtful=True), Task("T1", "Do it"), False),
    ],
)
def test_a_lack_at_the_start_stops_the_run_unless_a_task_may_mend_it(lack, task, stops):
    state = started(task)
    assert record(state, *on_base(state, lack)) == [on.Stopped if stops else on.CallStarted]


@pytest.mark.parametrize(("files", "stops"), [((), True), (("app.py",), False)])
def test_a_write_of_the_projects_own_code_stops_nothing_until_tasks_are_planned(files, stops):
    assert stops_before_work(started(), replace(WRITE, files=files)) == stops


@pytest.mark.parametrize(("passing_tests", "then"), [(0, on.Stopped), (3, on.CallStarted)])
def test_a_set_up_that_lacks_something_is_put_up_with_if_tests_pass(passing_tests, then):
    state = started(Task("T1", "Do it"))
    baseline, tried = on_base(state, None, passing_tests)
    assert record(state, baseline, replace(tried, lacks=(replace(WRITE, in_set_up=True),))) == [then]


def test_the_next_run_tries_again_and_a_hidden_checks_lack_is_not_spelt_out():
    state = started(Task("T1", "Do it", files=("a.py",)), hidden=True)
    assert record(state, *on_base(state, PROGRAM)) == [on.Stopped]
    assert "AC-1" in state.run.stopped and "jq" not in state.run.stopped
    assert record(state, on.RunStarted(tries_machine=True)) == []
    assert record(state, *on_base(state, None)) == [on.CallStarted]


@pytest.mark.parametrize("seed", range(20))
def test_no_lack_at_the_end_stops_a_run_unless_the_start_had_it(seed):
    dice = Random(seed)
    state = started()
    first, last = dice.choice((None, "/a", "/b")), dice.choice(("/a", "/b"))
    record(state, *on_base(state, first and replace(WRITE, name=first, is_doubtful=True)))
    result = Result(Outcome(False, 1, lack=replace(WRITE, name=last)))
    record(state, on.Proved("final", "tree", {"suite": result}))
    assert bool(state.run.stopped_for) == (first == last)
