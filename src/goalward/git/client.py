"""`Git`, through which the engine works on commits, trees and refs. None of that needs a checkout."""

import asyncio
import tempfile
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress

from goalward.git.command import USUAL_SECONDS, GitError, MissingObject, fields, finish_git, start_git
from goalward.git.merging import Combined, Merger
from goalward.git.plumbing import FILE, Change, Entry, Plumbing
from goalward.git.refs import Refs
from goalward.git.repo import Repo
from goalward.git.trees import FORBIDDEN, Trees, is_file


class Git:
    """The user's repository, less their checkout. Wherever a tree is expected a commit will do.

    What a running git answers is done on the spot. What starts a process or may wait is done in a thread.
    """

    def __init__(self, repo: Repo, lock_fd: int | None = None, namespace: str = "") -> None:
        """`namespace`, such as `refs/goalward/NAME/kept`, is where refs may be made that keep work from `git gc`."""
        self.repo = repo
        self.plumbing = Plumbing(repo.git_dir, lock_fd)
        self.trees = Trees(self.plumbing)
        self.merger = Merger(self.plumbing, self.trees, repo.root)
        self._refs = Refs(self.plumbing)
        # A scratch goal's name starts with a dot, which git allows in no ref. Nothing of such a goal is worth keeping.
        self._namespace = "" if "/." in namespace else namespace
        self._pins: set[str] = set()

    def close(self) -> None:
        with suppress(GitError):  # a pin that stays does no harm, and goes when the goal is cleared
            self._refs.delete(self._pins)
        self._pins.clear()
        self._refs.close()
        self.plumbing.close()

    @property
    def config(self) -> Mapping[str, str]:
        """Git's settings, with sections and keys in lower case."""
        return self.plumbing.config

    # Reading

    async def tree_of(self, commit: str) -> str:
        return self.trees.id(commit)

    def resolve(self, ref: str) -> tuple[str, str] | None:
        """The commit and the tree that `ref` names."""
        return self.repo.resolve(ref)

    def has_file(self, tree: str, path: str) -> bool:
        entry = self.trees.entry(tree, path)
        return entry is not None and is_file(entry)

    async def read(self, tree: str, path: str) -> bytes | None:
        """The content of the file at `path`, if there is one."""
        entry = self.trees.entry(tree, path)
        if entry and is_file(entry):
            return self.plumbing.read(entry.id)
        return None

    async def files(self, tree: str) -> list[str]:
        """The paths of all files and submodules."""
        return self.trees.files(tree)

    async def find(self, tree: str, names: Container[str]) -> dict[str, str]:
        """The blob id of every file with one of these names, by path. `names` has to be hashable."""
        found = self.trees.find(tree, names)
        return {path: entry.id for path, entry in found.items() if is_file(entry)}

    async def message(self, commit: str) -> str:
        _, _, message = self.plumbing.read(f"{commit}^{{commit}}").partition(b"\n\n")
        return message.decode(errors="replace")

    async def blob(self, id: str) -> bytes:
        """The content for an id in a `Change`. It is empty for "" and for a submodule's commit."""
        if await self.size(id):
            return self.plumbing.read(id)
        return b""

    async def size(self, id: str) -> int:
        """The length of `blob(id)`."""
        if not id or id in self.plumbing.submodule_commits:
            return 0
        found = self.plumbing.info(id)
        if not found:
            raise MissingObject(id)
        return found.size

    async def changes(self, old: str, new: str) -> list[Change]:
        """The files that differ between two trees, sorted by path."""
        return self.trees.changes(old, new)

    async def diff(self, old: str, new: str, paths: Sequence[str] = (), limit: int = 200_000) -> str:
        """A patch for people to read, cut short after `limit` bytes."""
        patch = await asyncio.to_thread(self._patch, old, new, paths, limit + 1)
        text = patch[:limit].decode(errors="replace")
        if len(patch) > limit:
            text += "\n[the rest is left out]\n"
        return text

    def _patch(self, old: str, new: str, paths: Sequence[str], most_bytes: int) -> bytes:
        options = ["-r", "-p", "-M", "--no-ext-diff", "--no-textconv", "--no-color"]
        args = ["--literal-pathspecs", "diff-tree", *options, self.trees.id(old), self.trees.id(new), "--", *paths]
        with tempfile.TemporaryFile() as patch:  # it may be too large for memory
            process = start_git(args, self.repo.git_dir, self.plumbing.env, stdout=patch)
            finish_git(process, "diff-tree", None, USUAL_SECONDS)
            patch.seek(0)
            return patch.read(most_bytes)

    # History

    async def trailers(self, old: str, new: str) -> list[tuple[str, dict[str, str]]]:
        """The commits after `old` up to `new`, oldest first, each with its trailers."""
        options = ["--reverse", "--topo-order", "--no-commit-header", "--format=%x00%H%n%(trailers:only,unfold)"]
        args = ["-c", "trailer.separators=:", "rev-list", *options, f"{old}..{new}", "--"]
        commits = []
        for record in fields(await asyncio.to_thread(self.plumbing.run, *args)):
            commit, *lines = record.strip().split("\n")
            pairs = [line.partition(":") for line in lines]
            commits.append((commit, {key: value.strip() for key, _, value in pairs}))
        return commits

    async def is_ancestor(self, a: str, b: str) -> bool:
        return await asyncio.to_thread(self.repo.contains, b, a)

    async def merge_base(self, a: str, b: str) -> str | None:
        return await asyncio.to_thread(self.repo.ask, "--no-replace-objects", "merge-base", a, b)

    # Writing

    async def edit(self, tree: str, files: Mapping[str, bytes | None], like: str = "") -> str:
        """The tree with these files written or, for None, deleted. Modes come from `like`, else from `tree`."""
        edits: dict[str, Entry | None] = {}
        for path, content in files.items():
            if "\0" in path or any(FORBIDDEN.fullmatch(name) for name in path.split("/")):
                raise GitError(f"A repository cannot hold a file named {path!r}.")
            if content is None:
                edits[path] = None
            else:
                edits[path] = Entry(self._mode(path, [like, tree]), self.plumbing.write_blob(content))
        return self._pin(self.trees.edit(tree, edits))

    def _mode(self, path: str, trees: Sequence[str]) -> str:
        """The file's mode in the first of these trees that has it."""
        for tree in trees:
            entry = self.trees.entry(tree, path)
            if entry and is_file(entry):
                return entry.mode
        return FILE

    async def copy_files(self, tree: str, source: str, paths: Iterable[str]) -> str:
        """The tree, with these of its files as `source` has them. One that `source` lacks is deleted."""
        wanted = set(paths)
        edits = {change.path: change.entry for change in self.trees.changes(tree, source) if change.path in wanted}
        return self._pin(self.trees.edit(tree, edits))

    async def only(self, tree: str, paths: Iterable[str]) -> str:
        """A tree with nothing but these files of `tree`."""
        entries = {path: self.trees.entry(tree, path) for path in paths}
        return self._pin(self.trees.edit(self.trees.empty, entries))

    async def combine(self, base: str, ours: str, theirs: str) -> Combined:
        """`ours`, with the change from `base` to `theirs`. Where they conflict, the files hold markers."""
        combined = self.merger.without_conflict(base, ours, theirs)
        if not combined:
            combined = await asyncio.to_thread(self.merger.by_git, base, ours, theirs)
        self._pin(combined.tree)
        return combined

    async def commit(self, tree: str, parents: Sequence[str], message: str, *, final: bool = False) -> str:
        """Write a commit that is on no branch. A final one is the user's, and is signed if theirs are."""
        return await asyncio.to_thread(self.plumbing.write_commit, self.trees.id(tree), parents, message, final)

    async def update_ref(self, ref: str, new: str, old: str | None = None) -> None:
        """Point `ref` at `new`, provided that it is at `old`, if that is given. "" means that it must not exist."""
        await asyncio.to_thread(self._refs.update, ref, new, old)

    def set_aside(self, tree: str, parent: str) -> str:
        """Keep work that is no part of a candidate until the goal is cleared. Returns a commit that holds it."""
        commit = self.plumbing.write_commit(tree, [parent], "Work that was set aside")
        self.keep_aside(commit)
        return commit

    def keep_aside(self, commit: str) -> None:
        """Give a ref to a commit that `set_aside` made, here or on another machine."""
        if self._namespace:
            self._refs.update(f"{self._namespace}/set-aside/{commit}", commit)

    def _pin(self, tree: str) -> str:
        """Keep a tree from `git gc` until `close`, since a job may need it long before a commit holds it."""
        ref = f"{self._namespace}/pins/{tree}"
        if self._namespace and ref not in self._pins:
            self._refs.update(ref, tree)
            self._pins.add(ref)
        return tree
