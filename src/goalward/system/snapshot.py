"""Turning what a job left in a checkout into a tree."""

import os
import re
import stat
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from msgspec import Struct

from goalward.system.checkout import Checkout, below
from goalward.system.disk import content, is_cache, is_folder, look, remove, walk
from goalward.system.listing import FILE, FOLDER, LINK, PROGRAM, SUBMODULE, Entry
from goalward.system.repo import GitError
from goalward.system.shelved import bring_back
from goalward.system.trees import FORBIDDEN, parents

MOST_NAMED = 20
DEEPEST = 100  # folders within folders
LARGE = 8 << 20  # git streams such files, and we would hold them in memory


class Snapshot(Struct, frozen=True):
    tree: str
    ignored: tuple[str, ...] = ()  # some of the files that look like work but are not in the tree


def take(checkout: Checkout, keep: Collection[str], secrets: Collection[str]) -> Snapshot:
    """The files as they are, less the untracked ones in `keep` and new ones whose blob id is among `secrets`."""
    snapshot = _take(checkout, keep, secrets)
    return _take(checkout, keep, secrets) if bring_back(checkout, snapshot.tree) else snapshot


def _take(checkout: Checkout, keep: Collection[str], secrets: Collection[str]) -> Snapshot:
    trees, root = checkout.trees, checkout.root
    if not is_folder(look(root)):
        return Snapshot(checkout.tree)
    tracked: dict[str, Entry] = {}
    found: dict[str, os.stat_result] = {}
    left_out: list[str] = []
    for top in checkout.suspects(keep):
        before = dict(trees.walk(top, trees.entry(checkout.tree, top)))
        tracked |= {path: entry for path, entry in before.items() if entry.mode != FOLDER}
        found |= _survey(checkout, top, before, keep, left_out)
    _drop_other_spellings(root, found)
    new = [path for path in found if path not in tracked]
    left_out += _ignored(checkout, new)
    if secrets:
        left_out += (path for path in new if _raw_id(checkout, path, found[path]) in secrets)
    for path in left_out:
        found.pop(path, None)
    edits = dict.fromkeys(tracked.keys() - found.keys()) | _store(checkout, found, tracked)
    tree = trees.edit(checkout.tree, edits) if edits else checkout.tree
    named = sorted(set(left_out), key=lambda path: (path.count("/"), path))
    for path, module, _ in checkout.modules():
        if trees.entry(tree, path) == trees.entry(checkout.tree, path):
            inner = _take(module, below(path, keep), secrets)
            named[:0] = [f"{path}/{name}" for name in (*module.trees.changes(module.tree, inner.tree), *inner.ignored)]
    return Snapshot(tree, tuple(named[:MOST_NAMED]))


def _survey(
    checkout: Checkout, top: str, before: Mapping[str, Entry], keep: Collection[str], left_out: list[str]
) -> dict[str, os.stat_result]:
    """The files, links and submodules at or below `top` that could be work."""
    found, folders = {}, set[str]()
    for path, status in walk(checkout.root, top, folders.__contains__):
        name, entry, folder = path.rpartition("/")[2], before.get(path), is_folder(status)
        if not entry and (name == ".git" or path in keep or is_cache(f"{checkout.root}/{path}", folder)):
            continue
        refused = FORBIDDEN.fullmatch(name) or (name.lower() == ".gitmodules" and stat.S_ISLNK(status.st_mode))
        unreadable = status.st_uid != os.getuid() and not os.access(f"{checkout.root}/{path}", os.R_OK)
        if not entry and (refused or unreadable or path.count("/") > DEEPEST):
            left_out.append(path)
        elif folder and not (entry and entry.mode == SUBMODULE):
            folders.add(path)
        elif folder or stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            found[path] = status
    return found


def _drop_other_spellings(root: str, found: dict[str, os.stat_result]) -> None:
    """Where letter case does not matter, a file that was renamed in case only still answers to its old name."""
    spellings: dict[str, list[str]] = {}
    for path in found:
        spellings.setdefault(path.casefold(), []).append(path)
    for path in (path for paths in spellings.values() if len(paths) > 1 for path in paths):
        steps = (step.rpartition("/") for step in (path, *parents(path)))
        if any(name not in os.listdir(f"{root}/{folder}") for folder, _, name in steps):
            del found[path]


