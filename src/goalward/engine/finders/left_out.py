"""Looks for a file that the task was to write, and that its builder wrote, but that no commit can hold."""

from goalward.engine.context import Run
from goalward.engine.finders.attempt import Attempt
from goalward.policy.records import Objection

TITLE = "the task lists this file, but it would not land"
REMEDY = (
    "Git ignores it, or it is inside a submodule, so it was left out. "
    "Write it again and mend the ignore rule, or put its code where git tracks it."
)


async def listed_but_left_out(run: Run, attempt: Attempt) -> list[Objection]:
    """Object to each left-out file that the task lists by name. A folder or a glob may well hold build output too."""
    left_out = [path for path in attempt.work.ignored if path in attempt.task.files]
    return [Objection("left out", path, TITLE, REMEDY) for path in left_out]
