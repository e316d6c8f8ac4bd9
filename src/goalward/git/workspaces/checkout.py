"""A folder that holds a tree: finding where it has come to differ, and making it hold another."""

import os
import shutil
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from goalward.git.command import BULK_SECONDS, GitError, GitTimeout, fields, run_git
from goalward.git.plumbing import FOLDER, Entry
from goalward.git.trees import is_file, parents
from goalward.git.workspaces import dotgit
from goalward.git.workspaces.source import Source
from goalward.languages import files
from goalward.system.disk import is_folder, look, remove


class Names(NamedTuple):
    """How the names in a folder differ from those in a tree. Each path stands for all that is below it."""

    untracked: list[str]  # these include whatever has taken the place of a tracked folder
    missing: list[str]


class Module(NamedTuple):
    """A submodule in a checkout. One that the user lacks has no commit, and is an empty folder."""

    path: str
    checkout: "Checkout"
    commit: str


class Checkout:
    """A folder, the tree that it was given, and a private index of that tree which no job can reach."""

    def __init__(self, source: Source, root: str, index: str, tree: str = "") -> None:
        self.source = source
        self.trees = source.trees
        self.root = root
        self.index = index
        self.tree = tree
        self._modules: dict[str, Checkout] = {}

    def git(self, *args: str, input: bytes = b"", index: str = "", env: Mapping[str, str] | None = None) -> list[str]:
        """Run git on these files with the user's settings, and return its `-z` output. It ignores the job's `.git`."""
        plumbing = self.source.plumbing
        index = index or self.index
        with suppress(FileNotFoundError):
            os.unlink(f"{index}.lock")  # only a killed git leaves it, as one call runs at a time
        env = {**plumbing.env, "GIT_WORK_TREE": self.root, "GIT_INDEX_FILE": index, **(env or {})}
        return fields(run_git(args, self.root, input, env, BULK_SECONDS, plumbing.lock))

    def compare_names(self) -> Names:
        """Compare the names in each tracked folder with the tree's.

        `git ls-files --others` would not do: it passes over pipes, every `.git`, and folders that a job has locked.
        """
        names = Names([], [])
        pending = [("", self.tree)]
        while pending:
            prefix, tree = pending.pop()
            tracked = self.trees.listing(tree)
            present = _names_in(f"{self.root}/{prefix}")
            names.untracked.extend(prefix + name for name in present.difference(tracked))
            for name, entry in tracked.items():
                if name not in present:
                    names.missing.append(prefix + name)
                elif is_file(entry):
                    continue
                elif not is_folder(look(f"{self.root}/{prefix}{name}")):
                    names.untracked.append(prefix + name)
                elif entry.mode == FOLDER:
                    pending.append((f"{prefix}{name}/", entry.id))
        return names

    def untracked(self) -> list[str]:
        """The outermost paths that the tree does not have, other than the job's `.git`."""
        return sorted(set(self.compare_names().untracked) - {".git"})

    def touched_files(self) -> list[str]:
        """The tracked files that may have changed since git wrote them."""
        compare = ("diff-files", "-z", "--name-only", "--ignore-submodules")
        if os.path.exists(self.index):
            try:
                return self.git(*compare)
            except GitTimeout:
                raise
            except GitError:  # a power cut can damage the index
                remove(self.index)
        self.git("read-tree", self.trees.id(self.tree))
        self.git("update-index", "-q", "--ignore-submodules", "--refresh")
        return self.git(*compare)

    def modules(self) -> Iterator[Module]:
        for path, commit in self.source.submodules(self.tree).items():
            source = self.source.module(self.tree, path)
            if not source or not source.plumbing.info(f"{commit}^{{commit}}"):
                source = self.source
                commit = ""
            if path not in self._modules or self._modules[path].source is not source:
                index = f"{self.index}-{zlib.crc32(os.fsencode(path)):x}"
                self._modules[path] = Checkout(source, f"{self.root}/{path}", index, source.trees.id(commit))
            yield Module(path, self._modules[path], commit)

    def reset(self, commit: str, tree: str, keep: Collection[str] = ()) -> None:
        """Hold exactly `tree`, and of anything else only the paths in `keep` and the caches that cannot mislead.

        The job's `.git` is made anew, with HEAD at `commit`. A path in `keep` that ends in a slash keeps a folder
        without its content.
        """
        if not is_folder(look(self.root)):
            remove(self.root)
            os.makedirs(self.root)
        if self.source.attributes(tree) != self.source.attributes(self.tree):
            remove(self.index)  # so that git writes every file again, by the new rules
        self.tree = tree
        holders = {folder for path in keep for folder in parents(path)}
        for path in self.compare_names().untracked:
            self._clear(path, keep, holders)
        self.git("-c", "checkout.workers=0", "read-tree", "--reset", "-u", tree)
        if commit:
            self._give_dotgit(commit)
        for module in self.modules():
            module.checkout.reset(module.commit, module.checkout.trees.id(module.commit), below(module.path, keep))

    def _clear(self, path: str, keep: Collection[str], holders: Collection[str]) -> None:
        """Remove an untracked path, except for what is to be kept at or below it."""
        if path in keep and not self.trees.entry(self.tree, path):
            return
        full_path = f"{self.root}/{path}"
        if not is_folder(look(full_path)):
            remove(full_path)
        elif path in holders:
            for name in os.listdir(full_path):
                self._clear(f"{path}/{name}", keep, holders)
        elif not self.is_reusable_build(path):
            remove(full_path)

    def is_reusable_build(self, path: str) -> bool:
        """Whether this is a build folder that may stay, since its tool notices every file that git has rewritten."""
        return files.is_reusable_build(path, lambda other: self.entry(other) is not None)

    def entry(self, path: str) -> Entry | None:
        """What the tree has at `path`."""
        return self.trees.entry(self.tree, path)

    def _give_dotgit(self, commit: str) -> None:
        """Make the job's `.git`, in which whatever the tree adds to `commit` shows as uncommitted changes."""
        dotgit.rebuild(self.root, self.source.template, commit)
        jobs_index = f"{self.root}/.git/index"
        shutil.copy2(self.index, jobs_index)  # with its time, by which git knows which entries are too new to trust
        if self.trees.id(commit) != self.tree:
            self.git("read-tree", "--reset", commit, index=jobs_index)


def _names_in(folder: str) -> set[str]:
    """The names in a folder, after removing any pipe that git would try to read there."""
    names = set(os.listdir(folder))
    for name in names & {".gitignore", ".gitattributes"}:
        if not look(f"{folder}/{name}"):
            names.remove(name)
    return names


def below(folder: str, paths: Iterable[str]) -> set[str]:
    """Those of the paths that are in `folder`, relative to it."""
    prefix = f"{folder}/"
    return {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}
