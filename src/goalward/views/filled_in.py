"""What approval says of an imported plan: what a planner has added to it, or why nothing was."""

from collections.abc import Iterator

from goalward.plan.model import Plan
from goalward.policy.planning.filling import MOST_TASKS, open_tasks
from goalward.policy.state import State
from goalward.views.style import brief, listed

MOST_NAMED = 12


def filled_in(state: State, plan: Plan) -> Iterator[str]:
    """The lines of that section. A field that the user has edited since is theirs, and is left out."""
    filling = state.planning.filling
    if state.plan or state.planning.revision:
        return
    if filling.is_wanted:
        yield "  Nothing: no planner was called, so the plan is just what its file says."
    elif filling.reason:
        yield f"  ! Nothing, so the plan is just what its file says. The reason: {brief(filling.reason, 300)}"
    elif filling.supplied:
        yield from _fields(state, plan)


def _fields(state: State, plan: Plan) -> Iterator[str]:
    tasks = {task.id: task for task in plan.tasks}
    pairs = [(each, tasks[each.task]) for each in state.planning.filling.supplied if each.task in tasks]
    by_field = {
        "files": [task.id for supplied, task in pairs if task.files and supplied.files == task.files],
        "check": [task.id for supplied, task in pairs if task.check and supplied.check == task.check],
        "order": [task.id for supplied, task in pairs if supplied.after == task.after],
    }
    for field, ids in by_field.items():
        if ids:
            yield f"  {field} of {listed(ids, MOST_NAMED)}"
    if len(open_tasks(plan)) > MOST_TASKS:
        yield f"  ! It was asked about the first {MOST_TASKS} open tasks only. The others follow in the file's order."
