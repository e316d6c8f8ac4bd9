"""Numbered boxes, as in the tasks.md of Kiro and of OpenSpec: `- [ ] 2.1 What to do`."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from goalward.importers.blocks import Heading
from goalward.importers.draft import Draft
from goalward.importers.lists import ListedTask, add_tasks, without_closing_mark
from goalward.importers.outline import Outline

TASK = re.compile(
    r"(?P<mark>[*_]*)(?P<id>\d+[a-z]?(?:\.\d+[a-z]?)+|\d+[a-z]?(?=[.)]))[*_.):]*(?:\s+|$|(?=[^\0-\x7f]))(?P<rest>.*)"
)
BELOW_ALL_HEADINGS = 7  # the level of a box that serves as a heading


def read(outline: Outline, draft: Draft) -> None:
    boxes = list(_numbered_boxes(outline))
    unnumbered = [item for item in outline.boxes() if not TASK.match(item.text)]
    if not boxes or len(boxes) < len(unnumbered):
        return
    add_tasks(outline, draft, list(_tasks(outline, boxes)))
    _order_by_waves(outline, draft)


def _numbered_boxes(outline: Outline) -> Iterator[ListedTask]:
    """A plain `1.` is no task inside another box, nor among criteria unless it carries on the tasks' numbers."""
    next_number = None
    for item in outline.items:
        match = TASK.match(item.text)
        if item.done is None or not match:
            continue
        number = int(re.split(r"\D", match["id"])[0][:9])
        is_step_or_criterion = item.in_box or (item.in_criteria and number != next_number)
        if "." in match["id"] or not is_step_or_criterion:
            next_number = number + 1
            yield ListedTask(item, match["id"], without_closing_mark(match["rest"], match["mark"]))


def _tasks(outline: Outline, boxes: list[ListedTask]) -> Iterator[ListedTask]:
    """The boxes that are tasks. One that only groups others becomes a heading above them."""
    groups: dict[str, Heading] = {}
    for box, following in zip_longest(boxes, boxes[1:]):
        item = box.item
        if following and _only_groups(outline, box, following):
            groups[box.id] = Heading(item.index, BELOW_ALL_HEADINGS, box.title)
            outline.take_line(item.index)
            continue
        if group := groups.get(box.id.rpartition(".")[0]):
            item.headings = (*item.headings, group)
            outline.above[item.index] = item.headings
        title, is_parallel = re.subn(r"\s?\(P\)", "", box.title, count=1)
        yield ListedTask(item, box.id, title, item.headings if is_parallel else None)


def _only_groups(outline: Outline, box: ListedTask, following: ListedTask) -> bool:
    """Whether a box such as `2.` is followed by `2.1` with nothing in between."""
    between = outline.lines[box.item.index + 1 : following.item.index]
    return following.id.startswith(f"{box.id}.") and not "".join(between).strip()


def _order_by_waves(outline: Outline, draft: Draft) -> None:
    """Kiro may close with a JSON block of waves: lists of tasks that can run together. It counts if it names all."""
    waves = _waves(outline)
    if {id for wave in waves for id in wave} != {task.id for task in draft.tasks}:
        return
    draft.in_file_order = False
    for number, wave in enumerate(waves):
        draft.implied[f"wave {number}"] = wave
        for id in wave:
            draft.implied[id] = [f"wave {number - 1}"]


def _waves(outline: Outline) -> list[list[str]]:
    fenced = "".join(line for line, kind in zip(outline.lines, outline.kinds, strict=True) if kind == "fence")
    lists = re.findall(r'"tasks":\s*\[([^][]*)\]', fenced.partition('"waves"')[2])
    waves = [re.findall(r"\d[\w.]*", ids) for ids in lists]
    return [wave for wave in waves if wave]
