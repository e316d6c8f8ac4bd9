"""Removing workspaces: those that are too many or too old, those of a goal that is cleared, and temporary folders."""

import shlex
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from goalward.errors import UserError
from goalward.git.workspaces.leases import Lease, leases_in
from goalward.git.workspaces.workspace import state_folder, temporary_folder
from goalward.system.disk import remove, remove_or_move

MOST_IDLE = 8  # of each kind, in one repository
LONGEST_IDLE = 14 * 86400  # seconds


def trim(pool: Path) -> None:
    """Keep only the idle workspaces that are worth keeping, and no temporary folder of theirs.

    One that a run holds is left alone, and so is one that may have a crashed goal's job or work in it.
    """
    kept: Counter[str] = Counter()
    for lease in leases_in(pool):
        with suppress(OSError):  # a later run tries again
            if lease.take(None):
                kind = lease.workspace.name.partition("-")[0]
                kept[kind] += 1
                _trim_one(lease, is_one_too_many=kept[kind] > MOST_IDLE)
        lease.drop()


def _trim_one(lease: Lease, is_one_too_many: bool) -> None:
    use = lease.last_use
    if is_one_too_many or not use or time.time() - use.at > LONGEST_IDLE:
        for path in _parts(lease.workspace):
            remove_or_move(path)
        lease.delete()
    elif temporary := temporary_folder(state_folder(lease.workspace.parent, lease.workspace)):
        remove(temporary)


def remove_used_by(pool: Path, goal: str) -> None:
    """Remove the workspaces that a goal was the last to use, whatever is in them. Its jobs have to have ended."""
    for lease in leases_in(pool):
        try:
            if _was_used_by(lease, goal) and lease.take(goal) and _was_used_by(lease, goal):
                _remove_each(_parts(lease.workspace))
                lease.delete()
        finally:
            lease.drop()


def _was_used_by(lease: Lease, goal: str) -> bool:
    use = lease.last_use
    return use is not None and use.goal == goal


def remove_all(pool: Path) -> None:
    """Remove a pool's folder, with its workspaces and their temporary folders."""
    temporary = [temporary_folder(state) for state in pool.glob("state/*")]
    _remove_each([*filter(None, temporary), str(pool.absolute())])


def _parts(workspace: Path) -> list[str]:
    state = state_folder(workspace.parent, workspace)
    return list(filter(None, [temporary_folder(state), str(state), str(workspace)]))


def _remove_each(paths: list[str]) -> None:
    for path in paths:
        try:
            remove(path)
        except OSError as error:
            cause = f"{path} cannot be removed: {error.strerror}."
            raise UserError(cause, f"Remove it yourself: sudo rm -rf {shlex.quote(path)}", status=1) from None
