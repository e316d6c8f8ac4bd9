"""A user who changes their mind, and a planner whose reply drops whatever it likes, for `simulator.py`."""

from random import Random

from goalward.policy import events as on
from goalward.policy.planning import revisions
from goalward.policy.planning.differences import take_difference


class Revisions:
    def __init__(self, world, seed):
        self.world = world
        self.dice = Random(f"revisions {seed}")
        self.is_fickle = self.dice.random() < 0.25
        self.wanted = []  # the words of each change that was asked for, and not withdrawn
        self.is_at_the_prompt = False

    def perhaps_ask(self):
        if not self.is_fickle or self.dice.random() < 0.5:
            return False
        text = f"<{self.world.fresh('wish')}>"
        self.wanted.append(text)
        self.world.record(on.RevisionAsked(text, says_yes=self.dice.random() < 0.6))
        return True

    def plan(self, call):
        state = self.world.state
        name = self.world.fresh("R")
        may_go = [task for task in state.tasks if not state.specs[task].group]
        may_go += [criterion.id for criterion in state.criteria[1:]]
        dropped = self.dice.sample(may_go, min(len(may_go), self.dice.randint(0, 2)))
        task = {"id": name, "title": name, "files": [name], "check": f"check {name}"}
        return take_difference(state, call, {"tasks": [task], "drop": dropped})

    def decide(self):
        """Approve or decline the draft of a revision, if there is one."""
        state = self.world.state
        if not revisions.awaits_approval(state):
            return
        if self.dice.random() < 0.6:
            self.is_at_the_prompt = True
            self.world.record(on.Approved())
            self.is_at_the_prompt = False
            return
        plan = state.plan
        self.wanted = [text for text in self.wanted if text not in state.planning.revision.changes]
        self.world.record(on.RevisionWithdrawn())
        assert state.plan == plan and not state.planning.draft, "a declined revision leaves a trace"

    def check_event(self, event):
        state = self.world.state
        if isinstance(event, on.Approved) and state.plan and not self.is_at_the_prompt:
            assert set(state.criteria) <= set(state.planning.draft.criteria), "a criterion is dropped unseen"

    def check_done(self):
        body = self.world.state.plan.body
        assert all(body.count(text) == 1 for text in self.wanted), "a change is lost or repeated"
