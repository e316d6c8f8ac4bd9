"""Tasks that are entries of JSON or YAML. Keys that people invent are kept, as text of the body."""

import re
from collections.abc import Collection, Hashable, Iterator

from goalward.importers import stated
from goalward.importers.draft import Draft, Unreadable, check_of
from goalward.plan.model import Task
from goalward.plan.values import NO, YES, shown, split_list
from goalward.text import shorten

Record = dict[str, object]

TITLES = ("title", "name", "task", "content", "description")
DEPENDENCIES = ("dependencies", "dependson", "depends", "after", "blockedby")
VERIFY = ("verify", "check", "verification", "verifycommand", "testcommand")
LABELS = {"acceptancecriteria": "Acceptance criteria", "teststrategy": "Test strategy"}
UNLABELLED = ("description", "details", "body")
# Keys that tell a builder nothing, or nothing that the task's own fields do not.
BOOKKEEPING = {
    "id", "status", "passes", "completed", "done", "priority", "parallelgroup", "files", "issuetype", "complexity",
    "recommendedsubtasks", "expansionprompt", "contenthash", "sourcerepo", "createdby", "parentid", "createdat",
    "updatedat", "closedat", "owner", "assignee", "parenttaskid", "branchname", *DEPENDENCIES,
}  # fmt: skip

DONE = ("done", "completed", "complete", "closed")
OPEN = ("open", "pending", "todo", "ready", "in-progress", "review", "blocked")
UNWANTED = ("cancelled", "canceled", "deferred", "wontfix", "wont-do", "skipped", "dropped", "obsolete")


def record(value: object) -> Record:
    """A table under keys without case or separators, so that `parallel_group` and `parallelGroup` are one."""
    if not isinstance(value, dict):
        return {}
    entry: Record = {}
    for inherited in as_list(value.get("<<")):  # YAML's merge key
        entry |= record(inherited)
    for key, item in value.items():
        if key != "<<":
            entry[key.lower().replace("_", "").replace("-", "")] = item
    return entry


def records(value: object, name: str) -> list[Record]:
    """The entries of the list that is called `name`. One that is only text is a title."""
    if not value:
        return []
    if not isinstance(value, list):
        raise Unreadable(f"`{name}` must be a list")
    return [_record_or_text(item, "title") for item in value]


def text(entry: Record, *keys: str) -> str:
    """The first of these keys that holds text."""
    for key in keys:
        value = entry.get(key)
        if isinstance(value, str) and value.strip() not in ("", "~", "null"):
            return value.strip()
    return ""


def texts(entry: Record, *keys: str) -> list[str]:
    """The items under these keys, given as lists or as text with commas. An item may be a table with its name."""
    found: list[str] = []
    for key in keys:
        for item in as_list(entry.get(key)):
            found += split_list(text(_record_or_text(item, "id"), "id", "taskid", "path"))
    return list(dict.fromkeys(found))


def number(entry: Record, key: str) -> float | None:
    """A number such as 2 or, for a priority, P2."""
    found = re.fullmatch(r"[Pp]?(-?\d{1,9}(?:\.\d+)?)", text(entry, key))
    return float(found[1]) if found else None


def status(entry: Record) -> str:
    return text(entry, "status").lower().replace("_", "-").replace(" ", "-")


def as_prose(entry: Record, without: Collection[str]) -> str:
    """What an entry says, as Markdown."""
    said = {key: value for key, value in entry.items() if value and key not in BOOKKEEPING and key not in without}
    return "\n\n".join(_paragraph(key, value) for key, value in said.items())


def add(draft: Draft, entry: Record, stage: Hashable = None, after: list[str] | None = None) -> None:
    """Add an entry as a task. `after` is for a format that has its own way to state dependencies."""
    title_key = next((key for key in TITLES if text(entry, key)), None)
    if not title_key:
        raise Unreadable(f"task {text(entry, 'id') or len(draft.tasks) + 1} has no `title`")
    title = text(entry, title_key)
    if after is None:
        after = texts(entry, *DEPENDENCIES)
    task = Task(
        text(entry, "id"),
        title,
        as_prose(entry, without=[title_key]),
        check=check_of(_verify_commands(entry)),
        after=tuple(after),
        files=tuple(texts(entry, "files")),
        claimed_done=_is_done(entry, draft),
    )
    draft.add(task, stage=stage)
    if status(entry) in UNWANTED:
        id = draft.tasks[-1].id
        draft.unwanted.append(id)
        draft.warn(f"task {id} is {status(entry)}, so it will not be built")


def as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _record_or_text(value: object, key: str) -> Record:
    return {key: value} if isinstance(value, str) else record(value)


def _is_done(entry: Record, draft: Draft) -> bool:
    name = text(entry, "id") or shorten(text(entry, "title"))
    for key in ("passes", "completed", "done"):
        if key in entry:
            word = str(entry[key]).strip().lower()
            if word not in {*YES, *NO, "~"}:
                raise Unreadable(f"task {name}: `{key}` is true or false, not {shown(word)}")
            return word in YES
    word = status(entry)
    if word and word not in DONE + OPEN + UNWANTED:
        draft.warn(f"task {name} has the status {shown(word)} and would be built: remove it if it is not wanted")
    return word in DONE


def _verify_commands(entry: Record) -> Iterator[str]:
    """The commands in the fields that say how to verify the task, unless they are prose or expected to fail."""
    for key in VERIFY:
        for item in as_list(entry.get(key)):
            step = _record_or_text(item, "command")
            yield stated.command(text(step, "command", "run", "cmd"), text(step, "expect", "expected"))


def _paragraph(key: str, value: object) -> str:
    lines = "\n".join(_lines(value))
    if key in UNLABELLED:
        return lines
    return f"{LABELS.get(key, key.capitalize())}:\n{lines}"


def _lines(value: object) -> list[str]:
    """Any value as lines of Markdown."""
    if isinstance(value, list):
        return [line for item in value for line in _bullet(_lines(item))]
    if isinstance(value, dict):
        return _record_lines(record(value))
    return str(value or "").strip().splitlines()


def _bullet(lines: list[str]) -> list[str]:
    if not lines:
        return []
    first, *rest = lines
    return [f"- {first}", *(f"  {line}" for line in rest)]


def _record_lines(entry: Record) -> list[str]:
    """A nested entry, such as a subtask."""
    said = [f"{key}: " + "\n".join(_lines(value)) for key, value in entry.items() if value and key not in BOOKKEEPING]
    prefix = "(done) " if text(entry, "status") == "done" else ""
    return (prefix + "\n".join(said)).splitlines()
