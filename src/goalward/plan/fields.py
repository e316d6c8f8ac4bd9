"""Makes an entry of a plan from its fields, whether Markdown, an agent's JSON or the settings' TOML gave them."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from goalward.plan.conditions import parse_expect
from goalward.plan.model import Check, Criterion, Example, Task
from goalward.plan.values import (
    NO,
    NOTHING,
    YES,
    choice,
    command,
    flag,
    ids,
    nearest,
    one_id,
    one_line,
    parse_duration,
    phrase,
    prose,
    shown,
    split_list,
)
from goalward.text import shorten

# What other tools call our fields.
SYNONYMS = {
    **dict.fromkeys(["depends", "depends_on", "dependencies", "deps", "needs", "requires", "blocked_by"], "after"),
    **dict.fromkeys(["verify", "command", "cmd", "run", "test"], "check"),
    "description": "body",
}
ADVISORY = {"size", "mode", "web", "milestone", "covers", "agent", "done"}  # not worth asking a planner again for


def task_from_fields(fields: Mapping[str, object], *, lenient: bool = False) -> Task:
    """Make a task, or raise ValueError.

    `lenient` is for an agent's reply: it passes over unknown keys, nulls and a claim of done.
    """
    values = _read_all(fields, "task", lenient)
    claimed_done = values.pop("done", False) and not lenient
    check = _take_check(values, lenient)
    return Task(check=check, claimed_done=claimed_done, **values)


def criterion_from_fields(fields: Mapping[str, object], *, lenient: bool = False) -> Criterion:
    """Make a criterion, or raise ValueError. `lenient` is for an agent's reply, as for a task."""
    values = _read_all(fields, "criterion", lenient)
    final = values.pop("when", False)
    check = _take_check(values, lenient)
    return Criterion(check=check, final=final, **values)


def example_from_fields(fields: Mapping[str, object], *, lenient: bool = False) -> Example | None:
    """Make a hidden example, or raise ValueError. Without a check there is none."""
    values = _read_all(fields, "example", lenient)
    check = _take_check(values, lenient)
    if not check:
        return None
    return Example(check=replace(check, hidden=True), **values)


def read_field(kind: str, name: str, value: object) -> object:
    """One field of a "task", "criterion" or "example", in its proper type. Raises ValueError."""
    reader = _reader(kind, name)
    if not reader:
        raise ValueError(unknown_field(kind, name))
    try:
        return reader(value)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def unknown_field(kind: str, name: str) -> str:
    """The message for a field that this kind of entry does not have."""
    if kind == "example":
        return f"`{shorten(name, 40)}` is not a field of an example, which has {', '.join(FIELDS[kind])}"
    if name in FIELD_NAMES:
        other_kind = "criterion" if kind == "task" else "task"
        return f"`{name}` is not a field of a {kind}, only of a {other_kind}"
    near = SYNONYMS.get(name) or nearest(name, FIELDS[kind])
    hint = f"did you mean `{near}`?" if near in FIELDS[kind] else f"a {kind} has {', '.join(FIELDS[kind])}"
    return f"unknown field `{shorten(name, 40)}`: {hint}"


def field_name(key: str) -> str:
    """The field that a key names, however it is spelt: "Depends on" is `depends_on`."""
    name = key.strip().lower().replace(" ", "_").replace("-", "_")
    return "done" if name == "claimed_done" else name


def _reader(kind: str, name: str) -> Callable[[object], object] | None:
    return FIELDS[kind].get(name) or IDENTITY.get(name)


def _read_all(fields: Mapping[str, object], kind: str, lenient: bool) -> dict[str, Any]:
    if not isinstance(fields, Mapping):
        raise ValueError(f"a {kind} is a table of fields, not {shown(fields)}")
    given = {field_name(str(key)): value for key, value in fields.items()}
    if lenient:
        given = _usable_in_reply(given, kind)
    values: dict[str, Any] = {}
    for name, value in given.items():
        try:
            values[name] = read_field(kind, name, value)
        except ValueError:
            if not lenient or name not in ADVISORY:
                raise
    if "id" not in values:
        raise ValueError(f"a {kind} needs an `id`")
    values["title"] = values.get("title") or _title_from(values)
    return values


def _usable_in_reply(given: dict[str, object], kind: str) -> dict[str, object]:
    """The known fields that are not null. A synonym counts, except for `check`: under "test", agents write prose."""
    translated = {SYNONYMS[name]: value for name, value in given.items() if SYNONYMS.get(name) in ("after", "body")}
    return {name: value for name, value in (translated | given).items() if value is not None and _reader(kind, name)}


def _title_from(values: dict[str, Any]) -> str:
    words = values.get("body") or values.get("check", "")
    return one_line(shorten(words)) or str(values["id"])


def _take_check(values: dict[str, Any], lenient: bool) -> Check | None:
    """Take the check's fields out of `values`."""
    command = values.pop("check", "")
    options = {}
    for name in CHECK_OPTIONS:
        if value := values.pop(name, None):
            options[name] = value
    if command:
        return Check(command, excepted=options.pop("except", ()), **options)
    if options and (not lenient or "expect" in options):
        raise ValueError(f"`{next(iter(options))}` means nothing without a `check`")
    return None


def _expect(value: object) -> str:
    if isinstance(value, list):
        value = ", ".join(split_list(value))
    text = phrase(value)
    if text:
        parse_expect(text)  # which raises ValueError for what it does not understand
    return text


def _timeout(value: object) -> float | None:
    if str(value).lower() in NOTHING:
        return None
    return parse_duration(value)


def _is_final(value: object) -> bool:
    return choice(value, "final", "always") == "final"


def _mode(value: object) -> str:
    return choice(value, "one-shot", "loop", "direct")


def _size(value: object) -> float:
    try:
        size = float(phrase(value) or 1)
    except ValueError:
        size = 0
    if not 0 < size < 1e9:
        raise ValueError(f"expected a number above 0, not {shown(value)}")
    return size


def _ui(value: object) -> str:
    text = str(value) if isinstance(value, bool) else phrase(value)
    if text.lower() in YES:
        return "yes"
    if text.lower() in NO:
        return ""
    return text


# How each field is read.
Readers = dict[str, Callable[[object], object]]
IDENTITY: Readers = {"id": one_id, "title": one_line, "body": prose}
CHECK: Readers = {
    "check": command,
    "expect": _expect,
    "timeout": _timeout,
    "exclusive": flag,
}
CHECK_OPTIONS = ("expect", "timeout", "exclusive", "except", "hidden")
FIELDS: dict[str, Readers] = {
    "criterion": {
        **CHECK,
        "when": _is_final,
        "except": split_list,
        "hidden": flag,
    },
    "task": {
        **CHECK,
        "files": split_list,
        "rewrites": split_list,
        "forbid": split_list,
        "after": ids,
        "covers": ids,
        "group": phrase,
        "agent": phrase,
        "web": flag,
        "milestone": flag,
        "done": flag,
        "size": _size,
        "mode": _mode,
        "ui": _ui,
    },
    "example": {
        **CHECK,
        "after": ids,
    },
}
FIELD_NAMES = {*FIELDS["task"], *FIELDS["criterion"]}
