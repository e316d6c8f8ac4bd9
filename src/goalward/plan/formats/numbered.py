"""Numbered boxes, as in the tasks.md of Kiro and of OpenSpec: `- [ ] 2.1 What to do`."""

import re
from collections.abc import Iterator

from goalward.plan.formats.draft import Draft
from goalward.plan.formats.lists import Listed, add_tasks, unmarked
from goalward.plan.formats.outline import Heading, Item, Outline

TASK = re.compile(
    r"(?P<mark>[*_]*)(?P<id>\d+[a-z]?(?:\.\d+[a-z]?)+|\d+[a-z]?(?=[.)]))[*_.):]*(?:\s+|$|(?=[^\0-\x7f]))(?P<rest>.*)"
)


def read(outline: Outline, draft: Draft) -> None:
    found = list(_numbered(outline))
    if not found or len(found) < sum(not TASK.match(item.text) for item in outline.boxes()):
        return
    waves, parents = _waves(outline), dict[str, Heading]()
    tasks: list[Listed] = []
    for (item, match), following in zip(found, [*found[1:], None], strict=True):
        id, title = match["id"], unmarked(match["rest"], match["mark"])
        has_children = following and following[1]["id"].startswith(f"{id}.")
        if following and has_children and not "".join(outline.lines[item.index + 1 : following[0].index]).strip():
            parents[id] = Heading(item.index, 7, title)
            outline.take(item.index, item.index + 1)
            continue
        if parent := parents.get(id.rpartition(".")[0]):
            item.headings = outline.above[item.index] = (*item.headings, parent)
        title, parallel = re.subn(r"\s?\(P\)", "", title, count=1)
        tasks.append(Listed(item, id, title, item.headings if parallel else None))
    add_tasks(outline, draft, tasks)
    if waves and {id for wave in waves for id in wave} == {task.id for task in draft.tasks}:
        draft.in_file_order = False
        for number, wave in enumerate(waves):
            draft.implied |= {f"wave {number}": wave} | {id: [f"wave {number - 1}"] for id in wave}


def _numbered(outline: Outline) -> Iterator[tuple[Item, re.Match[str]]]:
    """A plain `1.` is no task inside another box, nor among criteria unless it carries on the tasks' numbers."""
    following = None
    for item in outline.items:
        if item.done is not None and (match := TASK.match(item.text)):
            number = int(re.split(r"\D", match["id"])[0][:9])
            if "." in match["id"] or not (item.in_box or (item.in_criteria and number != following)):
                following = number + 1
                yield item, match


def _waves(outline: Outline) -> list[list[str]]:
    """Kiro may close with a JSON block of waves: lists of tasks that can run together."""
    fenced = "".join(line for line, kind in zip(outline.lines, outline.kinds, strict=True) if kind == "fence")
    lists = re.findall(r'"tasks":\s*\[([^][]*)\]', fenced.partition('"waves"')[2])
    return [wave for ids in lists if (wave := re.findall(r"\d[\w.]*", ids))]
