"""Which goal may use each workspace of a repository. All goals' processes agree on that through one file for each.

The file is locked for as long as a run holds the workspace. Its text outlives a crash: it names the goal that had the
workspace last, and says whether a job or unsaved work may still be in it.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from goalward.system import locks
from goalward.system.disk import content

FOLDER = "leases"
BUSY = "busy"
IDLE = "idle"


class Use(NamedTuple):
    """The latest use of a workspace."""

    goal: str
    is_busy: bool
    at: float


class Lease:
    """The right to use, or to remove, one workspace."""

    def __init__(self, workspace: Path) -> None:
        self.workspace = workspace
        self._path = workspace.parent / FOLDER / workspace.name
        self._file: BinaryIO | None = None

    @property
    def last_use(self) -> Use | None:
        line = os.fsdecode(content(str(self._path))).partition("\n")[0]
        word, _, goal = line.partition(" ")
        if word in (BUSY, IDLE):
            with suppress(FileNotFoundError):
                return Use(goal, word == BUSY, self._path.stat().st_mtime)
        return None

    @property
    def is_held(self) -> bool:
        """Whether this process has the lock, on a file that nobody has removed since."""
        with suppress(FileNotFoundError):
            return self._file is not None and os.path.samestat(os.fstat(self._file.fileno()), self._path.stat())
        return False

    def is_kept_from(self, goal: str | None) -> bool:
        """Whether another goal may still have a job or unsaved work in the workspace."""
        use = self.last_use
        return use is not None and use.is_busy and use.goal != goal

    def take(self, goal: str | None) -> bool:
        """Hold the lease until `drop`, for a goal or for none. Returns False if that would disturb another goal."""
        if self.is_held:
            return True
        self.drop()
        if self.is_kept_from(goal):  # even a moment's lock could turn away that goal, when it goes on
            return False
        self.workspace.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._path.parent.mkdir(exist_ok=True)
        self._file = open(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0)  # noqa: SIM115
        if locks.lock(self._file.fileno(), wait=False) and self.is_held and not self.is_kept_from(goal):
            return True
        self.drop()
        return False

    def note(self, goal: str, *, is_busy: bool) -> None:
        """Record a use, if the lease is held. The line is written in place, so that nobody finds the file empty."""
        if self._file:
            os.pwrite(self._file.fileno(), os.fsencode(f"{BUSY if is_busy else IDLE} {goal}\n"), 0)

    def drop(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def delete(self) -> None:
        """Forget a workspace that has been removed."""
        self._path.unlink(missing_ok=True)
        self.drop()


def leases_in(pool: Path) -> list[Lease]:
    """The lease of each workspace in a pool's folder, the one that was used last first."""
    leases = [Lease(pool / file.name) for file in pool.glob(f"{FOLDER}/*")]
    return sorted(leases, key=_used_at, reverse=True)


def _used_at(lease: Lease) -> float:
    use = lease.last_use
    return use.at if use else 0
