"""The one loop: record what policy decides, keep the steps that it calls for running, and wait for a change."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from math import inf

from goalward.engine.context import Run
from goalward.engine.hazards import Hazards
from goalward.engine.steps import agent_call, gate, landing, merge_task, proofs, readiness, sweep
from goalward.engine.warming import warm_up
from goalward.policy import events as on
from goalward.policy.calls.health import returns
from goalward.policy.decide import Step, decide, steps, wake_time
from goalward.policy.planning import filling
from goalward.policy.queue import sweeps
from goalward.policy.records import Call
from goalward.policy.reviews import sharing
from goalward.policy.run.limits import deadline
from goalward.policy.run.waiting import waits_for_builder
from goalward.policy.state import State
from goalward.policy.status import waits_for_person

SNAPSHOT_EVERY = 500  # events
LONGEST_WAIT = 30  # seconds: a laptop's sleep stops our timers, but not a provider's clock


class Agenda:
    """What the loop works on: a goal's plan, as `policy` decides. `corpus build` brings an agenda of its own.

    Without `build`, work that exists is checked, reviewed and landed, and no builder or planner is started.
    """

    def __init__(self, build: bool = True) -> None:
        self._build = build

    def decide(self, state: State, now: float) -> Iterator[on.Event]:
        """The events that follow from the state."""
        return decide(state, now, self._build)

    def steps(self, state: State) -> Iterator[Step]:
        """The steps that should be under way."""
        return steps(state)

    def wake_time(self, state: State, now: float) -> float | None:
        """When a resting agent comes back to work that waits for it."""
        return wake_time(state, now, self._build)

    async def perform_call(self, run: Run, call: Call) -> None:
        """Make an agent call, and record how it ended."""
        await agent_call.perform(run, call)


async def coordinate(
    run: Run, *, build: bool = True, patient: bool = False, approve: Callable[[], None] | None = None
) -> None:
    """Work on the goal until there is nothing left to do. `Agenda` and `Loop` explain the options."""
    warming = asyncio.create_task(warm_up(run))
    try:
        await Loop(run, Agenda(build), patient, approve).run_to_the_end()
    finally:
        warming.cancel()
        await asyncio.wait([warming])


class Loop:
    """A `patient` loop also waits for people. `approve` is called when the planner's first draft is ready."""

    def __init__(
        self, run: Run, agenda: Agenda, patient: bool = False, approve: Callable[[], None] | None = None
    ) -> None:
        self._run = run
        self._state = run.state
        self._agenda = agenda
        self._patient = patient
        self._approve = approve
        self._steps = _Steps(run, agenda)
        self._hazards = Hazards(run.goal, run.settings)
        self._saved_plan = run.state.planning.draft or run.state.plan
        self._has_read_branch = False

    async def run_to_the_end(self) -> None:
        """Take turns until nothing is left to do. Raises the error of a step that failed."""
        self._run.coordinating = True
        try:
            if self._patient:
                self._run.record(on.Ticked())  # tells `run --detach` that the run has begun, even if it is idle
            while await self._take_turn():
                pass
        except Exception:
            await self._steps.cancel()  # their jobs go on, and so may other goals' loops
            raise
        finally:
            self._run.coordinating = False
        await self._steps.close()

    async def _take_turn(self) -> bool:
        """Decide, start and cancel steps, and wait for a change. Returns False once there is nothing to wait for."""
        state = self._state
        if state.plan and not self._has_read_branch:  # we may have died just after moving the branch
            self._has_read_branch = True
            await landing.follow_branch(self._run)
        self._steps.collect()
        now = time.time()  # one instant for the whole turn, so that no rest ends unseen between two readings
        while self._run.goal.record_all(partial(self._decisions, now)):
            pass
        self._save_plan()
        if self._approve and state.planning.draft and not state.plan and not filling.is_due(state):
            self._approve()
            return True
        self._steps.reconcile()
        self._run.goal.save_snapshot(every=SNAPSHOT_EVERY + len(state.tasks))
        if self._has_work(now):
            await self._wait(now)
            return True
        if await self._branch_has_moved():
            return True
        if not self._waits_for_person():
            return False
        with self._run.company.idling(self._run.goal) if self._run.company else nullcontext():
            await self._wait(now)
        return True

    def _decisions(self, now: float) -> Iterator[on.Event]:
        yield from self._hazards.events()
        if self._run.company:
            yield from self._run.company.news_for(self._run.goal, now)
        elif self._state.run.share:
            yield on.Shared(None)
        yield from self._agenda.decide(self._state, now)

    def _save_plan(self) -> None:
        plan = self._state.planning.draft or self._state.plan
        if plan is not self._saved_plan:
            self._saved_plan = plan
            self._run.goal.save_plan()

    def _has_work(self, now: float) -> bool:
        """Whether a step is under way, or will be once an agent has rested or another goal's builder has ended."""
        under_way = set(self._steps.running)
        if self._state.run.obstacle:  # landing cannot go on before the user has acted
            under_way.discard(Step("land"))
        return bool(under_way or waits_for_builder(self._state) or self._agenda.wake_time(self._state, now))

    async def _branch_has_moved(self) -> bool:
        """Take up what the user has done to the goal's branch, since the verdict is about that branch."""
        if not self._state.plan or self._steps.running or self._steps.failed:
            return False
        return bool(await landing.follow_branch(self._run))

    def _waits_for_person(self) -> bool:
        # A paused run lets go of the goal, or `run` could not resume it.
        if self._state.run.stopped or self._state.run.paused:
            return False
        is_patient = self._run.company.is_patient if self._run.company else self._patient
        return is_patient and bool(waits_for_person(self._state))

    async def _wait(self, now: float) -> None:
        """Wait until something happens, an agent's rest is over, or the running time has to be recorded."""
        clock = self._run.goal.clock
        waits = [min(back_at - now, LONGEST_WAIT) for back_at in returns(self._state, now)]
        tick = min(_next_tick(self._state), sharing.next_deadline(self._state), sweeps.next_deadline(self._state))
        if tick < inf:
            waits.append(tick - clock())
        timeout = max(min(waits), 0.01) if waits else None
        await self._run.changed.wait(timeout)
        if clock() >= tick > self._state.run.elapsed:
            self._run.record(on.Ticked())


