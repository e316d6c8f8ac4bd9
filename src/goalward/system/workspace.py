"""A place for one job at a time: a checkout, a temporary folder, and a memory of what set-up and `copy` put there."""

import asyncio
import glob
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
from goalward.system.checkout import Checkout
from goalward.system.disk import content, is_folder, look, remove, remove_or_move, store
from goalward.system.prepared import made_by_setup, stamp
from goalward.system.repo import fields, run_git
from goalward.system.sandbox import apart_from_shared
from goalward.system.snapshot import LARGE, MOST_NAMED, Snapshot, take
from goalward.system.source import Source
from goalward.system.trees import parents

T = TypeVar("T")
BRIEF = 0.01  # seconds


class Extras(Struct, frozen=True):
    """The untracked paths that belong in a workspace and never in a snapshot."""

    prepared: str = ""
    made: dict[str, int] = {}  # by set-up, each with a stamp that changes when it is tampered with
    copied: dict[str, str] = {}  # from the user's checkout, each with its blob id


class Workspace:
    def __init__(self, source: Source, path: Path, state: Path, threads: Executor) -> None:
        """Take up whatever is at `path` as it is. `state` is a folder that no job can write to."""
        self.path, self._state, self._source, self._threads = path, state, source, threads
        self._steps: list[Future[Any]] = []
        self.commit, _, tree = content(f"{state}/base").decode().strip().partition(" ")
        self._checkout = Checkout(source, str(path), f"{state}/index", tree)
        self._extras = Extras()
        with suppress(ValueError, TypeError, msgspec.MsgspecError):
            self._extras = msgspec.convert(json.loads(content(f"{state}/extras")), Extras)
        self.tmp = Path(os.path.realpath(state / "tmp"))

    @property
    def tree(self) -> str:
        return self._checkout.tree

    @property
    def prepared(self) -> str:
        """The key given to `mark_prepared`, or "" if what set-up made has been removed or changed since."""
        return self._extras.prepared

    async def _in_thread(self, work: Callable[[], T]) -> T:
        """Steps run one at a time and in order, since one goes on after the task that wanted it is cancelled."""
        earlier = [step for step in self._steps if not step.done()]

        def in_turn() -> T:
            wait(earlier)
            return work()

        self._steps = [*earlier, step := self._threads.submit(in_turn)]
        # Most steps take a millisecond, and twice that if they have to fight the loop for the GIL at each system call.
        return step.result() if wait([step], BRIEF).done else await asyncio.wrap_future(step)

    def untracked(self) -> list[str]:
        """The files and folders that the last job may have added."""
        return [path for path in self._checkout.suspects() if not self._source.trees.entry(self.tree, path)]

    async def snapshot(self) -> Snapshot:
        """What the job has left. An edit to a file that set-up made is not in the tree, so it is named as ignored."""

        def snapshot() -> Snapshot:
            made, copied = self._extras.made, self._extras.copied
            taken = take(self._checkout, made | copied, set(copied.values()) - {""})
            edited = [path for path in self._tampered() if os.path.isfile(f"{self.path}/{path}")]
            lost = [path for path in edited if not self._source.trees.entry(taken.tree, path)]
            return replace(taken, ignored=(*taken.ignored, *lost)[:MOST_NAMED])

        return await self._in_thread(snapshot)

    async def reset(self, commit: str, tree: str) -> None:
        """Forget the last job. HEAD goes to `commit`, and the files become those of `tree`."""

        def reset() -> None:
            self._state.mkdir(parents=True, exist_ok=True)
            try:
                self._empty_tmp()
                self._show(commit, tree)
            except (OSError, UserError):  # a damaged index, say, or an old tree that `git gc` has pruned
                for folder in filter(None, (temporary_folder(self._state), self.path, self._state)):
                    remove_or_move(str(folder))
                self._state.mkdir(parents=True)
                self._checkout, self._extras = Checkout(self._source, str(self.path), f"{self._state}/index"), Extras()
                self._empty_tmp()
                self._show(commit, tree)

        await self._in_thread(reset)

    def _empty_tmp(self) -> None:
        if not temporary_folder(self._state):
            remove(f"{self._state}/tmp")
            # Not in the pool's folder, since the path of a unix socket may have only about 100 bytes.
            self.tmp = Path(tempfile.mkdtemp(prefix="gw-", dir=apart_from_shared())).resolve()
            os.symlink(self.tmp, self._state / "tmp")
        for name in os.listdir(self.tmp):
            remove(f"{self.tmp}/{name}")

    def _show(self, commit: str, tree: str) -> None:
        self._checkout.reset(commit, tree, self._extras.made)
        self.commit = commit
        descriptor = os.open(f"{self._state}/base", os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, f"{commit} {tree}\n".encode())  # always as long as what it overwrites
        finally:
            os.close(descriptor)
        if self.prepared and self._tampered():
            self._remember(replace(self._extras, prepared=""))

    def _tampered(self) -> list[str]:
        return [path for path, known in self._extras.made.items() if stamp(f"{self.path}/{path}") != known]

    async def mark_prepared(self, key: str) -> None:
        """Set-up has run: keep the untracked files that are here now, and put back the tracked ones."""

        def mark() -> None:
            copied = self._extras.copied
            paths = set(made_by_setup(self._checkout, self._extras.made)).difference(copied)
            self._checkout.reset(self.commit, self.tree, paths.union(copied))
            made = {path: stamp(f"{self.path}/{path}") for path in paths}
            self._remember(Extras(key, made, copied))

        await self._in_thread(mark)

    def _remember(self, extras: Extras) -> None:
        if extras != self._extras:
            # The standard library's JSON, unlike msgspec's, can hold file names that are not UTF-8.
            store(self._state / "extras", json.dumps(msgspec.structs.asdict(extras)).encode())
            self._extras = extras

    def copy_in(self, source_root: Path, patterns: Sequence[str]) -> None:
        """Copy the untracked files and folders that match, for this use of the workspace."""
        trees, objects = self._source.trees, self._source.objects
        files = [path for path in copied_files(source_root, patterns) if not trees.entry(self.tree, path)]
        # A link or a file in the way would send the copy elsewhere.
        files = [path for path in files if all(map(self._can_hold, reversed(list(parents(path)))))]
        sized = [path for path in files if 0 < (source_root / path).stat().st_size < LARGE]
        ids = {path: objects.id_of("blob", (source_root / path).read_bytes()) for path in sized}
        copied = self._extras.copied | dict.fromkeys(files, "") | ids
        made = {path: known for path, known in self._extras.made.items() if path not in copied}
        self._remember(replace(self._extras, made=made, copied=copied))
        for path in files:
            (self.path / path).parent.mkdir(parents=True, exist_ok=True)
            remove(f"{self.path}/{path}")
            shutil.copy(source_root / path, self.path / path)

    def _can_hold(self, folder: str) -> bool:
        status = look(f"{self.path}/{folder}")
        return not status or is_folder(status)


def copied_files(root: Path, patterns: Sequence[str]) -> list[str]:
    """The files that `copy` means. Tracked ones are left out, or a file that a task deleted would come back."""
    tops: set[str] = set()
    for pattern in filter(None, patterns):
        if ".." in Path(pattern).parts or os.path.isabs(pattern):
            raise UserError(f"copy = {pattern!r} is outside the repository.", "Give a path from the repository's root.")
        tops.update([pattern], glob.glob(pattern, root_dir=root, recursive=True, include_hidden=True))
    found = (
        path.relative_to(root) for top in tops for path in (root / top, *(root / top).rglob("*")) if path.is_file()
    )
    files = {str(path) for path in found if not {".git", ".goalward"} & set(path.parts)}
    if files and (root / ".git").exists():
        files.difference_update(fields(run_git(["ls-files", "-z"], root)))
    return sorted(files)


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
