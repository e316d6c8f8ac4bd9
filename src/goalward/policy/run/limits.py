"""Whether a goal has used up its time or its budget, or soon will. In a night, so can all goals together."""

from collections.abc import Iterator
from math import inf
from typing import Literal

from msgspec import Struct

from goalward.policy.reasons import OutOfMoney, OutOfTime, OutOfTokens
from goalward.policy.records import Used
from goalward.policy.state import State

LAST_STRETCH = 1 / 4  # of a time limit
LONGEST_LAST_STRETCH = 30 * 60  # seconds


class Limit(Struct, frozen=True):
    """One limit that is set, and how much counts against it."""

    most: float
    own: float  # what the goal has used
    besides: float = 0
    is_shared: bool = False

    @property
    def left(self) -> float:
        return self.most - self.besides - self.own


def used_by(state: State) -> Used:
    spent = state.calls.spent
    return Used(state.run.elapsed, spent.cost + spent.assumed_cost, spent.tokens)


def _limits(state: State, kind: Literal["time", "cost", "tokens"]) -> Iterator[Limit]:
    """The goal's own limit of this kind, and that of its night."""
    share = state.run.share
    if most := getattr(state.rules, kind):
        yield Limit(most, getattr(used_by(state), kind))
    if share and (most := getattr(share.limits, kind)):
        yield Limit(most, getattr(used_by(state), kind), getattr(share.besides, kind), is_shared=True)


def most_builders(state: State) -> int:
    """How many builders the goal may have at work now."""
    share = state.run.share
    return min(state.rules.jobs, share.builders) if share else state.rules.jobs


def deadline(state: State) -> float:
    """The running time at which the goal has to stop."""
    return min((limit.most - limit.besides for limit in _limits(state, "time")), default=inf)


def over_time(state: State) -> OutOfTime | None:
    for limit in _limits(state, "time"):
        if limit.left <= 0:
            return OutOfTime(limit.most, limit.is_shared)
    return None


def over_budget(state: State) -> OutOfMoney | OutOfTokens | None:
    for limit in _limits(state, "cost"):
        if limit.left <= 0:
            return OutOfMoney(limit.most, bool(state.calls.spent.assumed_cost), limit.is_shared)
    for limit in _limits(state, "tokens"):
        if limit.left <= 0:
            return OutOfTokens(int(limit.most), limit.is_shared)
    return None


def is_near_a_limit(state: State) -> bool:
    """Whether work that waits to share a review or a sweep has to go now, if it is to land in this run.

    A budget is near once the calls under way and one more, each of the usual size, would use it up.
    """
    if any(limit.left <= min(LAST_STRETCH * limit.most, LONGEST_LAST_STRETCH) for limit in _limits(state, "time")):
        return True
    calls = len(state.calls.open) + 1
    if state.run.share:
        calls += max(state.rules.jobs - state.run.share.builders, 0)  # the other goals' builders
    growth = calls / max(state.calls.spent.calls, 1)
    return any(limit.own * growth >= limit.left for limit in (*_limits(state, "cost"), *_limits(state, "tokens")))
