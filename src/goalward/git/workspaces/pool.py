"""One goal's workspaces, used again and again, since changing a tree costs far less than checking one out."""

import asyncio
import hashlib
import itertools
import os
import re
import shlex
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

from goalward.errors import UserError
from goalward.git.client import Git
from goalward.git.command import GitError, MissingObject
from goalward.git.workspaces.source import Source
from goalward.git.workspaces.workspace import Workspace, temporary_folder
from goalward.system.bell import Bell
from goalward.system.disk import remove

Kind = Literal["agent", "check"]
NAME = re.compile(r"(agent|check)-\d+")
WORTH_WAITING = 0.02  # seconds


class Pool:
    """Hands out workspaces. A check never gets one that an agent has had."""

    def __init__(self, git: Git, folder: Path, reserved: Collection[str] = ()) -> None:
        """`reserved` are the paths of workspaces that jobs of an earlier run still use."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder = folder.resolve()
        self._git = git
        self._source = Source(git.plumbing, git.trees, git.repo.root)
        self._threads = ThreadPoolExecutor(4 + (os.cpu_count() or 1), "workspace")
        self._all: dict[Path, Workspace] = {}
        self._free: dict[str, list[Workspace]] = {"agent": [], "check": []}
        self._making_first: set[str] = set()  # the kinds whose first workspace is being made
        self._seconds_to_make: dict[str, float] = {}  # what the first of each kind took
        self._changed = Bell()
        self._turns = {kind: asyncio.Lock() for kind in self._free}  # first come, first served
        self._reserved = {Path(path).resolve() for path in reserved}
        for name in sorted(os.listdir(self.folder), reverse=True):
            if NAME.fullmatch(name) and self.folder / name not in self._reserved:
                self.release(self._open(self.folder / name))

    def offer_branch(self, name: str, commit: str) -> None:
        """Give the workspaces a branch, so that `git diff main...HEAD` works there. Call it before any is made."""
        if name:
            self._source.branches[name] = commit

    def close(self) -> None:
        """Wait for the steps that are under way. The workspaces stay, for the next run."""
        self._threads.shutdown(cancel_futures=True)
        self._source.close()

    async def acquire(self, kind: Kind, commit: str, tree: str | None = None, prefer: Path | None = None) -> Workspace:
        """A workspace with HEAD at `commit` and the files of `tree`, by default the commit's own."""
        commit, tree = self._ids(commit, tree)
        await self._await_free(kind)
        workspace = self._take_free(kind, tree, prefer) or self._new(kind)
        is_first = not workspace.tree and kind not in self._seconds_to_make and kind not in self._making_first
        if is_first:
            self._making_first.add(kind)
        began = time.monotonic()
        try:
            await workspace.reset(commit, tree)
        except BaseException:
            self.release(workspace)
            raise
        finally:
            if is_first:
                self._making_first.remove(kind)
                self._seconds_to_make[kind] = time.monotonic() - began
                self._changed.ring()
        return workspace

    async def _await_free(self, kind: Kind) -> None:
        """Wait a little for a free workspace. In a large repository, one may come sooner than another can be made."""
        await self._changed.until(lambda: self._free[kind] or kind not in self._making_first)
        deadline = time.monotonic() + self._seconds_to_make.get(kind, 0) / 4
        async with self._turns[kind]:
            while not self._free[kind] and deadline - time.monotonic() > WORTH_WAITING:
                await self._changed.wait(deadline - time.monotonic())

    def _take_free(self, kind: Kind, tree: str, prefer: Path | None) -> Workspace | None:
        free = self._free[kind]
        if not free:
            return None
        # Failing an exact match, the one that was used last is the least far behind.
        workspace = max(reversed(free), key=lambda one: (one.path == prefer, one.tree == tree))
        free.remove(workspace)
        return workspace

    def release(self, workspace: Workspace) -> None:
        """Let the workspace be used again. Whatever is wanted from it must be in a snapshot by now."""
        kind = self._kind(workspace.path)
        if kind and workspace not in self._free[kind]:
            self._free[kind].append(workspace)
            self._changed.ring()

    def _kind(self, path: Path) -> str:
        """The kind of the workspace at `path`, or "" if it is not one of the pool's."""
        name = NAME.fullmatch(path.name)
        if name and path.parent == self.folder:
            return name[1]
        return ""

    def adopt(self, path: Path | str, commit: str = "") -> Workspace:
        """A workspace that another process acquired, with its files as they are.

        `commit` is where its HEAD was put. With that, the files can be used even if the record of them is gone.
        """
        path = Path(path).resolve()
        if not self._kind(path):
            self._all.pop(path, None)  # another process may have given it another tree since
        workspace = self._open(path)
        if not workspace.is_lost:
            if not workspace.tree and not commit:
                raise GitError(f"There is no record of a workspace at {path}.")
            workspace.repair(*self._ids(workspace.commit or commit, workspace.tree))
        for free in self._free.values():
            if workspace in free:
                free.remove(workspace)
        return workspace

    async def fresh(self, path: Path, commit: str, tree: str | None = None) -> Workspace:
        """A workspace outside the pool, for a person to work in."""
        self._all.pop(path.resolve(), None)
        workspace = self._open(path.resolve())
        if not workspace.tree and path.exists() and os.listdir(path):
            raise GitError(f"{path} is not empty.", "Move its files elsewhere.")
        await workspace.reset(*self._ids(commit, tree))
        return workspace

    def _ids(self, commit: str, tree: str | None) -> tuple[str, str]:
        found = self._git.plumbing.info(f"{commit}^{{commit}}")
        if not found:
            raise MissingObject(commit)
        return found.id, self._git.trees.id(tree or found.id)

    def _new(self, kind: Kind) -> Workspace:
        paths = (self.folder / f"{kind}-{number}" for number in itertools.count(1))
        unused = next(path for path in paths if path not in self._all and path not in self._reserved)
        return self._open(unused)

    def _open(self, path: Path) -> Workspace:
        if path not in self._all:
            state = self.folder / "state" / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
            self._all[path] = Workspace(self._git, self._source, path, state, self._threads)
        return self._all[path]


def remove_all(folder: Path) -> None:
    """Remove a pool's workspaces and their temporary folders."""
    temporary = [temporary_folder(state) for state in folder.glob("state/*")]
    for path in filter(None, [*temporary, str(folder.absolute())]):
        try:
            remove(path)
        except OSError as error:
            cause = f"{path} cannot be removed: {error.strerror}."
            raise UserError(cause, f"Remove it yourself: sudo rm -rf {shlex.quote(path)}", status=1) from None
