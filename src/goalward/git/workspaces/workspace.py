"""A place for one job at a time: a checkout, a temporary folder, and a memory of what set-up and `copy` put there."""

import asyncio
import glob
import hashlib
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from goalward.errors import UserError
from goalward.git.client import Git
from goalward.git.command import fields, run_git
from goalward.git.trees import parents
from goalward.git.workspaces import dotgit, kept_builds
from goalward.git.workspaces.checkout import Checkout
from goalward.git.workspaces.edits import Edits, NotWork, find_edits
from goalward.git.workspaces.prepared import holds_packages, made_by_setup, stamp
from goalward.git.workspaces.snapshot import MOST_NAMED, Snapshot, SnapshotTaker
from goalward.git.workspaces.source import Source
from goalward.system.disk import apart_from_shared, content, is_folder, look, remove, remove_or_move, store

T = TypeVar("T")
LARGEST_SECRET = 8 << 20  # bytes; a larger copied file is not read for every job


class Tenant(Struct, frozen=True):
    """The goal that uses a workspace."""

    goal: str = ""
    basis: str = ""  # what a set-up rests on besides the tree; a workspace of another basis is made anew


class SetUps(Struct, frozen=True):
    """The set-ups that have run in a workspace, one over what the last had left."""

    count: int = 0
    goal: str = ""  # of the last
    built: bool = False  # the first left a build folder of the kind that stays from one tree to the next
    tree: str = ""  # of the last


class Extras(Struct, frozen=True):
    """The untracked paths that belong in a workspace and never in a snapshot."""

    prepared: str = ""
    made: dict[str, int] = {}  # by set-up, each with a stamp that changes when it is tampered with
    copied: dict[str, str] = {}  # from the user's checkout, each with its blob id
    set_ups: SetUps = SetUps()
    holds_builds: bool = False  # the job is a builder, whose build folders are kept


