"""What a language can tell goalward. Every member has a default, so a language gives only what it has."""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from goalward.languages.commands import Command, Script
from goalward.languages.dependencies import Dependencies
from goalward.languages.grammar import Grammar
from goalward.languages.jobs import JobFacts, Marks, Tools
from goalward.languages.tree import ProposedChecks, SetupStep, Tree


class Names(Struct, frozen=True):
    """What a file's name says about it. Each field holds globs, separated by white space (see `globs.py`)."""

    source: str = ""  # code, as opposed to data and prose
    tests: str = ""  # names that mean "test" in any folder
    tests_in_folders: str = ""  # names that mean "test" only inside a folder of tests
    test_folders: str = ""  # beside `tests/` and the like, which count in every language
    fixtures: str = ""  # snapshots, and other data that tests are compared with
    settings: str = ""  # of runners, linters and type checkers, and files that those load by themselves
    shared_fixtures: str = ""  # settings that are also where tests keep their fixtures
    dependencies: str = ""  # manifests and lock files
    source_lists: str = ""  # build files that name each source, and fail if one is missing
    shadows: str = ""  # a new file of this name would be loaded in place of a runner
    generated: str = ""  # nobody writes these by hand
    caches: str = ""  # files and folders that tools make for their own use
    cache_marks: str = ""  # a folder that holds a file of this name is a cache
    builds: str = ""  # folders with which a later build is quicker, if git ignores them or they are caches
    bytecode: str = ""  # the caches that appear beside source files whenever those run
    packages: str = ""  # the caches, and the hidden folders in them, that hold installed packages
    package_marks: str = ""  # so does a folder that holds a file of this name
    fetched: str = ""  # what an install leaves in the project, and does not build from its sources


class BuildFolder(Struct, frozen=True):
    """A folder of build output, whose name is too common to mean that unless the manifest is beside it."""

    name: str
    manifest: str
    is_reusable: bool = False  # its tool notices every rewritten source, so it may stay from one tree to the next


class Split(Struct, frozen=True):
    """The protected lines of a file before and after a change, and the new file with the old lines put back."""

    before: list[str]
    after: list[str]
    restored: str


class Part(Struct, frozen=True):
    """The protected part of a source file, such as Rust's inline tests."""

    kind: Literal["test", "runner"]
    split: Callable[[str, str], Split | None]  # from the old and the new text; None if the part is as it was
    test_names: Callable[[str], set[str]] | None = None  # by which tests are followed to a new file


class Language:
    """One language, with its package managers, test runners and linters."""

    names = Names()
    build_folder: BuildFolder | None = None
    grammars: Mapping[str, Grammar] = {}  # by a file's suffix

    # For a JSON, TOML or INI file of this name, a regular expression for the dotted keys that configure checks.
    protected_keys: Mapping[str, str] = {}
    # A regular expression for the start of an entry in those files, written `key = "value`, that replaces a runner.
    runner_swaps = ""
    # The names of the files that its `Tree` holds.
    manifests: tuple[str, ...] = ()  # those that set-up depends on
    lock_files: tuple[str, ...] = ()  # the same, but never parsed
    check_settings: tuple[str, ...] = ()  # those that only `checks` reads
    dependency_lists = ""  # globs for more `*.txt` files that set-up may be told to install from
    package_files: tuple[str, ...] = ()  # those that make a package of a nested folder, which may be a side tool

    tools = Tools()
    marks = Marks()
    dependencies = Dependencies()
    module_suffix = ""  # what people leave out when they name a test's file in dots, as in `tests.test_calc`
    # A regular expression for the line that begins a test, whose last group is the test's title. A language gives one
    # if its runners can be narrowed to `place::title`.
    test_heading = ""

    def grammar(self, path: str) -> Grammar | None:
        """How to parse this file, if it is in this language."""
        return self.grammars.get(posixpath.splitext(path)[1])

    def protected_part(self, path: str, commands: Sequence[str]) -> Part | None:
        """The part of this source file that the checks with these commands may take their standard from."""
        return None

    def setup(self, tree: Tree) -> list[SetupStep]:
        """The commands that install the project's dependencies in a workspace."""
        return []

    def compiled_sources(self, tree: Tree) -> str:
        """Globs for the names of the files that installing this project compiles."""
        return ""

    def checks(self, tree: Tree) -> ProposedChecks:
        """The commands to propose as the project's checks."""
        return ProposedChecks()

    def scripts(self, tree: Tree, command: Command) -> list[Script] | None:
        """What the command runs, if it is one of this language's task runners."""
        return None

    def plainly(self, command: Command) -> tuple[str, ...]:
        """The command's words without what only CI wants, such as coverage and reports."""
        return command.words

    def launcher(self, tree: Tree, folder: str) -> str | None:
        """What starts a runner or a linter in this folder. None to keep whatever the project's CI has."""
        return None

    def installs(self, tree: Tree, command: Command) -> bool:
        """Whether set-up installs the command's program."""
        return False

    def mends(self, tree: Tree, command: Command) -> bool:
        """Whether the command rewrites files, by the project's settings or by an option of this language's."""
        return False

    def declares_tests(self, tree: Tree, folder: str) -> bool:
        """Whether this package has tests, though no file of it need be named like one."""
        return False

    def refers_to(self, tree: Tree, folder: str, other: str) -> bool:
        """Whether the package in this folder needs the one in the other, as a member or as a dependency."""
        path = re.escape(posixpath.relpath(f"/{other}", f"/{folder}"))
        return any(re.search(rf"(?<![\w-]){path}(?![\w-])", tree.text(folder, name)) for name in self.package_files)

    def environment(self, job: JobFacts) -> dict[str, str]:
        """The variables that keep a job to its own workspace, and from asking questions."""
        return {}

    def hook_environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        """The variables that make a check's runners load the hooks in hooks/, which report each test."""
        return {}

    def keep_hooks(self, word: str, rest: str) -> str:
        """A word that starts a command of a check, mended if it would miss the hooks. `rest` is the text after it."""
        return word

    def holds_test(self, path: str, place: str, name: str) -> bool | None:
        """Whether the file could define the test `place::name`, where a place is no file. None for no opinion."""
        return None

    def reports_test(self, place: str, name: str) -> bool:
        """Whether the test `place::name` is written in this language."""
        return self.grammar(place) is not None

    def place_of_tests(self, path: str) -> str:
        """The place under which runners report the tests of this file."""
        return path

    def test_title(self, name: str) -> str:
        """What `test_heading` finds of the test with this name: no group around it, and no case of it."""
        return name

    def import_name(self, path: str) -> str:
        """The name by which other files import this one. Empty if they may do so without naming it."""
        return ""

    def related_tests(self, path: str, tests: Mapping[str, str]) -> list[str]:
        """The test files that are likeliest to reach this source file. `tests` holds the text of each, by its path.

        They are tried first, and that is all: any other test may reach it too.
        """
        return []

    def did_not_compile(self, place: str, output: str) -> bool:
        """Whether a test that could not run was refused by a compiler, going by its place and the check's output."""
        return False

    def intended_stubs(self, path: str, text: str, related: Iterable[str]) -> set[int]:
        """The lines on which a stub is a design. `related` are the texts of the change's files with this suffix."""
        return set()
