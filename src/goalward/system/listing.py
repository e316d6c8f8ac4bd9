"""The content of one git tree.

One version of a folder is nearly the next, so a listing is cut into pages that versions share. Editing, comparing
and searching then touch only the pages that differ, even in a folder of ten thousand files.
"""

import os
import re
from bisect import bisect
from collections.abc import Container, Iterable, Iterator, Mapping
from operator import attrgetter
from typing import NamedTuple, Self, TypeVar

from msgspec import Struct

FOLDER, FILE, PROGRAM, LINK, SUBMODULE = "40000", "100644", "100755", "120000", "160000"
MODES = {mode.encode(): mode for mode in (FOLDER, PROGRAM, LINK, SUBMODULE)}
PAGE = 64  # entries at most
FIRST = attrgetter("first")
T = TypeVar("T")


class Entry(NamedTuple):
    mode: str
    id: str


class Page(Struct, eq=False):
    first: bytes  # what git sorts its first entry by
    entries: dict[str, Entry]
    data: bytes  # its part of the tree object
    found: dict[Container[str], dict[str, Entry]] = {}  # what `Trees.find` has found in and below it


class Listing:
    def __init__(self, pages: Iterable[Page] = ()) -> None:
        self.pages = tuple(pages)

    @classmethod
    def decode(cls, data: bytes, id_size: int) -> Self:
        rows, pages = re.findall(rb"(?s)(0*(\d+) ([^\0]+)\0(.{%d}))" % id_size, data), []
        for part in _parts(rows):
            entries = {os.fsdecode(name): Entry(MODES.get(mode, FILE), id.hex()) for _, mode, name, id in part}
            pages.append(Page(_key(next(iter(entries.items()))), entries, b"".join([row[0] for row in part])))
        return cls(pages)

    def encode(self) -> bytes:
        return b"".join([page.data for page in self.pages])

    def __iter__(self) -> Iterator[str]:
        return (name for page in self.pages for name in page.entries)

    def items(self) -> Iterator[tuple[str, Entry]]:
        """In git's order."""
        return (item for page in self.pages for item in page.entries.items())

    def get(self, name: str) -> Entry | None:
        if len(self.pages) < 2:
            return self.pages[0].entries.get(name) if self.pages else None
        return self.pages[self._place(name)].entries.get(name) or self.pages[self._place(f"{name}/")].entries.get(name)

    def _place(self, key: str) -> int:
        """The page on which a name belongs. Git sorts a folder as if its name ended in a slash."""
        return bisect(self.pages, os.fsencode(key), 1, key=FIRST) - 1

    def edited(self, edits: Mapping[str, Entry | None]) -> "Listing":
        """With these entries set or, for None, removed."""
        pages, opened = list(self.pages), dict[int, dict[str, Entry]]()
        for name, entry in edits.items():
            as_file, as_folder = self._place(name), self._place(f"{name}/")
            for at in (as_file, as_folder):
                if at not in opened:
                    opened[at] = dict(pages[at].entries) if pages else {}
                opened[at].pop(name, None)
            if entry:
                opened[as_folder if entry.mode == FOLDER else as_file][name] = entry
        for at in sorted(opened, reverse=True):
            pages[at : at + 1] = _paged(opened[at])
        return Listing(pages)

    def without(self, other: "Listing") -> dict[str, Entry]:
        """The entries on the pages that `other` does not share."""
        return {name: entry for page in {*self.pages}.difference(other.pages) for name, entry in page.entries.items()}


def _key(item: tuple[str, Entry]) -> bytes:
    name, entry = item
    return os.fsencode(f"{name}/" if entry.mode == FOLDER else name)


def _parts(rows: list[T]) -> Iterator[list[T]]:
    """Of equal size, so that adding to a full page does not leave a page of one."""
    count = -(-len(rows) // PAGE)
    return (rows[number * len(rows) // count : (number + 1) * len(rows) // count] for number in range(count))


def _paged(entries: Mapping[str, Entry]) -> Iterator[Page]:
    for part in _parts(sorted(entries.items(), key=_key)):
        rows = [b"%s\0%s" % (os.fsencode(f"{mode} {name}"), bytes.fromhex(id)) for name, (mode, id) in part]
        yield Page(_key(part[0]), dict(part), b"".join(rows))
