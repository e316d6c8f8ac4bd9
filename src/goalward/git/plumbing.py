"""Git's plumbing commands for reading and writing objects, as Python calls. Safe to share among threads."""

import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from goalward.git.batch import BatchCommand, Conversation
from goalward.git.command import (
    SIGNING_SECONDS,
    MissingObject,
    as_fields,
    enabled,
    environment,
    fields,
    parse_config,
    quoted,
    run_git,
    with_second_try,
)

# The modes of a tree's entries.
FOLDER = "40000"
FILE = "100644"
PROGRAM = "100755"
LINK = "120000"
SUBMODULE = "160000"
OBJECT_KINDS = {FOLDER: "tree", SUBMODULE: "commit"}  # any other mode has a blob

# What the user may have set for their own checkout, and must not apply to our calls.
OVERRIDES = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.untrackedCache": "false",
    "core.splitIndex": "false",
    "core.sparseCheckout": "false",
    "core.ignoreStat": "false",
    "core.trustCtime": "true",
    "core.checkStat": "default",
    "core.fileMode": "true",
    "core.symlinks": "true",
    "core.safeCrlf": "false",
    "core.quotePath": "false",
    "i18n.commitEncoding": "UTF-8",
    "index.sparse": "false",
    "submodule.recurse": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "lfs.skipDownloadErrors": "true",
}
OUR_IDENTITY = {
    "GIT_AUTHOR_NAME": "goalward",
    "GIT_AUTHOR_EMAIL": "goalward@localhost",
    "GIT_COMMITTER_NAME": "goalward",
    "GIT_COMMITTER_EMAIL": "goalward@localhost",
}
# `diff-tree --stdin` repeats a line that it does not understand, which shows where an answer ends.
END_OF_DIFF = "//end"


class Entry(NamedTuple):
    """What a tree holds under one name."""

    mode: str
    id: str


class ObjectInfo(NamedTuple):
    """What `git cat-file` says of an object."""

    id: str
    kind: str
    size: int


class Change(Struct, frozen=True):
    """A file that differs between two trees."""

    path: str
    kind: Literal["added", "modified", "deleted"]
    old: str  # blob ids (a submodule's are commits), or "" where there is no file
    new: str
    mode: str  # such as "100644": the new one or, for a deletion, the old one

    @property
    def entry(self) -> Entry | None:
        """What the newer tree has at the path."""
        return Entry(self.mode, self.new) if self.new else None


