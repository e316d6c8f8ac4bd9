"""A task that is built by a fork of the host's conversation."""

from msgspec.structs import replace

from goalward.plan.model import Plan
from goalward.policy import events as on
from goalward.policy.records import Call
from goalward.policy.state import State
from goalward.policy.tasks.fold import steered


def forked(state: State, event: on.Forked) -> None:
    """Give the task to the host's CLI, whoever had it. It starts again from its work so far."""
    progress = state.tasks.get(event.task)
    if not state.plan or not progress or progress.phase == "landed":
        return
    state.set_plan(_with_agent(state.plan, event))
    if state.planning.draft:
        state.planning.draft = _with_agent(state.planning.draft, event)
    progress.forked_from = event.host
    progress.session = None
    steered(state, on.Steered(event.task))


def _with_agent(plan: Plan, event: on.Forked) -> Plan:
    tasks = []
    for task in plan.tasks:
        if task.id == event.task:
            tasks.append(replace(task, agent=event.host, mode="" if task.mode == "direct" else task.mode))
        else:
            tasks.append(task)
    return replace(plan, tasks=tuple(tasks))


def is_fork(state: State, call: Call) -> bool:
    """Whether the call starts from the host's conversation. A later attempt resumes that fork, as any session."""
    progress = state.tasks.get(call.task)
    if call.purpose != "build" or call.session or not progress:
        return False
    return progress.forked_from == call.choice.agent
