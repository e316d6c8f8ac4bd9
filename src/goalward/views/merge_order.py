"""In which order to merge the goals that are done, and which of them git cannot merge by itself."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import combinations

import msgspec
from msgspec import Struct

from goalward.git.command import GitError, fields, run_git
from goalward.git.repo import Repo
from goalward.store.goal_folders import home
from goalward.store.goals import Goal
from goalward.system.disk import content, store

CHANGES = "diff-tree -r -z --name-only --no-renames"
CONFLICTS = "merge-tree --write-tree -z --name-only --no-messages"
GITS_AT_ONCE = 8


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
    changes = paths.ask(CHANGES, [(goal.state.branch.base, tips[goal]) for goal in goals])
    changed = {goal: set(files) for goal, files in zip(goals, changes, strict=True)}
    behind = [goal for goal in goals if head and head != goal.state.branch.base]
    with_yours = dict(zip(behind, paths.ask(CONFLICTS, [(head, tips[goal]) for goal in behind]), strict=True))
    places = {goal: Place(goal, with_yours.get(goal, []), {}) for goal in goals}

    pairs = [(one, other) for one, other in combinations(goals, 2) if changed[one] & changed[other]]
    conflicts = paths.ask(CONFLICTS, [(min(tips[a], tips[b]), max(tips[a], tips[b])) for a, b in pairs])
    for (one, other), files in zip(pairs, conflicts, strict=True):
        # Where the two began at different commits, the rest is a conflict with the user's commits in between.
        if theirs := [file for file in files if file in changed[one] and file in changed[other]]:
            places[one].with_goals[other.name] = theirs
            places[other].with_goals[one.name] = theirs
    paths.save()

    def trouble(place: Place) -> tuple[bool, int, int]:
        return bool(place.with_yours), len(place.with_goals), len(changed[place.goal])

    return sorted(places.values(), key=trouble)


class _Paths:
    """Asks git for lists of paths about two commits. An answer never changes, so the last ones are kept on disk."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._file = f"{home(repo)}/.merge-order"
        self._kept: dict[str, list[str]] = {}
        self._used: dict[str, list[str]] = {}
        with suppress(msgspec.DecodeError):
            self._kept = msgspec.json.decode(content(self._file), type=dict[str, list[str]])

    def ask(self, command: str, pairs: Iterable[tuple[str, str]]) -> list[list[str]]:
        with ThreadPoolExecutor(GITS_AT_ONCE) as threads:
            return list(threads.map(self._answer, (f"{command} {one} {other}" for one, other in pairs)))

    def _answer(self, command: str) -> list[str]:
        with suppress(GitError):  # such as for unrelated histories, which `merge` explains
            self._used[command] = self._kept[command] if command in self._kept else self._run(command)
        return self._used.get(command, [])

    def _run(self, command: str) -> list[str]:
        try:
            output = run_git(command.split(), self._repo.root)
        except GitError as error:
            if error.code != 1 or not error.output:
                raise
            output = error.output
        found = fields(output.decode(errors="replace").encode())
        return found[1:] if command.startswith(CONFLICTS) else found  # a merge names its tree first

    def save(self) -> None:
        if self._used != self._kept:
            with suppress(OSError):
                store(self._file, msgspec.json.encode(self._used))
