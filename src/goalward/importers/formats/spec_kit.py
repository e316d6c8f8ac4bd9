"""spec-kit's tasks.md: `- [ ] T012 [P] [US1] What to do`, under headings that give the order."""

import re
from collections.abc import Iterator

from goalward.importers.draft import Draft
from goalward.importers.lists import ListedTask, add_tasks, without_closing_mark
from goalward.importers.outline import Outline, OutlineItem

TASK = re.compile(
    r"(?P<sign>[✅☑✔⬜☐⏳❌🔄🚧]?)\ufe0f?\s*(?P<mark>[*_`]*)"
    r"\[?(?P<id>T-?\d+[a-zA-Z]?(?:[._-](?!T\d)[a-zA-Z\d]{1,3})*)\]?(?:[*_`:.]++|(?=\s|$))\s*(?P<rest>.*)"
)
PARALLEL = re.compile(r"(?i)[*`]{0,2}\[P\][*`]{0,2}\s*")
NOTES = re.compile(
    r"(?i)\W*(?:\w+ )?(?:dependenc|parallel (?:opp|ex)|execution order|notes|strategy|summary|critical path)"
)
TICKS = ("✅", "☑", "✔")
ENOUGH_TASKS = 5  # this many make it a spec-kit file, however many other boxes it has


def read(outline: Outline, draft: Draft) -> None:
    tasks = list(_tasks(outline))
    other_boxes = [item for item in outline.boxes() if not TASK.match(item.text)]
    if len(tasks) >= min(len(other_boxes), ENOUGH_TASKS):
        add_tasks(outline, draft, tasks)


def _tasks(outline: Outline) -> Iterator[ListedTask]:
    """The items that define a task. Others that start with an id only talk about one: "T002 blocks T006"."""
    matches = [(item, match) for item in outline.items if (match := TASK.match(item.text))]
    boxed = {match["id"] for item, match in matches if item.done is not None}
    seen = set()
    for item, match in matches:
        id = match["id"]
        if item.done is None:
            is_mention = id in seen or _is_mention_without_box(item, id, boxed)
        else:
            is_mention = id in seen and (item.in_criteria or _is_among_notes(item))
        if not is_mention:
            seen.add(id)
            yield _task(item, match)


def _is_mention_without_box(item: OutlineItem, id: str, boxed: set[str]) -> bool:
    if id in boxed or item.parent or _is_among_notes(item):
        return True
    return not boxed and len(id) < len("T001")  # any document may have a bullet that starts with "T1"


def _is_among_notes(item: OutlineItem) -> bool:
    """Whether the item stands in a closing section, which talks about tasks and defines none."""
    return any(NOTES.match(heading.text) for heading in item.headings)


def _task(item: OutlineItem, match: re.Match[str]) -> ListedTask:
    title = match["rest"]
    if item.done is None:
        item.done = match["sign"] in TICKS or title.startswith(TICKS) or title.endswith(TICKS)
    title, is_parallel = PARALLEL.subn("", without_closing_mark(title, match["mark"]), count=1)
    return ListedTask(item, match["id"], title.lstrip("-—– "), item.headings if is_parallel else None)  # noqa: RUF001
