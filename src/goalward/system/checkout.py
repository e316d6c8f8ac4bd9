"""A folder that holds a tree: finding where it has come to differ, and making it hold another.

Both start from the *suspects*: paths that may differ from the tree, each standing for all that is below it. The watcher
names them when it can; otherwise a scan does. Everything after that is the same either way.
"""

import os
import stat
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from goalward.system import dotgit
from goalward.system.disk import content, is_cache, is_folder, look, remove, walk
from goalward.system.listing import FOLDER, LINK, PROGRAM, SUBMODULE, Entry
from goalward.system.objects import create
from goalward.system.repo import GitError, fields, run_git
from goalward.system.source import Source
from goalward.system.trees import FORBIDDEN, parents, subtree
from goalward.system.watch import Touched

MOST_WRITES = 300  # git is quicker at more files than this


class Checkout:
    def __init__(self, source: Source, root: str, index: str, tree: str = "") -> None:
        self.source, self.trees, self.root, self.tree = source, source.trees, root, tree
        # Only a record of file times for scans. It may lag behind the tree, which merely makes more paths suspect.
        self.index = index
        self._touched = Touched(root)
        self._dotgit = dotgit.DotGit(root, self.trees)
        self._modules: dict[str, Checkout] = {}
        self._spared: set[str] = set()  # the build caches that the last reset left

    def git(self, *args: str, input: bytes = b"", index: str = "", own_objects: bool = False) -> list[str]:
        """Run git on these files with the user's settings. Of the folder's own `.git` it sees at most the objects."""
        objects, index = self.source.objects, index or self.index
        with suppress(FileNotFoundError):
            os.unlink(f"{index}.lock")  # only a killed git leaves it, as one call runs at a time
        env = objects.env | {"GIT_WORK_TREE": self.root, "GIT_INDEX_FILE": index}
        if own_objects:  # a job may have left anything there, even a pipe that git would wait on
            env["GIT_OBJECT_DIRECTORY"] = f"{self.root}/.git/objects"
        return fields(run_git(args, self.root, input, env, 60 if own_objects else None, objects.lock))

    def suspects(self, also: Iterable[str] = ()) -> list[str]:
        """None of them is below another, and every folder above one is a real folder that the tree has.

        Only the tree's folders are watched, so the untracked paths that outlive a reset are given as `also`.
        """
        paths = self.source.watcher.read(self._touched)
        if paths is None or any(self._has_other_names(path) for path in _outermost(paths)):
            paths = self._scan()
        paths.update(self._spared, (path.rstrip("/") for path in also))
        for path in list(paths):
            paths.update(folder for folder in parents(path) if not subtree(self.trees.entry(self.tree, folder)))
        return _outermost(paths)

    def _has_other_names(self, top: str) -> bool:
        """A write through a hard link is reported for that name only."""
        found = walk(self.root, top, lambda path: not is_cache(f"{self.root}/{path}", True) and path != ".git")
        return any(status.st_nlink > 1 and stat.S_ISREG(status.st_mode) for _, status in found)

    def _scan(self) -> set[str]:
        found, pending = {".git"}, [("", self.tree)]
        while pending:
            prefix, tree = pending.pop()
            tracked = dict(self.trees.listing(tree).items())
            names = os.listdir(f"{self.root}/{prefix}")
            found.update(prefix + name for name in tracked.keys() ^ names)
            for name in tracked.keys() & names:
                entry, status = tracked[name], look(f"{self.root}/{prefix}{name}")
                if not status or not _same_kind(entry, status.st_mode):
                    found.add(prefix + name)
                elif entry.mode == FOLDER:
                    pending.append((f"{prefix}{name}/", entry.id))
        if self.tree:
            compare = ("diff-index", "-z", "--name-only", "--ignore-submodules", self.tree, "--")
            try:
                found.update(self.git(*compare))
            except GitError:  # a power cut can damage the index, and without one every file is a suspect
                remove(self.index)
                found.update(self.git(*compare))
        return found

    def modules(self) -> Iterator[tuple[str, "Checkout", str]]:
        """The path, checkout and commit of each submodule. One that the user lacks is an empty folder."""
        for path, entry in self.source.submodules(self.tree).items():
            source, commit = self.source.module(self.tree, path), entry.id
            if not source or not source.objects.info(f"{commit}^{{commit}}"):
                source, commit = self.source, ""
            if path not in self._modules or self._modules[path].source is not source:
                index = f"{self.index}-{zlib.crc32(os.fsencode(path)):x}"
                self._modules[path] = Checkout(source, f"{self.root}/{path}", index, commit and source.trees.id(commit))
            yield path, self._modules[path], commit

    def reset(self, commit: str, tree: str, keep: Collection[str] = ()) -> None:
        """Hold exactly `tree`, and of anything else only the paths in `keep` and the caches that cannot mislead.

        A path in `keep` that ends in a slash keeps the folder without its content.
        """
        if not is_folder(look(self.root)):
            remove(self.root)
            os.makedirs(self.root)
            self._touched.paths = None
        new = self._touched.paths is None and not os.listdir(self.root)
        suspects = [".git", *self.trees.listing(tree)] if new else self.suspects(keep)
        watched = not new and self._touched.paths is not None
        self._touched.paths = None  # until the end, in case that is never reached
        holders = {folder for path in keep for folder in parents(path)}
        self._spared.clear()
        for path in suspects:
            self._clear(path, keep, holders)
        moved = [] if new else self._make_way(tree, keep, holders)
        tops = _outermost({*suspects, *moved})
        entries = [item for top in tops for item in self.trees.walk(top, self.trees.entry(tree, top))]
        self.tree = tree
        self._write(entries, watched)
        if commit:
            if ".git" in suspects:
                self._dotgit.rebuild(self.source.template)
            self._dotgit.point(commit, tree)
        for path, module, pinned in self.modules():
            module.reset(pinned, pinned and module.trees.id(pinned), below(path, keep))
        everything = entries if watched or new else self.trees.walk("", Entry(FOLDER, tree))
        folders = {"", *(path for path, entry in everything if entry.mode == FOLDER)}
        # git removes a folder that it has emptied, and with it the watch, even if it is about to fill it again.
        folders.update(folder for top in tops for folder in parents(top) if self.trees.entry(tree, folder))
        folders.update(dotgit.FOLDERS if commit and ".git" in suspects else ())
        self.source.watcher.restart(self._touched, folders)

    def is_safe_cache(self, path: str) -> bool:
        """Cargo goes by the times of the files that it read, and every file that we write is new."""
        folder, slash, name = path.rpartition("/")
        return name == "target" and bool(self.trees.entry(self.tree, f"{folder}{slash}Cargo.toml"))

    def _clear(self, path: str, keep: Collection[str], holders: Collection[str]) -> None:
        full = f"{self.root}/{path}"
        entry = self.trees.entry(self.tree, path)
        folder = is_folder(look(full))
        if not entry and path in keep:
            return
        if not entry and folder and self.is_safe_cache(path):
            self._spared.add(path)
        elif not folder or path not in holders or (entry and entry.mode not in (FOLDER, SUBMODULE)):
            remove(full)
        elif not entry or entry.mode == FOLDER:
            for name in os.listdir(full):
                self._clear(f"{path}/{name}", keep, holders)

    def _make_way(self, tree: str, keep: Collection[str], holders: Collection[str]) -> list[str]:
        """Remove what the next tree has differently, kept or not, and return those paths."""
        paths = []
        for path, _, _ in self.trees.differences(self.tree, tree):
            remove(f"{self.root}/{path}")
            paths.append(path)
        for path in paths[:]:
            folder, slash, name = path.rpartition("/")
            if name == ".gitattributes" and (self.source.converts(tree) or self.source.converts(self.tree)):
                inside = subtree(self.trees.entry(tree, folder)) if folder else tree
                for sibling in self.trees.listing(inside):
                    self._clear(folder + slash + sibling, keep, holders)
                    paths.append(folder + slash + sibling)
        return paths

    def _write(self, entries: list[tuple[str, Entry]], watched: bool) -> None:
        if not self.tree or (watched and not entries):
            return
        odd = (FORBIDDEN.fullmatch(path.rpartition("/")[2]) or "//" in path for path, _ in entries)
        if not watched or len(entries) > MOST_WRITES or any(odd) or self.source.converts(self.tree):
            self.git("-c", "checkout.workers=0", "read-tree", "--reset", "-u", self.tree)
            self._dotgit.learn(self.tree, content(self.index))
            return
        self._dotgit.forget(path for path, _ in entries)
        for path, entry in entries:
            full = f"{self.root}/{path}"
            if entry.mode in (FOLDER, SUBMODULE):
                os.makedirs(full, exist_ok=True)
            elif entry.mode == LINK:
                os.symlink(self.source.objects.read(entry.id), os.fsencode(full))
            else:
                create(full, self.source.objects.read(entry.id), 0o777 if entry.mode == PROGRAM else 0o666)


def below(folder: str, paths: Iterable[str]) -> set[str]:
    """Those of the paths that are in `folder`, relative to it."""
    return {path[len(folder) + 1 :] for path in paths if path.startswith(f"{folder}/")}


def _outermost(paths: set[str]) -> list[str]:
    return sorted(path for path in paths if paths.isdisjoint(parents(path)))


def _same_kind(entry: Entry, mode: int) -> bool:
    if entry.mode in (FOLDER, SUBMODULE):
        return stat.S_ISDIR(mode)
    return stat.S_ISLNK(mode) if entry.mode == LINK else stat.S_ISREG(mode) and bool(mode & stat.S_IWUSR)
