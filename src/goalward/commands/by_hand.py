"""The commands with which a person, or the agent that they are talking to, takes calls and hands them back."""

import time
from copy import deepcopy
from functools import partial
from typing import Literal

from msgspec import Struct

from goalward.agents.call import Reply
from goalward.commands import taken_calls
from goalward.commands.control import find_task
from goalward.commands.coordinator import configure, drive
from goalward.engine import calls
from goalward.engine.context import Run
from goalward.engine.loop import coordinate
from goalward.policy import events as on
from goalward.policy.decide import decide, steps
from goalward.policy.fold import apply
from goalward.policy.records import HOST, Call, Choice, Failure
from goalward.policy.state import State
from goalward.policy.status import task_state
from goalward.system.goals import Goal
from goalward.system.settings import Settings, load_settings


class Receipt(Struct, frozen=True):
    result: Literal["accepted", "refused", "waiting"]
    message: str
    next: str = ""  # the command to go on with, if it is not the goal's own next step


def brief(goal: Goal, name: str) -> str:
    """The prompt that the task's next builder would get."""

    async def write(run: Run) -> str:
        if not run.state.plan:  # as it would be: the approval is of a copy
            run.state = deepcopy(run.state)
            apply(run.state, on.Approved(), 0)
        call = Call("", "build", "build", Choice(HOST), run.state.tip, run.state.tree, find_task(run.state, name))
        return run.mask.text(calls.brief(run, call, await calls.surroundings(run, call)))

    return drive(goal, load_settings(goal.repo.root), write, guest=True)


def take(goal: Goal, name: str | None, owner: str | None) -> taken_calls.Handout:
    """Hand out a task, a call or else whatever waits. A named owner may ask again for what they hold."""
    settings = load_settings(goal.repo.root)
    if not name and not taken_calls.next_free(goal, owner):
        _advance(goal, settings)
    return drive(goal, settings, partial(taken_calls.take, name=name, owner=owner), guest=True)


def submit(goal: Goal, name: str, text: str) -> Receipt:
    """Hand back what was taken, and see it through the gate as far as it can go."""
    settings, state = load_settings(goal.repo.root), goal.state
    heard: list[on.Event] = []
    goal.listeners.append(heard.append)
    call = drive(goal, settings, partial(taken_calls.give_back, name=name, reply=Reply(text)), guest=True)
    _advance(goal, settings, call.task)
    end = next(at for at, event in enumerate(heard) if isinstance(event, on.CallEnded) and event.call == call.id)
    for event in heard[end:]:
        if isinstance(event, on.CallEnded) and event.call == call.id and event.unusable:
            return Receipt("refused", f"The reply cannot be used: {event.unusable}.")
        if isinstance(event, on.Refused) and (event.task, "build") == (call.task, call.role):
            return _refused(state, event)
    if call.role != "build":
        return Receipt("accepted", "The reply is recorded.")
    match task_state(state, call.task) if call.task in state.tasks else "no longer in the plan":
        case "landed":
            return Receipt("accepted", f"{call.task} has landed.")
        case "landing" | "blocked" | "pending" as word if state.tasks[call.task].phase != "pending":
            return Receipt("waiting", f"{call.task} is handed in, and is {word}.")
    return Receipt("refused", f"{call.task} was steered or dropped after you took it. Your work is kept.")


def release(goal: Goal, name: str) -> None:
    reply = Reply(failure=Failure("interrupted", "it was released"))
    drive(goal, load_settings(goal.repo.root), partial(taken_calls.give_back, name=name, reply=reply), guest=True)


def _refused(state: State, event: on.Refused) -> Receipt:
    task, refusal, builder = event.task, event.refusal, state.tasks[event.task].agent
    if builder != HOST:
        advice, then = f"{builder} goes on from your work.", ""
    elif refusal.kind == "conflict":
        advice, then = "Taking it again updates the workspace, with conflict markers.", f"goalward task take {task}"
    else:
        advice, then = "Put it right in the same workspace.", f"goalward task submit {task}"
    lines = (f"{task} is refused: {refusal.reason}", refusal.detail, advice)
    return Receipt("refused", "\n".join(filter(None, lines)), then)


def _advance(goal: Goal, settings: Settings, task: str = "") -> None:
    """Check, review and land what has been handed in: ourselves, or by waiting for the coordinator that is running."""
    state = goal.state
    while True:
        with goal.locked(patience=0.05) as held:
            if held:
                configure(goal, settings)
                if (state.stopped or not state.run) and not state.paused:
                    goal.record(on.RunStarted())
                only_hosts = all(choice.agent == HOST for choice in state.rules.roles["build"])
                return drive(goal, settings, partial(coordinate, build=only_hosts))
        busy = not state.obstacle and (any(steps(state)) or any(decide(state, time.time())))
        is_landing = task in state.tasks and task_state(state, task) == "landing"
        # Other agents' work, which may take hours, is not waited for.
        if not busy or (not is_landing and any(call.choice.agent != HOST for call in state.calls.values())):
            return None
