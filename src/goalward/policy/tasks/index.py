"""Look-ups over the approved plan, kept up to date so that a decision costs the same however large the plan is."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from math import inf

from msgspec.structs import replace

from goalward.plan.graph import Graph
from goalward.plan.model import Task
from goalward.plan.paths import matches
from goalward.policy.tasks.state import Progress

CLAIMS_AT_ONCE = 16

Rank = tuple[float, int, str]  # sorts the longest remaining chain first, then by the plan's order; ends with the id


class Index:
    """Follows from the state, which calls `update` whenever a task changes its phase."""

    def __init__(self, specs: Mapping[str, Task], progress: Mapping[str, Progress]) -> None:
        self._progress = progress
        self.tasks = {task.id: task for task in with_replacements(specs.values(), progress)}
        self.graph = Graph(tuple(self.tasks.values()))
        self.has_named_agents = any(task.agent for task in self.tasks.values())
        self.frontier: list[Rank] = []  # the pending tasks whose needs have all been built at least once
        self._chain = _chains(self.graph, self.tasks)
        self._claimed: dict[str, None] = {}
        self._built: set[str] = set()
        self._unbuilt_needs = {task.id: set(task.after) for task in self.tasks.values()}
        self._writers: dict[str, dict[str, None]] = {}  # by path or folder
        self._glob_writers: dict[str, dict[str, None]] = {}
        for task in sorted(self.tasks, key=self._rank):
            self.update(task)

    def update(self, task: str) -> None:
        progress = self._progress[task]
        self._update_frontier(task)
        if progress.phase == "claimed":
            self._claimed[task] = None
        else:
            self._claimed.pop(task, None)
        if progress.phase in ("queued", "landed") and self.tasks[task].check:
            self._add_writer(task)
        if progress.turn or progress.phase in ("landed", "cancelled"):
            self._mark_built(task)

    def claims(self) -> Iterator[str]:
        """The next few tasks that the plan marks as done, and that are still to be checked."""
        return islice(self._claimed, CLAIMS_AT_ONCE)

    def writers(self, paths: Iterable[str]) -> dict[str, None]:
        """The tasks that have a check, have reached the queue, and wrote or listed one of these paths."""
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
        if not name:
            return [task]
        members = self.graph.groups[name]
        return [member for member in members if self._progress[member].phase not in ("landed", "cancelled")]

    def landing_order(self, members: Iterable[str]) -> list[str]:
        """A group's tasks in the order in which they were built on each other, unless their needs forbid that."""
        order = sorted(members, key=lambda member: self._progress[member].turn or inf)
        later = set(order)
        for member in order:
            later.discard(member)
            if not later.isdisjoint(self.tasks[member].after):
                return sorted(order, key=self.graph.order.__getitem__)
        return order

    def _add_writer(self, task: str) -> None:
        if work := self._progress[task].work:
            for path in work.paths:
                self._writers.setdefault(path, {})[task] = None
        for pattern in self.tasks[task].files:
            is_glob = "*" in pattern or "?" in pattern
            table = self._glob_writers if is_glob else self._writers
            table.setdefault(pattern.removeprefix("./").rstrip("/"), {})[task] = None

    def _mark_built(self, task: str) -> None:
        if task in self._built:
            return
        self._built.add(task)
        for dependent in self.graph.dependents[task]:
            self._unbuilt_needs[dependent].discard(task)
            self._update_frontier(dependent)

    def _rank(self, task: str) -> Rank:
        return -self._chain[task], self.graph.order[task], task

    def _update_frontier(self, task: str) -> None:
        rank = self._rank(task)
        position = bisect_left(self.frontier, rank)
        is_listed = self.frontier[position : position + 1] == [rank]
        belongs = self._progress[task].phase == "pending" and not self._unbuilt_needs[task]
        if belongs and not is_listed:
            self.frontier.insert(position, rank)
        elif is_listed and not belongs:
            del self.frontier[position]


def _chains(graph: Graph, tasks: dict[str, Task]) -> dict[str, float]:
    """The size of the longest chain that starts at each task. Tasks that list one file take turns, so they count."""
    chains: dict[str, float] = {}
    by_file: dict[str, float] = {}
    last_first = sorted(graph.order, key=lambda name: (graph.chain[name], -graph.order[name]))
    for name in last_first:
        behind = [chains.get(other, 0) for other in graph.dependents[name]]
        behind += [by_file.get(pattern, 0) for pattern in tasks[name].files]
        chains[name] = tasks[name].size + max(behind, default=0)
        by_file |= dict.fromkeys(tasks[name].files, chains[name])
    return chains


def with_replacements(tasks: Iterable[Task], progress: Mapping[str, Progress]) -> Iterator[Task]:
    """The tasks, each needing the replacements of whatever it needed."""
    for task in tasks:
        after = tuple(stand_in for need in task.after for stand_in in _standing_for(need, progress))
        yield task if after == task.after else replace(task, after=after)


def _standing_for(task: str, progress: Mapping[str, Progress]) -> list[str]:
    """The tasks that do this one's job now: itself, or its replacements and theirs."""
    if task not in progress:
        return [task]
    stand_ins = []
    for replacement in progress[task].replacements:
        if replacement in progress:
            stand_ins += _standing_for(replacement, progress)
    return stand_ins or [task]
