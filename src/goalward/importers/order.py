"""Turns the order that a format only implies into `after`.

It never goes against a stated dependency, and the number of edges stays linear in the number of tasks. To that end,
implied order may pass through *points*: names such as "end of phase 1", which are no tasks.
"""

from collections.abc import Hashable, Mapping, Sequence
from itertools import groupby

from msgspec.structs import replace

from goalward.plan.graph import in_order, known_after
from goalward.plan.model import Task

WIDEST = 16  # where more tasks than this are waited for, the last of them waits for the rest and stands for all

Edges = Mapping[str, Sequence[str]]  # for each task or point, those that it waits for


def of_stages(tasks: Sequence[Task], stages: Mapping[str, Hashable]) -> dict[str, list[str]]:
    """Each stage waits for the one before it. Within a stage, tasks that name the same file keep their order."""
    files = {task.id: task.files for task in tasks}
    implied: dict[str, list[str]] = {}
    before: list[str] = []
    for stage in _split_into_stages(in_order(known_after(tasks)), stages):
        last_writer: dict[str, str] = {}
        for id in stage:
            implied[id] = [last_writer[path] for path in files[id] if path in last_writer] or before
            last_writer |= dict.fromkeys(files[id], id)
        before = stage
        if len(stage) > 1:
            end = f"end of {stage[0]}"
            implied[end] = stage
            before = [end]
    return implied


def imposed(tasks: Sequence[Task], implied: Edges) -> tuple[Task, ...]:
    """The tasks with the implied order added to their `after`."""
    if not implied:
        return tuple(tasks)
    after = {task.id: list(task.after) for task in tasks}
    ordered = _ordered(known_after(tasks), implied)
    rank = {name: position for position, name in enumerate(ordered)}
    stands_for: dict[str, list[str]] = {}  # the tasks to wait for, in place of each name that has had its turn
    for name in _without_idle_points(ordered, implied, set(after)):
        waited = _tasks_behind(implied.get(name, ()), stands_for)
        if name in after:
            after[name] += waited
            stands_for[name] = [name]
        elif len(waited) > WIDEST:
            last = max(waited, key=rank.__getitem__)
            waited.remove(last)
            after[last] += waited
            stands_for[name] = [last]
        else:
            stands_for[name] = waited
    return tuple(replace(task, after=tuple(dict.fromkeys(after[task.id]))) for task in tasks)


def added(before: Sequence[Task], after: Sequence[Task]) -> dict[str, tuple[str, ...]]:
    """By task, what `imposed` has added to its `after`."""
    pairs = zip(before, after, strict=True)
    return {new.id: new.after[len(old.after) :] for old, new in pairs if new.after != old.after}


def _split_into_stages(ids: list[str], stages: Mapping[str, Hashable]) -> list[list[str]]:
    """Runs of neighbours with the same stage. A task without a stage is alone."""
    runs = []
    for stage, members in groupby(ids, stages.__getitem__):
        if stage is None:
            runs += [[id] for id in members]
        else:
            runs.append(list(members))
    return runs


def _ordered(stated: Edges, implied: Edges) -> list[str]:
    """All tasks and points in order. Where the implied order has a cycle, the stated one decides."""
    names = dict.fromkeys([*stated, *implied])
    both = {}
    for name in names:
        known = [other for other in implied.get(name, ()) if other in names]
        both[name] = [*stated.get(name, ()), *known]
    preferred = [*in_order(both), *names]
    return in_order({name: stated.get(name, ()) for name in preferred})


def _without_idle_points(ordered: list[str], implied: Edges, tasks: set[str]) -> list[str]:
    """The tasks, and the points that some task waits for."""
    needed = set(tasks)
    for name in reversed(ordered):
        if name in needed:
            needed.update(implied.get(name, ()))
    return [name for name in ordered if name in needed]


def _tasks_behind(names: Sequence[str], stands_for: Edges) -> list[str]:
    """A name that has not had its turn yet stands for nothing, which drops the edges that point the wrong way."""
    tasks: list[str] = []
    for name in names:
        tasks += stands_for.get(name, ())
    return list(dict.fromkeys(tasks))
