"""Locks on files, which the kernel releases when their last holder ends.

A lock belongs to an open file, so a process that inherits or is sent that file holds the lock too. Jobs and git's
child processes rely on that, and on shared locks.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from goalward.errors import UserError

if sys.platform != "win32":  # there, goals are only read
    import fcntl


def require_posix() -> None:
    """Refuse native Windows, which has none of these locks, and so can only read goals."""
    if sys.platform == "win32":
        raise UserError("Goals do not run on native Windows.", "Run goalward inside WSL: wsl --install")


def lock(descriptor: int, *, shared: bool = False, wait: bool = True) -> bool:
    """Lock an open file until it is closed. Returns False if another holds it and `wait` is off."""
    require_posix()
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    if not wait:
        mode |= fcntl.LOCK_NB
    try:
        fcntl.flock(descriptor, mode)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(path: str | os.PathLike[str], *, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """Hold the lock on a file for the block, making the file if need be. Yields whether the lock was taken."""
    with open(path, "ab") as file:
        yield lock(file.fileno(), shared=shared, wait=wait)


def is_locked(path: str | os.PathLike[str]) -> bool:
    """Whether some process holds the exclusive lock on a file."""
    if sys.platform == "win32":
        return False
    try:
        with open(path, "rb", buffering=0) as file:
            return not lock(file.fileno(), shared=True, wait=False)
    except FileNotFoundError:
        return False
