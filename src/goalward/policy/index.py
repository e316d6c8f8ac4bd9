"""Look-ups over the approved plan, kept up to date so that a decision costs the same however large the plan is."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import islice
from math import inf

from msgspec.structs import replace

from goalward.plan.graph import Graph
from goalward.plan.model import Task
from goalward.plan.paths import matches
from goalward.policy.state import State


class Index:
    def __init__(self, state: State) -> None:
        self._state = state
        self.tasks = {task.id: task for task in with_replacements(state, state.specs.values())}
        self.graph = Graph(tuple(self.tasks.values()))
        self._chain = _chains(self.graph, self.tasks)
        self.frontier: list[tuple[float, int, str]] = []  # pending, with a candidate once seen for all that they need
        self.has_named_agents = any(task.agent for task in self.tasks.values())
        self._claimed: dict[str, None] = {}
        self._unbuilt = {task.id: set(task.after) for task in self.tasks.values()}
        self._built: set[str] = set()
        self._writers: dict[str, dict[str, None]] = {}  # path or folder: tasks with a check that wrote or listed it
        self._glob_writers: dict[str, dict[str, None]] = {}
        for task in sorted(self.tasks, key=self._rank):
            self.update(task)

    def update(self, task: str) -> None:
        progress = self._state.tasks[task]
        self._place(task)
        if progress.phase == "claimed":
            self._claimed[task] = None
        else:
            self._claimed.pop(task, None)
        if progress.phase in ("queued", "landed") and self.tasks[task].check:
            for path in progress.work.paths if progress.work else ():
                self._writers.setdefault(path, {})[task] = None
            for pattern in self.tasks[task].files:
                table = self._glob_writers if "*" in pattern or "?" in pattern else self._writers
                table.setdefault(pattern.removeprefix("./").rstrip("/"), {})[task] = None
        if task not in self._built and (progress.turn or progress.phase in ("landed", "cancelled")):
            self._built.add(task)
            for dependent in self.graph.dependents[task]:
                self._unbuilt[dependent].discard(task)
                self._place(dependent)

    def claims(self) -> Iterator[str]:
        """The next few tasks that the plan marks as done, and that are still to be checked."""
        return islice(self._claimed, 16)

    def writers(self, paths: Iterable[str]) -> dict[str, None]:
        """Tasks that have a check, have reached the queue, and wrote or listed one of these paths."""
        found: dict[str, None] = {}
        for path in paths:
            for pattern, tasks in self._glob_writers.items():
                if matches(path, (pattern,)):
                    found |= tasks
            while path:
                found |= self._writers.get(path, {})
                path = path.rpartition("/")[0]
        return found

    def group(self, task: str) -> list[str]:
        """The tasks that land with this one, itself included."""
        name = self.tasks[task].group
        return [other for other in self.graph.groups[name] if other in self._state.unfinished] if name else [task]

    def landing_order(self, members: Iterable[str]) -> list[str]:
        """A group's tasks in the order in which they were built on each other, unless their needs forbid that."""
        order = sorted(members, key=lambda member: self._state.tasks[member].turn or inf)
        place = {member: at for at, member in enumerate(order)}
        misordered = any(place.get(need, -1) > at for member, at in place.items() for need in self.tasks[member].after)
        return sorted(order, key=self.graph.order.__getitem__) if misordered else order

    def _rank(self, task: str) -> tuple[float, int, str]:
        return -self._chain[task], self.graph.order[task], task

    def _place(self, task: str) -> None:
        rank = self._rank(task)
        position = bisect_left(self.frontier, rank)
        listed = self.frontier[position : position + 1] == [rank]
        belongs = self._state.tasks[task].phase == "pending" and not self._unbuilt[task]
        if belongs and not listed:
            self.frontier.insert(position, rank)
        elif listed and not belongs:
            del self.frontier[position]


def _chains(graph: Graph, tasks: dict[str, Task]) -> dict[str, float]:
    """The work that waits for each task. Tasks that list the same file take turns, so they are a chain too."""
    chains: dict[str, float] = {}
    by_file: dict[str, float] = {}
    for id in sorted(graph.order, key=lambda id: (graph.chain[id], -graph.order[id])):
        behind = [chains.get(other, 0) for other in graph.dependents[id]]
        behind += (by_file.get(pattern, 0) for pattern in tasks[id].files)
        chains[id] = tasks[id].size + max(behind, default=0)
        by_file |= dict.fromkeys(tasks[id].files, chains[id])
    return chains


def with_replacements(state: State, tasks: Iterable[Task]) -> Iterator[Task]:
    """The tasks, each needing the replacements of whatever it needed."""

    def standing_for(task: str) -> list[str]:
        replacements = state.tasks[task].replacements if task in state.tasks else ()
        return [leaf for other in replacements if other in state.specs for leaf in standing_for(other)] or [task]

    for task in tasks:
        after = tuple(leaf for need in task.after for leaf in standing_for(need))
        yield task if after == task.after else replace(task, after=after)
