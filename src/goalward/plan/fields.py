"""A task or a criterion from its fields, whether Markdown, an agent's JSON or the settings' TOML gave them."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from typing import Any

from goalward.plan.model import Check, Criterion, Task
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
SYNONYMS = dict.fromkeys(["depends", "depends_on", "dependencies", "deps", "needs", "requires", "blocked_by"], "after")
SYNONYMS |= dict.fromkeys(["verify", "command", "cmd", "run", "test"], "check") | {"description": "body"}
ADVISORY = {"size", "mode", "web", "milestone", "covers", "agent", "done"}  # not worth asking a planner again for


def task_from_fields(fields: Mapping[str, object], *, lenient: bool = False) -> Task:
    """Raises ValueError. `lenient` is for an agent's reply: it passes over unknown keys, nulls and a claim of done."""
    values = _read_all(fields, "task", lenient)
    claimed = values.pop("done", False) and not lenient
    return Task(check=_check(values, lenient), claimed_done=claimed, **values)


def criterion_from_fields(fields: Mapping[str, object], *, lenient: bool = False) -> Criterion:
    """Raises ValueError. `lenient` is for an agent's reply: it passes over unknown keys and nulls."""
    values = _read_all(fields, "criterion", lenient)
    return Criterion(check=_check(values, lenient), final=values.pop("when", False), **values)


def read_field(kind: str, name: str, value: object) -> object:
    """One field of a "task" or "criterion", in its proper type. Raises ValueError."""
    if not (reader := FIELDS[kind].get(name) or IDENTITY.get(name)):
        raise ValueError(unknown_field(kind, name))
    try:
        return reader(value)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def unknown_field(kind: str, name: str) -> str:
    if name in FIELD_NAMES:
        return f"`{name}` is not a field of a {kind}, only of a {'criterion' if kind == 'task' else 'task'}"
    near = SYNONYMS.get(name) or nearest(name, FIELDS[kind])
    hint = f"did you mean `{near}`?" if near in FIELDS[kind] else f"a {kind} has {', '.join(FIELDS[kind])}"
    return f"unknown field `{shorten(name, 40)}`: {hint}"


def field_name(key: str) -> str:
    name = key.strip().lower().replace(" ", "_").replace("-", "_")
    return "done" if name == "claimed_done" else name


def _read_all(fields: Mapping[str, object], kind: str, lenient: bool) -> dict[str, Any]:
    if not isinstance(fields, Mapping):
        raise ValueError(f"a {kind} is a table of fields, not {shown(fields)}")
    given = {field_name(str(key)): value for key, value in fields.items()}
    if lenient:
        given = {SYNONYMS[name]: given[name] for name in given if SYNONYMS.get(name) in ("after", "body")} | given
        given = {name: v for name, v in given.items() if v is not None and (name in FIELDS[kind] or name in IDENTITY)}
    values: dict[str, Any] = {}
    for name, value in given.items():
        with suppress(ValueError) if lenient and name in ADVISORY else nullcontext():
            values[name] = read_field(kind, name, value)
    if "id" not in values:
        raise ValueError(f"a {kind} needs an `id`")
    if not values.get("title"):
        values["title"] = one_line(shorten(values.get("body") or values.get("check", ""))) or values["id"]
    return values


def _check(values: dict[str, Any], lenient: bool) -> Check | None:
    """Take the check's fields out of `values`."""
    given = values.pop("check", "")
    options = {name: value for name in CHECK_OPTIONS if (value := values.pop(name, None))}
    if given:
        return Check(given, excepted=options.pop("except", ()), **options)
    if options and (not lenient or "expect" in options):
        raise ValueError(f"`{next(iter(options))}` means nothing without a `check`")
    return None


def _expect(value: object) -> str:
    if text := phrase(", ".join(split_list(value)) if isinstance(value, list) else value):
        from goalward.plan.conditions import parse_expect

        parse_expect(text)
    return text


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
    return "yes" if text.lower() in YES else "" if text.lower() in NO else text


Readers = dict[str, Callable[[object], object]]
IDENTITY: Readers = {"id": one_id, "title": one_line, "body": prose}
CHECK: Readers = {
    "check": command,
    "expect": _expect,
    "timeout": lambda value: None if str(value).lower() in NOTHING else parse_duration(value),
    "exclusive": flag,
}
CHECK_OPTIONS = ("expect", "timeout", "exclusive", "except", "hidden")
FIELDS: dict[str, Readers] = {
    "criterion": {
        **CHECK,
        "when": lambda value: choice(value, "final", "always") == "final",
        "except": split_list,
        "hidden": flag,
    },
    "task": {
        **CHECK,
        **dict.fromkeys(["files", "rewrites", "forbid"], split_list),
        **dict.fromkeys(["after", "covers"], ids),
        **dict.fromkeys(["group", "agent"], phrase),
        **dict.fromkeys(["web", "milestone", "done"], flag),
        "size": _size,
        "mode": lambda value: choice(value, "one-shot", "loop", "direct"),
        "ui": _ui,
    },
}
FIELD_NAMES = {*FIELDS["task"], *FIELDS["criterion"]}
