"""The one loop: record what policy decides, keep the steps that it calls for running, and wait for a change."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from math import inf

from goalward.engine import calls, gate, landing, proving
from goalward.engine.context import Run
from goalward.engine.hazards import Hazards
from goalward.policy import events as on
from goalward.policy.decide import Step, decide, steps, wake_time
from goalward.policy.health import returns
from goalward.policy.state import State
from goalward.policy.status import waits_for_person

SNAPSHOT_EVERY = 500
LONGEST_WAIT = 30  # seconds: a laptop's sleep stops our timers, but not a provider's clock


class _Steps:
    """The steps under way. One that fails stops the run, and is not started again."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.running: dict[Step, asyncio.Task[None]] = {}
        self.failed: dict[Step, BaseException] = {}

    def collect(self) -> None:
        for step in [step for step, task in self.running.items() if task.done()]:
            task = self.running.pop(step)
            if not task.cancelled() and (error := task.exception()):
                self.failed[step] = error
                self._run.record(on.Stopped(str(error)))  # every other agent is ended too, and its work kept

    def reconcile(self) -> None:
        wanted = dict.fromkeys(step for step in steps(self._run.state) if step not in self.failed)
        for step, task in self.running.items():
            if step not in wanted and step.kind not in ("land", "call") and not task.cancelling():
                task.cancel()
        for step in wanted:
            if step not in self.running:
                self.running[step] = asyncio.create_task(self._perform(step))
                self.running[step].add_done_callback(self._run.changed.ring)

    async def _perform(self, step: Step) -> None:
        run = self._run
        match step.kind, step.about:
            case "call", call if call in run.state.calls:
                await calls.perform(run, run.state.calls[call])
            case "cancel", call:
                await self._cancel(call)
            case "stack", _:
                await landing.stack(run)
            case "gate", top:
                await gate.gate(run, top)
            case "land", _:
                await landing.land(run)
            case "claim", task if task in run.state.tasks:
                await proving.check_claim(run, task)
            case "prove", "base":
                await proving.prove_base(run)
            case "prove", "milestone":
                await proving.prove_milestone(run, step.commit, step.tree)
            case "prove", "final":
                await proving.prove_final(run, step.commit, step.tree)

    async def _cancel(self, call: str) -> None:
        """Again and again while its step lasts, because the job may be just about to start."""
        while call in self._run.state.calls:
            for machine in {self._run.machine, self._run.local}:  # commit hooks run here, wherever the agent did
                await machine.cancel(call)
            if Step("call", call) in self.failed:
                self.failed[Step("cancel", call)] = self.failed[Step("call", call)]
                return
            await self._run.changed.wait(timeout=0.1)


async def coordinate(
    run: Run, *, build: bool = True, patient: bool = False, approve: Callable[[], None] | None = None
) -> None:
    """Run until there is nothing left to do.

    A `patient` run also waits for people. `approve` is called when the planner's draft is ready.
    """
    state, goal = run.state, run.goal
    work, hazards = _Steps(run), Hazards(goal, run.settings)
    saved, followed = state.draft or state.plan, False
    with _woken_by_others(run):
        if patient:
            run.record(on.Ticked())  # tells `run --detach` that the run has begun, even if it has nothing to do yet
        while True:
            if state.plan and not followed:  # before any decision: we may have died just after moving the branch
                followed = True
                await landing.follow_branch(run)
            work.collect()
            now = time.time()  # one instant for the whole turn, so that no rest ends unseen between two readings
            while goal.record_all(partial(_decisions, hazards, state, now, build)):
                pass
            if saved is not (state.draft or state.plan):
                saved = state.draft or state.plan
                goal.save_plan()
            if approve and state.draft and not state.plan:
                approve()
                continue
            work.reconcile()
            goal.save_snapshot(every=SNAPSHOT_EVERY + len(state.tasks))
            can_go_on = set(work.running) - ({Step("land")} if state.obstacle else set())
            if not (can_go_on or wake_time(state, now, build)):
                if state.plan and not work.running and not work.failed and await landing.follow_branch(run):
                    continue
                # A paused run lets go of the goal, or `run` could not resume it.
                if not (patient and not (state.stopped or state.paused) and waits_for_person(state)):
                    break
            await _wait(run, now)
    for task in work.running.values():
        task.cancel()
    await asyncio.gather(*work.running.values(), return_exceptions=True)
    for error in work.failed.values():
        raise error


def _decisions(hazards: Hazards, state: State, now: float, build: bool) -> Iterator[on.Event]:
    yield from hazards.events()
    yield from decide(state, now, build)


async def _wait(run: Run, now: float) -> None:
    """Until something happens, an agent's rest is over, or the running time has to be recorded."""
    state = run.state
    waits = [min(at - now, LONGEST_WAIT) for at in returns(state, now)]
    tick = inf
    if state.rules.time and not state.stopped:
        tick = min(state.rules.time, state.elapsed + min(max(state.rules.time / 20, 0.25), LONGEST_WAIT))
        waits.append(tick - run.goal.clock())
    await run.changed.wait(max(min(waits), 0.01) if waits else None)
    if run.goal.clock() >= tick > state.elapsed:
        run.record(on.Ticked())


@contextmanager
def _woken_by_others(run: Run) -> Iterator[None]:
    path, loop = run.goal.folder / "wake", asyncio.get_running_loop()
    with suppress(FileExistsError):
        os.mkfifo(path, 0o600)
    pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def woken() -> None:
        os.read(pipe, 4096)
        run.changed.ring()

    loop.add_reader(pipe, woken)
    run.coordinating = True
    try:
        yield
    finally:
        run.coordinating = False
        loop.remove_reader(pipe)
        os.close(pipe)
