"""Turning what a job left in its workspace into a tree.

Mostly that is simply the files. But a builder runs git too, and then the files may show less than its work, or more
than it meant:

| the builder ended | its files alone would | so |
|---|---|---|
| in a sparse checkout | delete the hidden files | those are written back first |
| on an older commit | undo what came since | only its changes to that commit count |
| with work in a stash, or on a commit that it left | lack that work | the work is brought back |
| with a worktree or a clone inside the workspace | hold the repository twice | only the work done there counts |
"""

import filecmp
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from goalward.git.client import Git
from goalward.git.command import GitError, as_fields, fields
from goalward.git.workspaces.checkout import Checkout, below
from goalward.git.workspaces.edits import NotWork, find_edits, store_edits
from goalward.git.workspaces.history import JobRepository
from goalward.system.disk import is_folder, look, remove

MOST_NAMED = 20


class Snapshot(Struct, frozen=True):
    """A job's work, and what its builder should be told about it."""

    tree: str
    ignored: tuple[str, ...] = ()  # some of the files that look like work but are not in the tree
    notes: tuple[str, ...] = ()  # why the tree is not simply the files
    set_aside: tuple[str, ...] = ()  # commits with work that is not in the tree, which the notes name


class SnapshotTaker:
    """Takes one snapshot of one workspace."""

    def __init__(
        self, git: Git, checkout: Checkout, base: str, tmp: Path, extras: Collection[str], secrets: Collection[str]
    ) -> None:
        """`base` is the commit at which HEAD started. `extras` and `secrets` are the paths and blobs to leave out."""
        self._git = git
        self._checkout = checkout
        self._base = base
        self._root = Path(checkout.root)
        self._tmp = tmp
        self._not_work = NotWork(extras, secrets, lambda folder: self._repository(Path(folder)).is_copy())
        self._own = self._repository(self._root)
        self._notes: list[str] = []
        self._commits_aside: list[str] = []

    def take(self) -> Snapshot:
        checkout = self._checkout
        if not is_folder(look(checkout.root)):
            return Snapshot(checkout.tree)
        _restore_hidden_files(checkout, self._own)
        edits = find_edits(checkout, self._not_work)
        files = store_edits(checkout, edits)
        copies = self._copies(edits.copies)
        tree = files
        if os.path.exists(self._root / ".git/objects/info/alternates"):  # or it is not the `.git` that the job got
            tree = self._follow_history(files, copies)
        is_idle = tree in (checkout.tree, checkout.trees.id(self._base))
        for copy in copies:
            tree = self._add_work_in(copy, tree, is_idle)
        left_out = sorted(edits.left_out, key=lambda path: (path.count("/"), path))
        named = [*_edits_in_submodules(checkout, self._not_work, tree), *left_out]
        return Snapshot(tree, tuple(named[:MOST_NAMED]), tuple(self._notes), tuple(self._commits_aside))

    def _repository(self, folder: Path) -> JobRepository:
        return JobRepository(self._git.plumbing, folder, self._root, self._base)

    def _copies(self, inside: list[str]) -> list[JobRepository]:
        """The worktrees and clones at these paths, and the worktrees in the job's temporary folder."""
        folders = [self._root / path for path in inside]
        folders += [folder for folder in self._own.worktrees() if folder.is_relative_to(self._tmp)]
        return [self._repository(folder) for folder in sorted(folders)]

    # A builder that ended on another commit

    def _follow_history(self, files: str, copies: list[JobRepository]) -> str:
        """The work in the workspace's own files and commits, as a change to the base."""
        start = self._start_of_files(files)
        tree = self._onto_base(start, files)
        if start != self._base:
            self._notes.append(
                "The workspace was left on another commit than it started from, so only the changes to that commit "
                "count. To undo a commit, use `git revert`."
            )
        shelf = self._latest_shelf(copies)
        if not shelf:
            return tree
        fork = self._fork(self._own, shelf)
        is_astray = start != self._base or self._own.is_unfinished()
        work = self._work_at(self._own, shelf)
        combined = self._git.merger.combine(self._work_at(self._own, fork), tree, work)
        if is_astray or not (combined.conflicts or self._went_on_without(shelf, fork, files)):
            return combined.tree
        if combined.tree != tree:
            self._set_aside(work, "in a stash or on a commit that was left")
        return tree

    def _start_of_files(self, files: str) -> str:
        """The commit that the files are a change to. "" stands for no files at all, as after `switch --orphan`."""
        head = self._own.head
        if head is None or head == self._base or self._own.only_committed():
            return self._base
        start = self._own.starting_point(head) if head else ""
        if start is None or start == self._base:
            return self._base
        if not self._own.is_unfinished() and self._only_head_moved(start, files):
            return self._base
        return start

    def _only_head_moved(self, start: str, files: str) -> bool:
        """Whether the files stayed behind when HEAD went to `start`, as they do with `git reset --soft`."""
        trees = self._checkout.trees
        since_start = {change.path for change in trees.changes(start, self._base)}
        as_at_start = since_start - {change.path for change in trees.changes(start, files)}
        as_at_base = since_start - {change.path for change in trees.changes(self._base, files)}
        return bool(as_at_base) and not as_at_start

    def _onto_base(self, start: str, files: str) -> str:
        """The base, with the change from `start` to `files`."""
        if start == self._base:
            return files
        combined = self._git.merger.combine(start, self._base, files)
        if combined.conflicts:  # markers keep both sides of a text, but not of a binary file
            self._set_aside(files, "on another commit, and conflicting with this one", start or self._base)
        since_start = self._checkout.trees.changes(start, self._base)
        if any(change.path.endswith(".gitignore") for change in since_start):
            return self._read_trees(self._own, [combined.tree])  # by today's ignore rules
        return combined.tree

    # Work that was put aside

    def _latest_shelf(self, copies: list[JobRepository]) -> str:
        """The newest of the job's own commits that no checkout has, or ""."""
        heads = [repository.head for repository in (self._own, *copies) if repository.head]
        for commit in self._own.put_aside():
            if commit not in heads and self._own.has_own_commits(commit, *heads):
                return commit
        return ""

    def _fork(self, repository: JobRepository, commit: str) -> str:
        """The last of the job's own commits that both the workspace and `commit` have, or else the base."""
        fork = self._own.head and repository.git("merge-base", self._own.head, commit)
        if fork and repository.has_own_commits(fork):
            return fork
        return self._base

    def _went_on_without(self, shelf: str, fork: str, files: str) -> bool:
        """Whether the builder committed or wrote something else after it made `shelf`, and so gave that up."""
        made_at = self._own.made_at(shelf)
        if self._own.made_at(self._own.head or self._base) > made_at:
            return True
        for path in fields(self._own.git("diff-tree", "-r", "-z", "--name-only", fork, files) or ""):
            status = look(f"{self._root}/{path}")
            if status and status.st_mtime_ns > made_at:
                return True
        return False

    def _work_at(self, repository: JobRepository, commit: str) -> str:
        """The work in one of the job's commits, as a change to the base."""
        if commit == self._base:
            return self._checkout.trees.id(commit)
        trees = [commit]
        is_stash = commit == repository.branches.get("refs/stash")
        if is_stash and repository.git("rev-parse", "--verify", f"{commit}^3"):
            trees.append(f"{commit}^3")  # its untracked files
        start = repository.starting_point(commit)
        return self._onto_base(self._base if start is None else start, self._read_trees(repository, trees))

    def _read_trees(self, repository: JobRepository, trees: list[str]) -> str:
        """The work in these trees. They are checked out, so that the same rules decide as for any other files."""
        scratch = self._scratch_checkout(Path(f"{self._checkout.index}.files"))
        remove(scratch.root)
        os.mkdir(scratch.root)
        try:
            scratch.git("read-tree", *trees, env=repository.lend_objects)
            scratch.git("checkout-index", "--all", "--force", env=repository.lend_objects)
            remove(scratch.index)
            return store_edits(scratch, find_edits(scratch, self._not_work))
        except GitError:  # the job has damaged its objects
            return self._checkout.trees.id(self._base)
        finally:
            remove(scratch.root)

    def _scratch_checkout(self, folder: Path) -> Checkout:
        """Another folder, to be compared with the workspace's tree."""
        index = f"{self._checkout.index}.scratch"
        remove(index)
        return Checkout(self._checkout.source, str(folder), index, self._checkout.tree)

    def _set_aside(self, tree: str, where: str, parent: str = "") -> None:
        commit = self._git.set_aside(tree, parent or self._base)
        self._commits_aside.append(commit)
        self._notes.append(f"Work that was {where} is not included as it was. See it with: git show {commit}")

    # Worktrees and clones

    def _add_work_in(self, copy: JobRepository, tree: str, is_idle: bool) -> str:
        """The tree, with the work that was done in a worktree or a clone.

        Where the builder also worked in the workspace itself and committed nothing in the copy, the copy was for
        experiments. Its changes are then only set aside, and so are those that conflict.
        """
        start = copy.head and copy.starting_point(copy.head)
        if not copy.head or not start or not os.path.isfile(copy.git_dir / "index"):  # bare, or never checked out
            return tree
        checkout = self._scratch_checkout(copy.folder)
        _restore_hidden_files(checkout, copy)
        work = self._onto_base(start, store_edits(checkout, find_edits(checkout, self._not_work)))
        fork = self._fork(copy, copy.head)
        combined = self._git.merger.combine(self._work_at(copy, fork), tree, work)
        if combined.tree == tree and not combined.conflicts:
            return tree
        if is_idle or (copy.has_own_commits(copy.head, fork) and not combined.conflicts):
            return combined.tree
        self._set_aside(work, f"done in the separate checkout {copy.folder.name}")
        return tree


