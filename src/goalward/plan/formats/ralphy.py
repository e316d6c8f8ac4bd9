"""ralphy's tasks.yaml: those of one `parallel_group` run together, and groups run in rising order."""

from itertools import accumulate

from goalward.plan.formats import records
from goalward.plan.formats.draft import Draft


def read(data: object, draft: Draft) -> None:
    top = records.record(data)
    about = records.record(top.get("metadata")) | top
    draft.title, draft.body = records.text(about, "name", "title", "project"), records.text(about, "description")
    entries = records.records(top.get("tasks"), "tasks")
    groups = [records.number(entry, "parallelgroup") or 0.0 for entry in entries]
    # A task without a group runs alone, after the group that it follows in the file.
    latest = list(accumulate(groups, _own_or_earlier))
    draft.in_file_order = any(groups) or not any(records.texts(entry, *records.DEPENDENCIES) for entry in entries)
    for at in sorted(range(len(entries)), key=lambda at: (latest[at], not groups[at])):
        records.add(draft, {"id": f"T{at + 1}"} | entries[at], stage=groups[at] or None)


def _own_or_earlier(earlier: float, own: float) -> float:
    return own or earlier
