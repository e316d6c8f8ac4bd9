"""Whether a goal has used up its time or its budget."""

from goalward.policy.reasons import OutOfMoney, OutOfTime, OutOfTokens
from goalward.policy.state import State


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
