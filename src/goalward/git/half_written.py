"""Taking back the files that git had written to the user's checkout when it was killed on its way to a commit.

A file is taken back only if nothing of the user's can be in it: it is missing, or holds what one of the two commits has
there, whole or cut off in mid-write. Any other file was edited since, and stays as it is.
"""

import os
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec import Struct

from goalward.git.command import fields, run_git
from goalward.git.repo import Repo
from goalward.system.process_list import ask_each

SUBMODULE = "160000"
BLOCK = 4096  # a write that is cut off ends at a multiple of this
PATHS_AT_ONCE = 200


class Difference(Struct, frozen=True):
    """The ids of a file's content. An empty one means that there is no such file."""

    old: str
    new: str


def differences(repo: Repo, target: str) -> dict[str, Difference]:
    """By path, the files that differ between HEAD and a tree or commit. A move leaves submodules' files alone."""
    return _raw_diff(repo, "diff-tree", "-r", _head(repo), target)


def take_back(repo: Repo, target: str, git_folder: Path) -> None:
    """Put the files that a move to the commit `target` has touched back as HEAD has them."""
    _remove_dead_lock(git_folder / "index.lock")
    head = _head(repo)
    changes = differences(repo, target)
    staged = _raw_diff(repo, "diff-index", "--cached", head)
    ours = _left_by_git(repo, changes, staged)
    for path in ours:
        _remove(repo.root, path)
    if to_unstage := [path for path in ours if path in staged]:
        reset = ("--literal-pathspecs", "reset", "--quiet", head, "--pathspec-from-file=-", "--pathspec-file-nul")
        repo.git("-c", "core.hooksPath=/dev/null", *reset, input="\0".join(to_unstage))
    if to_restore := [path for path in ours if changes[path].old and _is_free(repo.root, path)]:
        restore = ("checkout-index", "--index", "-z", "--stdin")
        repo.git("-c", "core.hooksPath=/dev/null", *restore, input="\0".join(to_restore))


def _left_by_git(repo: Repo, changes: dict[str, Difference], staged: dict[str, Difference]) -> list[str]:
    """The paths among the move's `changes` that differ from HEAD, and hold nothing of the user's."""
    uncommitted = set(repo.uncommitted())
    touched = []
    for path, change in changes.items():
        if path in staged and staged[path].new != change.new:
            continue  # the user has staged something else
        if path in uncommitted or not change.old:  # new files may be ignored ones
            touched.append(path)
    ids = _content_ids(repo, [path for path in touched if _is_plain_file(repo.root / path)])
    return [path for path in touched if _holds_nothing_else(repo, path, changes[path], ids.get(path, ""))]


def _head(repo: Repo) -> str:
    """The tree at HEAD, which is the empty one before the first commit."""
    if head := repo.resolve("HEAD"):
        return head[1]
    return repo.git("hash-object", "-w", "-t", "tree", "--stdin")


def _raw_diff(repo: Repo, command: str, *arguments: str) -> dict[str, Difference]:
    listing = fields(repo.git(command, "-z", "--raw", "--no-abbrev", "--no-renames", *arguments, "--"))
    found = {}
    for facts, path in zip(listing[::2], listing[1::2], strict=True):
        old_mode, new_mode, old, new, _ = facts.removeprefix(":").split()
        if SUBMODULE not in (old_mode, new_mode):
            found[path] = Difference(_unless_zero(old), _unless_zero(new))
    return found


def _unless_zero(object_id: str) -> str:
    return object_id if object_id.strip("0") else ""


def _content_ids(repo: Repo, paths: list[str]) -> dict[str, str]:
    """The id that each file would get if it were committed."""
    ids: list[str] = []
    for start in range(0, len(paths), PATHS_AT_ONCE):
        ids += repo.git("hash-object", "--", *paths[start : start + PATHS_AT_ONCE]).split()
    return dict(zip(paths, ids, strict=True))


def _holds_nothing_else(repo: Repo, path: str, change: Difference, content_id: str) -> bool:
    """Whether what is at the path is nothing but one of its two versions, or the start of one."""
    file = repo.root / path
    versions = [version for version in (change.old, change.new) if version]
    if file.is_symlink():
        return any(os.readlink(file) == repo.git("cat-file", "blob", version) for version in versions)
    if not file.is_file() or content_id in versions:
        return True
    written = file.read_bytes()
    for version in versions:
        whole = run_git(["cat-file", "--filters", f"--path={path}", version], repo.root)
        if written == whole or (len(written) % BLOCK == 0 and whole.startswith(written)):
            return True
    return False


def _is_plain_file(file: Path) -> bool:
    return file.is_file() and not file.is_symlink()


def _remove(root: Path, path: str) -> None:
    """Remove a file, and the folders that it leaves empty. A path that leads through a link is not in the checkout."""
    folders = [root / folder for folder in Path(path).parents[:-1]]
    if any(folder.is_symlink() for folder in folders):
        return
    file = root / path
    if file.is_symlink() or file.is_file():
        file.unlink()
    elif file.is_dir():  # git may have made it in place of a file
        folders = [file]
    else:
        return
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _is_free(root: Path, path: str) -> bool:
    """Whether a file can be written at the path without removing anything."""
    folders = [root / folder for folder in Path(path).parents[:-1]]
    is_blocked = any(folder.is_symlink() or folder.is_file() for folder in folders)
    return not is_blocked and not os.path.lexists(root / path)


def _remove_dead_lock(index_lock: Path) -> None:
    """Remove the lock that a killed git left. A living git keeps its lock open until it has filled it."""
    with suppress(FileNotFoundError):
        if not _is_open_in_git(index_lock) and not index_lock.stat().st_size:
            index_lock.unlink()


def _is_open_in_git(file: Path) -> bool:
    name = str(file.resolve(strict=True))

    def is_git_with_the_file(process: psutil.Process) -> bool:
        return process.name() == "git" and any(opened.path == name for opened in process.open_files())

    return any(answer for _, answer in ask_each(is_git_with_the_file))
