"""Tasks that are list items, as in spec-kit, Kiro and plain checklists."""

import re
from collections.abc import Container, Hashable, Sequence

from msgspec import Struct

from goalward.importers import marks, stated
from goalward.importers.draft import Draft
from goalward.importers.outline import Outline, OutlineItem
from goalward.plan.model import Task

ID = r"T?\d[\w.]*"
IDS = rf"(?>(?:(?:tasks? )?{ID}(?:, and |, ?| and )?)+)"
REMARK = re.compile(rf"(?i) ?\(depends on ({IDS})(\))?")  # spec-kit's way to state a dependency, in a title


class ListedTask(Struct, frozen=True):
    """A list item that a format takes for a task."""

    item: OutlineItem
    id: str
    title: str
    stage: Hashable = None  # neighbours with the same one may run together


def add_tasks(outline: Outline, draft: Draft, tasks: Sequence[ListedTask]) -> None:
    """Add the tasks, each with the files and dependencies that it states."""
    if not tasks:
        return
    known = {task.id for task in tasks}
    bodies = _take_bodies(outline, [task.item for task in tasks])
    next_starts = [*(task.item.index for task in tasks[1:]), len(outline.lines)]
    for listed, next_start in zip(tasks, next_starts, strict=True):
        item = listed.item
        end = min(item.end, next_start)
        lines = outline.text(item.index + 1, end)
        task = Task(
            listed.id,
            _without_dependencies(listed.title, known),
            bodies[item.index],
            after=tuple(id for id in _dependencies(listed.title, lines) if id in known),
            files=stated.files(stated.labelled(lines, "files?")),
            claimed_done=bool(item.done),
            mode="direct" if marks.holds_a_persons_steps(item.heading) else "",
            milestone=any(map(marks.is_checkpoint, outline.text(end, next_start))),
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


def _dependencies(title: str, lines: list[str]) -> list[str]:
    """The ids in a title's "(depends on T001 and T002)", and on a line such as "Depends on: 1.2"."""
    fields = [remark[1] for remark in REMARK.finditer(title)]
    fields += stated.labelled(lines, "depends(?: on)?|dependencies")
    lists = [found[0] for field in fields if (found := re.match(IDS, field, re.IGNORECASE))]
    return [id.rstrip("._") for id in re.findall(ID, " ".join(lists))]


def _without_dependencies(title: str, known: Container[str]) -> str:
    """A title becomes a commit's subject, so "(depends on T001)" goes if `after` says all of it."""
    remark = REMARK.search(title)
    if remark and remark[2] and all(id in known for id in _dependencies(remark[0], [])):
        return title.replace(remark[0], "")
    return title
