"""`plan approve` and `plan add`. Both first take up what the user has written in the plan's file."""

from collections.abc import Callable, Mapping

from goalward.commands.control import add_task
from goalward.commands.open_goal import take_edits
from goalward.errors import UserError
from goalward.plan.model import Task
from goalward.policy.events import Approved
from goalward.policy.planning import revisions
from goalward.store.goals import Goal
from goalward.store.settings_file import load_settings


def approve_plan(goal: Goal, show_plan: Callable[[Goal], None]) -> None:
    """Approve the plan as its file now has it, after showing what is approved."""
    take_edits(goal, load_settings(goal.repo.root))
    state = goal.state
    if revisions.can_be_planned(state):
        raise UserError("The change that was asked for is not planned yet.", f"Next: {goal.standing().next}")
    if state.planning.draft:
        show_plan(goal)
        goal.tell(Approved())
    elif not state.plan:
        cause = "The plan has to be revised first." if state.planning.drafting.revise else "The goal has no plan yet."
        raise UserError(cause, f"Have the planner do that: goalward plan new -g {goal.name}")


def add_to_plan(goal: Goal, options: Mapping[str, str | tuple[str, ...]]) -> Task:
    """Append a task with the fields that were given as options. One that was repeated is a list."""
    if not goal.state.plan:  # or the edited file would replace the draft, and the new task with it
        take_edits(goal, load_settings(goal.repo.root))
    fields: dict[str, object] = {}
    for name, value in options.items():
        fields[name] = ", ".join(value) if isinstance(value, tuple) else value
    return add_task(goal, fields)
