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
from threading import Thread
from typing import Literal

from goalward.errors import UserError
from goalward.system.bell import Bell
from goalward.system.disk import remove
from goalward.system.git import Git
from goalward.system.repo import GitError
from goalward.system.source import Source
from goalward.system.watch import Watcher
from goalward.system.workspace import Workspace, temporary_folder

Kind = Literal["agent", "check"]
NAME = re.compile(r"(agent|check)-\d+")
WORTH_WAITING = 0.02  # seconds


class Pool:
    def __init__(self, git: Git, folder: Path, reserved: Collection[str] = ()) -> None:
        """`reserved` are the paths of workspaces that jobs of an earlier run still use."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder = folder.resolve()
        self._source = Source(git.trees, git.repo.root, Watcher())
        self._threads = ThreadPoolExecutor(4 + (os.cpu_count() or 1), "workspace")
        self._all: dict[Path, Workspace] = {}
        self._free: dict[str, list[Workspace]] = {"agent": [], "check": []}
        self._making: dict[str, float | None] = {}  # the seconds that the first of a kind took, once it is made
        self._changed = Bell()
        self._turns = {kind: asyncio.Lock() for kind in self._free}  # first come, first served
        self._reserved = {Path(path).resolve() for path in reserved}
        for name in sorted(os.listdir(self.folder), reverse=True):
            if NAME.fullmatch(name) and self.folder / name not in self._reserved:
                self.release(self._open(self.folder / name))

    def close(self) -> None:
        """Stop watching. The workspaces stay, for the next run."""
        self._threads.shutdown(cancel_futures=True)
        Thread(target=self._source.watcher.close).start()  # the kernel takes 20 ms over it
        self._source.close()
        self._all, self._free = {}, {kind: [] for kind in self._free}  # each holds an index, and the report comes next

    async def acquire(self, kind: Kind, commit: str, tree: str | None = None, prefer: Path | None = None) -> Workspace:
        """A workspace with HEAD at `commit` and the files of `tree`, by default the commit's own."""
        commit, tree = self._ids(commit, tree)
        await self._await_free(kind)
        if free := self._free[kind]:
            # Failing an exact match, the one that was used last is the least far behind.
            workspace = max(reversed(free), key=lambda one: (one.path == prefer, one.tree == tree))
            free.remove(workspace)
        else:
            workspace = self._new(kind)
        is_first, began = not workspace.tree and kind not in self._making, time.monotonic()
        if is_first:
            self._making[kind] = None
        try:
            await workspace.reset(commit, tree)
        except BaseException:
            self.release(workspace)
            raise
        finally:
            if is_first:
                self._making[kind] = time.monotonic() - began
                self._changed.ring()
        return workspace

    async def _await_free(self, kind: Kind) -> None:
        """In a large repository, one may well come free sooner than another can be made. Give that a short chance."""
        await self._changed.until(lambda: self._free[kind] or self._making.get(kind, 0) is not None)
        deadline = time.monotonic() + (self._making.get(kind) or 0) / 4
        async with self._turns[kind]:
            while not self._free[kind] and (left := deadline - time.monotonic()) > WORTH_WAITING:
                await self._changed.wait(left)

    def release(self, workspace: Workspace) -> None:
        """Let the workspace be used again. Whatever is wanted from it must be in a snapshot by now."""
        if (kind := self._kind(workspace.path)) and workspace not in self._free[kind]:
            self._free[kind].append(workspace)
            self._changed.ring()

    def _kind(self, path: Path) -> str:
        pooled = path.parent == self.folder and NAME.fullmatch(path.name)
        return pooled[1] if pooled else ""

    def adopt(self, path: Path | str) -> Workspace:
        """A workspace that another process acquired, exactly as it is."""
        path = Path(path).resolve()
        if not self._kind(path):
            self._all.pop(path, None)  # another process may have given it another tree since
        workspace = self._open(path)
        if not workspace.tree:
            raise GitError(f"There is no record of a workspace at {path}.")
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
        trees = self._source.trees
        return trees.commit_id(commit), trees.id(tree or commit)

    def _new(self, kind: Kind) -> Workspace:
        paths = (self.folder / f"{kind}-{number}" for number in itertools.count(1))
        return self._open(next(path for path in paths if path not in self._all and path not in self._reserved))

    def _open(self, path: Path) -> Workspace:
        if path not in self._all:
            state = self.folder / "state" / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
            self._all[path] = Workspace(self._source, path, state, self._threads)
        return self._all[path]


def remove_all(folder: Path) -> None:
    """Remove a pool's workspaces and their temporary folders."""
    for path in filter(None, [*map(temporary_folder, folder.glob("state/*")), str(folder.absolute())]):
        try:
            remove(path)
        except OSError as error:
            cause = f"{path} cannot be removed: {error.strerror}."
            raise UserError(cause, f"Remove it yourself: sudo rm -rf {shlex.quote(path)}", status=1) from None
