"""The `.git` that a job finds in its workspace. We write it, and never use its settings or hooks."""

import hashlib
import os
import struct
from bisect import bisect_left
from collections.abc import Iterable
from operator import itemgetter

from goalward.system.disk import content, remove
from goalward.system.listing import FOLDER, SUBMODULE, Entry
from goalward.system.objects import Objects, create
from goalward.system.repo import quoted
from goalward.system.trees import Trees

FOLDERS = (".git", ".git/info", ".git/objects", ".git/objects/info", ".git/refs")
INHERITED = ("user.name", "user.email", "core.autocrlf", "core.eol", "core.ignorecase", "core.precomposeunicode")
OFF = ("commit.gpgsign", "tag.gpgsign", "maintenance.auto", "core.fsmonitor", "core.sparsecheckout", "core.splitindex")


def template(objects: Objects) -> dict[str, bytes]:
    """The files that are the same in every workspace: no remote, no hooks, and the user's objects to read."""
    settings = {
        key: value
        for key, value in objects.config.items()
        if key in INHERITED or (key.startswith("filter.") and not key.endswith(".required"))
    }
    settings |= dict.fromkeys(OFF, "false") | {"gc.auto": "0", "core.repositoryformatversion": "0"}
    if objects.algorithm != "sha1":
        settings |= {"core.repositoryformatversion": "1", "extensions.objectformat": objects.algorithm}
    files = {
        "config": os.fsencode("".join(_setting(key, value) for key, value in settings.items())),
        "objects/info/alternates": os.fsencode(quoted(f"{objects.git_dir}/objects") + "\n"),
        "packed-refs": os.fsencode(objects.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")),
    }
    if "\n" not in str(objects.git_dir):  # other programs, git-lfs among them, read only the plain form
        files["objects/info/alternates"] = os.fsencode(f"{objects.git_dir}/objects\n")
    files |= {name: content(f"{objects.git_dir}/{name}") for name in ("shallow", "info/exclude", "info/attributes")}
    return {name: data for name, data in files.items() if data}


def _setting(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    return f"[{section}{subsection and ' ' + quoted(subsection)}]\n\t{name} = {quoted(value)}\n"


class DotGit:
    """Writes HEAD and the index itself: `git read-tree` takes longer than all the rest of a change of tree."""

    def __init__(self, root: str, trees: Trees) -> None:
        self._root, self._trees = root, trees
        self._commit = self._tree = ""
        self._indexed = ""  # the tree that the records are of
        self._records: list[bytes] = []  # of the index, in its order
        self._stale: set[str] = set()  # paths whose records may be out of date
        self._name_at = 42 + hashlib.new(trees.objects.algorithm).digest_size  # in a record

    def rebuild(self, files: dict[str, bytes]) -> None:
        remove(f"{self._root}/.git")
        for folder in FOLDERS:
            os.mkdir(f"{self._root}/{folder}")
        for name, data in files.items():
            create(f"{self._root}/.git/{name}", data)
        self._commit = ""

    def learn(self, tree: str, index: bytes) -> None:
        """Start from the index that git wrote as it checked `tree` out."""
        self._indexed, self._tree, self._records, self._stale = tree, "", [], set()
        start = 12
        for _ in range(int.from_bytes(index[8:12])):
            size = (index.index(0, start + self._name_at) - start) // 8 * 8 + 8
            self._records.append(index[start : start + size])
            start += size

    def forget(self, paths: Iterable[str]) -> None:
        """These files have been written again."""
        self._stale.update(paths)

    def point(self, commit: str, tree: str) -> None:
        """Put HEAD and the index at `commit`, given that the files are those of `tree`."""
        if (commit, tree) == (self._commit, self._tree) and not self._stale:
            return
        self._update(self._trees.id(commit), tree)
        index = b"".join([b"DIRC", struct.pack(">II", 2, len(self._records)), *self._records])
        index += hashlib.new(self._trees.objects.algorithm, index).digest()
        for name, data in (("HEAD", f"{commit}\n".encode()), ("index", index)):
            if self._commit:
                os.unlink(f"{self._root}/.git/{name}")  # ext4 flushes a file that is replaced in any other way
            create(f"{self._root}/.git/{name}", data)
        self._commit, self._tree = commit, tree

    def _update(self, indexed: str, on_disk: str) -> None:
        trees, records = self._trees, self._records
        edited = set(trees.changes(indexed, on_disk))
        for path in self._stale.union(edited, trees.changes(self._indexed, indexed)):
            name, entry = os.fsencode(path) + b"\0", trees.entry(indexed, path)
            at = bisect_left(records, name, key=itemgetter(slice(self._name_at, None)))
            if at < len(records) and records[at].startswith(name, self._name_at):
                del records[at]
            if entry and entry.mode != FOLDER:
                records.insert(at, self._record(path, entry, path not in edited))
        self._indexed, self._stale = indexed, edited

    def _record(self, path: str, entry: Entry, unchanged: bool) -> bytes:
        """One entry of a version 2 index (see gitformat-index). Zeros make git read the file to compare it."""
        mode = int(entry.mode, 8)
        numbers = [0, 0, 0, 0, 0, 0, mode, 0, 0, 0]
        if unchanged and entry.mode != SUBMODULE:
            s = os.lstat(f"{self._root}/{path}")
            times = *divmod(s.st_ctime_ns, 10**9), *divmod(s.st_mtime_ns, 10**9)
            numbers = [n & 0xFFFFFFFF for n in (*times, s.st_dev, s.st_ino, mode, s.st_uid, s.st_gid, s.st_size)]
        name = os.fsencode(path)
        record = struct.pack(">10I", *numbers) + bytes.fromhex(entry.id) + min(len(name), 0xFFF).to_bytes(2) + name
        return record + bytes(8 - len(record) % 8)
