"""Looking into trees, comparing them and editing them, by path and without a checkout."""

import re
import threading
from collections.abc import Callable, Container, Iterator, Mapping, Sized
from functools import cached_property, lru_cache
from typing import TypeVar, cast

from cachetools import LRUCache, cached

from goalward.git.command import MissingObject
from goalward.git.plumbing import FOLDER, SUBMODULE, Change, Entry, Plumbing

Question = TypeVar("Question", bound=Callable[..., Sized])

# Names that git refuses to check out, since some file system would take them for `.git` or for another folder.
FORBIDDEN = re.compile(r"(?is)\.{0,2}|(.*\\)?(\.git|git~1)[. ]*([:\\].*)?")
OBJECT_ID = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")


def parents(path: str) -> Iterator[str]:
    """The folders that hold `path`, innermost first, without the root."""
    while "/" in path:
        path = path.rpartition("/")[0]
        yield path


def subtree(entry: Entry | None) -> str:
    """The id of a folder's tree, or "" if the entry is no folder."""
    if entry and entry.mode == FOLDER:
        return entry.id
    return ""


def is_file(entry: Entry) -> bool:
    """Whether the entry has a blob, as a symbolic link does too."""
    return entry.mode not in (FOLDER, SUBMODULE)


class Trees:
    """The trees of one repository. Wherever a tree is expected a commit or a ref will do, and "" is the empty tree.

    An object never changes, so the answers for ids are remembered.
    """

    def __init__(self, plumbing: Plumbing) -> None:
        self._plumbing = plumbing
        self._tree_of_id = lru_cache(10_000)(self._look_up)
        self._read = _remembering(plumbing.read_tree, 200_000)
        self._diff = _remembering(plumbing.diff, 50_000)
        self._cached_search = _remembering(self._search, 100_000)

    @cached_property
    def empty(self) -> str:
        """The id of the tree that has no entries."""
        return self._plumbing.write_tree({})

    def id(self, name: str) -> str:
        """The id of the tree that a commit, a ref or a tree stands for."""
        if not name:
            return self.empty
        if OBJECT_ID.fullmatch(name):
            return self._tree_of_id(name)
        return self._look_up(name)

    def _look_up(self, name: str) -> str:
        found = self._plumbing.info(f"{name}^{{tree}}")
        if not found:
            raise MissingObject(name)
        return found.id

    def listing(self, tree_id: str) -> Mapping[str, Entry]:
        """The entries of one folder by name. Only a tree's own id, or "", will do here."""
        if not tree_id:
            return {}
        return self._read(tree_id)

    def entry(self, tree: str, path: str) -> Entry | None:
        entry: Entry | None = Entry(FOLDER, self.id(tree))
        for name in path.split("/"):
            entry = self.listing(subtree(entry)).get(name)
        return entry

    def files(self, tree: str) -> list[str]:
        """The paths of all files and submodules."""
        return list(self.files_under("", Entry(FOLDER, self.id(tree))))

    def files_under(self, path: str, entry: Entry) -> Iterator[str]:
        """The paths of the files and submodules that the entry at `path` is or holds."""
        if entry.mode != FOLDER:
            yield path
            return
        for name, inner in self.listing(entry.id).items():
            yield from self.files_under(f"{path}/{name}".removeprefix("/"), inner)

    def find(self, tree: str, names: Container[str]) -> Mapping[str, Entry]:
        """Every file with one of these names, and every submodule, by path. `names` has to be hashable."""
        return self._cached_search(self.id(tree), names)

    def _search(self, tree_id: str, names: Container[str]) -> dict[str, Entry]:
        found = {}
        for name, entry in self.listing(tree_id).items():
            if entry.mode == FOLDER:
                for path, inner in self._cached_search(entry.id, names).items():
                    found[f"{name}/{path}"] = inner
            elif name in names or entry.mode == SUBMODULE:
                found[name] = entry
        return found

    def changes(self, old: str, new: str) -> list[Change]:
        """The files that differ, sorted by path."""
        changes = self._diff(self.id(old), self.id(new))
        return sorted(changes, key=lambda change: change.path)

    def edit(self, tree: str, edits: Mapping[str, Entry | None]) -> str:
        """The tree with these entries set or, for None, removed. What is set replaces whatever is in its way."""
        return self._edit(self.id(tree), edits) or self.empty

    def _edit(self, tree_id: str, edits: Mapping[str, Entry | None]) -> str:
        """Edit one folder and those below it. Returns "" if nothing is left in it."""
        entries = dict(self.listing(tree_id))
        by_folder: dict[str, dict[str, Entry | None]] = {}
        for path, entry in edits.items():
            name, _, rest = path.partition("/")
            if rest:
                by_folder.setdefault(name, {})[rest] = entry
            elif entry:
                entries[name] = entry
            else:
                entries.pop(name, None)
        for name, inner_edits in by_folder.items():
            old_folder = subtree(entries.get(name))
            new_folder = self._edit(old_folder, inner_edits)
            if new_folder:
                entries[name] = Entry(FOLDER, new_folder)
            elif old_folder:
                del entries[name]
        if not entries:
            return ""
        return self._plumbing.write_tree(entries)


def _remembering(question: Question, most_items: int) -> Question:
    """The function, with a cache of its latest answers that holds at most so many of their items in all."""
    cache: LRUCache[object, Sized] = LRUCache(most_items, getsizeof=lambda answer: len(answer) + 1)
    return cast(Question, cached(cache, lock=threading.Lock())(question))
