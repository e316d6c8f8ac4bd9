"""Whether a goal of a night only waits for the other goals."""

from goalward.policy.run.limits import most_builders, over_budget
from goalward.policy.state import State


def waits_for_turn(state: State) -> bool:
    """Whether the goal goes on by itself, as soon as the others leave room."""
    share = state.run.share
    if not share or state.run.stopped or state.run.paused or state.planning.draft:
        return False
    return share.is_in_line or waits_for_builder(state)


def waits_for_builder(state: State) -> bool:
    """Whether a task may be waiting only because other goals have the builders."""
    share = state.run.share
    if not share or not state.plan or state.run.stopped or state.run.paused or over_budget(state):
        return False
    return bool(state.index.frontier) and (most_builders(state) <= 0 or share.exclusive_is_taken)
