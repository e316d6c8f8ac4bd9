"""What one look at a pull request shows. None of it is stored."""

from typing import Literal

from msgspec import Struct

# How the branch on the remote stands to the goal's own.
RemoteIs = Literal[
    "same",
    "behind",
    "ahead",  # it has commits of somebody else's
    "rewritten",  # it has lost commits that we pushed
    "rewritten here",  # the goal's own has lost those
]


class PullComment(Struct, frozen=True):
    """A comment in the conversation or on a line, or the body of a review."""

    key: str  # changes when the text is edited
    author: str
    body: str
    url: str = ""
    by_writer: bool = False  # its author has write access, or is the user
    answers: tuple[str, ...] = ()  # for a reply of goalward's, the keys of what it answers
    thread: int = 0  # on a line: the id of the thread's first comment
    place: str = ""  # on a line: the path, and the numbers of the lines
    is_settled: bool = False  # its thread is resolved, or its review is dismissed


class Ci(Struct, frozen=True):
    """How the checks on the pull request's head stand, by their names."""

    passed: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    failed_on_base: tuple[str, ...] = ()  # these fail on the head too, and are not among `failed`
    running: tuple[str, ...] = ()
    held_up: tuple[str, ...] = ()  # cancelled, unapproved, absent, or failed on a comment: no change of code helps
    more_may_start: bool = False


class Seen(Struct, frozen=True):
    """A pull request."""

    state: Literal["open", "closed", "merged"]
    head: str  # the commit that GitHub reports on. It lags behind a push.
    base: str  # the name of the branch that it is to be merged into
    remote_tip: str = ""  # the commit that the goal's branch has on the remote
    remote_is: RemoteIs = "same"
    mergeable: bool | None = None  # None until GitHub has worked it out
    base_tip: str = ""  # if it is not mergeable
    comments: tuple[PullComment, ...] = ()
    ci: Ci = Ci()
    lost_tasks: tuple[str, ...] = ()  # those of open concerns that landed, and whose commits the remote lacks
    requesting_changes: tuple[str, ...] = ()  # the people with write access whose reviews do
