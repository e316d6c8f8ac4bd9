"""How a decision reads the outcomes of checks, and asks for the runs that are missing.

The gate, the audit and the proof each need runs that depend on earlier ones. They are written as if every outcome were
known: `Evidence` raises `Needed` where one is not. The engine runs what is needed, and asks again from the start.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from goalward.plan.model import Check
from goalward.policy.checks.flaky import FEW, Trial, is_inconclusive
from goalward.policy.checks.state import check_key
from goalward.policy.records import Outcome

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class CheckRun(Struct, frozen=True):
    """A check to be run on a tree."""

    check: Check
    commit: str
    tree: str
    label: str  # what views call it
    only: tuple[str, ...] = ()  # narrows it to these tests
    twin: int = 0  # tells apart two copies that run at once, to see whether they clash
    tasks: tuple[str, ...] = ()  # those that it is evidence about
    alone: bool = False  # no other check may run beside it

    @property
    def subject(self) -> tuple[object, ...]:
        """What its outcome depends on. Runs of one subject share one history."""
        return self.tree, check_key(self.check), self.only, self.twin


class History(Struct):
    """Every outcome of one check on one tree."""

    runs: list[Outcome] = []
    settled: Outcome | None = None  # where several runs were weighed

    @property
    def outcome(self) -> Outcome:
        """The outcome that counts. Until the runs are weighed, a pass does not make up for a failure."""
        if self.settled:
            return self.settled
        failures = [run for run in self.runs if not run.passed]
        return (failures or self.runs)[-1]


class Needed(Exception):
    """A decision needs these runs first. With none, it waits for the state to change."""

    def __init__(self, *runs: CheckRun) -> None:
        super().__init__()
        self.runs = runs


class Evidence:
    """The outcomes that one decision may read, and what it concludes from reruns."""

    def __init__(self, stored: Callable[[CheckRun], History], unsteady: Mapping[str, set[str]], goal_run: int) -> None:
        self._stored = stored
        self._goal_run = goal_run
        self.unsteady = dict(unsteady)  # by check key: what has been caught passing only sometimes
        self.weighed: dict[tuple[object, ...], tuple[CheckRun, History]] = {}  # for the engine to store

    def history(self, run: CheckRun) -> History:
        if run.subject in self.weighed:
            return self.weighed[run.subject][1]
        return self._stored(run)

    def has(self, run: CheckRun) -> bool:
        """Whether the run has an outcome that still counts."""
        runs = self.history(run).runs
        return bool(runs) and not has_lapsed(run.check, runs[-1], self._goal_run)

    def outcome(self, run: CheckRun) -> Outcome:
        """The outcome as it stands, even if a rerun might overturn it."""
        if not self.has(run):
            raise Needed(run)
        return self.history(run).outcome

    def doubts(self, check: Check) -> set[str]:
        """What of this check has been caught passing only sometimes, so that one pass on a new tree shows no fix."""
        return self.unsteady.get(check_key(check), set())

    def repeat(self, run: CheckRun) -> None:
        """Give a pass that may be luck a few chances to fail."""
        if self.outcome(run).passed and len(self.history(run).runs) < FEW:
            raise Needed(replace(run, alone=True))

    def on_parent(self, run: CheckRun) -> Outcome:
        """The outcome on a parent. A failure from an earlier run of the goal is retried: the machine may be mended."""
        outcome = self.outcome(run)
        is_old = self.history(run).runs[0].run < self._goal_run
        if is_old and not outcome.passed:
            return self.settled(run, None, must_pass=False)
        return outcome

    def settled(self, run: CheckRun, before: Outcome | None, must_pass: bool) -> Outcome:
        """The outcome after any reruns that it takes to be sure of it. `before` is the outcome on the parent."""
        first = self.outcome(run)
        doubted = self.doubts(run.check) if must_pass else set()
        if first.passed and not first.failing and (first.flaky or not doubted):
            return first
        trial = Trial(self.history(run).runs, before, self._goal_run, run.check.excepted, doubted)
        if trial.may_have_clashed() and self._clashes_with_itself(run):
            trial = replace(trial, clashes=True)
        if trial.wants_rerun(must_pass):
            raise Needed(replace(run, alone=True))
        if len(trial.runs) == 1:
            return first
        if unsteady := trial.unsteady():
            self.unsteady[check_key(run.check)] = self.doubts(run.check) | unsteady
        outcome = trial.outcome(run.label)
        self.weighed[run.subject] = (run, History(trial.runs, outcome))
        return outcome

    def _clashes_with_itself(self, run: CheckRun) -> bool:
        """Whether two copies fail side by side, as they do if the check needs a fixed port or one database."""
        twins = [replace(run, label=f"{run.label}, beside itself", twin=number) for number in (1, 2)]
        return not all(outcome.passed for outcome in for_each(twins, self.outcome))


def for_each(items: Iterable[Item], decide: Callable[[Item], Answer]) -> list[Answer]:
    """Decide about each item. The runs that any of them needs are asked for together, so that they run side by side."""
    answers = []
    needs = []
    for item in items:
        try:
            answers.append(decide(item))
        except Needed as needed:
            needs.append(needed.runs)
    if needs:
        raise Needed(*(run for runs in needs for run in runs))
    return answers


def next_move(decision: Callable[[Evidence], Answer], evidence: Evidence) -> Needed | Answer:
    """The runs that a decision still needs or, when it needs none, its answer."""
    try:
        return decision(evidence)
    except Needed as needed:
        return needed


def has_lapsed(check: Check, outcome: Outcome, goal_run: int) -> bool:
    """Whether an outcome is forgotten: it said nothing about the tree, and the goal has been started again since."""
    return outcome.run < goal_run and is_inconclusive(check, outcome)
