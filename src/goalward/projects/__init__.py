"""What a tree shows about a project, in all languages together: how to prepare a workspace, and how to test it."""

import hashlib
import os
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from msgspec import Struct

from goalward.git.command import GitError, fields, run_git
from goalward.languages import LANGUAGES
from goalward.projects.tree import ProjectTree, belongs, programs_path


class Setup(Struct, frozen=True):
    """How to prepare a workspace."""

    command: str  # "" when there is nothing to install
    key: str  # changes when the command has to run again for its dependencies
    compiled: str = ""  # globs for the names of sources that it compiles
    may_build: bool = False  # it runs the project's own scripts, which may build from any file


def setup_names() -> frozenset[str]:
    """The names of the files that set-up depends on."""
    return _lock_names().union(*(language.manifests for language in LANGUAGES))


async def setup_for(found: Mapping[str, str], read: Callable[[str], Awaitable[bytes]]) -> Setup:
    """The detected set-up of a tree, from the blob ids of its files that have `setup_names`."""
    files = {}
    for path in filter(belongs, sorted(found)):
        is_lock = os.path.basename(path) in _lock_names()
        files[path] = found[path].encode() if is_lock else await read(path)
    tree = ProjectTree(files)
    steps = [step for language in LANGUAGES for step in language.setup(tree)]
    if not steps:
        return Setup("", "")
    commands = [step.command for step in steps]
    if len(commands) > 1:  # one package that cannot be installed must not leave the others without
        commands = ["failed=0", *(f"{command} || failed=1" for command in commands), "[ $failed = 0 ]"]
    return Setup(
        command="; ".join(commands),
        key=hashlib.sha256(repr(steps).encode(errors="replace")).hexdigest()[:16],
        compiled=" ".join(language.compiled_sources(tree) for language in LANGUAGES).strip(),
        may_build=any(step.may_build for step in steps),
    )


def propose_checks(root: Path) -> list[str]:
    """The test and lint commands that the user's checkout shows."""
    tree = read_checkout(root)
    proposals = [language.checks(tree) for language in LANGUAGES]
    own = [proposal for proposal in proposals if proposal.replace_others]
    testing = [proposal for proposal in own if proposal.tests] or proposals
    linting = [proposal for proposal in own if proposal.lints] or proposals
    commands = []
    for proposal in testing:
        commands += proposal.tests
    for proposal in linting:
        commands += proposal.lints
    return commands


def read_checkout(root: Path) -> ProjectTree:
    try:
        paths = fields(run_git(["ls-files", "-z", "--cached", "--others", "--exclude-standard"], root))
    except GitError:
        paths = []
    names = setup_names().union(*(language.check_settings for language in LANGUAGES))
    files = {}
    for path in paths:
        name = os.path.basename(path)
        if name in names and belongs(path) and (root / path).is_file():
            files[path] = b"" if name in _lock_names() else (root / path).read_bytes()
    return ProjectTree(files, paths, programs_path(root))


def _lock_names() -> frozenset[str]:
    return frozenset(name for language in LANGUAGES for name in language.lock_files)
