"""Moving the user's checkout forward to a commit, without ever overwriting their own work.

Git writes the files one by one, and may be killed in between. So the move is noted before it begins, and a later
command that finds the note takes back the files that git had written.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from msgspec import Struct

from goalward.errors import UserError
from goalward.git.command import GitError, run_git
from goalward.git.half_written import differences, take_back
from goalward.git.repo import Repo
from goalward.system.locks import lock
from goalward.text import listed

NOTE = "goalward-move"  # in the checkout's own git folder: the commit that it is being moved to
UNDER_WAY = {
    "rebase-merge": ("rebase", "git rebase --abort"),
    "rebase-apply": ("rebase", "git rebase --abort"),
    "MERGE_HEAD": ("merge", "git merge --abort"),
    "CHERRY_PICK_HEAD": ("cherry-pick", "git cherry-pick --abort"),
    "REVERT_HEAD": ("revert", "git revert --abort"),
    "BISECT_LOG": ("bisect", "git bisect reset"),
}
MOVE_SETTINGS = (
    "core.hooksPath=/dev/null",  # a hook could be one that this very move writes, and it would run outside the sandbox
    "submodule.recurse=false",
    "core.fsmonitor=false",  # this and the next would leave a daemon behind that holds our lock
    "maintenance.auto=false",
)
LONGEST_MOVE = 3600  # seconds: Git LFS may have much to download


class Position(Struct, frozen=True):
    """Where the checkout is."""

    branch: str  # empty for a detached HEAD
    commit: str  # empty for a branch that has no commit yet

    @property
    def name(self) -> str:
        return self.branch or "HEAD"


def position(repo: Repo) -> Position:
    """Where the checkout is, provided that git is not in the middle of something there."""
    git_folder = _git_folder(repo)
    for marker, (operation, way_out) in UNDER_WAY.items():
        if (git_folder / marker).exists():
            raise UserError(f"A {operation} is under way in your checkout.", f"Finish it, or give it up: {way_out}")
    head = repo.resolve("HEAD")
    return Position(repo.branch() or "", head[0] if head else "")


def require_room(repo: Repo, target: str) -> None:
    """Refuse if a file that differs in the tree or commit `target` is edited, staged, untracked or ignored."""
    changes = differences(repo, target)
    removed = {path.casefold() for path, change in changes.items() if not change.new}
    in_the_way = {path for path in repo.uncommitted() if path in changes}
    for path, change in changes.items():
        # A renamed file is still there under its old spelling, and a link that is to go may lead to other files.
        names = [path, *(folder.as_posix() for folder in Path(path).parents)]
        makes_way = any(name.casefold() in removed for name in names)
        file = repo.root / path
        if not change.old and not makes_way and (file.is_symlink() or file.is_file()):
            in_the_way.add(path)
    if in_the_way:
        raise _no_room(sorted(in_the_way))


def move(repo: Repo, start: Position, commit: str) -> None:
    """Fast-forward the checkout from `start` to the commit."""
    with _note(repo) as note:
        require_room(repo, commit)  # so that whatever differs from here on is git's work, or was edited later
        note.write(commit)
        note.flush()
        os.fsync(note.fileno())
        try:
            _fast_forward(repo, start, commit, note.fileno())
        except GitError as error:
            _take_back_noted(repo, note)
            if paths := [line.strip() for line in error.cause.splitlines() if line.startswith("\t")]:
                raise _no_room(paths) from None
            raise
        note.truncate(0)


def recover(repo: Repo) -> None:
    """Take back what an interrupted move has left. If its git is still at work, wait for that first."""
    if (_git_folder(repo) / NOTE).exists():
        with _note(repo) as note:
            _take_back_noted(repo, note)


def _take_back_noted(repo: Repo, note: IO[str]) -> None:
    note.seek(0)
    noted = note.read()
    target = repo.resolve(noted) if noted else None
    if target and not (repo.resolve("HEAD") and repo.contains("HEAD", target[0])):
        position(repo)  # the files of the user's own merge or rebase are not ours to take back
        take_back(repo, target[0], _git_folder(repo))
    note.truncate(0)


@contextmanager
def _note(repo: Repo) -> Iterator[IO[str]]:
    """The note, locked. The git that moves the checkout inherits the lock, since it outlives us if we are killed."""
    with (_git_folder(repo) / NOTE).open("a+", encoding="ascii", errors="replace") as note:
        lock(note.fileno())
        yield note


def _fast_forward(repo: Repo, start: Position, commit: str, lock_descriptor: int) -> None:
    arguments = []
    for setting in (*MOVE_SETTINGS, f"branch.{start.name}.mergeOptions="):
        arguments += ["-c", setting]
    if start.commit:
        arguments += ["merge", "--ff-only", "--no-autostash", "--no-verify-signatures"]
    else:
        arguments += ["switch", "-c", start.name]
    arguments += ["--quiet", "--no-overwrite-ignore", commit]
    run_git(arguments, repo.root, timeout=LONGEST_MOVE, inherit=[lock_descriptor])


def _git_folder(repo: Repo) -> Path:
    return Path(repo.git("rev-parse", "--absolute-git-dir"))


def _no_room(paths: list[str]) -> UserError:
    cause = f"The merge would overwrite files that you have not committed: {listed(paths, 10)}"
    return UserError(cause, "Commit them or move them away, then run `goalward merge` again.", status=1)
