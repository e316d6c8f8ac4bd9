"""The files of a tree that say what kind of project it holds."""

import json
import os
import posixpath
import shutil
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from goalward.languages import LANGUAGES
from goalward.languages.tree import table

NOT_THE_PROJECT = frozenset({
    "node_modules", "vendor", "vendored", "_vendor", "third_party", "third-party", "external", "site-packages",
    "example", "examples", "sample", "samples", "demo", "demos", "template", "templates", "doc", "docs",
    "fixture", "fixtures", "__fixtures__", "testdata", "test-data", "test_data", "test", "tests", "__tests__",
    "benchmarks", "build", "dist", "venv",
})  # fmt: skip
PARSERS: dict[str, Callable[[str], object]] = {".json": json.loads, ".toml": tomllib.loads, ".yaml": yaml.safe_load}


@dataclass(frozen=True, eq=False)
class ProjectTree:
    """What languages are shown as a `Tree`, which describes each member."""

    files: dict[str, bytes]
    paths: Sequence[str] = ()
    search_path: str | None = None  # for programs, if not PATH

    def folders(self, *names: str) -> list[str]:
        return sorted({folder for folder, name in map(posixpath.split, self.files) if name in names})

    def has(self, folder: str, name: str) -> bool:
        return posixpath.join(folder, name) in self.files

    def text(self, folder: str, name: str) -> str:
        return self.files.get(posixpath.join(folder, name), b"").decode("utf-8-sig", "replace")

    def data(self, folder: str, name: str) -> dict[str, Any]:
        parse = PARSERS[posixpath.splitext(name)[1]]
        try:
            return table(parse(self.text(folder, name)))
        except (ValueError, yaml.YAMLError, RecursionError):
            return {}

    def has_program(self, name: str) -> bool:
        return shutil.which(name, path=self.search_path) is not None


def belongs(path: str) -> bool:
    """Whether a file describes the project itself, and not a fixture, an example or other people's code."""
    *folders, name = path.split("/")
    if name.endswith(".txt") and folders[-1:] in (["test"], ["tests"]):  # the tests' requirements
        folders.pop()
    return not any(folder.lower() in NOT_THE_PROJECT or folder.startswith((".", "{{")) for folder in folders)


def belongs_or_tests(path: str) -> bool:
    """Whether a source file is the project's own code, or one of its tests."""
    folders = [folder for folder in path.split("/") if folder not in ("test", "tests", "__tests__")]
    return belongs("/".join(folders))


def programs_path(root: Path) -> str:
    """Where a job will find programs: the checkout's environments count even if they are not active."""
    folders: list[str] = []
    for language in LANGUAGES:
        folders += language.tools.program_folders.split() + language.tools.other_program_folders.split()
    return os.pathsep.join([*(f"{root}/{folder}" for folder in folders), *os.get_exec_path()])
