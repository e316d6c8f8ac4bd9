"""When the branch has reached a milestone. One is only ever reviewed and checked on the newest tree."""

from goalward.policy.records import Call
from goalward.policy.reviews import scale
from goalward.policy.state import State

SECOND = "second"  # the subject of a milestone's second review


def more_to_build(state: State) -> bool:
    """Whether any task is still to be built. Once none is, the final checks and reviews do a milestone's job."""
    return len(state.unfinished) > len(state.queue.entries) + len(state.failed)


def review_started(state: State, call: Call) -> None:
    """Note that a second review is due beside a first, unless that is only being tried again."""
    reviews = state.reviews
    if call.subject == SECOND:
        return
    reviews.milestone = (call.commit, call.tree)
    if scale.reviewers_of_a_milestone(state) > 1 and reviews.milestone_seconded != call.since:
        reviews.milestone_first = call


def review_ended(state: State, call: Call) -> None:
    reviews = state.reviews
    if call.subject == SECOND:
        reviews.milestone_first = None
        reviews.milestone_seconded = call.since
    else:
        reviews.milestone_reviewed = call.commit
        reviews.milestone_is_marked = False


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
        reviews.milestone_first = None