def _ignored(checkout: Checkout, paths: list[str]) -> list[str]:
    folders = {folder for path in paths for folder in ("", *parents(path))}
    names = os.fsencode("\0".join(paths)).lower()
    rules = [checkout.source.excludes, *(_rules(f"{checkout.root}/{folder}/.gitignore") for folder in folders)]
    if not paths or not any(word in names for text in rules for word in _telltales(text)):
        return []
    request = _lines(f"./{path}" for path in paths)  # a leading colon would be pathspec magic
    try:
        return [path[2:] for path in checkout.git("check-ignore", "--no-index", "-z", "--stdin", input=request)]
    except GitError as error:
        if error.code != 1:
            raise
        return []


def _rules(path: str) -> bytes:
    if not (status := look(path)):
        return b""
    return content(path) if stat.S_ISREG(status.st_mode) and status.st_size < LARGE else b"*"


@lru_cache(maxsize=64)
def _telltales(rules: bytes) -> set[bytes]:
    """For each rule, letters that any path which it ignores must contain. Where none do, git need not be asked."""
    starts = re.findall(rb"(?m)^(?![#!]|\r?$)[^[\0\n]*", rules.lower())
    return {max(re.findall(rb"[\w.-]*", start), key=len) for start in starts}


def _raw_id(checkout: Checkout, path: str, status: os.stat_result) -> str:
    small = stat.S_ISREG(status.st_mode) and status.st_size < LARGE
    return checkout.source.objects.id_of("blob", content(f"{checkout.root}/{path}")) if small else ""


def _store(checkout: Checkout, found: Mapping[str, os.stat_result], tracked: Mapping[str, Entry]) -> dict[str, Entry]:
    """Entries for the files that changed, with their content in the repository."""
    objects = checkout.source.objects
    converts = checkout.source.converts(checkout.tree) or any(path.endswith(".gitattributes") for path in found)
    entries, for_git = {}, []
    for path, status in found.items():
        full = f"{checkout.root}/{path}"
        if stat.S_ISLNK(status.st_mode):
            entries[path] = Entry(LINK, objects.write("blob", os.fsencode(os.readlink(full))))
        elif stat.S_ISREG(status.st_mode) and status.st_size >= LARGE:
            for_git.append(path)
        elif stat.S_ISREG(status.st_mode):
            with open(full, "rb", buffering=0) as file:
                data = file.read()
            mode = PROGRAM if status.st_mode & stat.S_IXUSR else FILE
            if path in tracked and tracked[path].id == objects.id_of("blob", data):
                entries[path] = Entry(mode, tracked[path].id)
            elif converts or b"\r\n" in data:
                for_git.append(path)
            else:
                entries[path] = Entry(mode, objects.write("blob", data))
    if for_git:
        for path, entry in _convert(checkout, for_git, tracked).items():
            entries[path] = Entry(entry.mode, objects.keep(entry.id))
    return {path: entry for path, entry in entries.items() if entry != tracked.get(path)}


def _convert(checkout: Checkout, paths: list[str], tracked: Mapping[str, Entry]) -> dict[str, Entry]:
    """Add files through git's filters, in an index of their old entries, which decide what happens to line ends."""
    index = f"{checkout.index}.add"
    remove(index)
    old = _lines(f"{tracked[path].mode} {tracked[path].id}\t{path}" for path in paths if path in tracked)
    if old:
        checkout.git("update-index", "-z", "--index-info", input=old, index=index)
    checkout.git("update-index", "--add", "--replace", "-z", "--stdin", input=_lines(paths), index=index)
    rows = (row.partition("\t") for row in checkout.git("ls-files", "--stage", "-z", index=index))
    return {path: Entry(*details.split()[:2]) for details, _, path in rows}


def _lines(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\0" for item in items))
