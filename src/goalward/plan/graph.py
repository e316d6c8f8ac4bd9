"""The order that `after` puts on tasks."""

from collections.abc import Iterable, Mapping, Sequence
from heapq import heappop, heappush

from goalward.plan.model import Task

After = Mapping[str, Sequence[str]]  # for each id, those that it comes after


class Graph:
    """A plan's tasks in order, with the chains that they form.

    Unknown ids are passed over and tasks in a cycle come last, so that a plan with errors can still be shown.
    """

    def __init__(self, tasks: Iterable[Task]) -> None:
        by_id = {task.id: task for task in tasks}
        self._after = known_after(by_id.values())
        self.dependents = _dependents(self._after)
        ordered = dict.fromkeys([*in_order(self._after), *by_id])
        self.order = {id: rank for rank, id in enumerate(ordered)}
        self.chain: dict[str, float] = {}  # the size of the longest chain that starts with each task
        for id in reversed(self.order):
            behind = [self.chain.get(dependent, 0) for dependent in self.dependents[id]]
            self.chain[id] = by_id[id].size + max(behind, default=0)
        self.groups: dict[str, list[str]] = {}  # the members of each, in order
        for id in self.order:
            if group := by_id[id].group:
                self.groups.setdefault(group, []).append(id)

    def longest_chain(self) -> list[str]:
        """The tasks that take longest one after another, and so bound the length of the run."""
        chain = []
        choices = list(self.order)
        while choices:
            head = max(choices, key=self.chain.__getitem__)
            chain.append(head)
            choices = [id for id in self.dependents[head] if self.order[id] > self.order[head]]
        return chain

    def needs(self, task: str, other: str) -> bool:
        """Whether `task` comes after `other`, directly or through further tasks."""
        to_visit = [task]
        seen = {task}
        while to_visit:
            for id in self._after[to_visit.pop()]:
                if id == other:
                    return True
                if id not in seen and self.order[id] > self.order[other]:  # an earlier task cannot lead to it
                    seen.add(id)
                    to_visit.append(id)
        return False


def known_after(tasks: Iterable[Task]) -> dict[str, list[str]]:
    """What each task comes after, without the ids that name none of these tasks."""
    after = {task.id: task.after for task in tasks}
    return {id: [other for other in others if other in after] for id, others in after.items()}


def in_order(after: After) -> list[str]:
    """The ids that no cycle holds up, as close to their given order as `after` allows."""
    dependents = _dependents(after)
    position = {id: number for number, id in enumerate(after)}
    missing = {id: len(others) for id, others in after.items()}
    ready = [(position[id], id) for id in after if not missing[id]]  # a heap, since it is sorted
    ordered = []
    while ready:
        _, id = heappop(ready)
        ordered.append(id)
        for dependent in dependents[id]:
            missing[dependent] -= 1
            if not missing[dependent]:
                heappush(ready, (position[dependent], dependent))
    return ordered


def cycles(after: After) -> list[list[str]]:
    """Cycles that share no member; at least one if there is any. Each member comes after the next."""
    ordered = set(in_order(after))
    seen = set(ordered)
    found = []
    for id in after:
        trail = []
        while id not in seen:  # whatever could not be ordered waits for something else that could not
            seen.add(id)
            trail.append(id)
            id = next(other for other in after[id] if other not in ordered)
        if id in trail:
            found.append(trail[trail.index(id) :])
    return found


def _dependents(after: After) -> dict[str, list[str]]:
    dependents: dict[str, list[str]] = {id: [] for id in after}
    for id, others in after.items():
        for other in others:
            dependents[other].append(id)
    return dependents
