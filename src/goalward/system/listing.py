"""The content of one git tree.

One version of a folder is nearly the next, so a listing is cut into pages that versions share. Editing, comparing
and searching then touch only the pages that differ, even in a folder of ten thousand files.
"""

import os
import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter
from typing import NamedTuple, Self

from msgspec import Struct

FOLDER, FILE, PROGRAM, LINK, SUBMODULE = "40000", "100644", "100755", "120000", "160000"
MODES = {mode.encode(): mode for mode in (FOLDER, PROGRAM, LINK, SUBMODULE)}
PAGE = 64  # entries at most


class Entry(NamedTuple):
    mode: str
    id: str


class Page(Struct, eq=False):
    first: bytes  # what git sorts its first entry by
    entries: dict[str, Entry]
    data: bytes  # its part of the tree object
    found: dict[frozenset[str], dict[str, Entry]] = {}  # what `Trees.find` has found in and below it


class Listing:
    def __init__(self, pages: Iterable[Page] = ()) -> None:
        self.pages = tuple(pages)

    @classmethod
    def decode(cls, data: bytes, id_size: int) -> Self:
        rows = re.findall(rb"(?s)0*(\d+) ([^\0]+)\0(.{%d})" % id_size, data)
        return cls(_paged({os.fsdecode(name): Entry(MODES.get(mode, FILE), id.hex()) for mode, name, id in rows}))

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
        return next((entry for at in self._places(name) if (entry := self.pages[at].entries.get(name))), None)

    def _places(self, name: str) -> tuple[int, int]:
        """The page on which a file of this name belongs, and the one for a folder."""
        raw, first = os.fsencode(name), attrgetter("first")
        return bisect(self.pages, raw, 1, key=first) - 1, bisect(self.pages, raw + b"/", 1, key=first) - 1

    def edited(self, edits: Mapping[str, Entry | None]) -> "Listing":
        """With these entries set or, for None, removed."""
        pages, opened = list(self.pages), dict[int, dict[str, Entry]]()
        for name, entry in edits.items():
            as_file, as_folder = self._places(name)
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


def _paged(entries: Mapping[str, Entry]) -> Iterator[Page]:
    names = {os.fsencode(f"{name}/" if entry.mode == FOLDER else name): name for name, entry in entries.items()}
    keys, count = sorted(names), -(-len(names) // PAGE)
    for number in range(count):
        own = keys[number * len(keys) // count : (number + 1) * len(keys) // count]
        page = {names[key]: entries[names[key]] for key in own}
        rows = zip(own, page.values(), strict=True)
        data = [b"%s %s\0%s" % (mode.encode(), key.rstrip(b"/"), bytes.fromhex(id)) for key, (mode, id) in rows]
        yield Page(own[0], page, b"".join(data))
