"""Work on commits, trees and refs that needs no checkout.

What is answered from memory or by a running git is done on the spot; what starts a process or may wait, in a thread.
"""

import asyncio
import os
import time
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from subprocess import PIPE
from typing import IO, Literal

from msgspec import Struct

from goalward.system.listing import FILE, FOLDER, SUBMODULE, Entry
from goalward.system.objects import Child, Objects
from goalward.system.repo import SIGNING_SECONDS, GitError, Repo, enabled, fields, run_git
from goalward.system.spares import Spares
from goalward.system.trees import FORBIDDEN, Trees, parents, subtree

NOBODY = "goalward <goalward@localhost>"
OUR_REFS = ("refs/goalward/", "refs/heads/goalward/")
STALE_SECONDS = 2  # a living git holds a ref's lock for milliseconds


class Change(Struct, frozen=True):
    path: str
    kind: Literal["added", "modified", "deleted"]
    old: str  # blob ids (a submodule's are commits), or "" where there is no file
    new: str
    mode: str  # such as "100644": the new one or, for a deletion, the old one


class Combined(Struct, frozen=True):
    tree: str
    conflicts: tuple[str, ...] = ()


class Git:
    def __init__(self, repo: Repo, scratch: Path, lock_fd: int | None = None) -> None:
        self.repo, self.scratch = repo, scratch
        spares = None if lock_fd is None else Spares(repo.git_dir, scratch / "objects")
        self.objects = objects = Objects(repo.git_dir, lock_fd, spares)
        self.trees = Trees(objects)
        command = ("update-ref", "--no-deref", "-m", "goalward", "-z", "--stdin")
        self._refs = Child(lambda: objects.spawn(*command, stderr=PIPE, inherit=objects.lock))

    def close(self) -> None:
        self._refs.close()
        self.objects.close()

    async def tree_of(self, commit: str) -> str:
        return self.trees.id(commit)

    def resolve(self, ref: str) -> tuple[str, str] | None:
        """The commit and the tree that `ref` names."""
        found = self.objects.info(f"{ref}^{{commit}}")
        return found and (found[0], self.trees.id(found[0]))

    async def read(self, tree: str, path: str) -> bytes | None:
        entry = self.trees.entry(tree, path)
        return self.objects.read(entry.id) if entry and entry.mode not in (FOLDER, SUBMODULE) else None

    async def files(self, tree: str) -> list[str]:
        return list(self.trees.files("", Entry(FOLDER, tree)))

    async def find(self, tree: str, names: Container[str]) -> dict[str, str]:
        """The blob id of every file with one of these names, by path."""
        found = self.trees.find(self.trees.id(tree), names)
        return {path: entry.id for path, entry in found.items() if entry.mode != SUBMODULE}

    async def message(self, commit: str) -> str:
        return self.objects.read(f"{commit}^{{commit}}").partition(b"\n\n")[2].decode(errors="replace")

    async def blob(self, id: str) -> bytes:
        """The content for an id in a `Change`. It is empty for "" and for a submodule's commit."""
        return self.objects.read(id) if await self.size(id) else b""

    async def size(self, id: str) -> int:
        found = id and self.objects.info(id)
        return found[2] if found and found[1] == "blob" else 0

    async def changes(self, old: str, new: str) -> list[Change]:
        changes = []
        for path, (was, now) in sorted(self.trees.changes(old, new).items()):
            if now:
                changes.append(Change(path, "modified" if was else "added", was.id if was else "", now.id, now.mode))
            elif was:
                changes.append(Change(path, "deleted", was.id, "", was.mode))
        return changes

    async def diff(self, old: str, new: str, paths: Sequence[str] = (), limit: int = 200_000) -> str:
        """A patch for people to read, cut short after `limit` bytes."""

        def patch() -> bytes:
            options = ("-r", "-p", "-M", "--no-ext-diff", "--no-textconv", "--no-color")
            trees = self.trees.id(old), self.trees.id(new)
            with self.objects.spawn("--literal-pathspecs", "diff-tree", *options, *trees, "--", *paths) as process:
                assert process.stdout
                output = process.stdout.read(limit + 1)
            if process.returncode and len(output) <= limit:
                raise GitError(f"git could not compare {old} with {new}.", "Check the repository with: git fsck")
            return output

        output = await asyncio.to_thread(patch)
        return output[:limit].decode(errors="replace") + ("\n[the rest is left out]\n" if len(output) > limit else "")

    async def edit(self, tree: str, files: Mapping[str, bytes | None], like: str = "") -> str:
        """The tree with these files written or, for None, deleted. Modes come from `like`, else from `tree`."""
        edits: dict[str, Entry | None] = {}
        for path, content in files.items():
            if "\0" in path or any(FORBIDDEN.fullmatch(name) for name in path.split("/")):
                raise GitError(f"A repository cannot hold a file named {path!r}.")
            known = (self.trees.entry(source, path) for source in (like, tree))
            mode = next((entry.mode for entry in known if entry and entry.mode not in (FOLDER, SUBMODULE)), FILE)
            edits[path] = None if content is None else Entry(mode, self.objects.write("blob", content))
        return self.trees.edit(tree, edits)

    async def commit(self, tree: str, parents: Sequence[str], message: str, *, final: bool = False) -> str:
        """A commit on no branch. A final one is the user's, and is signed if theirs are."""
        tree = self.trees.id(tree)
        text = message.replace("\0", "").rstrip("\n").encode(errors="replace") + b"\n"
        if final and enabled(self.objects.config.get("commit.gpgsign")):
            args = ("commit-tree", "-S", *(word for parent in parents for word in ("-p", parent)), tree)
            signed = await asyncio.to_thread(self.objects.run, *args, input=text, timeout=SIGNING_SECONDS)
            return self.objects.keep(signed.strip())
        return self._commit(tree, parents, text, *(self._identity if final else ()))

    @cached_property
    def _identity(self) -> list[str]:
        return [self.objects.run("var", f"GIT_{role}_IDENT").rsplit(" ", 2)[0] for role in ("AUTHOR", "COMMITTER")]

    def _commit(
        self, tree: str, parents: Sequence[str], text: bytes, author: str = NOBODY, committer: str = NOBODY
    ) -> str:
        now = f"{int(time.time())} {time.strftime('%z')}"
        lines = [f"tree {tree}", *(f"parent {self.trees.commit_id(parent)}" for parent in dict.fromkeys(parents))]
        lines += [f"author {author} {now}", f"committer {committer} {now}", "", ""]
        commit = self.objects.write("commit", os.fsencode("\n".join(lines)) + text)
        self.trees.commits.put(commit, tree)
        return commit

    async def combine(self, base: str, ours: str, theirs: str) -> Combined:
        """`ours`, with the change from `base` to `theirs`. Where they conflict, the files hold markers."""
        base, ours, theirs = map(self.trees.id, (base, ours, theirs))
        if ours in (base, theirs) or theirs == base:
            return Combined(theirs if ours == base else ours)
        edits = {path: now for path, (_, now) in self.trees.changes(base, theirs).items()}
        if all(self._is_clear(path, base, ours, theirs) for path in edits):
            return Combined(self.trees.edit(ours, edits))
        merged = await asyncio.to_thread(self._merge, base, ours, theirs, tuple(edits))
        self.keep(ours, merged.tree)
        return merged

    def keep(self, old: str, new: str) -> None:
        """Keep safe from `git gc` what the tree `new`, which git itself has stored, adds to `old`."""
        for path in {each for file in self.trees.changes(old, new) for each in (file, *parents(file))}:
            if entry := self.trees.entry(new, path):
                self.objects.keep(entry.id)
        self.objects.keep(new)

    def _is_clear(self, path: str, base: str, ours: str, theirs: str) -> bool:
        """Whether `ours` left this file alone, and neither side moved or replaced a folder that both changed."""
        for folder in parents(path):
            was, mine, now = (self.trees.entry(tree, folder) for tree in (base, ours, theirs))
            if mine != was and not (subtree(mine) and subtree(now) and (subtree(was) or not was)):
                return False
        return self.trees.entry(ours, path) == self.trees.entry(base, path)

    def _merge(self, base: str, ours: str, theirs: str, changed: tuple[str, ...]) -> Combined:
        root = self._commit(base, (), b"base\n")  # before git 2.40, only ancestry can name the base
        sides = self._commit(ours, [root], b"ours\n"), self._commit(theirs, [root], b"theirs\n")
        # In the user's checkout, since that is where git reads the `merge` attributes.
        env = self.objects.env | {"GIT_WORK_TREE": str(self.repo.root), "GIT_INDEX_FILE": f"{self.scratch}/no-index"}
        args = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *sides)
        try:
            return Combined(fields(run_git(args, self.repo.root, env=env))[0])
        except GitError as error:
            if error.code != 1 or not error.output:
                raise
            tree, *conflicts = fields(error.output)
            return Combined(tree, tuple(conflicts) or changed)  # a folder that was split conflicts in no one file

    async def update_ref(self, ref: str, new: str, old: str | None = None) -> None:
        """Point `ref` at `new`, provided that it is at `old`, if that is given. "" means that it must not exist."""
        expected = "0" * len(new) if old == "" else old or ""
        await asyncio.to_thread(self._transact, ref, new, expected)

    def _transact(self, ref: str, new: str, expected: str) -> None:
        request = os.fsencode(f"start\0update {ref}\0{new}\0{expected}\0commit\0")
        for tries_left in (3, 2, 1, 0):
            try:
                self._refs.ask(request, _confirmed)
                return
            except GitError as error:
                killed = error.code < 0
                if killed and (self.objects.info(ref) or [""])[0] == new:
                    return
                if not tries_left or not (killed or ".lock" in error.cause):
                    raise
            if ref.startswith(OUR_REFS):
                self._outwait(f"{self.repo.git_dir}/{ref}.lock")

    def _outwait(self, lock: str) -> None:
        """Let a living git finish with this lock, or remove that of a dead one."""
        deadline = time.monotonic() + STALE_SECONDS
        with suppress(FileNotFoundError):
            while time.time() - os.stat(lock).st_mtime < STALE_SECONDS and time.monotonic() < deadline:
                time.sleep(0.05)
            os.unlink(lock)

    async def trailers(self, old: str, new: str) -> list[tuple[str, dict[str, str]]]:
        """The commits after `old` up to `new`, oldest first, each with its trailers."""
        options = ("--reverse", "--topo-order", "--no-commit-header", "--format=%x00%H%n%(trailers:only,unfold)")
        output = await self._run("-c", "trailer.separators=:", "rev-list", *options, f"{old}..{new}", "--")
        records = (record.strip().split("\n") for record in fields(output))
        return [(id, {k: v.strip() for k, _, v in (line.partition(":") for line in lines)}) for id, *lines in records]

    async def is_ancestor(self, a: str, b: str) -> bool:
        return await self.merge_base(a, b) == self.trees.commit_id(a)

    async def merge_base(self, a: str, b: str) -> str | None:
        try:
            return (await self._run("merge-base", a, b)).strip()
        except GitError as error:
            if error.code != 1:
                raise
            return None

    async def _run(self, *args: str) -> str:
        return await asyncio.to_thread(self.objects.run, *args)


def _confirmed(answers: IO[bytes]) -> None:
    if [answers.readline(), answers.readline()] != [b"start: ok\n", b"commit: ok\n"]:
        raise EOFError