class Workspace:
    """A folder in which jobs run, one after another.

    What is known of it is kept in a state folder that no job can write to, so that a later process can take it up:
    `base` (the commit and the tree that it was given), `basis`, `extras`, `tree.index`, `builds`, and `tmp` (a link).
    """

    def __init__(self, git: Git, source: Source, path: Path, state: Path, threads: Executor, tenant: Tenant) -> None:
        """Take up whatever is at `path` as it is."""
        self.path = path
        self.tmp = Path(os.path.realpath(state / "tmp"))
        self._git = git
        self._source = source
        self._state = state
        self._threads = threads
        self._tenant = tenant
        self._steps: list[Future[Any]] = []
        self.commit, _, tree = content(f"{state}/base").decode().strip().partition(" ")
        self._checkout = self._new_checkout(tree)
        self._extras = Extras()
        with suppress(ValueError, TypeError, msgspec.MsgspecError):
            self._extras = msgspec.convert(json.loads(content(f"{state}/extras")), Extras)

    def _new_checkout(self, tree: str) -> Checkout:
        return Checkout(self._source, str(self.path), f"{self._state}/tree.index", tree)

    @property
    def tree(self) -> str:
        """The tree that the workspace was last given, or "" if it is new."""
        return self._checkout.tree

    @property
    def prepared(self) -> str:
        """The key given to `mark_prepared`, or "" if what set-up made has been removed or changed since."""
        return self._extras.prepared

    @property
    def made(self) -> list[str]:
        """The files and folders that set-up has left."""
        return list(self._extras.made)

    @property
    def set_ups(self) -> SetUps:
        return self._extras.set_ups

    @property
    def is_inherited(self) -> bool:
        """Whether the last set-up here ran for another goal."""
        return bool(self.set_ups.count) and self.set_ups.goal != self._tenant.goal

    @property
    def has_had_builder(self) -> bool:
        return (self._state / "builds").exists()

    @property
    def is_lost(self) -> bool:
        """Whether somebody has removed the folder. A job may since have made another of the same name."""
        if not is_folder(look(str(self.path))):
            return True
        return not (self._state / "base").exists() and not os.path.lexists(self.path / ".git")

    def repair(self, commit: str, tree: str) -> None:
        """Make the workspace fit to be read, after whatever happened around it. The job's files are left alone.

        `commit` and `tree` are what it was given, in case its state folder is gone.
        """
        self._state.mkdir(parents=True, exist_ok=True)
        if not self.tree:
            self._checkout = self._new_checkout(tree)
            self.commit = commit
        if not (self._state / "base").exists():
            self._record_base()
        self._make_tmp()
        dotgit.relink(str(self.path), self._source.plumbing)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        """Do a step in a thread, after the earlier ones, which go on even if the task that wanted them is cancelled."""
        earlier = [step for step in self._steps if not step.done()]

        def in_turn() -> T:
            wait(earlier)
            return work()

        step = self._threads.submit(in_turn)
        self._steps = [*earlier, step]
        return await asyncio.wrap_future(step)

    def untracked(self) -> list[str]:
        """The files and folders that the last job may have added."""
        if not is_folder(look(str(self.path))):
            return []
        return [path for path in self._checkout.untracked() if path not in self._extras.made]

    async def snapshot(self) -> Snapshot:
        """What the job has left. An edit to a file that set-up made is not in the tree, so it is named as ignored."""
        return await self._in_thread(self._snapshot)

    def _snapshot(self) -> Snapshot:
        self._state.mkdir(parents=True, exist_ok=True)  # it may have been removed while the job ran
        made = self._extras.made
        copied = self._extras.copied
        secrets = set(copied.values()) - {""}
        taken = SnapshotTaker(self._git, self._checkout, self.commit, self.tmp, made | copied, secrets).take()
        ignored = list(taken.ignored)
        for path in made:
            is_edited = os.path.isfile(f"{self.path}/{path}") and self._is_tampered(path)
            if is_edited and not self._git.has_file(taken.tree, path):
                ignored.append(path)
        return replace(taken, ignored=tuple(ignored[:MOST_NAMED]))

    async def examine(self, read: Callable[[Checkout, Edits], T]) -> T:
        """Have `read` look at the files that the last job has changed. Unlike a snapshot, that stores nothing."""
        extras = self._extras.made | self._extras.copied
        not_work = NotWork(extras, secrets=(), is_copy=lambda folder: True)
        return await self._in_thread(lambda: read(self._checkout, find_edits(self._checkout, not_work)))

    async def reset(self, commit: str, tree: str) -> None:
        """Forget the last job. HEAD goes to `commit`, and the files become those of `tree`."""
        await self._in_thread(lambda: self._reset_or_replace(commit, tree))

    def _reset_or_replace(self, commit: str, tree: str) -> None:
        if self.tree and content(f"{self._state}/basis").decode(errors="replace") != self._tenant.basis:
            self._discard()
        try:
            self._reset(commit, tree)
        except (OSError, UserError):  # a damaged index, say, or an old tree that `git gc` has pruned
            self._discard()
            self._reset(commit, tree)

    def _reset(self, commit: str, tree: str) -> None:
        self._state.mkdir(parents=True, exist_ok=True)
        self._empty_tmp()
        if not self.tree:
            store(self._state / "basis", self._tenant.basis.encode())
        if self._extras.holds_builds and not self.is_lost:
            kept_builds.put_aside(self._checkout, self._state / "builds", self._extras.made | self._extras.copied)
        self._remember(replace(self._extras, holds_builds=False))
        self._checkout.reset(commit, tree, self._extras.made)
        self.commit = commit
        self._record_base()
        if self.prepared:
            self._check_set_up()

    async def undo_set_up(self) -> None:
        """Hold the same tree again, with nothing else."""
        await self._in_thread(self._undo_set_up)

    def _undo_set_up(self) -> None:
        self._remember(replace(self._extras, prepared=""))  # a kill must not leave half of it under its key
        remove_or_move(str(self.path))
        self._remember(Extras())
        self._checkout.reset(self.commit, self.tree)

    async def remove_made(self, is_stale: Callable[[str], bool]) -> None:
        """Remove some of what set-up has left, before it runs again."""
        await self._in_thread(lambda: self._remove_made(is_stale))

    def _remove_made(self, is_stale: Callable[[str], bool]) -> None:
        for path in filter(is_stale, self.made):
            if not self._checkout.entry(path):
                remove(f"{self.path}/{path}")

    async def give_builds(self) -> None:
        """Give a builder the build folders of the last one here, and keep its own for the next."""
        await self._in_thread(self._give_builds)

    def _give_builds(self) -> None:
        (self._state / "builds").mkdir(parents=True, exist_ok=True)
        kept_builds.put_back(self._checkout, self._state / "builds")
        self._remember(replace(self._extras, holds_builds=True))

    def _record_base(self) -> None:
        remove(f"{self._state}/base")  # ext4 would wait for the disk if a file were replaced in any other way
        (self._state / "base").write_text(f"{self.commit} {self.tree}\n")

    def _discard(self) -> None:
        """Remove everything, and be as a new workspace."""
        for folder in (temporary_folder(self._state), self.path, self._state):
            if folder:
                remove_or_move(str(folder))
        self._checkout = self._new_checkout("")
        self._extras = Extras()

    def _make_tmp(self) -> None:
        if not temporary_folder(self._state):
            remove(f"{self._state}/tmp")
            # Not in the pool's folder, since the path of a unix socket may have only about 100 bytes.
            self.tmp = Path(tempfile.mkdtemp(prefix="gw-", dir=apart_from_shared())).resolve()
            os.symlink(self.tmp, self._state / "tmp")

    def remove_tmp(self) -> None:
        """Remove the temporary folder, as far as that can be done. The next job gets a new one."""
        with suppress(OSError):
            if folder := temporary_folder(self._state):
                remove(folder)

    def _empty_tmp(self) -> None:
        self._make_tmp()
        for name in os.listdir(self.tmp):
            remove(f"{self.tmp}/{name}")

    def _check_set_up(self) -> None:
        """Make set-up due again if a job has changed what it made."""
        tampered = [path for path in self._extras.made if self._is_tampered(path)]
        if not tampered:
            return
        self._remember(replace(self._extras, prepared=""))
        for path in tampered:
            # An installer would take an edited package for a sound one, and leave it.
            if holds_packages(f"{self.path}/{path}") and not self._checkout.entry(path):
                remove(f"{self.path}/{path}")

    def _is_tampered(self, path: str) -> bool:
        return stamp(f"{self.path}/{path}") != self._extras.made[path]

    async def mark_prepared(self, key: str) -> None:
        """Set-up has run: keep the untracked files that are here now, and put back the tracked ones."""
        await self._in_thread(lambda: self._mark_prepared(key))

    def _mark_prepared(self, key: str) -> None:
        copied = self._extras.copied
        paths = set(made_by_setup(self._checkout)).difference(copied)
        self._checkout.reset(self.commit, self.tree, paths.union(copied))
        made = {path: stamp(f"{self.path}/{path}") for path in paths}
        self._remember(replace(self._extras, prepared=key, made=made))

    def count_set_up(self) -> None:
        """Note that a set-up has run here, whether or not it succeeded."""
        before = self.set_ups
        built = before.built
        if not before.count:  # later, a build folder may be a job's
            built = any(map(self._checkout.is_reusable_build, self._checkout.untracked()))
        self._remember(replace(self._extras, set_ups=SetUps(before.count + 1, self._tenant.goal, built, self.tree)))

    def _remember(self, extras: Extras) -> None:
        if extras != self._extras:
            # The standard library's JSON, unlike msgspec's, can hold file names that are not UTF-8.
            store(self._state / "extras", json.dumps(extras, default=msgspec.structs.asdict).encode())
            self._extras = extras

    def copy_in(self, source_root: Path, patterns: Sequence[str]) -> None:
        """Copy the untracked files and folders that match, for this use of the workspace."""
        files = [path for path in copied_files(source_root, patterns) if self._has_room_for(path)]
        self._copy(source_root, {path: self._secret_id(source_root / path) for path in files})

    def lend(self, source_root: Path, paths: Sequence[str]) -> None:
        """Copy untracked files that are no secrets: they stay out of a snapshot, but other files may hold the same."""
        files = [path for path in paths if (source_root / path).is_file() and self._has_room_for(path)]
        self._copy(source_root, {path: self._extras.copied.get(path, "") for path in files})

    def _copy(self, source_root: Path, files: dict[str, str]) -> None:
        copied = self._extras.copied | files
        made = {path: known for path, known in self._extras.made.items() if path not in copied}
        self._remember(replace(self._extras, made=made, copied=copied))
        for path in files:
            (self.path / path).parent.mkdir(parents=True, exist_ok=True)
            remove(f"{self.path}/{path}")
            shutil.copy(source_root / path, self.path / path)

    def note_copies(self, source_root: Path, patterns: Sequence[str]) -> None:
        """Keep what `copy` put here out of the snapshot, even if the record of it has been lost."""
        if patterns and not self._extras.copied:
            files = [path for path in copied_files(source_root, patterns) if self._has_room_for(path)]
            self._remember(replace(self._extras, copied={path: self._secret_id(source_root / path) for path in files}))

    def _has_room_for(self, path: str) -> bool:
        """Whether the tree lacks this path, and no link or file on the way to it would send a copy elsewhere."""
        for folder in reversed(list(parents(path))):
            status = look(f"{self.path}/{folder}")
            if status and not is_folder(status):
                return False
        return not self._checkout.entry(path)

    def _secret_id(self, file: Path) -> str:
        """The blob id by which a builder's own copy of this file is recognised, or "" if there is no point."""
        if 0 < file.stat().st_size < LARGEST_SECRET:
            return self._source.plumbing.hash_file(file)
        return ""


