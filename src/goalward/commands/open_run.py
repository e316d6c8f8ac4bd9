"""Puts together what the engine needs to work on a goal: git, workspaces, jobs, the sandbox and the fleet."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    asynccontextmanager,
    closing,
    contextmanager,
    suppress,
)
from functools import partial
from pathlib import Path

from goalward.commands.knowledge import ProjectKnowledge
from goalward.commands.workspaces import open_pool, places
from goalward.engine import warming
from goalward.engine.company import Company
from goalward.engine.context import Run
from goalward.engine.machine import Local, Machine
from goalward.engine.steps.audit import new_base
from goalward.errors import UserError
from goalward.git.client import Git
from goalward.jobs.access import access_for, has_fleet
from goalward.jobs.launcher import Jobs, keep_awake
from goalward.jobs.sandbox import Access
from goalward.jobs.sandbox_trial import try_sandbox
from goalward.jobs.secrets import Mask
from goalward.policy.events import Noted
from goalward.policy.state import State
from goalward.store import pools
from goalward.store.goal_folders import home
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.system import locks


def start_jobs() -> Jobs:
    """Start the fork server. Call this as early as possible, so that it starts up while we do."""
    jobs = Jobs(Mask())  # `open_run` gives it the goal's own
    jobs.start()
    return jobs


@asynccontextmanager
async def open_run(
    goal: Goal, settings: Settings, jobs: Jobs | None = None, guest: bool = False, company: Company | None = None
) -> AsyncIterator[Run]:
    """Open a run of the goal, and close it after the block.

    The caller holds the goal's lock, or is a `guest`: a command that works beside the coordinator, and so runs no
    check and takes no workspace from the pool.
    """
    async with AsyncExitStack() as stack:
        git_lock = stack.enter_context((goal.folder / "git.lock").open("ab"))
        jobs = stack.enter_context(closing(jobs or start_jobs()))
        jobs.mask = goal.renew_mask(settings)
        stack.enter_context(keep_awake())
        if not guest:
            locks.lock(git_lock.fileno())  # the git children of a killed coordinator hold it until they end
        git = Git(goal.repo, lock_fd=git_lock.fileno(), namespace=goal.ref("kept"))
        stack.callback(git.close)
        access = _access(goal, settings)
        pool = stack.enter_context(open_pool(goal, settings, git, sandboxed=bool(access), guest=guest))
        tell = partial(_note, goal, "set-up")
        local = Local(git, pool, jobs, settings, goal.folder / "jobs", access, tell)
        machine: Machine = local
        if not guest:
            await _require_sandbox(local)
            await local.shell.end_aside(warming.JOB)  # one that a crash left behind; no job holds its workspace
        _start_clock(goal)
        if not guest and _uses_fleet(goal.state):
            machine = await stack.enter_async_context(_open_fleet(goal, local))
        run = Run(goal, settings, git, local, machine, ProjectKnowledge(goal), company)
        if company:
            stack.enter_context(company.running(goal, run.changed))
        branch = goal.state.branch
        pool.offer_branch(branch.source, await new_base(run, branch.tip) or branch.base)
        stack.callback(goal.listeners.remove, run.changed.ring)
        if not guest:
            stack.enter_context(_woken_by_others(run))
        stack.push_async_callback(run.checks.close)
        if not guest:
            run.checks.adopt()
        yield run
    goal.save_snapshot()


def _note(goal: Goal, kind: str, text: str) -> None:
    goal.record(Noted(kind, text))


def _access(goal: Goal, settings: Settings) -> Access | None:
    """What jobs may touch, or None if the user has turned the sandbox off."""
    if not settings.sandbox.enabled or goal.state.flags.no_sandbox:
        return None
    private = (home(goal.repo), goal.plan_file.parent)
    first, *earlier = pools.places()
    return access_for(goal.repo, settings.sandbox, [first, *filter(Path.exists, earlier)], private)


async def _require_sandbox(local: Local) -> None:
    if not local.access:
        return
    why_not = await try_sandbox(local.jobs, str(local.pool.folder))
    if why_not:
        fix = "Without one, agents can change anything that you can. To run anyway: goalward run --no-sandbox"
        raise UserError(f"There is no working sandbox here: {why_not}.", fix)


def _start_clock(goal: Goal) -> None:
    """Go on counting the goal's running time, by a clock that stands still while a laptop sleeps."""
    began = time.monotonic() - goal.state.run.elapsed
    goal.clock = lambda: time.monotonic() - began


@contextmanager
def _woken_by_others(run: Run) -> Iterator[None]:
    """Ring the run's bell whenever another process calls `Goal.tell`, which writes to a named pipe."""
    path = run.goal.folder / "wake"
    with suppress(FileExistsError):
        os.mkfifo(path, 0o600)
    pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def woken() -> None:
        os.read(pipe, 4096)
        run.changed.ring()

    event_loop = asyncio.get_running_loop()
    event_loop.add_reader(pipe, woken)
    try:
        yield
    finally:
        event_loop.remove_reader(pipe)
        os.close(pipe)


def _uses_fleet(state: State) -> bool:
    return has_fleet() or any(place.node for place in places(state))


def _open_fleet(goal: Goal, local: Local) -> AbstractAsyncContextManager[Machine]:
    from goalward.fleet.machine import open_fleet  # an extra
    from goalward.fleet.shared_goal import SharedGoal

    note = partial(_note, goal, "fleet")
    branch = goal.state.branch
    shared = SharedGoal(
        goal.name, goal.folder, local.git, branch.base, local.settings, bool(local.access), note, branch.source
    )
    return open_fleet(shared, goal.state, local)
