"""Bringing a goal up to date with the user's settings, before any check runs for it."""

from goalward.policy import events as on
from goalward.policy.checks.basis import new_criteria
from goalward.store.goals import Goal
from goalward.store.settings import Settings


def take_up_settings(goal: Goal, settings: Settings) -> None:
    """Void the evidence that rests on other settings, and add new `checks` to the plan. The caller holds the lock."""
    state = goal.state
    basis = goal.basis(settings)
    if basis != state.checks.basis:
        goal.record(on.BasisSeen(basis))
    added = new_criteria(state, settings.checks)
    if added and not goal.plan_edited():  # an edited file lacks them, and would take them out again
        goal.record(on.CriteriaAdded(added))
        goal.save_plan(overwrite=True)
