"""Reading, comparing and editing git trees, at a cost that follows what differs rather than their size."""

import re
from collections.abc import Container, Iterator, Mapping

from goalward.system.listing import FOLDER, SUBMODULE, Entry, Listing, Page
from goalward.system.objects import Objects
from goalward.system.recent import Recent
from goalward.system.repo import GitError

# Names that git refuses to check out, since some file system would take them for `.git` or for another folder.
FORBIDDEN = re.compile(r"(?is)\.{0,2}|(.*\\)?(\.git|git~1)[. ]*([:\\].*)?")
EMPTY = Listing()


def parents(path: str) -> Iterator[str]:
    """The folders that hold `path`, innermost first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def subtree(entry: Entry | None) -> str:
    return entry.id if entry and entry.mode == FOLDER else ""


class Trees:
    """Wherever a tree is expected a commit will do, and "" is the empty tree."""

    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self._listings = Recent[Listing](200_000)
        self.commits = Recent[str](5000)  # the tree of each

    def id(self, name: str) -> str:
        """The id of the tree that a commit, a ref or a tree stands for."""
        if self._listings.get(name):
            return name
        if known := self.commits.get(name):
            return known
        # Not by asking for `name^{tree}`: git would keep that tree in memory for as long as it runs.
        if not (found := self.objects.info(name)):
            raise GitError(f"The repository has no commit or tree {name}.")
        return found[0] if found[1] == "tree" else self.objects.read(f"{name}^{{commit}}").split(None, 2)[1].decode()

    def commit_id(self, name: str) -> str:
        if self.commits.get(name):
            return name
        if not (found := self.objects.info(f"{name}^{{commit}}")):
            raise GitError(f"The repository has no commit {name}.")
        self.commits.put(found[0], self.id(found[0]))
        return found[0]

    def listing(self, tree: str) -> Listing:
        if not tree:
            return EMPTY
        if known := self._listings.get(tree):
            return known
        if (id := self.id(tree)) != tree:
            return self.listing(id)
        return self._remember(tree, Listing.decode(self.objects.read(tree), len(tree) // 2))

    def entry(self, tree: str, path: str) -> Entry | None:
        entry: Entry | None = Entry(FOLDER, tree)
        for name in path.split("/"):
            entry = self.listing(subtree(entry)).get(name)
        return entry

    def walk(self, path: str, entry: Entry | None) -> Iterator[tuple[str, Entry]]:
        """The entry at `path` and everything below it, each folder before its content."""
        pending = [(path, entry)] if entry else []
        while pending:
            yield (item := pending.pop())
            if item[1].mode == FOLDER:
                prefix = item[0] and f"{item[0]}/"
                pending += reversed([(prefix + name, child) for name, child in self.listing(item[1].id).items()])

    def files(self, path: str, entry: Entry | None) -> dict[str, Entry]:
        return {path: entry for path, entry in self.walk(path, entry) if entry.mode != FOLDER}

    def find(self, tree: str, names: Container[str]) -> dict[str, Entry]:
        """Every file with one of these names, and every submodule, by path."""
        found: dict[str, Entry] = {}
        for page in self.listing(tree).pages:
            found |= page.found[names] if names in page.found else self._search(page, names)
        return found

    def _search(self, page: Page, names: Container[str]) -> dict[str, Entry]:
        found: dict[str, Entry] = {}
        for name, entry in page.entries.items():
            if entry.mode == FOLDER:
                found |= {f"{name}/{path}": inner for path, inner in self.find(entry.id, names).items()}
            elif name in names or entry.mode == SUBMODULE:
                found[name] = entry
        return page.found.setdefault(names, found)

    def differences(self, old: str, new: str, prefix: str = "") -> Iterator[tuple[str, Entry | None, Entry | None]]:
        """The paths that differ, and what each tree has there. A folder that only one of them has is one item."""
        if old == new:
            return
        one, other = self.listing(old), self.listing(new)
        before, after = one.without(other), other.without(one)
        for name in sorted({name for name, _ in before.items() ^ after.items()}):
            was, now = before.get(name), after.get(name)
            if subtree(was) and subtree(now):
                yield from self.differences(subtree(was), subtree(now), f"{prefix}{name}/")
            else:
                yield prefix + name, was, now

    def changes(self, old: str, new: str) -> dict[str, tuple[Entry | None, Entry | None]]:
        """The same, file by file."""
        changes: dict[str, tuple[Entry | None, Entry | None]] = {}
        for top, was, now in self.differences(old, new):
            before, after = self.files(top, was), self.files(top, now)
            changes |= {path: (before.get(path), after.get(path)) for path in before | after}
        return changes

    def edit(self, tree: str, edits: Mapping[str, Entry | None]) -> str:
        """The tree with these entries set or, for None, removed. What is set replaces whatever is in its way."""
        return self._edit(tree, edits) or self.objects.write("tree", b"")

    def _edit(self, tree: str, edits: Mapping[str, Entry | None]) -> str:
        listing = self.listing(tree)
        own = {path: entry for path, entry in edits.items() if "/" not in path}
        below: dict[str, dict[str, Entry | None]] = {}
        for path in edits.keys() - own:
            name, _, rest = path.partition("/")
            below.setdefault(name, {})[rest] = edits[path]
        for name, inner in below.items():
            folder = subtree(own.get(name, listing.get(name)))
            if (id := self._edit(folder, inner)) or folder:
                own[name] = Entry(FOLDER, id) if id else None
        edited = listing.edited(own)
        if not edited.pages:
            return ""
        id = self.objects.write("tree", edited.encode())
        self._remember(id, edited, listing)
        return id

    def _remember(self, tree: str, listing: Listing, earlier: Listing = EMPTY) -> Listing:
        """Its weight is the entries that it does not share, and a little for each page that it does."""
        return self._listings.put(tree, listing, 4 + len(listing.without(earlier)) + len(listing.pages) // 8)