def _next_tick(state: State) -> float:
    """The running time at which a goal with a time limit records it next, so that a crash loses little of it."""
    end = deadline(state)
    if end == inf or state.run.stopped:
        return inf
    interval = min(max(end / 20, 0.25), LONGEST_WAIT)
    return min(end, state.run.elapsed + interval)


class _Steps:
    """The steps under way. One that fails stops the run, and is not started again."""

    def __init__(self, run: Run, agenda: Agenda) -> None:
        self._run = run
        self._agenda = agenda
        self.running: dict[Step, asyncio.Task[None]] = {}
        self.failed: dict[Step, BaseException] = {}

    def collect(self) -> None:
        """Forget the steps that have ended."""
        ended = [step for step, task in self.running.items() if task.done()]
        for step in ended:
            task = self.running.pop(step)
            if not task.cancelled() and (error := task.exception()):
                self.failed[step] = error
                self._run.record(on.Stopped(str(error)))  # every other agent is ended too, and its work kept

    def reconcile(self) -> None:
        """Start the steps that are missing, and cancel those that are no longer wanted."""
        wanted = dict.fromkeys(step for step in self._agenda.steps(self._run.state) if step not in self.failed)
        for step, task in self.running.items():
            ends_by_itself = step.kind in ("land", "call")
            if step not in wanted and not ends_by_itself and not task.cancelling():
                task.cancel()
        for step in wanted:
            if step not in self.running:
                self.running[step] = asyncio.create_task(self._perform(step))
                self.running[step].add_done_callback(self._run.changed.ring)

    async def cancel(self) -> None:
        for task in self.running.values():
            task.cancel()
        await asyncio.gather(*self.running.values(), return_exceptions=True)

    async def close(self) -> None:
        """Cancel what is left, and raise the error of the first step that failed."""
        await self.cancel()
        for error in self.failed.values():
            raise error

    async def _perform(self, step: Step) -> None:
        run = self._run
        match step.kind, step.about:
            case "call", call if call in run.state.calls.open:
                await self._agenda.perform_call(run, run.state.calls.open[call])
            case "cancel", call:
                await self._cancel(call)
            case "stack", _ if run.state.branch.merge:
                await merge_task.stack(run, run.state.branch.merge)
            case "gate", top if run.state.branch.merge:
                await merge_task.gate(run, run.state.branch.merge, top)
            case "stack", _:
                await landing.stack(run)
            case "gate", top:
                await gate.gate(run, top)
            case "sweep", _:
                await sweep.sweep(run)
            case "land", _:
                await landing.land(run)
            case "claim", task if task in run.state.tasks:
                await proofs.check_claim(run, task)
            case "try", stage:
                await readiness.try_machine(run, stage)
            case "prove", "base":
                await proofs.prove_base(run)
            case "prove", "milestone":
                await proofs.prove_milestone(run, step.commit, step.tree)
            case "prove", "final":
                await proofs.prove_final(run, step.commit, step.tree)

    async def _cancel(self, call: str) -> None:
        """Cancel a call's job until the call has ended, because the job may be just about to start."""
        while call in self._run.state.calls.open:
            for machine in {self._run.machine, self._run.local}:  # commit hooks run here, wherever the agent did
                await machine.cancel(call)
            if Step("call", call) in self.failed:
                self.failed[Step("cancel", call)] = self.failed[Step("call", call)]
                return
            await self._run.changed.wait(timeout=0.1)
