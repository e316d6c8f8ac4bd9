"""Trying the machine on the goal's start, before any agent is called. `policy/checks/readiness.py` says when."""

import asyncio
import shutil
from contextlib import suppress
from functools import cache, partial

from goalward.engine.context import Run
from goalward.jobs.environment import job_environment
from goalward.policy.checks import readiness
from goalward.policy.checks.baseline import lacks_baseline
from goalward.policy.events import Tried
from goalward.policy.records import Lack
from goalward.policy.tasks.schedule import needs_agents

JOB = "trial"
HEAD_START = 0.5  # seconds. A check that cannot run says so at once, and agents need not wait for one that can.
LONGEST_WAIT = 10  # seconds, for a check to begin


async def try_machine(run: Run, stage: str, head_start: float = HEAD_START) -> None:
    """Record what the set-up and the plan's checks lack. The criteria themselves run in the step for the baseline."""
    if run.machine is not run.local:  # what this machine lacks, another may have
        run.record(Tried(stage))
        return
    root = run.goal.repo.root
    path = job_environment(run.local.shell.environ, root, run.local.pool.folder)["PATH"]
    is_installed = cache(lambda program: shutil.which(program, path=path) is not None)
    looking = run.checks.decide(partial(readiness.look, run.state, is_installed))
    of_set_up, of_checks = await asyncio.gather(_try_set_up(run), looking)
    if of_set_up:  # the baseline tells whether the checks can do without
        await run.changed.until(lambda: not lacks_baseline(run.state, slow_too=False))
    elif readiness.has_untried_criteria(run.state):
        await _let_checks_begin(run, head_start)
    run.record(Tried(stage, (*of_set_up, *of_checks)))


async def _try_set_up(run: Run) -> list[Lack]:
    """Set up the workspace that the first agent will get, which so costs nothing more."""
    local = run.local
    branch = run.state.branch
    if run.state.run.tried:
        return [lack for lack in run.state.run.lacks if lack.in_set_up]
    if not needs_agents(run.state) or not await local.preparer.has_set_up(branch.base_tree):
        return []
    place = await local.pool.acquire("agent", branch.base)
    try:
        lack = local.preparer.lack_behind(await local.prepare(place, JOB, run.granted))
    finally:
        await local.shell.end_aside(JOB)
        local.pool.release(place)
    return [lack] if lack else []


async def _let_checks_begin(run: Run, head_start: float) -> None:
    """Wait until the start is known, or until a check has been running for a moment."""

    def is_known() -> bool:
        return not lacks_baseline(run.state, slow_too=False)

    with suppress(TimeoutError):
        async with asyncio.timeout(LONGEST_WAIT):
            while not is_known() and not run.local.shell.running_checks:
                await run.changed.wait(timeout=0.02)
        async with asyncio.timeout(head_start):
            await run.changed.until(is_known)
