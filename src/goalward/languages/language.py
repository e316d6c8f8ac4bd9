"""What a language can tell goalward. Every member has a default, so a language gives only what it has."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from msgspec import Struct


class Names(Struct, frozen=True):
    """What a file's name says about it. Each field holds globs, separated by white space (see `globs.py`)."""

    source: str = ""
    tests: str = ""
    tests_in_folders: str = ""  # names that mean "test" only inside a folder of tests
    test_folders: str = ""  # beside `tests/` and the like, which count in every language
    fixtures: str = ""  # snapshots, and other data that tests are compared with
    settings: str = ""  # of runners, linters and type checkers, and files that those load by themselves
    shared_fixtures: str = ""  # settings that are also where tests keep their fixtures
    dependencies: str = ""  # manifests and lock files
    shadows: str = ""  # a new file of this name would be loaded in place of a runner
    generated: str = ""  # nobody writes these by hand
    caches: str = ""  # files and folders that tools make for their own use
    cache_marks: str = ""  # a folder that holds a file of this name is a cache
    bytecode: str = ""  # the caches that appear beside source files whenever those run
    packages: str = ""  # the caches, and the hidden folders in them, that hold installed packages
    package_marks: str = ""  # so does a folder that holds a file of this name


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

    # For a JSON, TOML or INI file of this name, a regular expression for the dotted keys that configure checks.
    protected_keys: Mapping[str, str] = {}
    # A regular expression for the start of an entry in those files, written `key = "value`, that replaces a runner.
    runner_swaps = ""

    def protected_part(self, path: str, commands: Sequence[str]) -> Part | None:
        """The part of this source file that the checks with these commands may take their standard from."""
        return None
