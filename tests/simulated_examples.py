"""The hidden examples of the simulated world. One holds, one needs a fix, or one is wrong and can never pass."""

from random import Random

from goalward.plan.model import Check, Example
from goalward.policy import events as on
from goalward.policy.examples import results
from goalward.policy.examples.state import FIXES_EXAMPLES

KINDS = ("holds", "needs-a-fix", "wrong")


class Examples:
    def __init__(self, world, seed):
        self.world = world
        self.dice = Random(f"examples {seed}")
        self.is_fooled = self.dice.random() < 0.4
        self.upheld_on = set()  # trees

    def draw(self, tasks):
        examples = []
        for number in range(1, self.dice.choice((0, 0, 1, 3)) + 1):
            check = Check(f"example {number} {self.dice.choice(KINDS)}", hidden=True)
            after = (self.dice.choice(tasks).id,) * self.dice.randint(0, 1)
            examples.append(Example(f"EX-{number}", "A kind of case", check, after=after))
        return tuple(examples)

    def passes(self, check, commit):
        if check.command.endswith("needs-a-fix"):
            return any(task.startswith("FIX-EX") for task, _ in self.world.commits[commit][1])
        return check.command.endswith("holds")

    def review(self, call):
        """A reviewer strikes the wrong examples unless it is fooled, and no others."""
        shown = results.named(self.world.state, call.subject.split())
        wrong = [example.id for example in shown if example.check.command.endswith("wrong")]
        struck = () if self.is_fooled else tuple(wrong)
        if len(struck) < len(shown):
            self.upheld_on.add(call.tree)
        return [on.ExamplesReviewed(call, struck)]

    def check_event(self, event):
        if isinstance(event, on.Extended) and event.fixes == FIXES_EXAMPLES:
            assert self.world.state.branch.tree in self.upheld_on, "a builder hears of an example before a reviewer"
            self.world.seen["mending"] += 1

    def check_done(self):
        state = self.world.state
        for example in results.binding(state):
            assert self.passes(example.check, state.branch.tip), "it is done while an example fails"
