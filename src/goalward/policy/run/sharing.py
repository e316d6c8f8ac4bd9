"""What the goals of a night leave each other: builders, a budget, and the news of an agent's rest."""

from collections.abc import Iterable, Iterator, Sequence

from goalward.policy import events as on
from goalward.policy.calls.by_hand import agent_calls, agents_among, has_jobs
from goalward.policy.calls.health import WELL
from goalward.policy.calls.routing import choices, choose
from goalward.policy.decide import wake_time
from goalward.policy.records import Share, SharedLimits, Used
from goalward.policy.run.limits import over_budget
from goalward.policy.state import State

PLANNED_AT_ONCE = 5  # goals, however few builders there are


def share_for(others: Sequence[State], limits: SharedLimits, besides: Used, is_in_line: bool = False) -> Share:
    """A goal's share, beside the `others` that have not ended. It changes only with what the goal has to know."""
    building = [(other, call.task) for other in others for call in agent_calls(other) if call.purpose == "build"]
    counted = Used(
        time=besides.time if limits.time else 0,
        cost=besides.cost if limits.cost else 0,
        tokens=besides.tokens if limits.tokens else 0,
    )
    exclusive = any(_has_exclusive_check(other, task) for other, task in building)
    return Share(limits.jobs - len(building), limits, counted, exclusive, is_in_line)


def _has_exclusive_check(state: State, task: str) -> bool:
    check = state.specs[task].check if task in state.specs else None
    return bool(check and check.exclusive)


def rests_to_learn(state: State, others: Iterable[State], now: float) -> Iterator[on.RestLearnt]:
    """The rests that other goals have given an agent, so that this one does not meet the same limit."""
    for other in others:
        for key, health in other.calls.health.items():
            if health.until > max(now, state.calls.health.get(key, WELL).until):
                yield on.RestLearnt(key, health.until, health.reason)


def has_room_for(state: State, under_way: Iterable[State], jobs: int, now: float) -> bool:
    """Whether a goal may begin beside those `under_way`.

    Each goal holds workspaces and runs checks, so only one more than there are builders is under way.
    """
    places = jobs + 1 if state.plan else max(jobs + 1, PLANNED_AT_ONCE)
    return sum(not _makes_way(other, state, now) for other in under_way) < places


def _makes_way(other: State, state: State, now: float) -> bool:
    """Whether the other goal only waits for a resting agent, while this one has an agent that can work."""
    agents = agents_among(choices(state, "build" if state.plan else "plan"))
    return not has_jobs(other) and bool(choose(other, agents, now) and wake_time(other, now))


def needs_no_turn(state: State) -> bool:
    """Whether a goal's loop could only run checks in vain, since it may make no call and has no work to finish."""
    if has_jobs(state):
        return False
    if state.run.stopped:
        return True
    needs_calls = not state.plan or bool(state.unfinished and not state.held and not state.queue.entries)
    return needs_calls and bool(state.run.paused or over_budget(state))
