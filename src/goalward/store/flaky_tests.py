"""The tests that any of a repository's goals has found to be flaky.

Each is an empty file that is named by its mark, so goals that run side by side need no lock.
"""

from collections.abc import Iterable
from pathlib import Path

from goalward.git.repo import Repo
from goalward.store.goal_folders import home


def known_flaky(repo: Repo) -> frozenset[str]:
    return frozenset(file.name for file in _folder(repo).glob("*"))


def remember_flaky(repo: Repo, marks: Iterable[str]) -> None:
    _folder(repo).mkdir(exist_ok=True)
    for mark in marks:
        (_folder(repo) / mark).touch()


def _folder(repo: Repo) -> Path:
    return home(repo) / ".flaky"