def copied_files(root: Path, patterns: Sequence[str]) -> list[str]:
    """The files that `copy` means. Tracked ones are left out, or a file that a task deleted would come back."""
    tops: set[str] = set()
    for pattern in filter(None, patterns):
        if ".." in Path(pattern).parts or os.path.isabs(pattern):
            raise UserError(f"copy = {pattern!r} is outside the repository.", "Give a path from the repository's root.")
        tops.add(pattern)
        tops.update(glob.glob(pattern, root_dir=root, recursive=True, include_hidden=True))
    files = set()
    for top in tops:
        for path in (root / top, *(root / top).rglob("*")):
            relative = path.relative_to(root)
            if path.is_file() and {".git", ".goalward"}.isdisjoint(relative.parts):
                files.add(str(relative))
    if files and (root / ".git").exists():
        files.difference_update(fields(run_git(["ls-files", "-z"], root)))
    return sorted(files)


def state_folder(pool: Path, workspace: Path) -> Path:
    """Where a pool keeps what it knows of a workspace."""
    return pool / "state" / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16]


def temporary_folder(state: Path) -> str | None:
    """The workspace's temporary folder, unless a reboot removed it or someone else has taken its name."""
    with suppress(OSError):
        path = os.readlink(f"{state}/tmp")
        status = os.lstat(path)
        if status.st_uid == os.getuid() and is_folder(status):
            if stat.S_IMODE(status.st_mode) != 0o700:
                os.chmod(path, 0o700)
            return path
    return None
