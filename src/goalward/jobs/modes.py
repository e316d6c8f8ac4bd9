"""Notices changed modes in the user's checkout, which Landlock can prevent only with a mount namespace."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from goalward.git.command import GitError, run_git

LISTING_SECONDS = 60


class Modes:
    """The modes of a checkout's tracked files and their folders, as they were at the last look."""

    def __init__(self, root: Path) -> None:
        self._root = root
        files: list[str] = []
        with suppress(GitError):  # a run does not need the user's index, which may be damaged
            files = os.fsdecode(run_git(["ls-files", "-z"], root, timeout=LISTING_SECONDS)).split("\0")[:-1]
        self._paths = sorted({".", *files, *(os.path.dirname(file) or "." for file in files)})
        self._seen = self._look()

    def changes(self) -> list[str]:
        """Each change since the last look, as in "README.md (644 to 755)"."""
        before = self._seen
        self._seen = self._look()
        found = []
        for path, now in self._seen.items():
            was = before.get(path, now)
            # A file that git or an editor has replaced is the user's own doing.
            if now.st_ino == was.st_ino and now.st_mode != was.st_mode:
                found.append(f"{path} ({stat.S_IMODE(was.st_mode):o} to {stat.S_IMODE(now.st_mode):o})")
        return found

    def _look(self) -> dict[str, os.stat_result]:
        seen = {}
        for path in self._paths:
            with suppress(OSError):
                seen[path] = os.lstat(f"{self._root}/{path}")
        return seen
