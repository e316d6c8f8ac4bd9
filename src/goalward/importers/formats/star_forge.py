"""Star Forge: a table of tasks in Plan.md, and the criteria in the Blueprint.md beside it."""

import re

from goalward.importers import blocks, leftovers, stated
from goalward.importers.draft import Draft, Unreadable, check_of
from goalward.importers.outline import Outline
from goalward.importers.tables import Row, rows
from goalward.plan.model import Task
from goalward.plan.syntax import unquote
from goalward.plan.values import NOTHING, split_list

SYNONYMS = {
    "id": "task",
    "task id": "task",
    "depends on": "depends",
    "dependencies": "depends",
    "verification": "verify",
}


def read(outline: Outline, draft: Draft) -> None:
    task_rows = [row for row in rows(outline) if _is_task(row)]
    if not task_rows:
        return
    draft.in_file_order = False
    for row in task_rows:
        outline.take_line(row.index)
    leftovers.take_criteria(outline, draft)
    if blueprint := outline.beside("Blueprint.md"):
        _read_blueprint(Outline(blocks.parse(blueprint)), draft)
    criteria = {criterion.id for criterion in draft.criteria}
    for row in task_rows:
        draft.add(_task(_cells(row), criteria), line=row.index + 1)


def _read_blueprint(blueprint: Outline, draft: Draft) -> None:
    leftovers.require_closed_fences(blueprint)
    leftovers.take_criteria(blueprint, draft)
    draft.title = leftovers.take_title(blueprint)
    draft.body = leftovers.take_rest(blueprint)


def _columns(row: Row) -> list[str]:
    return [SYNONYMS.get(name, name) for name in row.columns]


def _is_task(row: Row) -> bool:
    columns = set(_columns(row))
    return {"task", "description", "status"} <= columns and not columns.isdisjoint(["depends", "verify"])


def _cells(row: Row) -> dict[str, str]:
    if len(row.cells) != len(row.columns):
        problem = f"this row has {len(row.cells)} cells and the table {len(row.columns)} columns"
        raise Unreadable(f"{problem}: write a | inside a cell as \\|", row.index + 1)
    return dict(zip(_columns(row), row.cells, strict=True))


def _task(cells: dict[str, str], criteria: set[str]) -> Task:
    verify = unquote(cells.get("verify", ""))
    check = check_of([stated.command(verify)])
    body = ""
    if not check and verify.lower() not in {"noop", *NOTHING}:
        body = f"Verify: {verify}"
    return Task(
        cells["task"].strip("*` "),
        cells["description"],
        body,
        check,
        after=split_list(cells.get("depends", "")),
        files=split_list(cells.get("files", "").replace("<br>", ",")),
        covers=tuple(id for id in split_list(cells.get("acs", "")) if id in criteria),
        claimed_done=re.fullmatch(r"(?i)\W*(?:completed?|done)\W*", cells["status"]) is not None,
    )
