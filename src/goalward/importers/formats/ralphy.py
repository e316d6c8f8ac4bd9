"""ralphy's tasks.yaml: those of one `parallel_group` run together, and groups run in rising order."""

from goalward.importers import records
from goalward.importers.draft import Draft

TITLES = ("name", "title", "project")


def read(data: object, draft: Draft) -> None:
    top = records.record(data)
    metadata = records.record(top.get("metadata"))
    draft.title = records.text(metadata | top, *TITLES)
    about = {"description": metadata.get("description")} | top
    draft.body = records.as_prose(about, without=[*TITLES, "tasks", "metadata"])
    entries = records.records(top.get("tasks"), "tasks")
    groups = [records.number(entry, "parallelgroup") or 0 for entry in entries]
    states_dependencies = any(records.texts(entry, *records.DEPENDENCIES) for entry in entries)
    draft.in_file_order = any(groups) or not states_dependencies
    draft.order_is_stated = any(groups)
    for position in _running_order(groups):
        entry = {"id": f"T{position + 1}"} | entries[position]
        records.add(draft, entry, stage=groups[position] or None)


def _running_order(groups: list[float]) -> list[int]:
    """The positions of the tasks. One without a group runs alone, after the group that it follows in the file."""
    ranks = []
    latest_group = 0.0
    for group in groups:
        latest_group = group or latest_group
        ranks.append((latest_group, not group))
    return sorted(range(len(groups)), key=ranks.__getitem__)
