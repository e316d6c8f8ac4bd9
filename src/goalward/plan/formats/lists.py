"""Tasks that are list items, as in spec-kit, Kiro and plain checklists."""

import re
from collections.abc import Container, Hashable, Sequence

from msgspec import Struct

from goalward.plan.formats import leftovers, sentences
from goalward.plan.formats.draft import Draft
from goalward.plan.formats.outline import Item, Outline

ID = r"T?\d[\w.]*"
DEPENDS = rf"(?i:\bdepend(?:s|s on|encies)\b[\s:*_]*((?>(?:(?:tasks? )?{ID}(?:, and |, ?| and )?)+)))"


class Listed(Struct, frozen=True):
    item: Item
    id: str
    title: str
    stage: Hashable = None  # neighbours with the same one may run together


def add_tasks(outline: Outline, draft: Draft, tasks: Sequence[Listed]) -> None:
    """Add the tasks, and finish the draft."""
    known, bodies = {task.id for task in tasks}, {}
    for item in reversed([task.item for task in tasks]):  # so that a task inside another is no part of that one's body
        outline.take(item.index, item.index + 1)
        bodies[item.index] = outline.take(item.index + 1, item.end).rstrip()
    starts = [*(task.item.index for task in tasks), len(outline.lines)]
    for task, following in zip(tasks, starts[1:], strict=True):
        item, end = task.item, min(task.item.end, following)
        lines = [task.title, *outline.text(item.index + 1, end)]
        draft.add(
            task.id,
            _without_dependencies(task.title, known),
            bodies[item.index],
            line=item.index + 1,
            stage=task.stage,
            commands=sentences.commands(lines),
            after=[other for line in lines for other in _dependencies(line) if other in known],
            files=sentences.files(lines),
            claimed_done=bool(item.done),
            mode="direct" if sentences.is_manual(item.heading) else "",
        )
        if any(map(sentences.is_checkpoint, outline.text(end, following))):
            draft.mark_milestone()
    leftovers.finish(outline, draft)


def unmarked(title: str, mark: str) -> str:
    """The title without the end of the emphasis that began before its id."""
    return title.replace(mark, "", 1) if mark and title.count(mark) % 2 else title


def _dependencies(line: str) -> list[str]:
    return [id.rstrip("._") for ids in re.findall(DEPENDS, line) for id in re.findall(ID, ids)]


def _without_dependencies(title: str, known: Container[str]) -> str:
    """A title becomes a commit's subject, so "(depends on T001)" goes if `after` says all of it."""
    found = re.search(rf" ?\({DEPENDS}\)", title)
    return title.replace(found[0], "") if found and all(id in known for id in _dependencies(found[0])) else title
