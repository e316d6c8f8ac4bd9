"""spec-kit's tasks.md: `- [ ] T012 [P] [US1] What to do`, under headings that give the order."""

import re

from goalward.plan.formats.draft import Draft
from goalward.plan.formats.lists import Listed, add_tasks, unmarked
from goalward.plan.formats.outline import Item, Outline

TASK = re.compile(
    r"(?P<sign>[✅☑✔⬜☐⏳❌🔄🚧]?)\ufe0f?\s*(?P<mark>[*_`]*)"
    r"\[?(?P<id>T-?\d+[a-zA-Z]?(?:[._-](?!T\d)[a-zA-Z\d]{1,3})*)\]?(?:[*_`:.]++|(?=\s|$))\s*(?P<rest>.*)"
)
TICKS = ("✅", "☑", "✔")


def read(outline: Outline, draft: Draft) -> None:
    found = [(item, match) for item in outline.items if (match := TASK.match(item.text))]
    boxed = {match["id"] for item, match in found if item.done is not None}
    others = sum(not TASK.match(item.text) for item in outline.boxes())
    tasks: list[Listed] = []
    seen: set[str] = set()
    for item, match in found:
        id, title = match["id"], match["rest"]
        is_note = id in seen or id in boxed or item.parent or _among_notes(item) or (not boxed and len(id) < 4)
        if (item.done is None and is_note) or (id in seen and (item.in_criteria or _among_notes(item))):
            continue
        seen.add(id)
        if item.done is None:
            item.done = match["sign"] in TICKS or title.startswith(TICKS) or title.endswith(TICKS)
        title = unmarked(title, match["mark"])
        title, parallel = re.subn(r"(?i)[*`]{0,2}\[P\][*`]{0,2}\s*", "", title, count=1)
        tasks.append(Listed(item, id, title.lstrip("-—– "), item.headings if parallel else None))  # noqa: RUF001
    if tasks and (len(tasks) >= others or len(tasks) > 4):
        add_tasks(outline, draft, tasks)


def _among_notes(item: Item) -> bool:
    """Whether the item stands in a closing section, which talks about tasks and defines none."""
    notes = r"(?i)\W*(?:\w+ )?(?:dependenc|parallel (?:opp|ex)|execution order|notes|strategy|summary|critical path)"
    return any(re.match(notes, found.text) for found in item.headings)
