"""Which task gets a free builder, and what it is built on."""

from goalward.plan.model import Plan, Task
from goalward.policy import events as on
from goalward.policy.decide import decide
from goalward.policy.fold import apply
from goalward.policy.records import Choice, Flags, Refusal, Rules, Work
from goalward.policy.state import State


class Goal:
    def __init__(self, tasks, **rules):
        self.state, plan = State(), Plan("Goal", tasks=tasks)
        rules = Rules(roles={"build": (Choice("a"),)}, review="off", **rules)
        self.record(on.Opened("g", plan, "base", "tree"), on.Configured(Flags(), rules), on.Drafted(plan))
        self.record(on.Approved(), on.RunStarted())

    def record(self, *events):
        for event in events:
            apply(self.state, event, 0)

    def building(self):
        for event in decide(self.state, 0):
            self.record(event)
        return {call.task: call for call in self.state.calls.values()}

    def finish(self, task, *paths):
        call = self.building()[task]
        self.record(on.CallEnded(call.id, work=Work(call.commit, call.id, call.id, paths)))
        self.building()

    def stack(self):
        state, onto = self.state, self.state.tip
        for entry in state.queue:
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
