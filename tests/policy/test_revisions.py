"""What a planner's reply to a revision can and cannot do to the plan."""

import pytest
from planners import task

from goalward.plan import markdown
from goalward.plan.model import Check, Criterion, Example, Plan, Task
from goalward.policy import events as on
from goalward.policy.decide import decide
from goalward.policy.fold import apply
from goalward.policy.planning.differences import take_difference
from goalward.policy.records import Choice, Flags, Rules
from goalward.policy.state import State

RED = Criterion("AC-1", "It is red", check=Check("red"))
SUITE = Criterion("AC-2", "The suite passes", check=Check("suite"))
TASKS = (
    Task("T1", "Paint it", check=Check("red"), covers=("AC-1",), claimed_done=True),
    Task("T2", "Dry it", check=Check("dry"), after=("T1",)),
    Task("T3", "Ship it", check=Check("shipped"), after=("T2",)),
)
EXAMPLE = Example("EX-1", "Wet weather", Check("wet", hidden=True), after=("T2",))


def record(state, events):
    for event in events:
        apply(state, event, 0)


def asked(text="Make it blue\n\n## Tasks\n\n### T9: No task"):
    """A goal whose T1 has landed, and whose planner is at work on a change."""
    state = State()
    plan = Plan("Goal", criteria=(RED, SUITE), tasks=TASKS, examples=(EXAMPLE,))
    rules = Rules(roles=dict.fromkeys(("plan", "build"), (Choice("a"),)))
    record(state, [on.Opened("g", plan, "base", "tree"), on.Configured(Flags(), rules), on.Drafted(plan)])
    record(state, [on.Approved(), on.Claimed("T1", holds=True), on.RevisionAsked(text, says_yes=True)])
    record(state, decide(state, 0))
    (call,) = state.calls.open.values()  # and so no builder
    return state, call


def revised(reply):
    state, call = asked()
    record(state, take_difference(state, call, reply))
    plan = state.planning.draft or state.plan
    assert markdown.parse(markdown.render(plan)).plan == plan
    return state, plan


def test_an_id_that_is_taken_replaces_nothing():
    state, plan = revised({"criteria": [{"id": "AC-1", "title": "Blue", "check": "blue"}], "tasks": [task("T2")]})
    assert state.plan == plan and plan.criteria[:2] == (RED, SUITE) and plan.tasks[:3] == TASKS
    assert [entry.id for entry in (plan.criteria[2], plan.tasks[3])] == ["AC-3", "T4"]


def test_a_dropped_task_hands_on_its_needs_and_takes_its_examples_along():
    state, plan = revised({"drop": ["t2"]})
    assert [(task.id, task.after) for task in state.plan.tasks] == [("T1", ()), ("T3", ("T1",))]
    assert not plan.examples


def test_a_task_that_is_dropped_and_given_again_keeps_its_place():
    _, plan = revised({"drop": ["T2"], "tasks": [task("T2")]})
    assert [task.title for task in plan.tasks] == ["Paint it", "Write T2", "Ship it"] and plan.tasks[2] == TASKS[2]


def test_an_altered_criterion_waits_for_the_user_and_lifts_the_same_check_of_a_landed_task():
    state, plan = revised({"drop": ["AC-1"], "criteria": [{"id": "AC-1", "title": "Blue", "check": "blue"}]})
    assert RED in state.criteria and RED not in plan.criteria and plan.tasks[0].check is None


def test_work_that_no_check_shows_is_left_to_the_judge():
    _, plan = revised({"tasks": [task("T4", check="true")]})
    assert plan.criteria[-1].check is None and "Make it blue" in plan.criteria[-1].title


@pytest.mark.parametrize("reply", [{"tasks": []}, {"drop": ["T7"]}, {"tasks": [task("T4", after=["T8"])]}])
def test_a_reply_that_cannot_be_used_goes_back(reply):
    with pytest.raises(ValueError):
        revised(reply)


def test_a_reply_to_an_earlier_request_is_ignored():
    state, call = asked()
    record(state, [on.RevisionAsked("And round")])
    assert not take_difference(state, call, {"tasks": [task("T4")]})
    assert len(state.planning.revision.changes) == 2 and not state.planning.revision.says_yes
