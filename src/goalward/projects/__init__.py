"""What a tree shows about a project, in all languages together: how to prepare a workspace, and how to test it."""

import hashlib
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from goalward.git.client import Git
from goalward.git.command import GitError, fields, run_git
from goalward.languages import LANGUAGES, files
from goalward.languages.globs import matches
from goalward.projects.checks import Kind, Proposer
from goalward.projects.ci import CI_FILES
from goalward.projects.side_folders import without_side_folders
from goalward.projects.tree import ProjectTree, belongs, belongs_or_tests, programs_path


class Setup(Struct, frozen=True):
    """How to prepare a workspace."""

    command: str  # "" when there is nothing to install
    key: str  # changes when the command has to run again for its dependencies
    compiled: str = ""  # globs for the names of sources that it compiles
    may_build: bool = False  # it runs the project's own scripts, which may build from any file


class SetupHints(Struct, frozen=True):
    """The name of every file that detection may go by: manifests, lists of dependencies, CI's files and tests."""

    manifests: frozenset[str]

    def __contains__(self, name: object) -> bool:
        return name in self.manifests or matches(str(name), "*.{yml,yaml,txt}") or files.is_test(str(name))


def setup_names() -> frozenset[str]:
    """The names of the files that set-up depends on."""
    return _lock_names().union(*(language.manifests for language in LANGUAGES))


async def detect_setup(git: Git, tree: str) -> Setup:
    """The detected set-up of a tree in the repository."""
    found = await git.find(tree, SetupHints(setup_names()))
    return await setup_for(found, lambda path: git.blob(found[path]))


async def setup_for(found: Mapping[str, str], read: Callable[[str], Awaitable[bytes]]) -> Setup:
    """The detected set-up of a tree, from the blob ids of its files. Those without `SetupHints` may be left out."""
    contents = {}
    for path in _describing(sorted(found), setup_names()):
        is_lock = os.path.basename(path) in _lock_names()
        contents[path] = found[path].encode() if is_lock else await read(path)
    tree = without_side_folders(ProjectTree(contents), _tests_among(found))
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
    return list(guess_checks(root))


def guess_checks(root: Path) -> dict[str, Kind]:
    """The same commands, each with what it is for."""
    tree = read_checkout(root)
    return Proposer(without_side_folders(tree, _tests_among(tree.paths))).checks()


def read_checkout(root: Path) -> ProjectTree:
    try:
        paths = fields(run_git(["ls-files", "-z", "--cached", "--others", "--exclude-standard"], root))
    except GitError:
        paths = []
    names = setup_names().union(*(language.check_settings for language in LANGUAGES))
    contents = {}
    for path in _describing(paths, names):
        if (root / path).is_file():
            contents[path] = b"" if os.path.basename(path) in _lock_names() else (root / path).read_bytes()
    return ProjectTree(contents, paths, programs_path(root), root)


def _describing(paths: Iterable[str], names: frozenset[str]) -> list[str]:
    """The project's own files that have these names or that list its dependencies, and its CI's."""
    lists = " ".join(language.dependency_lists for language in LANGUAGES)
    named = [path for path in paths if os.path.basename(path) in names or matches(path, f"{lists} {CI_FILES}")]
    return [path for path in named if belongs(path) or matches(path, CI_FILES)]


def _tests_among(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if files.is_test(path) and belongs_or_tests(path)]


def _lock_names() -> frozenset[str]:
    return frozenset(name for language in LANGUAGES for name in language.lock_files)
