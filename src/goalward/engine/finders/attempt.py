"""What a finder is given."""

from collections.abc import Sequence

from msgspec import Struct

from goalward.git.plumbing import Change
from goalward.plan.model import Task
from goalward.policy.records import Work


class Attempt(Struct, frozen=True):
    """A builder's finished attempt at a task."""

    call: str  # its id, which may name a job
    task: Task
    work: Work  # with its `base` commit, its own `commit` and `tree`, and its `guarded` files
    changes: Sequence[Change]  # from the base to the tree
