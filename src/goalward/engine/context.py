"""What every stage works with while this process is a goal's coordinator."""

import fcntl
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, nullcontext
from pathlib import Path

from goalward.engine.checks import Checks
from goalward.engine.machine import Local, Machine
from goalward.errors import UserError
from goalward.policy.events import CallPlaced, CheckStarted, Event, Noted
from goalward.policy.state import State
from goalward.system.access import access_for, has_fleet, mask_for
from goalward.system.bell import Bell
from goalward.system.git import Git
from goalward.system.goals import Goal, home
from goalward.system.jobs import Jobs, keep_awake
from goalward.system.pool import Pool
from goalward.system.sandbox import try_sandbox
from goalward.system.settings import Settings


class Run:
    def __init__(self, goal: Goal, settings: Settings, git: Git, local: Local) -> None:
        self.goal, self.state, self.settings, self.git, self.local = goal, goal.state, settings, git, local
        self.mask = local.jobs.mask
        self.machine: Machine = local
        self.checks = Checks(self)
        self.coordinating = False
        self.changed = Bell()
        goal.listeners.append(self.changed.ring)

    def record(self, *events: Event) -> None:
        self.goal.record(*events)


def start_jobs(root: Path, settings: Settings) -> Jobs:
    """As early as possible, so that the fork server starts while we do."""
    jobs = Jobs(mask_for(root, settings))
    jobs.start()
    return jobs


@asynccontextmanager
async def open_run(goal: Goal, settings: Settings, jobs: Jobs | None = None, guest: bool = False) -> AsyncIterator[Run]:
    """The caller holds the goal's lock, or is a `guest`: one that runs no check and takes nothing from the pool."""
    state, jobs = goal.state, jobs or start_jobs(goal.repo.root, settings)
    reserved = [place.workspace for place in _places(state) if not place.node]
    with (goal.folder / "git.lock").open("ab") as git_lock, closing(jobs), keep_awake():
        if not guest:
            fcntl.flock(git_lock, fcntl.LOCK_EX)  # the git children of a killed coordinator hold it until they end
        git = Git(goal.repo, goal.folder / "scratch", git_lock.fileno())
        with closing(git), closing(Pool(git, goal.pool_folder, reserved)) as pool:
            access = None
            if settings.sandbox.enabled and not state.flags.no_sandbox:
                private = home(goal.repo), goal.plan_file.parent
                access = access_for(goal.repo, settings, goal.pool_folder.parent, private)

            def tell(text: str) -> None:
                goal.record(Noted("set-up", run.mask.text(text)))

            run = Run(goal, settings, git, Local(git, pool, jobs, settings, goal.folder / "jobs", access, tell))
            if access and not guest and (why := await try_sandbox(jobs, str(pool.folder))):
                fix = "Agents could then change anything that you can. To consent to that: goalward run --no-sandbox"
                raise UserError(f"There is no working sandbox here: {why}.", fix)
            began = time.monotonic() - state.elapsed  # a clock that stands still while a laptop sleeps
            goal.clock = lambda: time.monotonic() - began
            async with nullcontext(run.local) if guest else _machine(run) as run.machine:
                try:
                    if not guest:
                        run.checks.adopt()
                    yield run
                finally:
                    await run.checks.close()
                    goal.listeners.remove(run.changed.ring)
    goal.save_snapshot()


def _places(state: State) -> tuple[CallPlaced | CheckStarted, ...]:
    return *state.places.values(), *state.checks.values()


def _machine(run: Run) -> AbstractAsyncContextManager[Machine]:
    goal, state = run.goal, run.state
    if not (has_fleet() or any(place.node for place in _places(state))):
        return nullcontext(run.local)
    from goalward.fleet.machine import open_fleet
    from goalward.fleet.share import Share

    def note(text: str) -> None:
        run.record(Noted("fleet", run.mask.text(text)))

    share = Share(goal.name, goal.folder, run.git, state.base, run.settings, bool(run.local.access), note)
    return open_fleet(share, state, run.local)
