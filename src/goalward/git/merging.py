"""Three-way merges of trees."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct

from goalward.git.command import GitError, fields, run_git, with_second_try
from goalward.git.plumbing import Entry, Plumbing
from goalward.git.trees import Trees, parents, subtree


class Combined(Struct, frozen=True):
    """The result of a merge, and the paths that conflict in it."""

    tree: str
    conflicts: tuple[str, ...] = ()


def merge_commits(sides: Sequence[str], checkout: Path, env: Mapping[str, str] | None = None) -> tuple[Combined, bool]:
    """What `git merge-tree` makes of two commits, and whether they merged without a conflict.

    It runs in the user's checkout, since that is where git reads the `merge` attributes.
    """
    args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *sides]
    is_clean = True
    try:
        output = run_git(args, checkout, env=env)
    except GitError as error:
        if error.code != 1 or not error.output:
            raise
        output, is_clean = error.output, False
    tree, *conflicts = fields(output)
    return Combined(tree, tuple(conflicts)), is_clean


class Merger:
    """Applies the change between two trees to a third."""

    def __init__(self, plumbing: Plumbing, trees: Trees, checkout: Path) -> None:
        self._plumbing = plumbing
        self._trees = trees
        self._checkout = checkout

    def combine(self, base: str, ours: str, theirs: str) -> Combined:
        """`ours`, with the change from `base` to `theirs`. Where they conflict, the files hold markers."""
        return self.without_conflict(base, ours, theirs) or self.by_git(base, ours, theirs)

    def without_conflict(self, base: str, ours: str, theirs: str) -> Combined | None:
        """Combine sides that changed different files, as most do. This saves the four processes of `by_git`."""
        base, ours, theirs = map(self._trees.id, (base, ours, theirs))
        if ours == base:
            return Combined(theirs)
        if theirs in (base, ours):
            return Combined(ours)
        edits: dict[str, Entry | None] = {}
        for change in self._trees.changes(base, theirs):
            if not self._only_they_changed(change.path, base, ours, theirs):
                return None
            edits[change.path] = change.entry
        return Combined(self._trees.edit(ours, edits))

    def _only_they_changed(self, path: str, base: str, ours: str, theirs: str) -> bool:
        """Whether `ours` left this file alone, and neither side moved or replaced a folder that both changed."""
        entry = self._trees.entry
        for folder in parents(path):
            original = entry(base, folder)
            mine = entry(ours, folder)
            if mine == original:
                continue
            was_file = original and not subtree(original)
            if was_file or not subtree(mine) or not subtree(entry(theirs, folder)):
                return False
        return entry(ours, path) == entry(base, path)

    def by_git(self, base: str, ours: str, theirs: str) -> Combined:
        """Combine with `git merge-tree`, which follows renames and merges within files."""
        root = self._commit(base, [])  # before git 2.40, only ancestry can name the base
        sides = [self._commit(ours, [root]), self._commit(theirs, [root])]
        env = self._plumbing.env | {"GIT_WORK_TREE": str(self._checkout)}
        combined, is_clean = with_second_try(partial(merge_commits, sides, self._checkout, env))
        if not is_clean and not combined.conflicts:  # a folder that was split conflicts in no one file
            return Combined(combined.tree, tuple(change.path for change in self._trees.changes(base, theirs)))
        return combined

    def _commit(self, tree: str, parents: list[str]) -> str:
        return self._plumbing.write_commit(self._trees.id(tree), parents, "One side of a merge")
