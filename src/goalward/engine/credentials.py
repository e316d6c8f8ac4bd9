"""The credentials that a goal's set-ups, checks and hooks get."""

from goalward.agents.withholding import Granted, granted_variables
from goalward.policy.checks.trust import has_outside_text
from goalward.store.goals import Goal
from goalward.store.settings import Settings


def granted_to_jobs(goal: Goal, settings: Settings) -> Granted:
    """All of the user's or, once the goal quotes strangers, only those that an agent gets."""
    if not has_outside_text(goal.state):
        return None
    return granted_variables(goal.repo.root, settings.sandbox)
