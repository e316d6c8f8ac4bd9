"""Reading the git repositories that a job has left: where HEAD is, where it has been, and what was put aside.

Git is never run in such a repository, since it would obey the job's settings and hooks. The refs are read as text, and
the objects are lent to a git that runs in the user's repository.
"""

import os
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from goalward.git.command import GitError, GitTimeout, fields, quoted
from goalward.git.plumbing import Plumbing
from goalward.git.trees import OBJECT_ID
from goalward.git.workspaces.dotgit import git_dir_of, read_text

PATIENCE_SECONDS = 60  # a job may have left anything among its objects, even a pipe
USERS_COMMITS = ("--branches", "--tags", "--remotes")
REBASE_STARTS = ("rebase-merge/orig-head", "rebase-apply/orig-head")


class Move(NamedTuple):
    """One line of HEAD's reflog."""

    old: str
    new: str
    reason: str  # such as "commit (amend): Subject". Git does not translate these.


class JobRepository:
    """The repository of a workspace, or one that a job made inside it."""

    def __init__(self, plumbing: Plumbing, folder: Path, workspace: Path, base: str) -> None:
        """`base` is the commit at which the workspace's HEAD started."""
        self.folder = folder
        self._plumbing = plumbing
        self._base = base
        self.git_dir = git_dir_of(folder)
        if not os.path.lexists(self.git_dir):
            self.git_dir = folder  # a bare repository
        self._shared_dir = self.git_dir / read_text(self.git_dir / "commondir")  # a worktree's refs are elsewhere
        stores = [str(self._shared_dir / "objects"), str(workspace / ".git/objects")]
        self.lend_objects = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(map(quoted, stores))}

    def git(self, *args: str, index: str = "") -> str | None:
        """Run git to read this repository's objects or index. Returns None if it fails, as when they are damaged."""
        env = dict(self.lend_objects)
        if index:
            env["GIT_INDEX_FILE"] = index
        try:
            return self._plumbing.run(*args, env=env, timeout=PATIENCE_SECONDS)
        except GitTimeout:
            self.lend_objects = {}  # so as not to wait again
            return None
        except GitError:
            return None

    @cached_property
    def branches(self) -> dict[str, str]:
        """The commit of each branch, and of the newest stash, by the ref's full name."""
        refs = {}
        for line in read_text(self._shared_dir / "packed-refs").splitlines():
            commit, _, ref = line.partition(" ")
            if ref.startswith(("refs/heads/", "refs/stash")):
                refs[ref] = commit
        for file in (self._shared_dir / "refs/stash", *self._shared_dir.glob("refs/heads/**/*")):
            if os.path.isfile(file):
                refs[str(file.relative_to(self._shared_dir))] = read_text(file)
        return {ref: commit for ref, commit in refs.items() if OBJECT_ID.fullmatch(commit)}

    @cached_property
    def head(self) -> str | None:
        """HEAD's commit. It is "" on a branch that has no commit yet, and None if HEAD is damaged."""
        text = read_text(self.git_dir / "HEAD")
        if text.startswith("ref: refs/heads/"):
            return self.branches.get(text.removeprefix("ref: "), "")
        if OBJECT_ID.fullmatch(text):
            return text
        return None

    @cached_property
    def moves(self) -> list[Move]:
        """Where HEAD has been, oldest first."""
        moves = []
        for line in read_text(self.git_dir / "logs/HEAD").split("\n"):
            details, _, reason = line.partition("\t")
            commits = details.split(" ")[:2]
            if len(commits) == 2 and all(map(OBJECT_ID.fullmatch, commits)):
                moves.append(Move(commits[0], commits[1], reason))
        return moves

    def only_committed(self) -> bool:
        """Whether HEAD came from the base to where it is by `git commit` alone, which changes no file."""
        for move in reversed(self.moves):
            if move.old != move.new and not move.reason.startswith("commit"):
                return False
            if move.old == self._base:
                return True
        return False

    def rebase_start(self) -> str:
        """The commit from which an unfinished rebase started, or ""."""
        for name in REBASE_STARTS:
            commit = read_text(self.git_dir / name)
            if OBJECT_ID.fullmatch(commit):
                return commit
        return ""

    def is_unfinished(self) -> bool:
        """Whether a rebase or a bisection is under way."""
        return bool(self.rebase_start()) or os.path.lexists(self.git_dir / "BISECT_START")

    def put_aside(self) -> list[str]:
        """The commits that a branch or a stash holds, or that HEAD walked away from, newest first.

        A commit that was left by `git reset` or replaced by `git commit --amend` was thrown away, and is not listed.
        """
        left = set()
        for move in self.moves:
            if move.reason.startswith("checkout"):
                left.add(move.old)
            left.discard(move.new)
        commits = {*left, *self.branches.values(), self.rebase_start()} - {"", self._base, self.head}
        return sorted(commits, key=lambda commit: (self.made_at(commit), commit), reverse=True)

    def made_at(self, commit: str) -> int:
        """When the job made this commit, in nanoseconds, or 0 if that is not known."""
        try:
            return (self._shared_dir / "objects" / commit[:2] / commit[2:]).stat().st_mtime_ns
        except OSError:
            return 0

    def has_own_commits(self, commit: str, *besides: str) -> bool:
        """Whether the job made commits in the history of `commit` that none of `besides` has."""
        known = [self._base, *besides, *USERS_COMMITS]
        return bool(self.git("rev-list", "-1", "--ignore-missing", commit, "--not", *known, "--"))

    def starting_point(self, commit: str) -> str | None:
        """The commit of the user's repository on which the job built `commit`.

        That is the base, unless the job checked out or reset to another. It is "" for an unrelated history, and None
        if the history cannot be read.
        """
        if commit == self._base or self.git("merge-base", "--is-ancestor", self._base, commit) is not None:
            return self._base
        own = self.git("rev-list", "--first-parent", "--parents", commit, "--not", self._base, *USERS_COMMITS, "--")
        if own is None:
            return None
        if not own:
            return commit
        _oldest, *its_parents = own.splitlines()[-1].split()
        return its_parents[0] if its_parents else ""

    def is_copy(self) -> bool:
        """Whether this is a worktree or a clone of the user's repository, rather than a project of its own."""
        is_worktree = self._shared_dir != self.git_dir
        if is_worktree and os.path.exists(self._shared_dir / "objects/info/alternates"):
            return True
        return bool(self.head and self.starting_point(self.head))

    def overlooked_files(self) -> list[str]:
        """The files that the index marks as skip-worktree (git's tag "S") or assume-unchanged (a lower-case tag)."""
        rows = fields(self.git("ls-files", "-v", "-z", index=str(self.git_dir / "index")) or "")
        return [row[2:] for row in rows if row[0] == "S" or row[0].islower()]

    def worktrees(self) -> list[Path]:
        """The folders that `git worktree add` has made."""
        links = [link.parent / read_text(link) for link in self._shared_dir.glob("worktrees/*/gitdir")]
        return [Path(os.path.realpath(link.parent)) for link in links if os.path.isfile(link)]
