"""Star Forge: a table of tasks in Plan.md, and the criteria in the Blueprint.md beside it."""

import re

from goalward.plan.formats import leftovers, sentences
from goalward.plan.formats.draft import Draft, Unreadable
from goalward.plan.formats.outline import Outline
from goalward.plan.formats.tables import rows
from goalward.plan.syntax import unquote
from goalward.plan.values import NOTHING, split_list

NAMES = {"id": "task", "task id": "task", "depends on": "depends", "dependencies": "depends", "verification": "verify"}


def read(outline: Outline, draft: Draft) -> None:
    table = [(row, [NAMES.get(name, name) for name in row.columns]) for row in rows(outline)]
    table = [(row, names) for row, names in table if _is_ledger(set(names))]
    if not table:
        return
    draft.in_file_order = False
    for row, _ in table:
        outline.take(row.index, row.index + 1)
    leftovers.finish(outline, draft)
    if blueprint := outline.beside("Blueprint.md"):
        own_text = draft.body
        leftovers.finish(Outline(blueprint), draft)
        draft.body += f"\n\n{own_text}"
    draft.title = "" if re.fullmatch(r"(?i)(plan|blueprint)(\.md)?", draft.title) else draft.title
    criteria = {criterion.id for criterion in draft.criteria}
    for row, names in table:
        if len(row.cells) != len(names):
            problem = f"this row has {len(row.cells)} cells and the table {len(names)} columns"
            raise Unreadable(f"{problem}: write a | inside a cell as \\|", row.index + 1)
        cell = dict(zip(names, row.cells, strict=True))
        verify = unquote(cell.get("verify", ""))
        is_check = sentences.is_check(verify)
        draft.add(
            cell["task"].strip("*` "),
            cell["description"],
            "" if is_check or verify.lower() in {"noop", *NOTHING} else f"Verify: {verify}",
            line=row.index + 1,
            commands=[verify] if is_check else [],
            after=split_list(cell.get("depends", "")),
            files=split_list(cell.get("files", "").replace("<br>", ",")),
            covers=tuple(id for id in split_list(cell.get("acs", "")) if id in criteria),
            claimed_done=re.fullmatch(r"(?i)\W*(?:completed?|done)\W*", cell["status"]) is not None,
        )


def _is_ledger(columns: set[str]) -> bool:
    return {"task", "description", "status"} <= columns and not columns.isdisjoint(["depends", "verify"])
