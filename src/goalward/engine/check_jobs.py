"""One run of a check as a job: its slot on the machine, its environment, and the events that tell of it."""

import asyncio
import os
from contextlib import AsyncExitStack
from functools import cached_property
from math import inf

import msgspec
from msgspec.structs import replace

from goalward.engine.blanking import blanked_tree
from goalward.engine.credentials import granted_to_jobs
from goalward.engine.machine import CheckOrder, CheckReport, Machine
from goalward.engine.slots import Slots, exclusively
from goalward.git.client import Git
from goalward.plan.model import Check
from goalward.policy.checks.evidence import CheckRun
from goalward.policy.checks.state import check_key
from goalward.policy.checks.trust import gets_credentials
from goalward.policy.events import CheckEnded, CheckStarted
from goalward.policy.queue.batches import share
from goalward.policy.records import Outcome
from goalward.store.goal_folders import home
from goalward.store.goals import Goal
from goalward.store.settings import Settings

KILLS = 5  # a check that is killed this often is killing itself
KEEPS_BEING_KILLED = Outcome(False, -9, "it keeps being killed")


class CheckJobs:
    """Runs checks, as many at a time as the machine can bear."""

    def __init__(self, goal: Goal, settings: Settings, git: Git, machine: Machine, slots: Slots) -> None:
        self._goal = goal
        self._settings = settings
        self._git = git
        self._machine = machine
        self._slots = slots
        self.begun: dict[str, CheckRun] = {}  # by key: the runs that no longer wait for a slot

    async def run(self, key: str, check_run: CheckRun, adopted: CheckStarted | None) -> tuple[Outcome, CheckEnded]:
        """Run the check, or see an adopted job to its end. The caller stores the outcome under `key`."""
        kind = self._kind(check_run)
        starts_at_once = adopted or check_run.twin
        part = 0 if starts_at_once else share(self._goal.state, kind)
        async with AsyncExitStack() as held:
            alone = check_run.alone and not adopted
            slot = await held.enter_async_context(self._slots.take(part, alone, check_run.check.exclusive))
            if check_run.check.exclusive:  # other goals share the port or the database too
                await held.enter_async_context(exclusively(home(self._goal.repo) / "exclusive.lock"))
            self.begun[key] = check_run
            held.callback(self.begun.pop, key, None)
            job, report = await self._run_until_it_ends(key, check_run, adopted)
        outcome = replace(report.outcome or KEEPS_BEING_KILLED, crowded=slot.had_company or bool(adopted))
        cpu = report.cpu if outcome.node else report.cpu * _overload()
        return outcome, CheckEnded(job, kind, key, outcome.passed, outcome.seconds, cpu, report.memory)

    def _kind(self, check_run: CheckRun) -> str:
        """What the run's load is measured under. Each criterion is a kind, and all other runs are one."""
        is_criterion = any(criterion.check == check_run.check for criterion in self._goal.state.criteria)
        if is_criterion and not check_run.only and not check_run.blanking:
            return check_key(check_run.check)
        return ""

    async def _run_until_it_ends(
        self, key: str, check_run: CheckRun, adopted: CheckStarted | None
    ) -> tuple[str, CheckReport]:
        """A job that is killed from outside shows nothing, so it is started again."""
        job = adopted.job if adopted else self._new_job(key)
        report = await self._run_job(job, check_run, adopted.workspace if adopted else "")
        for _ in range(KILLS - 1):
            if report.outcome:
                break
            self._goal.record(CheckEnded(job))
            job = self._new_job(key)
            report = await self._run_job(job, check_run, "")
        return job, report

    def _new_job(self, key: str) -> str:
        return f"check-{self._goal.number}-{key[:8]}"

    async def _run_job(self, job: str, check_run: CheckRun, workspace: str) -> CheckReport:
        def placed(workspace: str, node: str) -> None:
            stored = msgspec.json.encode(check_run).decode()
            self._goal.record(CheckStarted(job, check_run.label, stored, workspace, node))

        order = await self._order(job, check_run)
        try:
            return await self._machine.check(order, workspace, placed)
        except asyncio.CancelledError:
            self._goal.record(CheckEnded(job))
            raise

    async def _order(self, job: str, check_run: CheckRun) -> CheckOrder:
        check = check_run.check
        timeout = min(self._timeout(check), check_run.time_limit or inf)
        order = CheckOrder(job, check, check_run.commit, check_run.tree, timeout, check_run.only, self._env)
        granted = granted_to_jobs(self._goal, self._settings)
        if granted is not None:
            order = replace(order, granted=granted, is_exempt=gets_credentials(self._goal.state, check))
        blanking = check_run.blanking
        if not blanking:
            return order
        tree = await blanked_tree(self._git, check_run.tree, blanking)
        return replace(order, tree=tree, timeout=min(timeout, blanking.time_limit), hasty=blanking.hasty)

    def _timeout(self, check: Check) -> float:
        return check.timeout or self._goal.state.flags.check_timeout or self._settings.limits.check_timeout

    @cached_property
    def _env(self) -> dict[str, str]:
        """What probes are told about the goal."""
        state = self._goal.state
        config = self._goal.repo.config()
        remote = config.get(f"branch.{state.branch.source}.remote", "origin")
        return {
            "GOALWARD_BASE": state.branch.base,
            "GOALWARD_BRANCH": state.branch.name,
            "GOALWARD_REMOTE": config.get(f"remote.{remote}.url", ""),
        }


def _overload() -> float:
    """How far the machine is overloaded. A check then gets less CPU than it would take, and would pass for light."""
    return max(1, os.getloadavg()[0] / (os.cpu_count() or 1))