def _restore_hidden_files(checkout: Checkout, repository: JobRepository) -> None:
    """Write back the files that are absent only because the job told git to overlook them.

    A sparse checkout does that, and so do `update-index --skip-worktree` and `--assume-unchanged`.
    """
    index = str(repository.git_dir / "index")
    if not os.path.isfile(index):
        return
    if os.path.exists(checkout.index) and filecmp.cmp(index, checkout.index, shallow=False):
        return
    checkout.compare_names()  # which unlocks folders and removes pipes that git would wait on
    hidden = [path for path in repository.overlooked_files() if not os.path.lexists(f"{checkout.root}/{path}")]
    if not hidden:
        return
    write = ("checkout-index", "--ignore-skip-worktree-bits", "--quiet", "-z", "--stdin")
    env = repository.lend_objects | {"GIT_INDEX_FILE": index}
    with suppress(GitError):  # git writes all that it can, and fails where a file has taken a folder's place
        checkout.git(*write, input=as_fields(hidden), env=env)


def _edits_in_submodules(checkout: Checkout, not_work: NotWork, tree: str) -> list[str]:
    """The files that were changed inside submodules. A tree cannot hold those, so the builder is only told."""
    named = []
    for module in checkout.modules():
        if checkout.trees.entry(tree, module.path) != checkout.entry(module.path):
            continue
        if not is_folder(look(module.checkout.root)):
            continue
        inner = replace(not_work, paths=below(module.path, not_work.paths))
        edits = find_edits(module.checkout, inner)
        deeper = _edits_in_submodules(module.checkout, inner, module.checkout.tree)
        paths = sorted({*edits.written, *edits.removed, *edits.left_out, *deeper})
        named += [f"{module.path}/{path}" for path in paths]
    return named
