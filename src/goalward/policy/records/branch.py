"""How a goal's branch joins the user's, and where it goes on from there."""

from goalward.plan.model import Task
from goalward.policy.records.base import Record
from goalward.policy.records.work import Work


class Merge(Record, frozen=True):
    """The joining of the goal's branch with the user's, as a task with two parents."""

    task: Task
    base: str  # where the two parted
    head: str  # the first parent: the user's commit
    tip: str  # the second: the goal's
    combination: Work  # as git made it, with markers where the two conflict
    conflicts: tuple[str, ...] = ()


class Restart(Record, frozen=True):
    """The commit of the user's from which a goal goes on, once its work is merged."""

    commit: str
    tree: str
    branch: str  # whose commit it is
    left: str  # the goal's own last commit, which was merged
    pushed_as: str = ""  # a new name for the branch on the remote, where the old one could only be moved by force
