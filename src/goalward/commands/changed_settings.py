"""Bringing a goal up to date with the user's settings, before any check runs for it."""

from pathlib import Path

from goalward.policy import events as on
from goalward.policy.checks.basis import changed_settings, new_criteria
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.system.disk import remove


def take_up_settings(goal: Goal, settings: Settings) -> None:
    """Void the evidence that rests on other settings, and add new `checks` to the plan. The caller holds the lock."""
    state = goal.state
    basis = goal.basis(settings)
    if changed_settings(state.checks.basis, basis):
        _remove_idle_workspaces(goal)
    if basis != state.checks.basis:
        goal.record(on.BasisSeen(basis))
    added = new_criteria(state, settings.checks)
    if added and not goal.plan_edited():  # an edited file lacks them, and would take them out again
        goal.record(on.CriteriaAdded(added))
        goal.save_plan(overwrite=True)


def _remove_idle_workspaces(goal: Goal) -> None:
    """Workspaces keep what their set-up made, and a check must not pass on what the old one left."""
    in_use = {Path(check.workspace).name for check in goal.state.checks.running.values()}
    for workspace in goal.pool_folder.glob("check-*"):
        if workspace.name not in in_use:
            remove(str(workspace))
