"""Being a goal's coordinator for the length of one command.

A command appends its request to the journal. Then `run_or_wait` runs the one loop, or waits for the process that does.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from goalward.commands.changed_settings import take_up_settings
from goalward.commands.interruptions import Interruptions, ask_to_stop
from goalward.commands.open_run import open_run
from goalward.commands.rules import rules_for
from goalward.engine.context import Run
from goalward.engine.loop import coordinate
from goalward.engine.steps import landing, proofs
from goalward.errors import UserError
from goalward.jobs.launcher import Jobs
from goalward.policy import events as on
from goalward.policy.decide import is_proved
from goalward.policy.records import Flags
from goalward.store.goals import Goal
from goalward.store.settings import Settings

T = TypeVar("T")
POLL_SECONDS = 0.05


@contextmanager
def coordinator_of(goal: Goal, patience: float = 0.5) -> Iterator[None]:
    """Hold the goal's lock for the block. It is an error if another process holds it."""
    with goal.locked(patience) as held:
        if not held:
            fix = f"Follow it with `goalward watch -g {goal.name}`, or end it with `goalward stop -g {goal.name}`."
            raise UserError(f"The goal {goal.name} is already running.", fix)
        yield


def configure(goal: Goal, settings: Settings, flags: Flags | None = None, needs_agent: bool = False) -> None:
    """Record the rules that follow from the settings and the flags, if they have changed."""
    flags = flags or goal.state.flags
    rules = rules_for(settings, flags, needs_agent)
    if flags != goal.state.flags or rules != goal.state.rules:
        goal.record(on.Configured(flags, rules))


def run_or_wait(goal: Goal, run_here: Callable[[], None], is_settled: Callable[[], bool]) -> None:
    """Have the loop act on a request that was just recorded.

    If another process coordinates the goal, this waits until `is_settled()`. Otherwise, or as soon as that process
    ends, it takes the goal's lock and calls `run_here`, which usually ends in `run_loop`.
    """
    while True:
        with goal.locked(patience=POLL_SECONDS) as held:
            if held:
                run_here()
                return
        if is_settled():
            return


def run_loop(goal: Goal, settings: Settings, *, build: bool) -> None:
    """Run the loop until it has nothing left to do. Without `build`, it starts no builder and no planner."""
    drive(goal, settings, partial(coordinate, build=build))


def drive(
    goal: Goal,
    settings: Settings,
    work: Callable[[Run], Awaitable[T]],
    jobs: Jobs | None = None,
    guest: bool = False,
) -> T:
    """Do `work` with the goal's jobs, workspaces and git. Ctrl-C ends the jobs, keeps their work, and is passed on."""
    interruptions = Interruptions()
    if not guest:
        take_up_settings(goal, settings)

    async def main() -> T:
        async with open_run(goal, settings, jobs, guest) as run:
            task = asyncio.ensure_future(work(run))
            interruptions.listen(partial(_stop_or_cancel, run, task), task.cancel)
            if guest:
                return await task
            return await _unless_stopped(run, task)

    try:
        result = asyncio.run(main())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
    interruptions.pass_on()
    return result


def _stop_or_cancel(run: Run, task: asyncio.Future[T]) -> None:
    """Only a loop can be asked to stop."""
    if not (run.coordinating and ask_to_stop(run.goal)):
        task.cancel()


async def _unless_stopped(run: Run, task: asyncio.Future[T]) -> T:
    """Await work, and end it on `goalward stop` if it has no loop to hear of that, like the checks of `done`."""
    await asyncio.sleep(0)  # a loop has begun by now
    if run.coordinating:
        return await task
    stops: list[on.Stopped] = []

    def hear(event: on.Event) -> None:
        if isinstance(event, on.Stopped):
            stops.append(event)

    run.goal.listeners.append(hear)
    task.add_done_callback(run.changed.ring)
    try:
        while not task.done():
            if stops:
                raise UserError(
                    "This command was ended by `goalward stop`.", "Run the command again to go on.", status=1
                )
            await run.changed.wait()
            run.goal.refresh()
        return task.result()
    finally:
        run.goal.listeners.remove(hear)
        task.cancel()
        await asyncio.wait([task])


async def gather_evidence(run: Run) -> None:
    """Run the checks that the branch's tree still lacks. No agent is called."""
    state = run.state
    run.record(on.RunStarted(checks_only=True))
    await landing.follow_branch(run)
    if not is_proved(state, state.branch.tree):
        await proofs.prove_final(run, state.branch.tip, state.branch.tree)
