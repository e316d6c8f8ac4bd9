"""The files of a tree that say what kind of project it holds."""

import json
import os
import posixpath
import shutil
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from goalward.languages import LANGUAGES
from goalward.languages.commands import Command
from goalward.languages.globs import matches
from goalward.languages.tree import table
from goalward.projects import ci

NOT_THE_PROJECT = frozenset({
    "node_modules", "vendor", "vendored", "third_party", "third-party", "external", "site-packages",
    "example", "examples", "sample", "samples", "demo", "demos", "template", "templates", "doc", "docs",
    "fixture", "fixtures", "testdata", "test-data", "test_data", "test", "tests",
    "benchmarks", "benchmark", "fuzz", "fuzzer", "build", "dist", "venv",
})  # fmt: skip
LARGEST_READ = 200_000  # bytes, of a script or a page of notes
PARSERS: dict[str, Callable[[str], object]] = {".json": json.loads, ".toml": tomllib.loads, ".yaml": yaml.safe_load}


@dataclass(frozen=True, eq=False)
class ProjectTree:
    """What languages are shown as a `Tree`, which describes each member."""

    files: dict[str, bytes]
    paths: Sequence[str] = ()
    search_path: str | None = None  # for programs, if not PATH
    root: Path | None = None  # of a checkout, whose other files can be read too

    @cached_property
    def ci_jobs(self) -> list[list[Command]]:
        workflows = [path for path in sorted(self.files) if matches(path, ci.CI_FILES)]
        return [job for path in workflows for job in ci.jobs_in(self.text("", path))]

    @cached_property
    def notes(self) -> list[Command]:
        """The commands that the notes for contributors show."""
        pages = [path for path in self.paths if matches(path, ci.NOTES)]
        return [command for path in pages for command in ci.commands_in_notes(self.read(path))]

    def read(self, path: str) -> str:
        """The start of any file of the checkout's own, or ""."""
        if not self.root or path not in self.paths or not (self.root / path).is_file():
            return ""
        with (self.root / path).open("rb") as file:
            return file.read(LARGEST_READ).decode("utf-8-sig", "replace")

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
    names = [folder.lower().strip("_") for folder in folders]
    return not any(name in NOT_THE_PROJECT or name.startswith((".", "{{")) for name in names)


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
