"""Runs one of the project's own tools on an attempt's files, in a clean workspace that has been set up."""

from msgspec import Struct

from goalward.engine.context import Run
from goalward.engine.finders.attempt import Attempt

SECONDS = 120


class ToolAnswer(Struct, frozen=True):
    status: int  # never 0 unless the command ended by itself
    output: str


async def ask_tool(
    run: Run, attempt: Attempt, purpose: str, command: str, *, tree: str = "", set_up: bool = True
) -> ToolAnswer:
    """Run a shell command in the sandbox. `purpose` is a word that keeps the jobs of different finders apart.

    It sees the attempt's files, or those of `tree`.
    """
    local = run.local
    job = f"{attempt.call}-{purpose}"
    work = attempt.work
    tree = tree or work.tree
    await local.shell.end_aside(job)
    if run.coordinating:
        place = await local.pool.acquire("check", work.base, tree)
    else:  # the pool may be in another process's hands
        place = await local.pool.fresh(local.pool.folder / f"tool-{purpose}", work.base, tree)
    try:
        if set_up:
            await local.prepare(place, job, run.granted)
        result = await local.shell.run_aside(job, command, place, SECONDS, run.granted)
        return ToolAnswer(result.status, local.shell.complaint(job, place))
    finally:
        await local.shell.end_aside(job)
        local.pool.release(place)
