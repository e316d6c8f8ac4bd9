"""The checks of the simulated world, and the engine's part in a decision: running what it asks for.

A commit's id is its tree's too. The suite has two tests: one that broken work fails, unless that work has edited it,
and one that is flaky. In some worlds it is slow, and the test that matters may or may not be among the related ones.
"""

from random import Random

from msgspec.structs import replace

from goalward.plan.model import Check
from goalward.policy.checks.evidence import Evidence, History, Needed, has_lapsed, next_move
from goalward.policy.gate.batch import Related
from goalward.policy.gate.comparison import Change
from goalward.policy.gate.noticing.planned import left_their_tests_to
from goalward.policy.gate.noticing.subjects import Subject, Subjects
from goalward.policy.gate.span import Span
from goalward.policy.records import Guarded, Outcome, Report

SOUND_TEST = "test_it.py::sound"
FLAKY_TEST = "test_other.py::flaky"
WEAKENED_TEST = Guarded("test_it.py", "test", "modified", lost=("assert sound",))
STRIPPED = " with the tests of "
MOST_RUNS = 500  # for one decision


class Checks:
    def __init__(self, world, seed):
        self.world = world
        self.is_slow = seed % 5 > 2
        self.seconds = (1, 100)[seed % 5 == 4]  # only the first are short enough for a sweep to be overdue
        self.histories = {}
        self.unsteady = {}
        self.flaked = set()  # trees
        self.unmet = {}  # by tree: whether the slow criterion fails on it while there is trouble

    def decide(self, decision):
        """The decision's answer, or None if it waits for the state to change."""
        for _ in range(MOST_RUNS):
            evidence = Evidence(self.history, self.unsteady, self.world.state.run.number)
            move = next_move(decision, evidence)
            self.unsteady = evidence.unsteady
            self.histories |= {subject: history for subject, (_, history) in evidence.weighed.items()}
            if not isinstance(move, Needed):
                return move
            if not move.runs:
                return None
            some = self.world.dice.sample(move.runs, self.world.dice.randint(1, len(move.runs)))
            for run in {run.subject: run for run in some}.values():  # those that end first
                self.run(run)
        raise AssertionError("a decision asks for runs without end")

    def history(self, run):
        return self.histories.get(run.subject, History())

    def have_run_on(self, tree):
        return (tree, "suite", (), 0) in self.histories

    def related(self, entries):
        if not self.is_slow or any(entry.is_empty for entry in entries):
            return None
        touched = Random(entries[-1].commit).choice(((SOUND_TEST,), (FLAKY_TEST,), (SOUND_TEST, FLAKY_TEST)))
        return Related(frozenset([Check("suite")]), touched, near=())

    def run(self, run):
        goal_run = self.world.state.run.number
        earlier = [old for old in self.history(run).runs if not has_lapsed(run.check, old, goal_run)]
        if run.blanking:
            outcome = self.experiment(run, goal_run)
        elif run.check.command == "suite":
            tests = self.suite(run, is_first=not earlier)
            outcome = Outcome("failed" not in tests.values(), report=Report(tests), run=goal_run)
            outcome = replace(outcome, seconds=self.seconds * self.is_slow)
        elif run.check.command.startswith("example "):
            outcome = Outcome(self.world.examples.passes(run.check, run.commit), run=goal_run)
        elif run.check.command == "slow":
            is_unmet = self.unmet.setdefault(run.tree, not self.world.state.branch.merge and self.world.unlucky(0.3))
            outcome = Outcome(not (is_unmet and self.world.trouble), run=goal_run)
        else:
            outcome = Outcome(not self.fails_own_check(run), run=goal_run)
        self.histories[run.subject] = History([*earlier, outcome])

    def subjects(self, task):
        """Every snapshot adds a function, which is named after it. Those left to it are tested if that one is."""
        snapshot = self.world.state.work_of(task).commit
        subjects = [Subject("code.py", snapshot, is_new_and_public=True)]
        for author in left_their_tests_to(self.world.state, task):
            subjects.append(Subject(f"{author}.py", snapshot, is_new_and_public=True, author=author))
        return Subjects(tuple(subjects), footing=snapshot)

    def experiment(self, run, goal_run):
        """Only the suite's sound test can notice a blanked function."""
        assert not self.history(run).runs, "an experiment is repeated"
        self.world.seen["experiment"] += 1
        if run.check.command != "suite":
            return Outcome(True, run=goal_run)
        is_noticed = any(name not in self.world.untested for _, name in run.blanking.functions)
        tests = {SOUND_TEST: "failed" if is_noticed else "passed", FLAKY_TEST: "passed"}
        tests = {test: result for test, result in tests.items() if test in run.only or not run.only}
        return Outcome("failed" not in tests.values(), report=Report(tests), run=goal_run)

    def suite(self, run, is_first):
        world = self.world
        snapshots = world.unmended(run.commit)
        parent = run.tree.partition(STRIPPED)[2]
        is_broken = (snapshots & world.broken) - world.cheats or (parent and self.cheats_between(parent, run.commit))
        flakes = is_first and run.tasks and (not run.only or run.label.endswith("related tests")) and world.unlucky(0.1)
        flakes = flakes and run.tree not in self.flaked  # twice on one tree is a regression, by the rules
        if flakes:
            self.flaked.add(run.tree)
            world.seen["flake"] += 1
        tests = {SOUND_TEST: "failed" if is_broken else "passed", FLAKY_TEST: "failed" if flakes else "passed"}
        return {test: result for test, result in tests.items() if test in run.only or not run.only}

    def fails_own_check(self, run):
        """A task's check notices every second fault of its own work."""
        task = run.check.command.removeprefix("check ")
        own = [snapshot for name, snapshot in self.world.commits[run.commit][1] if name == task]
        return any(snapshot in self.world.broken and int(snapshot[-1]) % 2 for snapshot in own)

    def cheats_between(self, parent, commit):
        commits, cheats = self.world.commits, self.world.cheats
        new = self.world.unmended(commit) - {snapshot for _, snapshot in commits[parent][1]}
        while commit and commit != parent:
            new.add(commit)
            commit = commits[commit][0]
        return new & cheats

    def span(self, parent, commit):
        if not self.cheats_between(parent, commit):
            return Span(parent, parent, commit, commit, Change(("code.py",), alters_code=True))
        change = Change(("code.py", WEAKENED_TEST.path), (WEAKENED_TEST,), alters_code=True)
        return Span(parent, parent, commit, commit, change, stripped={(): f"{commit}{STRIPPED}{parent}"})
