"""What all the languages together say about a file. Paths are relative to the root of the repository."""

import posixpath
import re
from collections.abc import Callable, Sequence

from goalward.languages import LANGUAGES
from goalward.languages.globs import matches
from goalward.languages.language import BuildFolder, Names, Part


def is_source(path: str) -> bool:
    return _is_named(path, lambda names: names.source)


def is_prose(path: str) -> bool:
    return matches(path, "*.{md,rst}")


def is_test(path: str) -> bool:
    """Whether the name means "test" wherever the file is."""
    return _is_named(path, lambda names: names.tests)


def is_test_in_folder(path: str) -> bool:
    """Whether the name means "test", given that the file is in a folder of tests."""
    return _is_named(path, lambda names: names.tests_in_folders)


def is_in_test_folder(path: str) -> bool:
    """Whether the file is where only one language keeps tests, such as `__tests__/`."""
    return _is_named(path, lambda names: names.test_folders)


def is_fixture(path: str) -> bool:
    return _is_named(path, lambda names: names.fixtures)


def is_setting(path: str) -> bool:
    """Whether a runner, a linter or a type checker reads the whole file as its settings."""
    return _is_named(path, lambda names: names.settings)


def holds_fixtures(path: str) -> bool:
    """Whether the file is a runner's setting that also holds the tests' fixtures."""
    return _is_named(path, lambda names: names.shared_fixtures)


def lists_dependencies(path: str) -> bool:
    return _is_named(path, lambda names: names.dependencies)


def lists_sources(path: str) -> bool:
    """Whether it is a build file that names each source, such as CMakeLists.txt."""
    return _is_named(path, lambda names: names.source_lists)


def is_listed_source(path: str) -> bool:
    """Whether it is source of a language that has such build files."""
    return _is_named(path, lambda names: names.source if names.source_lists else "")


def shadows_runner(path: str) -> bool:
    """Whether a new file of this name would be loaded in place of a runner."""
    return _is_named(path, lambda names: names.shadows)


def is_generated(path: str) -> bool:
    return _is_named(path, lambda names: names.generated)


def is_cache(path: str, exists: Callable[[str], bool]) -> bool:
    """Whether a tool made this file or folder for its own use. `exists` is asked about paths in it and beside it."""
    if has_cache_name(path):
        return True
    marks = ["CACHEDIR.TAG"]
    for language in LANGUAGES:
        marks += language.names.cache_marks.split()
    if any(exists(f"{path}/{mark}") for mark in marks):
        return True
    return _build_folder(path, exists) is not None


def has_cache_name(path: str) -> bool:
    """Whether the last part of the path is enough to show that it is a cache."""
    return _is_named(posixpath.basename(path), lambda names: names.caches)


def is_bytecode(path: str) -> bool:
    """Whether this is a cache that appears beside source files whenever those run."""
    return _is_named(posixpath.basename(path), lambda names: names.bytecode)


def holds_packages(path: str, exists: Callable[[str], bool]) -> bool:
    """Whether this is a folder of installed packages. `exists` is asked about paths in it."""
    for language in LANGUAGES:
        if any(exists(f"{path}/{mark}") for mark in language.names.package_marks.split()):
            return True
    return _is_named(posixpath.basename(path), lambda names: names.packages)


def is_fetched(path: str) -> bool:
    """Whether an install leaves this file or folder in the project without building it from the sources."""
    return _is_named(path, lambda names: names.fetched)


def holds_build(path: str) -> bool:
    """Whether a folder of this name usually holds a build, which makes the next one quicker."""
    return _is_named(posixpath.basename(path), lambda names: names.builds)


def is_reusable_build(path: str, exists: Callable[[str], bool]) -> bool:
    """Whether this folder of build output may stay when its workspace moves to another tree."""
    folder = _build_folder(path, exists)
    return folder is not None and folder.is_reusable


def protected_keys(path: str) -> str | None:
    """A regular expression for the dotted keys that configure checks, if this is a file such as package.json."""
    name = posixpath.basename(path)
    patterns = [language.protected_keys[name] for language in LANGUAGES if name in language.protected_keys]
    return "|".join(patterns) or None


def swaps_runner(key: str, value: object) -> bool:
    """Whether this entry of such a file puts other code in the place of a runner."""
    entry = f'{key} = "{value}'
    return any(language.runner_swaps and re.match(language.runner_swaps, entry) for language in LANGUAGES)


def protected_part(path: str, commands: Sequence[str]) -> Part | None:
    """The part of this source file that the checks with these commands may take their standard from."""
    for language in LANGUAGES:
        if part := language.protected_part(path, commands):
            return part
    return None


def _is_named(path: str, globs: Callable[[Names], str]) -> bool:
    return matches(path, " ".join([globs(language.names) for language in LANGUAGES]))


def _build_folder(path: str, exists: Callable[[str], bool]) -> BuildFolder | None:
    parent, name = posixpath.split(path)
    for language in LANGUAGES:
        folder = language.build_folder
        if folder and folder.name == name and exists(posixpath.join(parent, folder.manifest)):
            return folder
    return None
