"""What a tree shows about a project: how to prepare a workspace, and which commands test it."""

import hashlib
import os
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

import msgspec

from goalward.system.projects import node, python
from goalward.system.projects.tree import Tree, belongs
from goalward.system.repo import GitError, fields, run_git

LOCKS = frozenset({*python.LOCKS, *node.LOCKS})
MARKERS = LOCKS | python.MARKERS | node.MARKERS


class Setup(msgspec.Struct, frozen=True):
    command: str  # "" when there is nothing to install
    key: str  # changes only when the command has to run again
    compiles: bool = False  # then it also has to when a file in COMPILED changes


class Endings(msgspec.Struct, frozen=True):
    """Every name that ends in one of these ways."""

    endings: tuple[str, ...]

    def __contains__(self, name: object) -> bool:
        return str(name).endswith(self.endings)


COMPILED = Endings((
    ".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp", ".hxx", ".inc", ".f", ".f90", ".pyx", ".pxd", ".pxi",
    ".rs", "Cargo.toml", "Cargo.lock", "CMakeLists.txt", ".cmake", "meson.build",
))  # fmt: skip


async def setup_for(found: Mapping[str, str], read: Callable[[str], Awaitable[bytes]]) -> Setup:
    """The set-up of a tree, from the blob ids of its files that are named in MARKERS.

    Go and Cargo need none: they fetch what they need when they build.
    """
    tree = Tree(
        {
            path: blob.encode() if os.path.basename(path) in LOCKS else await read(path)
            for path, blob in sorted(found.items())
            if belongs(path)
        }
    )
    steps = python.setup(tree) + node.setup(tree)
    if not steps:
        return Setup("", "")
    commands = [step.command for step in steps]
    if len(commands) > 1:  # one package that cannot be installed must not leave the others without
        commands = ["failed=0", *(f"{command} || failed=1" for command in commands), "[ $failed = 0 ]"]
    key = hashlib.sha256(repr(steps).encode(errors="replace")).hexdigest()[:16]
    compiles = any(python.compiles(tree, folder) for folder in tree.folders(*python.MANIFESTS))
    return Setup("; ".join(commands), key, compiles)


def propose_checks(root: Path) -> list[str]:
    """The test and lint commands that the user's checkout shows."""
    from goalward.system.projects import compiled

    paths = _listed(root)
    tree = _read(root, paths, MARKERS | python.CHECK_MARKERS | compiled.MARKERS)
    tests, lints = compiled.make_checks(tree)
    found = [python.checks(tree, paths, root), node.checks(tree), compiled.checks(tree)]
    # A Makefile's target is how the project itself does it, and would only repeat the others.
    return (tests or [test for own, _ in found for test in own]) + (lints or [lint for _, own in found for lint in own])


def python_packages(root: Path) -> dict[str, list[str]]:
    """Each Python distribution in a checkout: its own folder, then the folders that its modules are in."""
    return python.packages(_read(root, _listed(root, *(f"*{name}" for name in python.MANIFESTS)), python.MARKERS), root)


def _listed(root: Path, *patterns: str) -> list[str]:
    try:
        return fields(run_git(["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns], root))
    except GitError:
        return []


def _read(root: Path, paths: list[str], names: frozenset[str]) -> Tree:
    wanted = (path for path in paths if os.path.basename(path) in names and belongs(path) and (root / path).is_file())
    return Tree({path: b"" if os.path.basename(path) in LOCKS else (root / path).read_bytes() for path in wanted})
