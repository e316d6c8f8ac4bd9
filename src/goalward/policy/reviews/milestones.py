"""When the branch has reached a milestone. One is only ever reviewed and checked on the newest tree."""

from goalward.policy.state import State


def more_to_build(state: State) -> bool:
    """Whether any task is still to be built. Once none is, the final checks and reviews do a milestone's job."""
    return len(state.unfinished) > len(state.queue.entries) + len(state.failed)


def count_landings(state: State, tasks: list[str]) -> None:
    """Bring the next milestone closer. With nothing left to build it is dropped, so that no later task revives it."""
    reviews = state.reviews
    reviews.landings_unreviewed += len(tasks)
    is_marked = any(task in state.specs and state.specs[task].milestone for task in tasks)
    if is_marked or reviews.landings_unreviewed >= state.rules.review_every:
        reviews.milestone = (state.branch.tip, state.branch.tree)
        reviews.milestone_is_marked |= is_marked
        reviews.landings_unreviewed = 0
    if not more_to_build(state):
        reviews.milestone = None
