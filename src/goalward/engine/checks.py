"""Running checks: each at most once for a tree, as many at a time as the machine can bear, and again when in doubt."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from goalward.engine.machine import CheckOrder
from goalward.engine.slots import Slots, exclusively
from goalward.plan.model import Check
from goalward.policy.events import CheckEnded, CheckStarted
from goalward.policy.flaky import FEW, Trial, is_inconclusive
from goalward.policy.queue import share
from goalward.policy.records import Outcome
from goalward.policy.state import check_key
from goalward.system.goals import digest, home

if TYPE_CHECKING:
    from goalward.engine.context import Run

KILLS = 5  # a check that is killed this often is killing itself
UNSTEADY = "unsteady"  # the journal's key for what has been caught passing only sometimes


class Target(Struct, frozen=True):
    """A check on a tree. `only` narrows it to some tests."""

    check: Check
    commit: str
    tree: str
    label: str
    only: tuple[str, ...] = ()
    twin: int = 0  # tells apart two copies that run at once, to see whether they clash
    tasks: tuple[str, ...] = ()  # those that it is evidence about


class Evidence(Struct):
    runs: list[Outcome] = []
    settled: Outcome | None = None  # where several runs were weighed

    @property
    def outcome(self) -> Outcome:
        """Until the runs are weighed, a pass does not make up for a failure."""
        return self.settled or next((run for run in reversed(self.runs) if not run.passed), self.runs[-1])


class Checks:
    def __init__(self, run: "Run") -> None:
        self._run, self.slots = run, Slots()
        self._flights: dict[str, asyncio.Task[None]] = {}
        self._waiting: dict[str, int] = {}

    def adopt(self) -> None:
        """Take over the checks that an earlier coordinator left running."""
        for job in list(self._run.state.checks.values()):
            target = msgspec.json.decode(job.order, type=Target)
            self._launch(self._key(target), target, alone=False, adopted=job)

    async def close(self) -> None:
        flights = list(self._flights.values())
        for flight in flights:
            flight.cancel()
        await asyncio.gather(*flights, return_exceptions=True)

    def known(self, target: Target) -> Evidence:
        stored = self._run.goal.journal.get(self._key(target))
        return msgspec.json.decode(stored, type=Evidence) if stored else Evidence()

    async def outcome(self, target: Target) -> Outcome:
        while not (evidence := self.known(target)).runs or self._lapsed(target.check, evidence.runs[-1]):
            await self._once_more(target, alone=False)
        return evidence.outcome

    async def repeat(self, target: Target) -> None:
        """Give a pass that may be luck a few chances to fail."""
        while (await self.outcome(target)).passed and len(self.known(target).runs) < FEW:
            await self._once_more(target, alone=True)

    async def retaken(self, target: Target) -> Outcome:
        """The outcome on a parent. If it failed in an earlier run, the machine may have been at fault."""
        outcome = await self.outcome(target)
        is_stale = not outcome.passed and outcome.run < self._run.state.run
        return await self.settled(target, None, must_pass=False) if is_stale else outcome

    async def settled(self, target: Target, before: Outcome | None, must_pass: bool) -> Outcome:
        """The outcome after any reruns that it takes to be sure of it. `before` is the parent's."""
        first, check, journal = await self.outcome(target), target.check, self._run.goal.journal
        doubted = self.doubts(check) if must_pass else set()
        if first.passed and not first.failing and (first.flaky or not doubted):
            return first
        trial = Trial(self.known(target).runs, before, self._run.state.run, check.excepted, doubted)
        while True:
            if trial.may_have_clashed() and await self._clashes_with_itself(target):
                trial = replace(trial, clashes=True)
            if not trial.wants_rerun(must_pass):
                break
            await self._once_more(target, alone=True)
            trial = replace(trial, runs=self.known(target).runs)
        if len(trial.runs) == 1:
            return first
        if unsteady := trial.unsteady():
            self._unsteady.setdefault(check_key(check), set()).update(unsteady)
            journal.put(UNSTEADY, self._unsteady)
        outcome = trial.outcome(target.label)
        journal.put(self._key(target), Evidence(trial.runs, outcome))
        return outcome

    def doubts(self, check: Check) -> set[str]:
        """What of this check has been caught passing only sometimes, so that one pass on a new tree shows no fix."""
        return self._unsteady.get(check_key(check), set())

    @cached_property
    def _unsteady(self) -> dict[str, set[str]]:
        return msgspec.json.decode(self._run.goal.journal.get(UNSTEADY) or b"{}", type=dict[str, set[str]])

    async def _clashes_with_itself(self, target: Target) -> bool:
        """Whatever a check cannot share with another, such as a port, it cannot share with a copy of itself."""
        twins = (replace(target, label=f"{target.label}, beside itself", twin=twin) for twin in (1, 2))
        return not all(outcome.passed for outcome in await asyncio.gather(*map(self.outcome, twins)))

    def _lapsed(self, check: Check, outcome: Outcome) -> bool:
        return outcome.run < self._run.state.run and is_inconclusive(check, outcome)

    def _key(self, target: Target) -> str:
        settings = self._run.settings
        subject = (target.tree, check_key(target.check), target.only, settings.setup, settings.copy)
        return digest(repr((*subject, target.twin) if target.twin else subject))

    async def _once_more(self, target: Target, alone: bool) -> None:
        """Share the run with whoever else wants it, and end it when nobody does any more."""
        key = self._key(target)
        flight = self._flights.get(key) or self._launch(key, target, alone)
        self._waiting[key] = self._waiting.get(key, 0) + 1
        try:
            await asyncio.wait([flight])
            if not flight.cancelled():
                flight.result()
        finally:
            self._waiting[key] -= 1
            if not self._waiting[key]:
                del self._waiting[key]
                # A gate that was cancelled is often followed at once by one that needs the same run.
                asyncio.get_running_loop().call_later(0.05, self._drop_if_unwanted, key, flight)

    def _drop_if_unwanted(self, key: str, flight: asyncio.Task[None]) -> None:
        if key not in self._waiting and not flight.cancelling():
            flight.cancel()

    def _launch(self, key: str, target: Target, alone: bool, adopted: CheckStarted | None = None) -> asyncio.Task[None]:
        flight = self._flights[key] = asyncio.create_task(self._fly(key, target, alone, adopted))
        flight.add_done_callback(lambda _: self._flights.pop(key))
        return flight

    async def _fly(self, key: str, target: Target, alone: bool, adopted: CheckStarted | None) -> None:
        run, check = self._run, target.check
        is_criterion = any(criterion.check == check for criterion in run.state.criteria)
        kind = check_key(check) if is_criterion and not target.only else ""
        async with self._admitted(check, 0 if adopted or target.twin else share(run.state, kind), alone) as company:
            for tries_left in reversed(range(KILLS)):
                job = adopted.job if adopted else f"check-{run.goal.number}-{key[:8]}"
                order = CheckOrder(job, check, target.commit, target.tree, self._timeout(check), target.only, self._env)

                def placed(workspace: str, node: str, job: str = job) -> None:
                    run.record(CheckStarted(job, target.label, msgspec.json.encode(target).decode(), workspace, node))

                try:
                    report = await run.machine.check(order, adopted.workspace if adopted else "", placed)
                except asyncio.CancelledError:
                    run.record(CheckEnded(job))
                    raise
                outcome = report.outcome or (None if tries_left else Outcome(False, -9, "it keeps being killed"))
                if outcome:
                    break
                run.record(CheckEnded(job))
                adopted = None
        assert outcome
        outcome = replace(outcome, crowded=bool(company or adopted), run=run.state.run)
        # On a busy machine a check gets less of the CPU than it would take, and would pass for a light one.
        cpu = report.cpu * (1 if outcome.node else max(1, os.getloadavg()[0] / (os.cpu_count() or 1)))
        runs = [old for old in self.known(target).runs if not self._lapsed(check, old)]
        with run.goal.journal.transaction():
            run.goal.journal.put(key, Evidence([*runs, outcome]))
            run.record(CheckEnded(job, kind, key, outcome.passed, outcome.seconds, cpu, report.memory))

    @asynccontextmanager
    async def _admitted(self, check: Check, part: float, alone: bool) -> AsyncIterator[list[bool]]:
        lock = home(self._run.goal.repo) / "exclusive.lock"  # other goals share the port or database too
        async with self.slots.take(part, alone, check.exclusive) as company:  # noqa: SIM117
            async with exclusively(lock) if check.exclusive else nullcontext():
                yield company

    def _timeout(self, check: Check) -> float:
        return check.timeout or self._run.state.flags.check_timeout or self._run.settings.limits.check_timeout

    @cached_property
    def _env(self) -> dict[str, str]:
        state, config = self._run.state, self._run.git.objects.config
        remote = config.get(f"remote.{config.get(f'branch.{state.source_branch}.remote', 'origin')}.url", "")
        return {"GOALWARD_BASE": state.base, "GOALWARD_BRANCH": state.branch, "GOALWARD_REMOTE": remote}
