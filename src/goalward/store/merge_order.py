"""In which order to merge the goals that are done, and which of them git cannot merge by itself."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import combinations

import msgspec
from msgspec import Struct

from goalward.git.command import GitError, fields
from goalward.git.merging import merge_commits
from goalward.git.repo import Repo
from goalward.store.goal_folders import home
from goalward.store.goals import Goal
from goalward.system.disk import content, store

GITS_AT_ONCE = 8

Question = Callable[[Repo, tuple[str, str]], Sequence[str]]  # for some paths, about two commits


class Place(Struct, frozen=True):
    """A goal in the order, and the files in which it conflicts."""

    goal: Goal
    with_yours: list[str]  # with the branch that is checked out
    with_goals: dict[str, list[str]]  # by the other goal's name


def merge_order(goals: Sequence[Goal]) -> list[Place]:
    """Those with the fewest conflicts first, and of those the smallest, so that few merges need a builder."""
    if not goals:
        return []
    paths = _Paths(goals[0].repo)
    head, _ = goals[0].repo.resolve("HEAD") or ("", "")
    tips = {goal: goal.state.branch.tip for goal in goals}
    changes = paths.ask(_changes, [(goal.state.branch.base, tips[goal]) for goal in goals])
    changed = {goal: set(files) for goal, files in zip(goals, changes, strict=True)}
    behind = [goal for goal in goals if head and head != goal.state.branch.base]
    with_yours = dict(zip(behind, paths.ask(_conflicts, [(head, tips[goal]) for goal in behind]), strict=True))
    places = {goal: Place(goal, with_yours.get(goal, []), {}) for goal in goals}

    pairs = [(one, other) for one, other in combinations(goals, 2) if changed[one] & changed[other]]
    conflicts = paths.ask(_conflicts, [(min(tips[a], tips[b]), max(tips[a], tips[b])) for a, b in pairs])
    for (one, other), files in zip(pairs, conflicts, strict=True):
        # Where the two began at different commits, the rest is a conflict with the user's commits in between.
        if theirs := [file for file in files if file in changed[one] and file in changed[other]]:
            places[one].with_goals[other.name] = theirs
            places[other].with_goals[one.name] = theirs
    paths.save()

    def trouble(place: Place) -> tuple[bool, int, int]:
        return bool(place.with_yours), len(place.with_goals), len(changed[place.goal])

    return sorted(places.values(), key=trouble)


def _changes(repo: Repo, commits: tuple[str, str]) -> Sequence[str]:
    return fields(repo.git("diff-tree", "-r", "-z", "--name-only", "--no-renames", *commits))


def _conflicts(repo: Repo, commits: tuple[str, str]) -> Sequence[str]:
    combined, _ = merge_commits(commits, repo.root)
    return combined.conflicts


class _Paths:
    """Asks git for lists of paths about two commits. An answer never changes, so the last ones are kept on disk."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._file = f"{home(repo)}/.merge-order"
        self._kept: dict[str, list[str]] = {}
        self._used: dict[str, list[str]] = {}
        with suppress(msgspec.DecodeError):
            self._kept = msgspec.json.decode(content(self._file), type=dict[str, list[str]])

    def ask(self, question: Question, pairs: Iterable[tuple[str, str]]) -> list[list[str]]:
        with ThreadPoolExecutor(GITS_AT_ONCE) as threads:
            return list(threads.map(partial(self._answer, question), pairs))

    def _answer(self, question: Question, commits: tuple[str, str]) -> list[str]:
        key = " ".join((question.__name__, *commits))
        if key in self._kept:
            self._used[key] = self._kept[key]
        else:
            with suppress(GitError):  # such as for unrelated histories, which `merge` explains
                paths = question(self._repo, commits)
                self._used[key] = [os.fsencode(path).decode(errors="replace") for path in paths]  # JSON is UTF-8
        return self._used.get(key, [])

    def save(self) -> None:
        if self._used != self._kept:
            with suppress(OSError):
                store(self._file, msgspec.json.encode(self._used))
