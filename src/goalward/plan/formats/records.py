"""Tasks that are entries of JSON or YAML. Keys that people invent are kept, as text of the body."""

import re
from collections.abc import Hashable, Iterator

from goalward.plan.formats import sentences
from goalward.plan.formats.draft import Draft, Unreadable
from goalward.plan.syntax import unquote
from goalward.plan.values import NO, YES, shown, split_list
from goalward.text import shorten

Record = dict[str, object]
DEPENDENCIES = ("dependencies", "dependson", "depends", "after", "blockedby")
VERIFY = ("verify", "check", "verification", "verifycommand", "testcommand")
DONE = ("done", "completed", "complete", "closed")
OPEN = ("open", "pending", "todo", "ready", "in-progress", "review", "blocked")
UNWANTED = ("cancelled", "canceled", "deferred", "wontfix", "wont-do", "skipped", "dropped", "obsolete")
# Bookkeeping that tells a builder nothing.
UNSAID = {
    "id", "status", "passes", "completed", "done", "priority", "parallelgroup", "files", "issuetype", "complexity",
    "recommendedsubtasks", "expansionprompt", "contenthash", "sourcerepo", "createdby", "parentid", "createdat",
    "updatedat", "closedat", "owner", "assignee", "parenttaskid", *DEPENDENCIES,
}  # fmt: skip


def record(value: object) -> Record:
    """A table under keys without case or separators, so that `parallel_group` and `parallelGroup` are one."""
    if not isinstance(value, dict):
        return {}
    merged = value.get("<<", [])
    inherited = {k: v for other in (merged if isinstance(merged, list) else [merged]) for k, v in record(other).items()}
    return inherited | {key.lower().replace("_", "").replace("-", ""): v for key, v in value.items() if key != "<<"}


def records(value: object, name: str) -> list[Record]:
    if not value:
        return []
    if not isinstance(value, list):
        raise Unreadable(f"`{name}` must be a list")
    return [record({"title": item} if isinstance(item, str) else item) for item in value]


def text(entry: Record, *keys: str) -> str:
    """The first of these keys that holds text."""
    values = (entry.get(key) for key in keys)
    return next((v.strip() for v in values if isinstance(v, str) and v.strip() not in ("", "~", "null")), "")


def texts(entry: Record, *keys: str) -> list[str]:
    """The items under these keys, given as lists or as text with commas."""
    found: list[str] = []
    for key in keys:
        value = entry.get(key)
        items = [item for item in value if isinstance(item, str)] if isinstance(value, list) else [text(entry, key)]
        found += (part for item in items for part in split_list(item))
    return list(dict.fromkeys(found))


def _status(entry: Record) -> str:
    return text(entry, "status").lower().replace("_", "-").replace(" ", "-")


def _is_done(entry: Record, draft: Draft) -> bool:
    name = text(entry, "id") or shorten(text(entry, "title"))
    for key in ("passes", "completed", "done"):
        if key in entry:
            if (word := str(entry[key]).strip().lower()) not in {*YES, *NO, "~"}:
                raise Unreadable(f"task {name}: `{key}` is true or false, not {shown(word)}")
            return word in YES
    status = _status(entry)
    if status and status not in DONE + OPEN + UNWANTED:
        draft.warn(f"task {name} has the status {shown(status)} and would be built: remove it if it is not wanted")
    return status in DONE


def number(entry: Record, key: str) -> float | None:
    found = re.fullmatch(r"[Pp]?(-?\d{1,9}(?:\.\d+)?)", text(entry, key))
    return float(found[1]) if found else None


def add(draft: Draft, entry: Record, stage: Hashable = None, after: list[str] | None = None) -> None:
    title_key = next((key for key in ("title", "name", "task", "description") if text(entry, key)), None)
    if not title_key:
        raise Unreadable(f"task {text(entry, 'id') or len(draft.tasks) + 1} has no `title`")
    title = text(entry, title_key)
    parts = [_part(key, value) for key, value in entry.items() if key not in UNSAID and key != title_key and value]
    draft.add(
        text(entry, "id"),
        title,
        "\n\n".join(parts),
        stage=stage,
        commands=[command for key in VERIFY for command in _commands(entry.get(key))]
        or sentences.commands(line for key in ("acceptancecriteria", "acceptance") for line in _lines(entry.get(key))),
        after=texts(entry, *DEPENDENCIES) if after is None else after,
        files=tuple(texts(entry, "files")) or sentences.files([title]),
        claimed_done=_is_done(entry, draft),
    )
    if _status(entry) in UNWANTED:
        draft.unwanted.append(draft.tasks[-1].id)
        draft.warn(f"task {draft.tasks[-1].id} is {_status(entry)}, so it will not be built")


def _commands(value: object) -> Iterator[str]:
    for item in value if isinstance(value, list) else [value]:
        entry = record({"command": item} if isinstance(item, str) else item)
        command = unquote(text(entry, "command", "run", "cmd"))
        if sentences.is_check(command, text(entry, "expect", "expected")):
            yield f"set -e\n{command}" if "\n" in command else command


def _part(key: str, value: object) -> str:
    lines = "\n".join(_lines(value))
    label = {"acceptancecriteria": "Acceptance criteria", "teststrategy": "Test strategy"}.get(key, key.capitalize())
    return lines if key in ("description", "details", "body") else f"{label}:\n{lines}"


def _lines(value: object) -> list[str]:
    """Any value as lines of Markdown."""
    if isinstance(value, list):
        items = [lines for lines in map(_lines, value) if lines]
        return [("  " if at else "- ") + line for lines in items for at, line in enumerate(lines)]
    if isinstance(value, dict):
        entry = record(value)
        told = "\n".join(f"{key}: " + "\n".join(_lines(v)) for key, v in entry.items() if v and key not in UNSAID)
        return (f"(done) {told}" if text(entry, "status") == "done" else told).splitlines()
    return str(value).strip().splitlines() if value else []
