"""Issues and pull requests, as a goal keeps them."""

from typing import Literal

from goalward.policy.records.base import Record


class IssueComment(Record, frozen=True):
    author: str
    body: str


class Issue(Record, frozen=True):
    """An issue on GitHub, as it was when its goal began. Its text is material for agents, and never the user's word."""

    host: str
    repository: str  # OWNER/NAME
    number: int
    title: str
    author: str = ""
    body: str = ""
    comments: tuple[IssueComment, ...] = ()  # by its author and by people with write access
    comments_left_out: int = 0
    is_closed: bool = False
    is_foreign: bool = False  # in another repository than the user's
    is_to_be_closed: bool = True  # False if the goal's words only mention it

    @property
    def reference(self) -> str:
        return f"{self.repository if self.is_foreign else ''}#{self.number}"


class PullLink(Record, frozen=True):
    """Where the goal's pull request is."""

    host: str
    repository: str  # OWNER/NAME
    number: int
    url: str


class Concern(Record, frozen=True):
    """Something on the pull request that calls for work, and gets one reply."""

    kind: Literal["comments", "ci", "conflict"]
    keys: tuple[str, ...]  # one for each comment as it was worded then, or one for the commit
    thread: int = 0  # where the reply goes: the first comment of a thread, or 0 for the conversation
    commit: str = ""  # the one that CI failed on, or the base's
    names: tuple[str, ...] = ()  # of the failing checks
    task: str = ""

    @property
    def id(self) -> str:
        return self.keys[0]
