"""Which comments on a pull request ask for work. Only those from people with write access can."""

import re

from goalward.policy.pulls.seen import PullComment, Seen
from goalward.policy.records import Concern
from goalward.policy.state import State

PRAISE = (
    "lgtm sgtm ack approve approved ok okay thanks thank you thx ty ship it shipit "
    "looks good great fine nice perfect awesome work job all now to me"
)
EMOJI_CODE = r":[\w+-]+:|\+1\b"
MOST_REQUESTS = 20  # in one task; the rest wait for the next round
MOST_CONTEXT = 10  # earlier comments of a thread


def is_only_praise(text: str) -> bool:
    """Whether a text asks for nothing, as "LGTM, thanks!" does. Anything that might is left to a builder to read."""
    words = re.findall(r"\w+|\?", re.sub(EMOJI_CODE, "", text).lower())
    return set(words) <= set(PRAISE.split())


def from_others(seen: Seen) -> list[PullComment]:
    """The comments that are only shown to the user."""
    return [comment for comment in seen.comments if not comment.by_writer and not comment.answers]


def standing_requests(seen: Seen) -> list[PullComment]:
    """The comments that may ask for something, and that nobody has settled."""
    by_writers = [comment for comment in seen.comments if comment.by_writer and not comment.answers]
    return [comment for comment in by_writers if not comment.is_settled and not is_only_praise(comment.body)]


def answered_on_github(seen: Seen) -> set[str]:
    """The keys that replies of ours name. A reply may have been posted just before a crash."""
    return {key for comment in seen.comments for key in comment.answers}


def new_concerns(state: State, seen: Seen) -> list[Concern]:
    """A concern for each thread that has new requests. The conversation and the reviews' bodies count as one thread."""
    known = answered_on_github(seen).union(*(concern.keys for concern in state.pull.concerns.values()))
    by_thread: dict[int, list[str]] = {}
    for comment in standing_requests(seen):
        if comment.key not in known:
            by_thread.setdefault(comment.thread, []).append(comment.key)
    return [Concern("comments", tuple(keys[:MOST_REQUESTS]), thread) for thread, keys in by_thread.items()]


def requests_of(concern: Concern, seen: Seen) -> list[PullComment]:
    """The concern's comments, without those that have since been edited, deleted or settled."""
    return [comment for comment in standing_requests(seen) if comment.key in concern.keys]


def context_of(concern: Concern, seen: Seen) -> list[PullComment]:
    """What else people with write access, and we, have lately said in the concern's thread."""
    trusted = [comment for comment in seen.comments if comment.by_writer or comment.answers]
    in_thread = [comment for comment in trusted if comment.thread == concern.thread and comment.key not in concern.keys]
    return in_thread[-MOST_CONTEXT:]
