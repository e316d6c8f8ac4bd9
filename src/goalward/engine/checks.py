"""Answering policy's decisions: running the checks that they ask for, and storing the outcomes."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from goalward.engine.check_jobs import CheckJobs
from goalward.engine.company import Company
from goalward.engine.machine import Machine
from goalward.engine.slots import Slots
from goalward.git.client import Git
from goalward.policy.checks.evidence import CheckRun, Evidence, History, Needed, has_lapsed, next_move
from goalward.policy.checks.state import check_key
from goalward.policy.events import CheckStarted
from goalward.policy.records import Outcome
from goalward.store.flaky_tests import known_flaky, remember_flaky
from goalward.store.goals import Goal
from goalward.store.last_tree import keep_outcomes, last_outcomes
from goalward.store.settings import Settings
from goalward.system.bell import Bell
from goalward.system.digest import digest

Answer = TypeVar("Answer")

UNSTEADY = "unsteady"  # the journal's key for what has been caught passing only sometimes
GRACE = 0.05  # seconds: a gate that is cancelled is often followed at once by one that needs the same run
LAST_SECONDS = 10  # for a run that has begun and is no longer wanted


class Checks:
    """The checks of one coordinator. Decisions that need the same run share it, and it ends when none does any more."""

    def __init__(
        self, goal: Goal, settings: Settings, git: Git, machine: Machine, changed: Bell, company: Company | None
    ) -> None:
        self._goal = goal
        self._settings = settings
        self._changed = changed
        self._journal = goal.journal
        self.slots = company.slots if company else Slots()
        self._of_the_night = company.outcomes if company else {}
        self._jobs = CheckJobs(goal, settings, git, machine, self.slots)
        self._flaky = known_flaky(goal.repo)
        self._running: dict[str, asyncio.Task[None]] = {}  # by key
        self._wanted_by: dict[str, set[object]] = {}  # by key: the decisions that wait for the run

    async def decide(self, decision: Callable[[Evidence], Answer]) -> Answer:
        """Ask, run what is asked for, and ask again, until the decision has its answer."""
        asker = object()
        wanted: dict[str, CheckRun] = {}
        try:
            while isinstance(move := self._ask(decision), Needed):
                earlier = wanted
                wanted = {self._key(check_run): check_run for check_run in move.runs}
                self._give_up(asker, earlier.keys() - wanted.keys())
                await self._wait([self._want(asker, key, check_run) for key, check_run in wanted.items()])
            return move
        finally:
            self._give_up(asker, set(wanted))

    def history(self, check_run: CheckRun) -> History:
        stored = self._journal.get(self._key(check_run))
        return _decode_history(stored) if stored else History()

    def lend(self, check_runs: Iterable[CheckRun]) -> None:
        """Keep those of the outcomes that a later goal may start from."""
        if outcomes := self._lendable(check_runs):
            keep_outcomes(self._goal.repo, outcomes)

    def lend_for_the_night(self, check_runs: Iterable[CheckRun]) -> None:
        """The same for the goals whose turn is still to come."""
        self._of_the_night |= self._lendable(check_runs)

    def _lendable(self, check_runs: Iterable[CheckRun]) -> dict[str, Outcome]:
        histories = {self._key(check_run): self.history(check_run) for check_run in check_runs}
        return {key: history.outcome for key, history in histories.items() if history.can_be_lent}

    def borrow(self, check_runs: Iterable[CheckRun]) -> None:
        """Take over what other goals have lent for these runs, unless this goal has made them itself."""
        lent = last_outcomes(self._goal.repo) | self._of_the_night
        for check_run in check_runs:
            key = self._key(check_run)
            if key in lent and not self.history(check_run).runs:
                self._journal.put(key, History([replace(lent[key], is_borrowed=True, run=0, job="", artifacts={})]))

    def adopt(self) -> None:
        """Take over the checks that an earlier coordinator left running."""
        for job in list(self._goal.state.checks.running.values()):
            check_run = msgspec.json.decode(job.order, type=CheckRun)
            self._start(self._key(check_run), check_run, adopted=job)

    async def close(self) -> None:
        running = list(self._running.values())
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    def _ask(self, decision: Callable[[Evidence], Answer]) -> Needed | Answer:
        """Ask for the decision's next move, and store what it has concluded from reruns."""
        evidence = Evidence(self.history, self._unsteady, self._goal.state.run.number, self._flaky)
        move = next_move(decision, evidence)
        if evidence.flaky != self._flaky:
            remember_flaky(self._goal.repo, evidence.flaky - self._flaky)
            self._flaky = evidence.flaky
        if evidence.unsteady != self._unsteady:
            self._unsteady = evidence.unsteady
            self._journal.put(UNSTEADY, self._unsteady)
        for check_run, history in evidence.weighed.values():
            if history != self.history(check_run):
                self._journal.put(self._key(check_run), history)
        return move

    async def _wait(self, running: Sequence[asyncio.Task[None]]) -> None:
        """Wait until it is worth asking again: a run has ended or, with none to wait for, the state has changed.

        Of thousands of runs a tenth has to end, or asking would cost more than the checks.
        """
        if not running:
            await self._changed.wait()
            return
        ended: asyncio.Queue[asyncio.Task[None]] = asyncio.Queue()
        for task in running:
            task.add_done_callback(ended.put_nowait)
        try:
            for _ in range(max(len(running) // 10, 1)):
                task = await ended.get()
                if not task.cancelled():
                    task.result()  # passes on its error
        finally:
            for task in running:
                task.remove_done_callback(ended.put_nowait)

    def _want(self, asker: object, key: str, check_run: CheckRun) -> asyncio.Task[None]:
        self._wanted_by.setdefault(key, set()).add(asker)
        task = self._running.get(key)
        if task and not task.done():
            return task
        return self._start(key, check_run)

    def _give_up(self, asker: object, keys: set[str]) -> None:
        for key in keys:
            self._wanted_by[key].discard(asker)
            if self._wanted_by[key]:
                continue
            del self._wanted_by[key]
            if task := self._running.get(key):
                asyncio.get_running_loop().call_later(GRACE, self._cancel_if_unwanted, key, task)

    def _cancel_if_unwanted(self, key: str, task: asyncio.Task[None]) -> None:
        """A run that has begun gets time to finish: killed, it could leave a lock behind that fails later runs.

        An `exclusive` check is known to hold something, so it gets all the time that it needs.
        """
        begun = self._jobs.begun.get(key)
        if not begun:
            self._cancel_now_if_unwanted(key, task)
        elif not begun.check.exclusive:
            asyncio.get_running_loop().call_later(LAST_SECONDS, self._cancel_now_if_unwanted, key, task)

    def _cancel_now_if_unwanted(self, key: str, task: asyncio.Task[None]) -> None:
        if key not in self._wanted_by and not task.cancelling():
            task.cancel()

    def _start(self, key: str, check_run: CheckRun, adopted: CheckStarted | None = None) -> asyncio.Task[None]:
        def forget(task: asyncio.Task[None]) -> None:
            if self._running.get(key) is task:
                del self._running[key]

        task = asyncio.create_task(self._run_and_store(key, check_run, adopted))
        task.add_done_callback(forget)
        self._running[key] = task
        return task

    async def _run_and_store(self, key: str, check_run: CheckRun, adopted: CheckStarted | None) -> None:
        outcome, ended = await self._jobs.run(key, check_run, adopted)
        goal_run = self._goal.state.run.number
        own = [old for old in self.history(check_run).runs if not old.is_borrowed]
        earlier = [old for old in own if not has_lapsed(check_run.check, old, goal_run)]
        with self._journal.transaction():
            self._journal.put(key, History([*earlier, replace(outcome, run=goal_run)]))
            self._goal.record(ended)

    def _key(self, check_run: CheckRun) -> str:
        """Where the journal keeps the run's history. Journals of every release have to find theirs again."""
        settings = self._settings
        subject: tuple[object, ...] = (check_run.content, check_key(check_run.check), check_run.only)
        subject += (settings.setup, settings.copy)
        if check_run.twin:
            subject += (check_run.twin,)
        if settings.copy:
            subject += (self._goal.state.checks.basis.copied,)
        return digest(repr(subject))

    @cached_property
    def _unsteady(self) -> dict[str, set[str]]:
        return msgspec.json.decode(self._journal.get(UNSTEADY) or b"{}", type=dict[str, set[str]])


@lru_cache(maxsize=32)  # a decision reads the same few each time that it is asked
def _decode_history(stored: bytes) -> History:
    return msgspec.json.decode(stored, type=History)
