"""Which goals gain from a review of their plan, from milestones and from a planner's looks at their progress."""

from goalward.plan.model import Plan
from goalward.policy.state import State

LARGE = 20  # tasks
WORTH_A_CRITIQUE = 3  # tasks, under `thorough`


def is_large(plan: Plan) -> bool:
    return len(plan.tasks) >= LARGE


def wants_critique(state: State, plan: Plan) -> bool:
    """Whether a planner's plan is reviewed. One that was planned in areas is, since nobody has seen it as a whole."""
    if state.rules.review == "thorough":
        return len(plan.tasks) >= WORTH_A_CRITIQUE
    return state.rules.review == "standard" and (is_large(plan) or bool(state.planning.drafting.areas))


def reviews_milestones(state: State) -> bool:
    """Whether every milestone is reviewed, and not only those that the plan marks."""
    if state.rules.review == "standard":
        return state.rules.milestones_asked or is_large(state.current)
    return state.rules.review == "thorough"


def reviewers_of_a_milestone(state: State) -> int:
    return 2 if state.rules.review == "thorough" else 1


def lenses_read_each_task(state: State) -> bool:
    """Whether a task's reviewer also looks through the user's own lenses."""
    return state.rules.review == "thorough"


def looks_at_progress(state: State) -> bool:
    """Whether a planner looks now and then at how its plan is doing, even if nothing has gone wrong."""
    return state.planning.from_words and state.rules.review != "standard"
