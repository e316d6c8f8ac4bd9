"""Tasks that are list items, as in spec-kit, Kiro and plain checklists."""

import re
from collections.abc import Container, Hashable, Sequence

from msgspec import Struct

from goalward.importers import sentences
from goalward.importers.draft import Draft, check_of
from goalward.importers.outline import Outline, OutlineItem
from goalward.plan.model import Task

ID = r"T?\d[\w.]*"
DEPENDS = rf"(?i:\bdepend(?:s|s on|encies)\b[\s:*_]*((?>(?:(?:tasks? )?{ID}(?:, and |, ?| and )?)+)))"


class ListedTask(Struct, frozen=True):
    """A list item that a format takes for a task."""

    item: OutlineItem
    id: str
    title: str
    stage: Hashable = None  # neighbours with the same one may run together


def add_tasks(outline: Outline, draft: Draft, tasks: Sequence[ListedTask]) -> None:
    """Add the tasks, each with the files, commands and dependencies that its own lines name."""
    if not tasks:
        return
    known = {task.id for task in tasks}
    bodies = _take_bodies(outline, [task.item for task in tasks])
    next_starts = [*(task.item.index for task in tasks[1:]), len(outline.lines)]
    for listed, next_start in zip(tasks, next_starts, strict=True):
        item = listed.item
        end = min(item.end, next_start)
        lines = [listed.title, *outline.text(item.index + 1, end)]
        task = Task(
            listed.id,
            _without_dependencies(listed.title, known),
            bodies[item.index],
            check=check_of(sentences.commands(lines)),
            after=tuple(id for line in lines for id in _dependencies(line) if id in known),
            files=sentences.files(lines),
            claimed_done=bool(item.done),
            mode="direct" if sentences.is_manual(item.heading) else "",
            milestone=any(map(sentences.is_checkpoint, outline.text(end, next_start))),
        )
        draft.add(task, line=item.index + 1, stage=listed.stage)


def without_closing_mark(title: str, mark: str) -> str:
    """The title without the end of an emphasis that began before its id, as in `**T001 Add it**`."""
    if mark and title.count(mark) % 2:
        return title.replace(mark, "", 1)
    return title


def _take_bodies(outline: Outline, items: list[OutlineItem]) -> dict[int, str]:
    """Each item's body, by its index. The last goes first, so that a task inside another is no part of that body."""
    bodies = {}
    for item in reversed(items):
        outline.take_line(item.index)
        bodies[item.index] = outline.take(item.index + 1, item.end).rstrip()
    return bodies


def _dependencies(line: str) -> list[str]:
    """The ids in a phrase such as "depends on T001 and T002"."""
    named = " ".join(re.findall(DEPENDS, line))
    return [id.rstrip("._") for id in re.findall(ID, named)]


def _without_dependencies(title: str, known: Container[str]) -> str:
    """A title becomes a commit's subject, so "(depends on T001)" goes if `after` says all of it."""
    remark = re.search(rf" ?\({DEPENDS}\)", title)
    if remark and all(id in known for id in _dependencies(remark[0])):
        return title.replace(remark[0], "")
    return title
