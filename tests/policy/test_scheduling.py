"""Which task gets a free builder, what it is built on, and which checks are worth running."""

import pytest

from goalward.plan.model import Plan, Task
from goalward.policy import events as on
from goalward.policy.decide import decide, steps
from goalward.policy.fold import apply
from goalward.policy.records import Choice, Finding, Flags, Refusal, Rules, Work
from goalward.policy.state import State


class Goal:
    def __init__(self, tasks, **rules):
        self.state, plan = State(), Plan("Goal", tasks=tasks)
        rules = Rules(roles=dict.fromkeys(("build", "review"), (Choice("a"),)), **{"review": "off", **rules})
        self.record(on.Opened("g", plan, "base", "tree"), on.Configured(Flags(), rules), on.Drafted(plan))
        self.record(on.Approved(), on.RunStarted())

    def record(self, *events):
        for event in events:
            apply(self.state, event, 0)

    def building(self):
        for event in decide(self.state, 0):
            self.record(event)
        return {call.task: call for call in self.state.calls.open.values()}

    def finish(self, task, *paths):
        call = self.building()[task]
        self.record(on.CallEnded(call.id, work=Work(call.commit, call.id, call.id, paths)))
        self.building()

    def stack(self):
        state, onto = self.state, self.state.branch.tip
        for entry in state.queue.entries:
            self.record(on.Stacked(entry.task, state.work_of(entry.task).commit, onto, f"{onto}+{entry.task}", "tree"))
            onto = entry.commit
        self.building()


def tasks(names, **fields):
    return tuple(Task(name, "Do it", **fields) for name in names)


def test_the_next_link_of_the_longest_chain_gets_the_builder_that_the_last_one_frees():
    goal = Goal((*tasks("AX"), *tasks("B", after=("A",)), *tasks("C", after=("B",))), jobs=1)
    goal.finish("A", "a")
    goal.stack()
    assert list(goal.building()) == ["B"]


def test_tasks_that_list_one_file_are_begun_early_like_any_other_chain():
    goal = Goal(tasks("XYZ") + tasks("ABC", files=("log",)), jobs=2)
    assert list(goal.building()) == ["A", "X"]


def test_tasks_that_conflicted_in_an_unlisted_file_are_retried_each_on_top_of_the_last():
    goal = Goal(tasks("AB"), jobs=2)
    goal.finish("A", "log")
    goal.finish("B", "log")
    goal.record(*(on.Refused(task, Refusal("conflict", "in log")) for task in "AB"))
    assert list(goal.building()) == ["A"]
    goal.finish("A", "log")
    goal.stack()
    assert goal.building()["B"].commit == "base+A"


def queued(names, **rules):
    goal = Goal(tasks(names), jobs=len(names), **rules)
    for task in names:
        goal.finish(task, task)
    goal.stack()
    return goal


def gates(goal):
    return [step.about[-1] for step in steps(goal.state) if step.kind == "gate"]


def test_the_gates_behind_a_failure_wait_for_its_ruling():
    goal = queued("ABC", check_jobs=3)
    goal.record(on.GateDoubted("base+A+B"))
    assert gates(goal) == ["A", "B"]
    goal.record(on.GatePassed("base+A+B"))
    assert gates(goal) == ["A", "C"]


def test_once_the_fault_in_a_batch_is_found_the_rest_share_one_gate_again():
    goal = queued("ABCD", check_jobs=1)
    for top in ("base+A+B+C+D", "base+A+B"):
        goal.record(on.GateSplit(top))
        goal.building()
    goal.record(on.Faulted("A", goal.state.work_of("A").commit, "base", Refusal("check", "it fails")))
    goal.stack()
    assert gates(goal) == ["D"]


def test_after_a_failure_the_slots_get_equal_batches():
    goal = queued("ABCDE", check_jobs=2)
    assert gates(goal) == ["D", "E"]
    goal.record(on.Refused("A", Refusal("check", "it fails")))
    goal.stack()
    assert gates(goal) == ["C", "E"]


def built_on_queued_work(**rules):
    """B shares a file with A, so it is built on A's candidate. Then A is sent back."""
    goal = Goal(tasks("AB", files=("shared",)), **rules)
    goal.finish("A", "shared")
    goal.stack()
    goal.finish("B", "shared")
    goal.record(on.Refused("A", Refusal("findings", "too short")))
    goal.building()
    return goal


def in_queue(goal):
    return [entry.task for entry in goal.state.queue.entries]


def test_a_candidate_waits_for_the_work_that_it_was_built_on():
    goal = built_on_queued_work()
    assert list(goal.building()) == ["A"] and in_queue(goal) == []
    goal.finish("A", "shared")
    assert not goal.building() and in_queue(goal) == ["A", "B"]


def test_a_candidate_does_not_wait_for_work_that_has_failed_for_good():
    assert in_queue(built_on_queued_work(attempts=1)) == ["B"]


def test_a_milestone_that_was_skipped_is_not_taken_up_when_a_task_is_added():
    goal = Goal(tasks("A", milestone=True))
    goal.finish("A", "a")
    goal.stack()
    goal.record(on.Landed({"A": "base+A"}, "tree"), on.Extended(tasks("B")))
    assert goal.state.reviews.milestone is None


@pytest.mark.parametrize("order", ["AB", "BA"])
def test_a_fault_that_a_reviewer_sees_in_the_work_beneath_is_not_held_against_a_candidate(order):
    goal = Goal(tasks("AB", files=("shared",)), review="thorough", check_jobs=4)
    for task in "AB":
        goal.finish(task, "shared")
        goal.stack()
    goal.record(*(on.GatePassed(entry.commit) for entry in goal.state.queue.entries))
    reviews = goal.building()
    for task in order:
        goal.record(on.CallEnded(reviews[task].id), on.Reviewed(reviews[task], (Finding("high", "A is wrong"),)))
        goal.building()
    goal.finish("A", "shared")
    goal.building()
    assert in_queue(goal) == ["A", "B"] and not goal.state.tasks["B"].refusal and not goal.state.tasks["B"].reviewed
