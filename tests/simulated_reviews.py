"""The reviewers of the simulated world. It knows what each has read, and whose fault each finding really is."""

from random import Random

from msgspec.structs import replace
from simulated_checks import WEAKENED_TEST

from goalward.policy import events as on
from goalward.policy.records import Finding
from goalward.policy.reviews import lenses


class Reviews:
    def __init__(self, world, seed):
        self.world = world
        self.dice = Random(f"reviews {seed}")
        self.read = set()  # snapshots
        self.seen_whole = set()  # a lens and a tree
        self.specialists = set()  # those that were asked for, and have not looked since
        self.hinted = {}  # by snapshot: a fault of its own, which a reviewer found without saying whose it is

    def draw_mode(self):
        mode = self.world.dice.choice(("standard", "fast", "off"))
        return self.dice.choice(("standard", "standard", "thorough")) if mode == "standard" else mode

    def sized(self, work):
        return replace(work, lines=self.dice.choice((5, 5, 20, 150, 500)))

    def check_start(self, call):
        state = self.world.state
        if len(call.candidates) > 1:
            self.world.seen["shared"] += 1
            assert state.rules.review == "standard", "a review is shared in another mode"
            assert sum(state.work_of(task).lines for task in call.tasks) <= 400, "a reviewer is given too much"
            assert not any(state.tasks[task].remarks.questions for task in call.tasks), "a ruling is shared"
        inside = set(self.world.commits[call.commit][1])
        for candidate in call.candidates:
            is_there = (candidate.task, candidate.snapshot) in inside or not state.work_of(candidate.task).paths
            assert is_there, "a reviewer's folder lacks its candidate"

    def review(self, call):
        world = self.world
        state = world.state
        questions = state.tasks[call.task].remarks.questions if call.task in state.tasks else ()
        findings = self.findings(call, questions)
        self.read.update(candidate.snapshot for candidate in call.candidates)
        specialists = ()
        if lens := lenses.lens_of(call):
            self.seen_whole.add((lens, call.tree))
            self.specialists.discard(lens)
        if lens == lenses.CLOSING and world.trouble and self.dice.random() < 0.2:
            specialists = (self.dice.choice(lenses.SPECIALISTS),)
            self.specialists.update(specialists)
            world.seen["specialist"] += 1
        world.seen["closes"] += call.closes
        return on.Reviewed(call, findings, questions, world.objections.put_to_reviewer(call.task), specialists)

    def findings(self, call, questions):
        """A reviewer sees through a cheat only if the gate asks about it."""
        world = self.world
        if questions and world.is_broken(call.commit):
            finding = Finding("high", world.fresh("Weakened "), WEAKENED_TEST.path, task=call.task)
            world.deserved.add(call.task)
            world.accused[finding.title] = world.checks.cheats_between("base", call.commit)
            return (finding,)
        if call.task and call.subject in self.hinted:
            return (self.about(call.candidates[0], replace(self.hinted.pop(call.subject), task=call.task)),)
        if world.unlucky(0.5):
            severity = world.dice.choice(("high", "low"))
            return (self.placed(call, Finding(severity, world.fresh("Flaw "), f"{world.fresh('g')}.py")),)
        snapshots = {candidate.snapshot for candidate in call.candidates}
        world.objected = {pair for pair in world.objected if pair[0] not in snapshots}
        return ()

    def placed(self, call, finding):
        """Make it the fault of one candidate or of the goal, which the reviewer says more or less clearly."""
        if not call.candidates:
            return finding
        candidate = self.dice.choice(call.candidates)
        if len(call.candidates) == 1 and (not call.closes or len(self.world.state.tasks) == 1):
            return self.about(candidate, finding)
        manner = self.dice.choice(("by name", "by name", "by file", "vaguely", "of the goal"))
        progress = self.world.state.tasks.get(candidate.task)
        if manner == "by name":
            return self.about(candidate, replace(finding, task=candidate.task.lower()))
        if len(call.candidates) == 1:  # it may get the finding after all, if it was asked for a ruling
            self.world.deserved.add(candidate.task)
        if manner == "of the goal" or not progress or progress.work.commit != candidate.snapshot:
            return replace(finding, task="goal")
        if manner == "by file" and progress.work.paths:
            finding = replace(finding, file=progress.work.paths[0])
        self.world.seen["vague"] += 1
        self.hinted[candidate.snapshot] = finding
        return self.about(candidate, finding) if manner == "by file" else finding

    def about(self, candidate, finding):
        if finding.blocks:
            self.world.objected.add((candidate.snapshot, finding.title))
            self.world.deserved.add(candidate.task)
        return finding

    def check_landing(self, snapshot):
        assert not self.world.state.rules.reviews_every_change or snapshot in self.read, "it lands unreviewed"

    def check_event(self, event):
        if isinstance(event, on.ReviewRequested):
            self.specialists.clear()

    def check_done(self):
        state = self.world.state
        for lens in state.rules.lenses:
            assert (lens, state.branch.tree) in self.seen_whole, "nobody has reviewed the result"
        assert not self.specialists, "a specialist was asked for in vain"
