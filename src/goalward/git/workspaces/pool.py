"""The workspaces that one run uses. They are used again and again, by later goals too, since a new one is costly."""

import asyncio
import itertools
import os
import re
import time
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from goalward.git.client import Git
from goalward.git.command import GitError, MissingObject
from goalward.git.workspaces.dotgit import Start
from goalward.git.workspaces.leases import Lease, leases_in
from goalward.git.workspaces.source import Source
from goalward.git.workspaces.trimming import trim
from goalward.git.workspaces.workspace import Tenant, Workspace, state_folder
from goalward.system.bell import Bell

Kind = Literal["agent", "check"]
NAME = re.compile(r"(agent|check)-\d+")
WORTH_WAITING = 0.02  # seconds


class Sharing(Struct, frozen=True):
    """The folder in which several goals share workspaces, and which of those goals this is."""

    folder: Path
    tenant: Tenant = Tenant()


class Pool:
    """Hands out workspaces. A check never gets one that an agent has had, and a run keeps each until it ends."""

    def __init__(self, git: Git, folder: Path, reserved: Collection[str] = (), sharing: Sharing | None = None) -> None:
        """`folder` is the goal's own. `reserved` are the paths of workspaces that jobs of an earlier run still use."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        sharing = sharing or Sharing(folder)
        self.folder = folder.resolve()
        self.shared_folder = sharing.folder.resolve()
        self._tenant = sharing.tenant
        self._git = git
        self._source = Source(git.plumbing, git.trees, git.repo.root)
        self._threads = ThreadPoolExecutor(4 + (os.cpu_count() or 1), "workspace")
        self._all: dict[Path, Workspace] = {}
        self._leases: dict[Path, Lease] = {}
        self._free: dict[str, list[Workspace]] = {"agent": [], "check": []}
        self._making_first: set[str] = set()  # the kinds whose first workspace is being made
        self._seconds_to_make: dict[str, float] = {}  # what the first of each kind took
        self._changed = Bell()
        self._turns = {kind: asyncio.Lock() for kind in self._free}  # first come, first served
        self._reserved = {Path(path).resolve() for path in reserved}

    def offer_branch(self, name: str, commit: str) -> None:
        """Give the workspaces a branch, so that `git diff main...HEAD` works there. Call it before any is made."""
        self._source.start = Start(name, commit)

    def close(self, in_use: Collection[str] | None = None) -> None:
        """Wait for the steps that are under way, and leave the workspaces to later runs.

        The goal keeps those `in_use` to itself, for jobs that go on or whose work is not saved yet. By default, they
        are the ones that were not released.
        """
        self._threads.shutdown(cancel_futures=True)
        self._source.close()
        if in_use is not None:
            with suppress(OSError):
                self._keep_only({Path(path).resolve() for path in in_use})
        for lease in self._leases.values():
            lease.drop()
        for workspace in self._all.values():
            if not NAME.fullmatch(workspace.path.name):
                workspace.remove_tmp()
        trim(self.shared_folder)

    def _keep_only(self, in_use: set[Path]) -> None:
        goal = self._tenant.goal
        for found in leases_in(self.shared_folder):
            lease = self._leases.setdefault(found.workspace, found)
            use = lease.last_use
            if use and use.goal == goal and use.is_busy and lease.workspace not in in_use and lease.take(goal):
                lease.note(goal, is_busy=False)

    async def acquire(
        self,
        kind: Kind,
        commit: str,
        tree: str | None = None,
        prefer: Path | None = None,
        builds: bool = False,
        another: bool = False,
    ) -> Workspace:
        """A workspace with HEAD at `commit` and the files of `tree`, by default the commit's own.

        A job that `builds` gets one that has had a builder, if there is a choice, and other jobs one that has not.
        `another` asks for one that this run has not had yet.
        """
        commit, tree = self._ids(commit, tree)
        if another:
            workspace = self._new(kind)
        else:
            await self._await_free(kind)
            workspace = self._take_free(kind, tree, prefer, builds) or self._new(kind)
        self._leases[workspace.path].note(self._tenant.goal, is_busy=True)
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

    def count(self, kind: Kind) -> int:
        """How many workspaces of this kind the run has, free or busy."""
        return sum(self._kind(path) == kind for path in self._leases)

    async def _await_free(self, kind: Kind) -> None:
        """Wait a little for a free workspace. In a large repository, one may come sooner than another can be made."""
        await self._changed.until(lambda: self._has_free(kind) or kind not in self._making_first)
        deadline = time.monotonic() + self._seconds_to_make.get(kind, 0) / 4
        async with self._turns[kind]:
            while not self._has_free(kind) and deadline - time.monotonic() > WORTH_WAITING:
                await self._changed.wait(deadline - time.monotonic())

    def _has_free(self, kind: Kind) -> bool:
        """Whether this run has a free workspace, after taking over one from an earlier run if need be."""
        free = self._free[kind]
        for workspace in list(free):
            if not self._leases[workspace.path].is_held:  # somebody has removed the pool, and others may make it anew
                free.remove(workspace)
                self._leases.pop(workspace.path).drop()
        if not free and (spare := self._lease_first(self._spares(kind))):
            free.append(spare)
        return bool(free)

    def _spares(self, kind: Kind) -> Iterator[Path]:
        """The workspaces that are there. Those that this goal had last come first, as they are least far behind."""

        def was_anothers(lease: Lease) -> bool:
            use = lease.last_use
            return not use or use.goal != self._tenant.goal

        for lease in sorted(leases_in(self.shared_folder), key=was_anothers):
            if self._kind(lease.workspace) == kind:
                yield lease.workspace

    def _new(self, kind: Kind) -> Workspace:
        workspace = self._lease_first(self.shared_folder / f"{kind}-{number}" for number in itertools.count(1))
        assert workspace
        return workspace

    def _lease_first(self, paths: Iterator[Path]) -> Workspace | None:
        """The first of these workspaces that neither a job of this goal nor another goal has."""
        for path in paths:
            if path not in self._leases and path not in self._reserved and self._lease(path):
                return self._open(path)
        return None

    def _lease(self, path: Path) -> bool:
        lease = Lease(path)
        if not lease.take(self._tenant.goal):
            return False
        self._leases[path] = lease
        self._all.pop(path, None)  # others may have used it since
        return True

    def _take_free(self, kind: Kind, tree: str, prefer: Path | None, builds: bool) -> Workspace | None:
        def fitness(one: Workspace) -> tuple[bool, ...]:
            return one.path == prefer, one.has_had_builder == builds, one.tree == tree

        free = self._free[kind]
        if not free:
            return None
        workspace = max(reversed(free), key=fitness)  # of equals, the one that was used last is the least far behind
        free.remove(workspace)
        return workspace

    def release(self, workspace: Workspace) -> None:
        """Let the workspace be used again. Whatever is wanted from it must be in a snapshot by now."""
        lease = self._leases.get(workspace.path)
        if not lease:
            workspace.remove_tmp()
            return
        free = self._free[self._kind(workspace.path)]
        if workspace not in free:
            lease.note(self._tenant.goal, is_busy=False)
            free.append(workspace)
            self._changed.ring()

    def _kind(self, path: Path) -> str:
        """The kind of the workspace at `path`, or "" if it is not one of the shared ones."""
        name = NAME.fullmatch(path.name)
        if name and path.parent == self.shared_folder:
            return name[1]
        return ""

    def adopt(self, path: Path | str, commit: str = "") -> Workspace:
        """A workspace that another process acquired, with its files as they are.

        `commit` is where its HEAD was put. With that, the files can be used even if the record of them is gone.
        One that has passed to another goal since is lost.
        """
        path = Path(path).resolve()
        if not self._kind(path):
            self._all.pop(path, None)  # another process may have given it another tree since
        elif not self._take_back(path):
            return self._open(self.folder / "lost")
        workspace = self._open(path)
        if not workspace.is_lost:
            if not workspace.tree and not commit:
                raise GitError(f"There is no record of a workspace at {path}.")
            workspace.repair(*self._ids(workspace.commit or commit, workspace.tree))
        for free in self._free.values():
            if workspace in free:
                free.remove(workspace)
        return workspace

    def _take_back(self, path: Path) -> bool:
        """Lease a workspace again, unless another goal has had it since this one."""
        goal = self._tenant.goal
        if path not in self._leases and not self._lease(path):
            return False
        use = self._leases[path].last_use
        if use and use.goal != goal:
            self._leases.pop(path).drop()
            return False
        self._leases[path].note(goal, is_busy=True)
        return True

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

    def _open(self, path: Path) -> Workspace:
        if path not in self._all:
            state = state_folder(self.shared_folder if self._kind(path) else self.folder, path)
            self._all[path] = Workspace(self._git, self._source, path, state, self._threads, self._tenant)
        return self._all[path]
