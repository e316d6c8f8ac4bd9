"""What a language is shown of a project, and what it answers about set-up and checks."""

import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any, Protocol

from msgspec import Struct

from goalward.languages.commands import Command


class Tree(Protocol):
    """A project's manifests and settings. A folder is relative to the root, which is ""."""

    @property
    def files(self) -> dict[str, bytes]:
        """Their contents by path. Lock files are large and never parsed, so they hold their blob id."""

    @property
    def paths(self) -> Sequence[str]:
        """Every file of the project. Empty during set-up, which may depend only on manifests."""

    @property
    def ci_jobs(self) -> Sequence[Sequence[Command]]:
        """The commands of each job that the project's CI runs on a change."""

    def folders(self, *names: str) -> list[str]:
        """Where files with these names are, outermost first."""

    def has(self, folder: str, name: str) -> bool: ...

    def text(self, folder: str, name: str) -> str: ...

    def data(self, folder: str, name: str) -> dict[str, Any]:
        """A JSON, TOML or YAML file. A broken one is empty: the project's own tools will name the fault."""

    def read(self, path: str) -> str:
        """The text of any file of the user's checkout. Empty if there is none, and during set-up."""

    def has_program(self, name: str) -> bool:
        """Whether the machine has it."""

    def __hash__(self) -> int: ...


class SetupStep(Struct, frozen=True):
    """One command of a set-up."""

    command: str
    inputs: object = None  # whatever else decides its outcome: the command runs again when this changes
    may_build: bool = False  # it runs the project's own scripts, which may build from any file


class ProposedChecks(Struct, frozen=True):
    """The commands that a project's files suggest."""

    tests: list[str] = []
    lints: list[str] = []
    replace_others: bool = False  # they are how the project itself runs the other languages' checks


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table at those keys, or an empty one: manifests come from agents too, and may have any shape."""
    if not isinstance(value, dict):
        return {}
    if not keys:
        return value
    return table(value.get(keys[0]), *keys[1:])


def strings(value: object) -> list[str]:
    """The strings in a list, or none if it is no list."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, str)]


def outermost(folders: Sequence[str]) -> list[str]:
    """Those of the folders that lie in no other."""
    listed = set(map(PurePosixPath, folders))
    return sorted({folder for folder in folders if listed.isdisjoint(PurePosixPath(folder).parents)})


def paths_in(tree: Tree, folder: str) -> list[str]:
    """The files in that folder or below, relative to it."""
    start = f"{folder}/" if folder else ""
    return [path.removeprefix(start) for path in tree.paths if path.startswith(start)]


def inside(folder: str, command: str) -> str:
    """The command, run in that folder."""
    if not folder:
        return command
    return f"(cd {shlex.quote('./' + folder)} && {command})"
