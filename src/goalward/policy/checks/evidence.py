"""How a decision reads the outcomes of checks, and asks for the runs that are missing.

The gate, the audit and the proof each need runs that depend on earlier ones. They are written as if every outcome were
known: `Evidence` raises `Needed` where one is not. The engine runs what is needed, and asks again from the start.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from goalward.plan.model import Check
from goalward.policy.checks.blanking import Blanking
from goalward.policy.checks.flaky import Standing, is_inconclusive
from goalward.policy.checks.forecasts import completed, without_assumptions
from goalward.policy.checks.state import SLOW, check_key
from goalward.policy.checks.trial import Terms, Trial, flaky_mark
from goalward.policy.records import Outcome

Item = TypeVar("Item")
Answer = TypeVar("Answer")

RERUN_SLOWDOWN = 3
RERUN_SPARE_SECONDS = 60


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
    blanking: Blanking | None = None
    time_limit: float = 0  # if it may take less than the check's own
    assumed: Outcome | None = None  # speaks for the tests outside `only` or, without `only`, in place of any run

    @property
    def content(self) -> str:
        """What it runs on, as far as its outcome can tell."""
        return self.blanking.subject if self.blanking else self.tree

    @property
    def subject(self) -> tuple[object, ...]:
        """What its outcome depends on. Runs of one subject share one history."""
        return self.content, check_key(self.check), self.only, self.twin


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

    @property
    def can_be_lent(self) -> bool:
        """Whether it is of a slow suite that passed every time. Other outcomes may depend on more than the tree."""
        if not self.runs or self.outcome.seconds < SLOW:
            return False
        return all(run.passed and run.tests and not run.is_borrowed for run in self.runs)


class Needed(Exception):
    """A decision needs these runs first. With none, it waits for the state to change."""

    def __init__(self, *runs: CheckRun) -> None:
        super().__init__()
        self.runs = tuple(replace(run, assumed=None) if run.assumed else run for run in runs)


class Evidence:
    """The outcomes that one decision may read, and what it concludes from reruns."""

    def __init__(
        self,
        stored: Callable[[CheckRun], History],
        unsteady: Mapping[str, set[str]],
        goal_run: int,
        flaky: frozenset[str] = frozenset(),
    ) -> None:
        self._stored = stored
        self._goal_run = goal_run
        self.unsteady = dict(unsteady)  # by check key: what this goal has to fix, and has passed only sometimes
        self.flaky = flaky  # the marks of the repository's flaky tests
        self.weighed: dict[tuple[object, ...], tuple[CheckRun, History]] = {}  # for the engine to store

    def history(self, run: CheckRun) -> History:
        if not run.assumed:
            return self._recorded(run)
        if not run.only:
            return History([run.assumed])
        recorded = self._recorded(run)
        complete = partial(completed, only=run.only, assumed=run.assumed)
        return History(list(map(complete, recorded.runs)), recorded.settled and complete(recorded.settled))

    def _recorded(self, run: CheckRun) -> History:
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

    def insist_on_own(self, run: CheckRun) -> None:
        """Ask for the run if its outcome is an earlier goal's. The machine may have changed since."""
        if self.outcome(run).is_borrowed:
            raise Needed(run)

    def doubts(self, check: Check) -> set[str]:
        """What of this check has been caught passing only sometimes, so that one pass on a new tree shows no fix."""
        return self.unsteady.get(check_key(check), set())

    def fails_in_earnest(self, run: CheckRun, before: Outcome | None, must_pass: bool) -> bool:
        """Whether the run has a failure that matters, other than that of a test which is known to be flaky."""
        terms = self._terms(run, before, must_pass)
        failed = filter(terms.is_at_stake, terms.troubles(self.outcome(run)))
        return not all(map(terms.may_flake, failed))

    def on_parent(self, run: CheckRun) -> Outcome:
        """The outcome on a parent. A failure is retried if it is a flaky test's, or if the machine may be mended."""
        outcome = self.outcome(run)
        if outcome.passed:
            return outcome
        first = self.history(run).runs[0]
        terms = self._terms(run, None, must_pass=False)
        if not first.passed and (first.run < self._goal_run or any(map(terms.may_flake, terms.troubles(outcome)))):
            return self._weigh(run, terms)
        return outcome

    def settled(self, run: CheckRun, before: Outcome | None, must_pass: bool) -> Outcome:
        """The outcome after any reruns that it takes to be sure of a failure. `before` is the outcome on the parent."""
        return self._weigh(run, self._terms(run, before, must_pass))

    def proven(
        self, run: CheckRun, before: Outcome, must_pass: bool, purpose: str, repeated: Collection[str] = ()
    ) -> Outcome:
        """The outcome once new passes have been repeated too, unless they are among those `repeated` by another check.

        `purpose` is the title of the task or the goal.
        """
        terms = self._terms(run, before, must_pass)
        return self._weigh(run, replace(terms, repeats=True, purpose=purpose, repeated_elsewhere=repeated))

    def _terms(self, run: CheckRun, before: Outcome | None, must_pass: bool) -> Terms:
        return Terms(run.check, before, self._goal_run, must_pass, flaky=self.flaky, unsteady=self.doubts(run.check))

    def _weigh(self, run: CheckRun, terms: Terms) -> Outcome:
        """Ask for the reruns that the terms call for, and then draw one outcome from all the runs."""
        outcome = self.outcome(run)
        is_only_assumed = run.assumed and not run.only
        if is_only_assumed or (outcome.passed and not terms.in_doubt(outcome)):
            return outcome
        whole = self.history(run).runs
        only = () if run.only and not run.assumed else terms.narrowed_to(whole[0])
        if only == run.only:
            only = ()
        narrowed_run = _rerun(run, only, whole[0]) if only else run
        narrowed = self.history(narrowed_run).runs if only and self.has(narrowed_run) else []
        trial = Trial(terms, whole, narrowed, only)
        if trial.may_have_clashed() and self._clashes_with_itself(narrowed_run):
            trial = Trial(replace(terms, clashes=True), whole, narrowed, only)
        if need := trial.next_run():
            wanted = narrowed_run if need is Standing.NEEDS_RUN else run
            raise Needed(replace(wanted, alone=trial.has_failures()))
        return self._conclude(run, trial)

    def _conclude(self, run: CheckRun, trial: Trial) -> Outcome:
        """The trial's outcome. What it shows is noted for the engine to store."""
        self.flaky |= {flaky_mark(run.check, test) for test in trial.flaky()}
        if unsteady := trial.unsteady():
            self.unsteady[check_key(run.check)] = self.doubts(run.check) | unsteady
        outcome = trial.outcome(run.label)
        if outcome != self.history(run).outcome:
            runs = self._recorded(run).runs
            settled = without_assumptions(outcome, runs) if run.assumed else outcome
            self.weighed[run.subject] = (replace(run, assumed=None), History(runs, settled))
        return outcome

    def _clashes_with_itself(self, run: CheckRun) -> bool:
        """Whether two copies fail side by side, as they do if the check needs a fixed port or one database."""
        twins = [replace(run, label=f"{run.label}, beside itself", twin=number) for number in (1, 2)]
        return not all(outcome.passed for outcome in for_each(twins, self.outcome))


def _rerun(run: CheckRun, only: tuple[str, ...], first: Outcome) -> CheckRun:
    """Some of a run's tests once more. If that takes far longer than all of them did, it ends and shows nothing."""
    return replace(run, only=only, label=f"{run.label}, again", assumed=None, time_limit=patience_after(first))


def patience_after(*usual: Outcome) -> float:
    """The seconds after which a further run of a check counts as hanging, given how long these took."""
    return RERUN_SLOWDOWN * max(outcome.seconds for outcome in usual) + RERUN_SPARE_SECONDS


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
