"""The part of the state that says what has come up on the goal's pull request."""

from msgspec import Struct

from goalward.policy.records import Concern, PullLink


class PullState(Struct):
    link: PullLink | None = None
    concerns: dict[str, Concern] = {}  # those that were taken up, by id
    answered: set[str] = set()  # the ids of those that have had their reply
    rounds: int = 0  # how often concerns were taken up
