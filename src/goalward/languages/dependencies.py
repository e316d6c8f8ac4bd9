"""What a language knows about dependencies: whether its lock files are current, and what its manifests declare."""

import posixpath
from collections.abc import Sequence

from msgspec import Struct

from goalward.languages.tree import Tree


class LockCheck(Struct, frozen=True):
    """How to ask a package manager whether a lock file matches its manifests."""

    path: str  # of the lock file; the command runs in its folder
    inputs: str  # globs for the files, in that folder or below, that it has to match
    command: str  # exits 0 if it matches, and installs nothing
    stale: str  # a regular expression for the manager's way of saying that it does not; other failures show nothing
    renew: str  # the command that brings it up to date


class Dependencies:
    """One language's dependencies. Every member has a default, which finds nothing."""

    manifests = ""  # globs for the files that `Tree` holds here
    locks = ""  # the same for files that are never read

    def lock_checks(self, tree: Tree) -> list[LockCheck]:
        return []

    def package_of(self, path: str, imported: str) -> str:
        """The name by which an import in this file could be of a third-party package, or "" if it cannot be.

        Test runners do not count. Neither do languages whose compiler refuses what is not declared.
        """
        return ""

    def manifest_lacking(self, tree: Tree, path: str, text: str, names: Sequence[str]) -> str:
        """The manifest that should declare one of these names for the file at `path`, which holds `text`.

        It is "" if one is declared or is the project's own, or if there is no manifest.
        """
        return ""

    def finding_command(self, imports: Sequence[tuple[str, str]], checks: Sequence[str]) -> str:
        """A command that asks the environment of these checks about pairs of a file and a package that it imports.

        For each installed third-party package that provides one, it prints the name that was asked for, a tab, and
        the package's name in manifests.
        """
        return ""


def folders_above(path: str) -> list[str]:
    """The folders that hold a path, innermost first. The last is the root, which is ""."""
    folders = []
    while path:
        path = posixpath.dirname(path)
        folders.append(path)
    return folders
