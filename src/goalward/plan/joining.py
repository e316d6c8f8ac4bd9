"""Putting tasks and criteria that were written apart into one plan."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from goalward.plan.graph import Graph
from goalward.plan.model import Criterion, Plan, Task


class Ids:
    """Hands out ids that are free in any letter case."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {name.casefold() for name in taken}
        self._last: dict[str, int] = {}

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self._taken

    def claim(self, wanted: str) -> str:
        """`wanted`, or the next id of its kind that is free."""
        stem = wanted.rstrip("0123456789")
        number = max(int(wanted[len(stem) :] or 1), self._last.get(stem, 0))
        while wanted in self:
            number = self._last[stem] = number + 1
            wanted = f"{stem[:56]}{number}"
        self._taken.add(wanted.casefold())
        return wanted


def fresh_id(wanted: str, taken: Iterable[str]) -> str:
    return Ids(taken).claim(wanted)


def with_criteria(plan: Plan, more: Sequence[Criterion]) -> Plan:
    """The plan with those criteria that it lacks, under ids that are free. A task that covers one still does."""

    def demand(criterion: Criterion) -> object:
        return criterion.check or (criterion.title, criterion.body)

    criteria, ids = list(plan.criteria), Ids(item.id for items in (plan.criteria, plan.tasks) for item in items)
    names = {criterion.id.casefold(): criterion.id for criterion in criteria}
    for criterion in more:
        if not (same := next((other for other in criteria if demand(other) == demand(criterion)), None)):
            criteria.append(same := replace(criterion, id=ids.claim(criterion.id)))
        names.setdefault(criterion.id.casefold(), same.id)

    def covering(task: Task) -> Task:
        return replace(task, covers=tuple(dict.fromkeys(names.get(name.casefold(), name) for name in task.covers)))

    tasks = tuple(covering(task) if task.covers else task for task in plan.tasks)
    return replace(plan, criteria=tuple(criteria), tasks=tasks)


def gist(task: Task) -> tuple[str, frozenset[str], str]:
    """What two authors would write alike for the same work."""
    return task.title.casefold(), frozenset(task.files), task.check.command if task.check else ""


def renamed(task: Task, names: Mapping[str, str]) -> Task:
    after = tuple(dict.fromkeys(names.get(need, need) for need in task.after))
    return replace(task, id=names.get(task.id, task.id), after=after)


def join(taken: Iterable[str], tasks: Sequence[Task], repeats: Callable[[Task], str | None]) -> tuple[Task, ...]:
    """The tasks that are new, under ids that are free. `repeats` names the task, if any, that one stands for."""
    names = {task.id: known for task in tasks if (known := repeats(task))}
    new, ids = [task for task in tasks if task.id not in names], Ids(taken)
    for task in sorted(new, key=lambda task: task.id in ids):  # an id that is free stays with its task
        names[task.id] = ids.claim(task.id)
    return tuple(renamed(task, names) for task in new)


def without(tasks: Sequence[Task], gone: Iterable[str]) -> tuple[Task, ...]:
    """The other tasks. One that needed a task that is gone needs what that one needed."""
    passed_on: dict[str, tuple[str, ...]] = dict.fromkeys(gone, ())

    def needs(task: Task) -> tuple[str, ...]:
        return tuple(dict.fromkeys(other for need in task.after for other in passed_on.get(need, (need,))))

    by_id = {task.id: task for task in tasks}
    for name in Graph(tasks).order if passed_on else ():
        if name in passed_on:
            passed_on[name] = needs(by_id[name])
    return tuple(replace(task, after=needs(task)) for task in tasks if task.id not in passed_on)