class Plumbing:
    """The objects of one repository. None of the user's hooks runs here, and their index is never used."""

    def __init__(self, git_dir: Path, lock_fd: int | None = None) -> None:
        """Every git that writes an index or a ref keeps `lock_fd` open, so that a later run can wait for it to end."""
        self.git_dir = git_dir
        self.lock = () if lock_fd is None else (lock_fd,)
        self.env = _environment(git_dir)
        self.submodule_commits: set[str] = set()  # the ids in changes that are rightly not in this repository
        self._reader = self._batch("cat-file", "--batch-command")
        self._differ = self._batch("diff-tree", "--stdin", "-r", "-z", "--no-renames", "--ignore-submodules=none")
        self._hasher = self._batch("hash-object", "--no-filters", "--stdin-paths")
        self._blob_writer = self._batch("hash-object", "-w", "--no-filters", "--stdin-paths")
        self._tree_writer = self._batch("mktree", "--batch", "-z", "--missing")  # a partial clone lacks blobs

    def _batch(self, *args: str) -> BatchCommand:
        return BatchCommand(args, self.git_dir, self.env)

    def close(self) -> None:
        for command in (self._reader, self._differ, self._hasher, self._blob_writer, self._tree_writer):
            command.close()

    def run(
        self, *args: str, input: bytes = b"", timeout: float | None = None, env: Mapping[str, str] | None = None
    ) -> str:
        """Run a git command that needs no checkout, with `env` added to the environment, and return its output."""
        output = run_git(args, self.git_dir, input, {**self.env, **(env or {})}, timeout)
        return os.fsdecode(output).removesuffix("\n")

    @cached_property
    def config(self) -> Mapping[str, str]:
        return parse_config(self.run("config", "-z", "--list"))

    @cached_property
    def algorithm(self) -> str:
        """The hash that names this repository's objects."""
        return self.config.get("extensions.objectformat", "sha1")

    def info(self, name: str) -> ObjectInfo | None:
        """Look up the object that `name` stands for, such as an id or `main^{tree}`."""
        if "\n" in name:
            return None
        return self._reader.ask(os.fsencode(f"info {name}\n"), _read_info)

    def read(self, name: str) -> bytes:
        """The content of an object."""
        content = self._reader.ask(os.fsencode(f"contents {name}\n"), _read_content)
        if content is None:
            raise MissingObject(name)
        return content

    def read_tree(self, id: str) -> dict[str, Entry]:
        """The entries of one tree by name, in git's order. `ls-tree` has no batch mode, so this reads the object."""
        row = rb"(?s)0*(\d+) ([^\0]+)\0(.{%d})" % (len(id) // 2)  # the mode, the name, and the id in binary
        entries = {}
        for mode, name, raw_id in re.findall(row, self.read(id)):
            entries[os.fsdecode(name)] = Entry(mode.decode(), raw_id.hex())
        return entries

    def diff(self, old_tree: str, new_tree: str) -> list[Change]:
        """The files that differ between the trees with these ids."""
        trees = f"{old_tree} {new_tree}\n"
        answer = self._differ.ask(f"{trees}{END_OF_DIFF}\n".encode(), _read_diff)
        if not answer.startswith(trees):
            raise MissingObject(new_tree if self.info(old_tree) else old_tree)
        items = fields(answer.removeprefix(trees))
        return [self._change(details, path) for details, path in zip(items[::2], items[1::2], strict=True)]

    def _change(self, details: str, path: str) -> Change:
        """Read one row of `git diff-tree`, such as `:100644 100755 OLD_ID NEW_ID M`."""
        old_mode, new_mode, old, new, status = details.removeprefix(":").split()
        if old_mode == SUBMODULE:
            self.submodule_commits.add(old)
        if new_mode == SUBMODULE:
            self.submodule_commits.add(new)
        if status == "A":
            return Change(path, "added", "", new, new_mode)
        if status == "D":
            return Change(path, "deleted", old, "", old_mode)
        return Change(path, "modified", old, new, new_mode)

    def hash_file(self, path: Path | str) -> str:
        """The id that this file's bytes would have as a blob. Nothing is stored."""
        return self._hasher.ask(_path_line(path), Conversation.line)

    def write_blob(self, content: bytes) -> str:
        with tempfile.NamedTemporaryFile() as file:
            file.write(content)
            file.flush()
            return self._blob_writer.ask(_path_line(file.name), Conversation.line)

    def write_tree(self, entries: Mapping[str, Entry]) -> str:
        rows = [f"{mode} {OBJECT_KINDS.get(mode, 'blob')} {id}\t{name}" for name, (mode, id) in entries.items()]
        return self._tree_writer.ask(as_fields([*rows, ""]), Conversation.line)

    def write_commit(self, tree: str, parents: Sequence[str], message: str, final: bool = False) -> str:
        """Write a commit that is on no branch. A final one is the user's, and is signed if theirs are."""
        args = ["commit-tree", tree]
        for parent in dict.fromkeys(parents):
            args += ["-p", parent]
        text = message.replace("\0", "").rstrip("\n").encode(errors="replace") + b"\n"
        if not final:
            write = partial(self.run, *args, env=OUR_IDENTITY)
        elif enabled(self.config.get("commit.gpgsign")):
            write = partial(self.run, *args, "-S", timeout=SIGNING_SECONDS)
        else:
            write = partial(self.run, *args)
        return with_second_try(partial(write, input=text))


def _environment(git_dir: Path) -> dict[str, str]:
    env = environment()
    overrides = " ".join(f"'{key}={value}'" for key, value in OVERRIDES.items())
    return env | {
        "GIT_DIR": str(git_dir),
        "GIT_INDEX_FILE": f"{git_dir}/goalward/no-index",  # never written: git takes a missing index for an empty one
        "GIT_NO_REPLACE_OBJECTS": "1",
        "GIT_FLUSH": "1",
        "GIT_CONFIG_PARAMETERS": f"{env.get('GIT_CONFIG_PARAMETERS', '')} {overrides}".strip(),
    }


def _path_line(path: Path | str) -> bytes:
    return os.fsencode(quoted(os.path.abspath(path)) + "\n")


def _read_info(git: Conversation) -> ObjectInfo | None:
    words = git.line().split()
    if not words[-1].isdigit():  # "missing" or "ambiguous"
        return None
    return ObjectInfo(words[0], words[1], int(words[2]))


def _read_content(git: Conversation) -> bytes | None:
    info = _read_info(git)
    if not info:
        return None
    content = git.read(info.size)
    git.line()
    return content


def _read_diff(git: Conversation) -> str:
    lines = [git.line()]
    while not lines[-1].endswith(END_OF_DIFF):  # no path holds two slashes in a row
        lines.append(git.line())
    return "\n".join(lines).removesuffix(END_OF_DIFF)
