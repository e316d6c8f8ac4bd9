"""Which of the files in a checkout are work, and making a tree of them."""

import os
import shutil
import stat
from collections.abc import Callable, Collection

from msgspec import Struct

from goalward.git.command import GitError, as_fields, with_second_try
from goalward.git.plumbing import FILE, PROGRAM, Entry
from goalward.git.trees import FORBIDDEN, parents
from goalward.git.workspaces.checkout import Checkout
from goalward.languages import files
from goalward.system.disk import look, walk

DEEPEST = 100  # folders within folders


class NotWork(Struct, frozen=True):
    """What may be in a workspace without being work."""

    paths: Collection[str]  # untracked files and folders that set-up made or `copy` named
    secrets: Collection[str]  # the blob ids of the copied files
    is_copy: Callable[[str], bool]  # whether the repository at a full path is another checkout of ours


class Edits(Struct):
    """How a checkout's files differ from its tree."""

    written: list[str] = []
    removed: list[str] = []
    left_out: list[str] = []  # files that look like work, but cannot be part of it
    copies: list[str] = []  # folders that are worktrees or clones of the repository


def find_edits(checkout: Checkout, not_work: NotWork) -> Edits:
    """Compare the files with the tree. Only the files matter: not what the job has staged or committed."""
    edits = Edits()
    names = checkout.compare_names()
    gone = {*names.missing, *names.untracked}
    for path in gone:
        entry = checkout.entry(path)
        if entry:
            edits.removed += checkout.trees.files_under(path, entry)
    untracked = list(names.untracked)
    for path in checkout.touched_files():
        if path in gone or not gone.isdisjoint(parents(path)):
            continue
        status = look(f"{checkout.root}/{path}")
        if not status or not _can_be_stored(status):
            edits.removed.append(path)
            untracked.append(path)  # it may be a folder now
        elif not _is_as_stored(checkout, path, status):
            edits.written.append(path)
    _add_new_files(checkout, untracked, not_work, edits)
    return edits


def store_edits(checkout: Checkout, edits: Edits) -> str:
    """The id of the checkout's tree with these edits. Files go through git's filters, as with `git add`."""
    if not edits.written and not edits.removed:
        return checkout.tree
    index = f"{checkout.index}.snapshot"  # the checkout's own index has to stay that of its tree
    shutil.copy2(checkout.index, index)
    if edits.removed:
        checkout.git("update-index", "--force-remove", "-z", "--stdin", input=as_fields(edits.removed), index=index)
    if edits.written:
        add = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        with_second_try(lambda: checkout.git(*add, input=as_fields(edits.written), index=index))
    tree = with_second_try(lambda: checkout.git("write-tree", index=index))[0].strip()
    os.unlink(index)
    return tree


def _can_be_stored(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)


def _is_as_stored(checkout: Checkout, path: str, status: os.stat_result) -> bool:
    """Whether a tracked file has the very bytes of its blob.

    Such a file is not given to git, which might "normalise" the line ends of a file that nobody edited.
    """
    if not stat.S_ISREG(status.st_mode):
        return False
    mode = PROGRAM if status.st_mode & stat.S_IXUSR else FILE
    return checkout.entry(path) == Entry(mode, checkout.source.plumbing.hash_file(f"{checkout.root}/{path}"))


def _add_new_files(checkout: Checkout, untracked: list[str], not_work: NotWork, edits: Edits) -> None:
    """Sort what is at and below the untracked paths into `edits`."""
    new = []
    for top in untracked:
        new += _survey(checkout.root, top, not_work, edits)
    ignored = ignored_among(checkout, new)
    for path in new:
        if path in ignored or _is_secret(checkout, path, not_work.secrets):
            edits.left_out.append(path)
        else:
            edits.written.append(path)


def _survey(root: str, top: str, not_work: NotWork, edits: Edits) -> list[str]:
    """The files and links at or below `top` that could be work. Notes in `edits` what else is worth knowing."""
    found = []
    folders_to_enter: set[str] = set()
    for path, status in walk(root, top, folders_to_enter.__contains__):
        full_path = f"{root}/{path}"
        if os.path.basename(path) == ".git" or path in not_work.paths or files.is_cache(full_path, os.path.lexists):
            continue
        if _is_refused(path, full_path, status):
            edits.left_out.append(path)
        elif _can_be_stored(status):
            found.append(path)
        elif _is_copy(path, full_path, not_work):
            edits.copies.append(path)
        else:
            folders_to_enter.add(path)
    return found


def _is_copy(path: str, full_path: str, not_work: NotWork) -> bool:
    """Whether the job, and not set-up, has made a worktree or a clone of our repository here."""
    if f"{path}/.git" in not_work.paths:
        return False
    is_bare = os.path.isfile(f"{full_path}/HEAD") and os.path.isdir(f"{full_path}/objects")
    is_repository = is_bare or os.path.lexists(f"{full_path}/.git")
    return is_repository and not_work.is_copy(full_path)


def _is_refused(path: str, full_path: str, status: os.stat_result) -> bool:
    """Whether git would refuse this path or could not read it."""
    name = os.path.basename(path)
    if FORBIDDEN.fullmatch(name) or path.count("/") > DEEPEST:
        return True
    if stat.S_ISLNK(status.st_mode):
        return name.lower() == ".gitmodules"
    return status.st_uid != os.getuid() and not os.access(full_path, os.R_OK)


def ignored_among(checkout: Checkout, paths: list[str]) -> set[str]:
    """Those of the paths that git ignores."""
    if not paths:
        return set()
    request = as_fields(f"./{path}" for path in paths)  # a leading colon would be pathspec magic
    try:
        answer = checkout.git("check-ignore", "--no-index", "-z", "--stdin", input=request)
    except GitError as error:
        if error.code != 1:
            raise
        return set()
    return {path.removeprefix("./") for path in answer}


def _is_secret(checkout: Checkout, path: str, secrets: Collection[str]) -> bool:
    """Whether this file has the content of one that `copy` named, as a backup of `.env` has."""
    full_path = f"{checkout.root}/{path}"
    if not secrets or os.path.islink(full_path):
        return False
    return checkout.source.plumbing.hash_file(full_path) in secrets
