"""The part of the state that says where the goal's branch is."""

from msgspec import Struct

from goalward.policy.events import Joining, Merged
from goalward.policy.records import Merge, Restart
from goalward.policy.tasks.state import Progress


class Branch(Struct):
    """The goal's branch, as the journal last saw it."""

    name: str = ""
    source: str = ""  # the user's branch, from which it started
    base: str = ""
    base_tree: str = ""
    tip: str = ""
    tree: str = ""
    commits: set[str] = set()  # every commit that has been its tip, or has landed on it
    amended_from: str = ""  # the last tip before somebody else first moved it
    joining: Joining | None = None
    joined: str = ""  # the last commit of the pull request's base that it has had merged in

    merge: Merge | None = None  # the one under way
    kept_merge: dict[str, Progress] = {}  # by task: the last one's work, in case it is asked for again
    merged: Merged | None = None
    restart: Restart | None = None  # how it got its base, if it was revised after a merge

    @property
    def pushed_as(self) -> str:
        """Its name on the remote."""
        return (self.restart and self.restart.pushed_as) or self.name

    @property
    def fork(self) -> str:
        """The commit from which the branch differs only by the goal's own work."""
        return self.joined or self.base
