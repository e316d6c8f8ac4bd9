"""Setting up workspaces ahead of their jobs, while the planner or the first builders are at work."""

from contextlib import suppress

from goalward.engine.context import Run
from goalward.errors import UserError
from goalward.git.workspaces.pool import Kind
from goalward.policy.tasks.schedule import builders_to_expect

JOB = "warming"
CHECKS_TO_EXPECT = 2  # at once: a suite, and a task's own check


async def warm_up(run: Run) -> None:
    """Prepare the workspaces that will soon be needed, one at a time, once a set-up has proved to be slow."""
    if run.machine is not run.local:
        return
    await run.local.preparer.was_slow.wait()
    pool = run.local.pool
    with suppress(UserError, OSError):  # a job that meets the same trouble reports it
        while pool.count("agent") < builders_to_expect(run.state):
            if not await _prepare_another(run, "agent"):
                return
        while pool.count("check") < CHECKS_TO_EXPECT and builders_to_expect(run.state):
            if not await _prepare_another(run, "check"):
                return


async def _prepare_another(run: Run, kind: Kind) -> bool:
    """Returns whether its set-up worked."""
    local = run.local
    place = await local.pool.acquire(kind, run.state.branch.tip, another=True)
    try:
        return not await local.prepare(place, JOB, run.granted)
    finally:
        await local.shell.end_aside(JOB)
        local.pool.release(place)
