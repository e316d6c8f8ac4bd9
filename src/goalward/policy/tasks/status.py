"""A task's state as users see it, and why it is there."""

from goalward.policy import reasons as why
from goalward.policy.queue.waiting import awaited_work
from goalward.policy.state import State
from goalward.policy.wording import task_words


def task_state(state: State, task: str) -> str:
    """The task's state in the words of `status --json`, which has fewer than there are phases."""
    match state.tasks[task].phase:
        case "claimed":
            return "pending"
        case "held" if isinstance(_waits_for(state, task), why.NeedsTasks | why.WaitsForGroup):
            return "pending"
        case "held" | "queued":
            return "landing"
        case phase:
            return phase


def task_reason(state: State, task: str) -> why.TaskReason | None:
    """Why the task is where it is, if there is more to say than its state."""
    progress = state.tasks[task]
    if progress.phase == "blocked":
        return why.Asks(task, progress.question)
    if progress.phase == "cancelled":
        return why.WasCancelled(progress.reason)
    if waiting := _waits_for(state, task):
        return waiting
    if progress.refusal:
        return why.WasRefused(progress.refusal)
    return None


def task_reason_words(state: State, task: str) -> str:
    return task_words(task_reason(state, task))


def _waits_for(state: State, task: str) -> why.TaskReason | None:
    progress = state.tasks[task]
    spec = state.specs[task]
    if progress.phase not in ("pending", "held") or progress.fault:
        return None
    if needs := tuple(need for need in spec.after if need in state.unfinished):
        return why.NeedsTasks(needs)
    if progress.phase == "held" and (awaited := awaited_work(state, task)):
        return why.NeedsTasks(awaited)
    if progress.phase == "held" and spec.group:
        return why.WaitsForGroup(spec.group)
    if spec.mode == "direct":
        return why.LeftToPerson(task)
    return None
