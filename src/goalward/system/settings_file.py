"""Reads settings files by the types of the fields, so that each fault is named with its file and its key."""

import os
import shlex
import tomllib
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import Any, get_args, get_origin

import msgspec

from goalward.errors import UserError
from goalward.plan.fields import criterion_from_fields, field_name
from goalward.plan.model import Criterion
from goalward.plan.values import nearest, parse_duration
from goalward.policy.records import Role
from goalward.text import shorten

MAX_BYTES = 1_000_000
Key = tuple[str, ...]


def read_settings(files: list[Path], schema: type) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for file in files:
        try:
            _merge(merged, Reader(file, schema).value(_parse(file), schema, ()))
        except ValueError as error:
            raise UserError(f"{file}: {error}", "Correct that file, then repeat the command.") from None
    return merged


def _parse(file: Path) -> dict[str, Any]:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise ValueError("a settings file may hold at most 1 MB")
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text, which TOML must be") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f'not valid TOML: {error}. Text goes in plain quotes, as in time = "12h"') from None
    except (OSError, RecursionError) as error:
        raise ValueError(f"cannot be read: {error}") from None


def _merge(below: dict[str, Any], above: dict[str, Any]) -> None:
    for name, value in above.items():
        if isinstance(value, dict) and name in below:
            _merge(below[name], value)
        else:
            below[name] = value


def _fields(hint: Any) -> dict[str, Any]:
    return hint.__annotations__ if isinstance(hint, msgspec.StructMeta) else {}


class Reader(msgspec.Struct, frozen=True):
    file: Path
    schema: type

    def value(self, value: Any, hint: Any, key: Key) -> Any:
        if _fields(hint) or get_origin(hint) is dict:
            return self.table(value, hint, key)
        try:
            return self.leaf(value, hint, key)
        except (ValueError, msgspec.ValidationError) as error:
            choices = [choice for choice in get_args(hint) if choice and isinstance(choice, str)]
            reason = f"expected one of {', '.join(choices)}" if choices else str(error).replace(" | null", "")
            # Notification addresses hold tokens.
            shown = "" if key in (("notify",), ("checks",)) else f" = {shorten(repr(value), 60)}"
            raise ValueError(f"`{'.'.join(key)}{shown}`: {reason}") from None

    def table(self, value: Any, hint: Any, key: Key) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise ValueError(f"`{'.'.join(key)}` must be a table, under a line [{'.'.join(key)}]")
        known = get_args(Role) if key == ("roles",) else _fields(hint)
        if known and (unknown := [name for name in value if name not in known]):
            raise ValueError(f"unknown key `{shorten('.'.join((*key, unknown[0])))}`: {self.advice(unknown[0], known)}")
        return {
            name: self.value(v, _fields(hint).get(name) or get_args(hint)[1], (*key, name)) for name, v in value.items()
        }

    def advice(self, name: str, known: Collection[str]) -> str:
        if name in _fields(self.schema):
            return "it belongs at the top of the file, above the first [table]"
        for table, hint in _fields(self.schema).items():
            if name in _fields(hint):
                return f"it belongs under [{table}]"
        if near := nearest(name.lower(), known, cutoff=0.5):
            return f"did you mean `{near}`?"
        return f"the keys here are {', '.join(known)}"

    def leaf(self, value: Any, hint: Any, key: Key) -> Any:
        kinds = (hint, *get_args(hint))
        if any(getattr(meta, "title", "") == "duration" for kind in kinds for meta in get_args(kind)):
            return parse_duration(value)
        if key[0] in ("checks", "setup", "agents") and r"\xa0" in repr(value).replace(r"\\", ""):
            raise ValueError("it holds a no-break space, which a shell does not take for a space: type it again")
        if key == ("checks",):
            return _criteria(value if isinstance(value, list) else [value])
        is_command = key[0] == "agents" and key[-1] == "command"
        if isinstance(value, str) and any(get_origin(kind) is tuple for kind in kinds):
            value = _words(value) if is_command else [value]
        if isinstance(value, str) and value.lower() in get_args(hint):
            return value.lower()
        value = msgspec.convert(value, hint, strict=False)
        if isinstance(value, tuple) and not is_command and not all(str(item).strip() for item in value):
            raise ValueError("an entry is empty")
        if is_command:
            if not value or not value[0].strip():
                raise ValueError("it names no program")
            return (self.path(value[0]) if "/" in value[0] else value[0], *map(os.path.expanduser, value[1:]))
        if key[0] == "sandbox" and isinstance(value, tuple):
            return tuple(map(self.path, value))
        if key == ("copy",) and any(path[0] in "/~" or ".." in PurePosixPath(path).parts for path in value):
            raise ValueError("paths must be relative to the repository, and inside it")
        return value

    def path(self, text: str) -> str:
        """Jobs run elsewhere, so a relative path is taken from the folder of the file."""
        return os.path.normpath(self.file.absolute().parent / os.path.expanduser(text))


def _words(command: str) -> list[str]:
    words = shlex.split(command)
    if {"|", "&&", "||", ";", "<", ">"}.intersection(words):
        raise ValueError('no shell runs this command: write ["sh", "-c", "..."]')
    return words


def _criteria(entries: list[Any]) -> tuple[Criterion, ...]:
    criteria: dict[str, Criterion] = {}
    for number, entry in enumerate(entries, 1):
        try:
            if not isinstance(entry, str | dict):
                raise ValueError("expected a command or a table")
            given = {"check": entry} if isinstance(entry, str) else {field_name(k): v for k, v in entry.items()}
            criterion = criterion_from_fields({"id": f"C-{number}", **given})
            if not (criterion.check or given.get("title") or criterion.body):
                raise ValueError("it needs a `check`, or a `title` for a judge")
            if criterion.id in criteria:
                raise ValueError(f"the id {criterion.id} is taken")
        except ValueError as error:
            raise ValueError(f"entry {number}: {error}") from None
        if criterion.check and criterion.check.hidden and not given.get("title"):
            criterion = msgspec.structs.replace(criterion, title="A hidden check")  # titles go into prompts
        criteria[criterion.id] = criterion
    return tuple(criteria.values())
