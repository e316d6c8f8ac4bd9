"""In which order to merge the goals that are done, and which of them git cannot merge by itself."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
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
    changed = _changed_files(paths, goals)
    with_yours = _conflicts_with_head(paths, goals)
    places = {goal: Place(goal, with_yours.get(goal, []), {}) for goal in goals}
    for one, other, files in _conflicts_between(paths, changed):
        places[one].with_goals[other.name] = files
        places[other].with_goals[one.name] = files
    paths.save()

    def trouble(place: Place) -> tuple[bool, int, int]:
        return bool(place.with_yours), len(place.with_goals), len(changed[place.goal])

    return sorted(places.values(), key=trouble)


def _changed_files(paths: "_Paths", goals: Sequence[Goal]) -> dict[Goal, set[str]]:
    changes = paths.ask(_changes, [(goal.state.branch.base, goal.state.branch.tip) for goal in goals])
    return {goal: set(files) for goal, files in zip(goals, changes, strict=True)}


def _conflicts_with_head(paths: "_Paths", goals: Sequence[Goal]) -> dict[Goal, list[str]]:
    """The files in which each goal conflicts with the user's commits since its start."""
    head, _ = goals[0].repo.resolve("HEAD") or ("", "")
    behind = [goal for goal in goals if head and head != goal.state.branch.base]
    conflicts = paths.ask(_conflicts, [(head, goal.state.branch.tip) for goal in behind])
    return dict(zip(behind, conflicts, strict=True))


def _conflicts_between(paths: "_Paths", changed: dict[Goal, set[str]]) -> Iterator[tuple[Goal, Goal, list[str]]]:
    """Each two goals that conflict, with the files in which they do."""
    pairs = [(one, other) for one, other in combinations(changed, 2) if changed[one] & changed[other]]
    tips = [(one.state.branch.tip, other.state.branch.tip) for one, other in pairs]
    conflicts = paths.ask(_conflicts, [(min(two), max(two)) for two in tips])  # one answer serves both orders
    for (one, other), files in zip(pairs, conflicts, strict=True):
        # Where the two began at different commits, the rest is a conflict with the user's commits in between.
        theirs = [file for file in files if file in changed[one] and file in changed[other]]
        if theirs:
            yield one, other, theirs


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
