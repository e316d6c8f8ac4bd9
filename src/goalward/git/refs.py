"""Moving refs, in spite of the locks and deaths of other gits."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

from goalward.git.batch import BatchCommand, Conversation
from goalward.git.command import CHECK_REPOSITORY, GitError, as_fields
from goalward.git.plumbing import Plumbing

OUR_REFS = ("refs/goalward/", "refs/heads/goalward/")
STALE_SECONDS = 2  # a living git holds a ref's lock for milliseconds
RETRIES = 3


class Refs:
    """The refs of one repository. Safe to share among threads."""

    def __init__(self, plumbing: Plumbing) -> None:
        self._plumbing = plumbing
        args = ("update-ref", "--no-deref", "-m", "goalward", "-z", "--stdin")
        self._updater = BatchCommand(args, plumbing.git_dir, plumbing.env, plumbing.lock)

    def close(self) -> None:
        self._updater.close()

    def update(self, ref: str, new: str, old: str | None = None) -> None:
        """Point `ref` at `new`, provided that it is at `old`, if that is given. "" means that it must not exist."""
        if old and ref.startswith("refs/heads/"):
            self._require_objects(old, new)
        expected = "0" * len(new) if old == "" else old
        instruction = [f"update {ref}", new, expected or ""]
        for _ in range(RETRIES):
            if self._try(instruction, ref, new):
                return
        self._transact(instruction)

    def delete(self, refs: Iterable[str]) -> None:
        instructions = []
        for ref in refs:
            instructions += [f"delete {ref}", ""]
        if instructions:
            self._transact(instructions)

    def _require_objects(self, old: str, new: str) -> None:
        """Refuse to move a branch onto files that `git gc --prune=now` took while they were being written."""
        try:
            self._plumbing.run("rev-list", "--objects", "--quiet", new, f"^{old}", "--")
        except GitError as error:
            raise GitError(f"The commit {new} is not whole. {error.cause}", CHECK_REPOSITORY) from None

    def _try(self, instruction: list[str], ref: str, new: str) -> bool:
        """Make one try at an update, and return whether it was made.

        The next try has a new git, and may succeed: this one may have been killed, have met a lock, or have missed
        that `git gc` rewrote `packed-refs`, which it notices only by the file's size, inode and time in seconds.
        """
        try:
            self._transact(instruction)
        except GitError as error:
            was_killed = error.code < 0
            if was_killed:
                found = self._plumbing.info(ref)
                return found is not None and found.id == new
            was_locked = ".lock" in error.cause  # git has no exit status for this, but always names the file
            if was_locked and ref.startswith(OUR_REFS):
                _wait_or_remove(f"{self._plumbing.git_dir}/{ref}.lock")
            return False
        return True

    def _transact(self, instructions: list[str]) -> None:
        self._updater.ask_once(as_fields(["start", *instructions, "commit"]), _read_confirmation)


def _read_confirmation(git: Conversation) -> None:
    """Read "start: ok" and "commit: ok". A git that cannot do what was asked ends instead."""
    git.line()
    git.line()


def _wait_or_remove(lock: str) -> None:
    """Let a living git finish with this lock, or remove that of a dead one."""
    deadline = time.monotonic() + STALE_SECONDS
    with suppress(FileNotFoundError):
        while time.time() - os.stat(lock).st_mtime < STALE_SECONDS and time.monotonic() < deadline:
            time.sleep(0.05)
        os.unlink(lock)
