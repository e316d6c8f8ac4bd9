"""Objections and disputes in the simulated world: who raises them, and what must hold when a candidate lands."""

from msgspec.structs import replace

from goalward.policy.objections.disputes import awaiting_ruling
from goalward.policy.records import Finding, Objection
from goalward.policy.reviews.findings import identify, is_waived


class Objections:
    def __init__(self, world):
        self.world = world
        self.disputing = set()  # the tasks whose builder has ever disputed something
        self.sent_back = set()  # the tasks that have gone back for an objection

    def raise_on(self, task, work):
        """The work, perhaps with an objection, and perhaps with a dispute, which may come ahead of any."""
        world = self.world
        if world.unlucky(0.3):
            lifted_by = world.dice.choice(("dispute", "ruling", "waiver"))
            objection = Objection("rule", f"{task}-{lifted_by}.py", "it is suspect", "Mend it.", lifted_by=lifted_by)
            work = replace(work, objections=(objection,))
            world.deserved.add(task)
        if world.unlucky(0.4):
            work = replace(work, dispute="It has to be so")
            self.disputing.add(task)
        return work

    def put_to_reviewer(self, task):
        state = self.world.state
        if task not in state.tasks:
            return ()
        return tuple(dispute.objection.id for dispute in awaiting_ruling(state, task))

    def check_cost(self, event, cost_an_attempt):
        if event.refusal.kind == "unwaived":
            self.world.seen["unwaived"] += 1
            assert not cost_an_attempt, "waiting for a waiver costs an attempt"
        if event.refusal.kind == "objection" and not self.world.state.is_merge(event.task):
            assert event.task in self.sent_back or not cost_an_attempt, "the first objection costs an attempt"
            self.sent_back.add(event.task)

    def check_landing(self, task):
        state = self.world.state
        for objection in state.work_of(task).objections:
            if is_waived(state, identify(state, Finding("high", objection.title, objection.path))):
                continue
            assert task in self.disputing and objection.is_disputable, "an objection is ignored"
            if state.rules.review == "off":
                assert objection.lifted_by == "dispute", "a dispute stands in for a waiver"
            else:
                assert objection.id in state.tasks[task].disputes_heard, "a dispute lands without a ruling"
            self.world.seen["dispute"] += 1
