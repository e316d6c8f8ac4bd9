"""`task brief`, `take`, `submit` and `release`: a person, or the agent that they are talking to, does a call's work."""

import time
from copy import deepcopy
from functools import partial
from typing import Literal

from msgspec import Struct

from goalward.agents.exchange import Reply
from goalward.commands import taken_calls
from goalward.commands.control import find_task
from goalward.commands.coordinator import configure, drive, run_loop, run_or_wait
from goalward.engine.context import Run
from goalward.engine.steps import briefing
from goalward.policy import events as on
from goalward.policy.calls.by_hand import PERSON, agent_calls, agents_among, is_person
from goalward.policy.decide import decide, steps
from goalward.policy.fold import apply
from goalward.policy.records import Call, Failure
from goalward.policy.state import State
from goalward.policy.tasks.status import task_state
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.store.settings_file import load_settings


class Receipt(Struct, frozen=True):
    """What became of something that was submitted."""

    result: Literal["accepted", "refused", "waiting"]
    message: str
    next: str = ""  # the command to go on with, if it is not the goal's own next step


def brief(goal: Goal, name: str) -> str:
    """The prompt that the task's next builder would get."""

    async def write(run: Run) -> str:
        if not run.state.plan:  # approve a copy, to see the brief as it would be
            run.state = deepcopy(run.state)
            apply(run.state, on.Approved(), 0)
        call = Call(
            "", "build", "build", PERSON, run.state.branch.tip, run.state.branch.tree, find_task(run.state, name)
        )
        surroundings = await briefing.surroundings(run, call)
        return run.mask.text(briefing.brief(run, call, surroundings))

    return drive(goal, load_settings(goal.repo.root), write, guest=True)


def take(goal: Goal, name: str | None, owner: str | None) -> taken_calls.Assignment:
    """Give out a task, a call or else whatever waits. A named owner may ask again for what they hold."""
    settings = load_settings(goal.repo.root)
    if not name and not taken_calls.next_free(goal, owner):
        _advance(goal, settings)
    return drive(goal, settings, partial(taken_calls.take, name=name, owner=owner), guest=True)


def submit(goal: Goal, name: str, text: str) -> Receipt:
    """Hand in what was taken, and see it through the gate as far as it can go."""
    settings = load_settings(goal.repo.root)
    heard: list[on.Event] = []
    goal.listeners.append(heard.append)
    call = drive(goal, settings, partial(taken_calls.hand_in, name=name, reply=Reply(text)), guest=True)
    _advance(goal, settings, call.task)
    return _refusal(goal.state, call, heard) or _acceptance(goal.state, call)


def release(goal: Goal, name: str) -> None:
    """Give back what was taken. A builder's work so far is kept, and is not judged."""
    reply = Reply(failure=Failure("interrupted", "it was released"))
    drive(goal, load_settings(goal.repo.root), partial(taken_calls.hand_in, name=name, reply=reply), guest=True)


def _advance(goal: Goal, settings: Settings, task: str = "") -> None:
    """Have what was handed in checked, reviewed and landed."""
    run_or_wait(goal, partial(_run_here, goal, settings), is_settled=partial(_is_settled, goal.state, task))


def _run_here(goal: Goal, settings: Settings) -> None:
    state = goal.state
    configure(goal, settings)
    if (state.run.stopped or not state.run.number) and not state.run.paused:
        goal.record(on.RunStarted())
    # No agent is set to build behind the user's back. Calls for people cost nothing, so those are made.
    run_loop(goal, settings, build=not agents_among(state.rules.roles["build"]))


def _is_settled(state: State, task: str) -> bool:
    """Whether to stop waiting for a running goal. Other agents' work, which may take hours, is not waited for."""
    is_busy = any(steps(state)) or any(decide(state, time.time()))
    if state.run.obstacle or not is_busy:
        return True
    is_landing = task in state.tasks and task_state(state, task) == "landing"
    return not is_landing and bool(agent_calls(state))


def _refusal(state: State, call: Call, heard: list[on.Event]) -> Receipt | None:
    """The receipt, if the reply could not be used or the work was refused after the call's end."""
    has_ended = False
    for event in heard:
        if isinstance(event, on.CallEnded) and event.call == call.id:
            has_ended = True
            if event.unusable:
                return Receipt("refused", f"The reply cannot be used: {event.unusable}.")
        elif has_ended and isinstance(event, on.Refused) and call.role == "build" and event.task == call.task:
            return _refused_work(state, event)
    return None


def _refused_work(state: State, event: on.Refused) -> Receipt:
    task = event.task
    builder = state.tasks[task].agent
    why = "\n".join(filter(None, (f"{task} is refused: {event.refusal.reason}", event.refusal.detail)))
    if not is_person(builder):
        return Receipt("refused", f"{why}\n{builder} goes on from your work.")
    if event.refusal.kind == "conflict":
        advice = "Take it again to update the workspace, and then settle the conflicts that are marked there."
        return Receipt("refused", f"{why}\n{advice}", f"goalward task take {task}")
    if event.refusal.kind == "unwaived":
        return Receipt("waiting", event.refusal.reason, f"goalward waive {event.refusal.findings[0].id} --reason TEXT")
    advice = "Put it right in the same workspace."
    if any(objection.is_disputable for objection in event.refusal.objections):
        advice += """ If an objection is wrong, submit with --reply '{"dispute": "why"}'."""
    return Receipt("refused", f"{why}\n{advice}", f"goalward task submit {task}")


def _acceptance(state: State, call: Call) -> Receipt:
    """The receipt for what the gate has not refused."""
    if call.role != "build":
        return Receipt("accepted", "The reply is recorded.")
    phase = state.tasks[call.task].phase if call.task in state.tasks else None
    if phase == "landed":
        return Receipt("accepted", f"{call.task} has landed.")
    if phase in ("held", "queued", "blocked"):
        return Receipt("waiting", f"{call.task} is handed in, and is {task_state(state, call.task)}.")
    return Receipt(
        "refused", f"{call.task} got new instructions or was cancelled after you took it. Your work is kept."
    )
