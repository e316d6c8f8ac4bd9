"""Task Master's tasks.json: `tasks` with `dependencies`, at the top or under a tag. Subtasks are steps."""

from goalward.importers import records
from goalward.importers.draft import Draft
from goalward.importers.records import Record

NO_TAG = ""


def read(data: object, draft: Draft) -> None:
    tags = _tags_with_tasks(data)
    if not tags:
        return
    tag = "master" if "master" in tags else next(iter(tags))
    chosen = tags.pop(tag)
    entries = records.records(chosen["tasks"], "tasks")
    if tag == NO_TAG and not any(map(_has_task_masters_keys, entries)):
        return
    if tags:
        draft.warn(f"only the tag {tag} was read, not {', '.join(tags)}: to build one, copy it to a file of its own")
    about = records.record(chosen.get("metadata") or records.record(data).get("meta"))
    draft.title = records.text(about, "projectname") or _title_from(tag)
    draft.body = records.as_prose(chosen, without=["tasks", "metadata", "meta"])
    draft.in_file_order = False
    ids = {records.text(entry, "id") for entry in entries}
    for entry in entries:
        records.add(draft, entry, after=_dependencies(entry, ids))


def _tags_with_tasks(data: object) -> dict[str, Record]:
    if not isinstance(data, dict):
        return {}
    if "tasks" in records.record(data):
        data = {NO_TAG: data}
    tags = {name: records.record(value) for name, value in data.items()}
    return {name: tag for name, tag in tags.items() if tag.get("tasks")}


def _has_task_masters_keys(entry: Record) -> bool:
    return "id" in entry and "dependencies" in entry


def _title_from(tag: str) -> str:
    return "" if tag == "master" else tag


def _dependencies(entry: Record, ids: set[str]) -> list[str]:
    """A task stands for its subtasks, so "3.2" becomes "3"."""
    return [id if id in ids else id.partition(".")[0] for id in records.texts(entry, "dependencies")]
