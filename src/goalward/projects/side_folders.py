"""Which nested packages are side tools, such as a benchmark or a website, which the project does not need."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from goalward.languages import LANGUAGES
from goalward.languages.language import Language
from goalward.projects.tree import ProjectTree


def without_side_folders(tree: ProjectTree, tests: Sequence[str]) -> ProjectTree:
    """The tree without the manifests of side tools. `tests` are the paths of its test files.

    A package is a side tool if it lies in one of the same language that has tests, has none itself, and is not
    referred to by a package that is needed.
    """
    tested = {folder for path in tests for folder in _folders_above(path)}
    gone = set()
    for language in LANGUAGES:
        names = language.package_files
        side = _side_folders(tree, language, tested)
        gone |= {posixpath.join(folder, name) for folder in side for name in (*names, *language.lock_files)}
    return replace(tree, files={path: content for path, content in tree.files.items() if path not in gone})


def _side_folders(tree: ProjectTree, language: Language, tested: set[str]) -> set[str]:
    folders = set(tree.folders(*language.package_files))
    with_tests = {folder for folder in folders if folder in tested or language.declares_tests(tree, folder)}
    side = {folder for folder in folders - with_tests if not with_tests.isdisjoint(_folders_above(folder))}
    waiting = sorted(folders - side)
    while waiting and side:
        needed = waiting.pop()
        referred = {folder for folder in side if language.refers_to(tree, needed, folder)}
        side -= referred
        waiting += referred
    return side


def _folders_above(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:length]) for length in range(len(parts))] if path else []
