"""A candidate that was built on queued work waits while that work is being put right.

Checked without it, the candidate would probably fail, and be built again for no fault of its own. It waits only for
work that is on its way back: once that has failed, or needs a person, the candidate is checked as it is.
"""

from goalward.policy.state import State
from goalward.policy.tasks.schedule import by_hand, mates_beneath, needs_beyond


def awaited_work(state: State, task: str) -> tuple[str, ...]:
    """The tasks that this one was built on, and that are on their way back to the queue."""
    group = state.index.group(task)
    left = [other for other in state.tasks[task].upon if other not in group and _is_outside_queue(state, other)]
    return tuple(other for other in left if _is_on_its_way(state, other, seen=set(group)))


def _is_outside_queue(state: State, task: str) -> bool:
    return task in state.unfinished and state.tasks[task].phase != "queued"


def _is_on_its_way(state: State, task: str, seen: set[str]) -> bool:
    """Whether the task, or something that it waits for, moves on by itself. Tasks in a circle of waiting do not."""
    if task in seen:
        return False
    seen.add(task)
    progress = state.tasks[task]
    if progress.phase == "running" or progress.fault:
        return True
    if progress.phase not in ("pending", "held"):
        return False
    obstacles = _obstacles(state, task)
    if obstacles:
        return any(_is_on_its_way(state, other, seen) for other in obstacles)
    return progress.phase == "held" or not by_hand(state, task)


def _obstacles(state: State, task: str) -> list[str]:
    """The other tasks that keep this one from being built or, once it is built, from joining the queue."""
    if state.tasks[task].phase == "pending":
        needs = (*state.index.tasks[task].after, *needs_beyond(state, mates_beneath(state, task)))
        return [need for need in needs if _is_outside_queue(state, need)]
    group = state.index.group(task)
    obstacles = [member for member in group if member not in state.held or state.tasks[member].fault]
    for member in group:
        inputs = (*state.index.tasks[member].after, *state.tasks[member].upon)
        obstacles += [other for other in inputs if other not in group and _is_outside_queue(state, other)]
    return obstacles
