"""Cursor's `*.plan.md`: `todos` in the front matter, perhaps in `phases`, above a design that they all share."""

import re

from goalward.importers import data, front_matter, records
from goalward.importers.draft import Draft
from goalward.importers.records import Record, text

TODOS = re.compile(r"(?m)^[ -]*todos *:")


def is_cursors(source: str) -> bool:
    head, _ = front_matter.split(source)
    return TODOS.search(head) is not None


def read(source: str, draft: Draft) -> None:
    if not is_cursors(source):
        return
    head, design = front_matter.split(source)
    top = records.record(data.decode_yaml(head))
    draft.title = text(top, "name", "title")
    draft.body = f"{text(top, 'overview')}\n\n{design.strip()}"
    todos = _todos(top)
    if not all(text(todo, *records.TITLES) for todo in todos):  # Cursor at times saves only their ids
        return
    draft.in_file_order = not any(records.texts(todo, *records.DEPENDENCIES) for todo in todos)
    for todo in todos:
        records.add(draft, todo)


def _todos(top: Record) -> list[Record]:
    """A to-do may be listed both at the top and in a phase, which then only says where it belongs."""
    todos = records.records(top.get("todos"), "todos")
    at_the_top = {text(todo, "id"): todo for todo in todos if text(todo, "id")}
    for phase in records.records(top.get("phases"), "phases"):
        for todo in records.records(phase.get("todos"), "todos"):
            known = at_the_top.get(text(todo, "id"))
            if not known:
                todos.append(todo)
            (known or todo)["phase"] = text(phase, "name")
    return todos
