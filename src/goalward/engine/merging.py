"""Requiring a goal to be done."""

from goalward.errors import UserError
from goalward.system.goals import Goal


def require_done(goal: Goal) -> str:
    """The last commit of the goal's branch, provided that the goal is done."""
    branch = goal.repo.resolve(f"refs/heads/{goal.state.branch}")
    tree, gaps = goal.verdict()
    if gaps:
        cause = f"The goal {goal.name} is not done. {gaps[0].id}: {gaps[0].reason}"
        raise UserError(cause, f"Next: {goal.standing(running=False).next}", status=1)
    if branch and branch[1] == tree:
        return branch[0]
    return goal.state.tip
