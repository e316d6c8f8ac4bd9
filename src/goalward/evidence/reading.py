"""What a reviewer has to read of a change, and how much that is."""

from collections import Counter
from collections.abc import Sequence

from goalward.evidence.scans import is_generated
from goalward.git.client import Git
from goalward.git.plumbing import Change

LARGEST_COMPARED = 2 << 20  # bytes
MANY_LINES = 5000  # counting stops here
MOST_FILES = 200  # in a diff that is handed to a reviewer


async def readable_diff(git: Git, old: str, new: str, room: int) -> str:
    """The change without its lock files and other generated ones, or nothing if that takes more than `room` bytes.

    A diff that was cut short would invite a reviewer to stop where it does.
    """
    changes = await git.changes(old, new)
    paths = [change.path for change in changes if not is_generated(change.path, "")]
    if not paths or len(paths) > MOST_FILES:
        return ""
    diff = await git.diff(old, new, paths, room)
    if len(diff.encode()) > room:
        return ""
    left_out = [change.path for change in changes if change.path not in paths]
    if left_out:
        diff += f"\n[Changed too, and not shown here: {', '.join(left_out[:MOST_FILES])}]\n"
    return diff


async def lines_to_read(git: Git, changes: Sequence[Change]) -> int:
    """About how many lines were added or removed. A generated or binary file counts as one line."""
    total = 0
    for change in changes:
        total += max(await _changed_lines(git, change), 1)
        if total >= MANY_LINES:
            return MANY_LINES
    return total


async def _changed_lines(git: Git, change: Change) -> int:
    if is_generated(change.path, ""):
        return 0
    if max(await git.size(change.old), await git.size(change.new)) > LARGEST_COMPARED:
        return MANY_LINES
    old = await git.blob(change.old)
    new = await git.blob(change.new)
    if b"\0" in old or b"\0" in new:
        return 0
    old_lines = Counter(old.splitlines())
    new_lines = Counter(new.splitlines())
    return (old_lines - new_lines).total() + (new_lines - old_lines).total()
