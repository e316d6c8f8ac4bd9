"""Whether a goal has used up its time or its budget, or soon will."""

from goalward.policy.reasons import OutOfMoney, OutOfTime, OutOfTokens
from goalward.policy.state import State

LAST_STRETCH = 1 / 4  # of a time limit
LONGEST_LAST_STRETCH = 30 * 60  # seconds


def over_time(state: State) -> OutOfTime | None:
    limit = state.rules.time
    if limit is not None and state.run.elapsed >= limit:
        return OutOfTime(limit)
    return None


def over_budget(state: State) -> OutOfMoney | OutOfTokens | None:
    rules = state.rules
    spent = state.calls.spent
    if rules.cost is not None and spent.cost + spent.assumed_cost >= rules.cost:
        return OutOfMoney(rules.cost, is_assumed=bool(spent.assumed_cost))
    if rules.tokens is not None and spent.tokens >= rules.tokens:
        return OutOfTokens(rules.tokens)
    return None


def is_near_a_limit(state: State) -> bool:
    """Whether work that waits to share a review or a sweep has to go now, if it is to land in this run.

    A budget is near once the calls under way and one more, each of the usual size, would use it up.
    """
    rules = state.rules
    if rules.time and rules.time - state.run.elapsed <= min(LAST_STRETCH * rules.time, LONGEST_LAST_STRETCH):
        return True
    spent = state.calls.spent
    growth = 1 + (len(state.calls.open) + 1) / max(spent.calls, 1)
    budgets = ((spent.cost + spent.assumed_cost, rules.cost), (spent.tokens, rules.tokens))
    return any(limit is not None and used * growth >= limit for used, limit in budgets)
