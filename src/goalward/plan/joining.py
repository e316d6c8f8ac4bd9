"""Puts tasks and criteria that were written apart into one plan, and takes tasks out of one."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from goalward.plan.graph import Graph
from goalward.plan.model import Criterion, Plan, Task


class Ids:
    """Hands out ids that are free in any letter case."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {name.casefold() for name in taken}
        self._last_number: dict[str, int] = {}  # by stem, so that many clashes do not each count up from 1

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self._taken

    def claim(self, wanted: str) -> str:
        """`wanted`, or the next id of its kind that is free: T3 for T2."""
        stem = wanted.rstrip("0123456789")
        number = max(int(wanted.removeprefix(stem) or 1), self._last_number.get(stem, 0))
        while wanted in self:
            number += 1
            self._last_number[stem] = number
            wanted = f"{stem[:56]}{number}"
        self._taken.add(wanted.casefold())
        return wanted


def fresh_id(wanted: str, taken: Iterable[str]) -> str:
    return Ids(taken).claim(wanted)


def with_criteria(plan: Plan, more: Sequence[Criterion]) -> Plan:
    """The plan with those criteria that it lacks, under ids that are free. A task that covers one still does."""
    criteria = list(plan.criteria)
    ids = Ids(entry.id for entry in plan.entries)
    new_ids = {criterion.id.casefold(): criterion.id for criterion in criteria}
    for criterion in more:
        same = next((other for other in criteria if _demand(other) == _demand(criterion)), None)
        if not same:
            same = replace(criterion, id=ids.claim(criterion.id))
            criteria.append(same)
        new_ids.setdefault(criterion.id.casefold(), same.id)
    tasks = tuple(_covering(task, new_ids) for task in plan.tasks)
    return replace(plan, criteria=tuple(criteria), tasks=tasks)


def _demand(criterion: Criterion) -> object:
    """What a criterion asks for. Two that ask for the same are one."""
    return criterion.check or (criterion.title, criterion.body)


def _covering(task: Task, new_ids: Mapping[str, str]) -> Task:
    covers = [new_ids.get(id.casefold(), id) for id in task.covers]
    return replace(task, covers=tuple(dict.fromkeys(covers)))


def covering(task: Task, criterion_ids: dict[str, str]) -> Task:
    """The task with real ids under `covers`. The dictionary is keyed by the planner's names, in lower case."""
    covers = (criterion_ids[name.casefold()] for name in task.covers if name.casefold() in criterion_ids)
    return replace(task, covers=tuple(dict.fromkeys(covers)))


def gist(task: Task) -> tuple[str, frozenset[str], str]:
    """What two authors would write alike for the same work."""
    command = task.check.command if task.check else ""
    return task.title.casefold(), frozenset(task.files), command


def renamed(task: Task, new_ids: Mapping[str, str]) -> Task:
    """The task with new ids for itself and for those that it needs."""
    after = [new_ids.get(id, id) for id in task.after]
    return replace(task, id=new_ids.get(task.id, task.id), after=tuple(dict.fromkeys(after)))


def join(taken: Iterable[str], tasks: Sequence[Task], repeats: Callable[[Task], str | None]) -> tuple[Task, ...]:
    """The tasks that are new, under ids that are free. `repeats` names the task, if any, that one stands for."""
    new_ids = {}
    for task in tasks:
        if known := repeats(task):
            new_ids[task.id] = known
    new_tasks = [task for task in tasks if task.id not in new_ids]
    ids = Ids(taken)
    for task in sorted(new_tasks, key=lambda task: task.id in ids):  # an id that is free stays with its task
        new_ids[task.id] = ids.claim(task.id)
    return tuple(renamed(task, new_ids) for task in new_tasks)


def without(tasks: Sequence[Task], gone: Iterable[str]) -> tuple[Task, ...]:
    """The other tasks. One that needed a task that is gone needs what that one needed."""
    inherited: dict[str, tuple[str, ...]] = dict.fromkeys(gone, ())
    if not inherited:
        return tuple(tasks)
    by_id = {task.id: task for task in tasks}
    for id in Graph(tasks).order:
        if id in inherited:
            inherited[id] = _needs(by_id[id], inherited)
    return tuple(replace(task, after=_needs(task, inherited)) for task in tasks if task.id not in inherited)


def _needs(task: Task, inherited: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    needs: list[str] = []
    for id in task.after:
        needs += inherited.get(id, [id])
    return tuple(dict.fromkeys(needs))
