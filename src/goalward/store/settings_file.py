"""Reads settings files by the types of the fields, so that each fault is named with its file and its key."""

import os
import shlex
import tomllib
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import Any, Literal, get_args, get_origin

import msgspec
from platformdirs import user_config_path

from goalward.errors import UserError
from goalward.plan.model import Criterion
from goalward.plan.values import nearest, parse_duration, shown
from goalward.policy.records import Role
from goalward.store.settings import Seconds, Settings
from goalward.text import shorten

MAX_BYTES = 1_000_000
Key = tuple[str, ...]
TYPE_WORDS = {
    "int": "a whole number",
    "float": "a number",
    "str": "text",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
}


def user_settings_file() -> Path:
    return user_config_path("goalward", appauthor=False) / "config.toml"


def load_settings(root: Path) -> Settings:
    """`goalward.toml` over the user's `config.toml`. Tables merge; any other value replaces the one below it."""
    files = [file for file in (user_settings_file(), root / "goalward.toml") if file.exists()]
    return read_settings(files)


def read_settings(files: list[Path]) -> Settings:
    """Reads the files in order. A later file overrides an earlier one, key by key."""
    merged: dict[str, Any] = {}
    for file in files:
        try:
            _merge(merged, _read(_parse(file), Settings, (), file.absolute().parent))
        except ValueError as error:
            raise UserError(f"{file}: {error}", "Correct that file, then repeat the command.") from None
    return msgspec.convert(merged, Settings)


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


def _read(value: Any, hint: Any, key: Key, folder: Path) -> Any:
    """Checks a table or a value against its type, and converts it."""
    dotted = ".".join(key)
    fields = _fields(hint)
    if not fields and get_origin(hint) is not dict:
        try:
            return _leaf(value, hint, key, folder)
        except ValueError as error:
            raise ValueError(f"`{_quoted_setting(key, value)}`: {error}") from None
    if not isinstance(value, dict):
        raise ValueError(f"`{dotted}` must be a table, under a line [{dotted}]")
    known = get_args(Role) if key == ("roles",) else fields
    for name in value:
        if known and name not in known:
            raise ValueError(f"unknown key `{shorten('.'.join((*key, name)))}`: {_advice(name, known)}")
    table = {}
    for name, inner in value.items():
        inner_hint = fields.get(name) or get_args(hint)[1]  # a struct's field, or the values of a dict
        table[name] = _read(inner, inner_hint, (*key, name), folder)
    return table


def _quoted_setting(key: Key, value: Any) -> str:
    dotted = ".".join(key)
    if key in (("notify",), ("checks",)):  # addresses hold tokens, and a check may be hidden
        return dotted
    return f"{dotted} = {shown(value)}"


def _advice(name: str, known: Collection[str]) -> str:
    """What to do about an unknown key."""
    if name in _fields(Settings):
        return "it belongs at the top of the file, above the first [table]"
    for table, hint in _fields(Settings).items():
        if name in _fields(hint):
            return f"it belongs under [{table}]"
    near = nearest(name.lower(), known, cutoff=0.5)
    if near:
        return f"did you mean `{near}`?"
    return f"the keys here are {', '.join(known)}"


def _leaf(value: Any, hint: Any, key: Key, folder: Path) -> Any:
    """Checks and converts a value that is not a table. Some keys have rules beyond their type."""
    if key[0] in ("checks", "setup", "agents") and r"\xa0" in repr(value).replace(r"\\", ""):
        raise ValueError("it holds a no-break space, which a shell does not take for a space: type it again")
    match key:
        case ("checks",):
            return _criteria(value if isinstance(value, list) else [value])
        case ("agents", _, "command"):
            return _command(value, folder)
        case ("sandbox", "writable" | "readable"):
            return tuple(_path(path, folder) for path in _typed(value, hint))
        case ("copy",) if any(map(_leaves_repository, _typed(value, hint))):
            raise ValueError("paths must be relative to the repository, and inside it")
    return _typed(value, hint)


def _leaves_repository(path: str) -> bool:
    return path.startswith(("/", "~")) or ".." in PurePosixPath(path).parts


def _typed(value: Any, hint: Any) -> Any:
    """The value in the field's type. One item may stand for a list, and a choice may be in any letter case."""
    kinds = (hint, *get_args(hint))
    if Seconds in kinds:
        return parse_duration(value)
    if get_origin(hint) is Literal:
        if str(value).lower() not in get_args(hint):
            raise ValueError(f"expected one of {', '.join(filter(None, get_args(hint)))}")
        return value.lower()
    if isinstance(value, str) and any(get_origin(kind) is tuple for kind in kinds):
        value = [value]
    if isinstance(value, list) and not all(str(item).strip() for item in value):
        raise ValueError("an entry is empty")
    return _converted(value, hint)


def _converted(value: Any, hint: Any) -> Any:
    try:
        return msgspec.convert(value, hint, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(_in_plain_words(error)) from None


def _in_plain_words(error: msgspec.ValidationError) -> str:
    """For example, "Expected `int`, got `str`" becomes "expected a whole number, not text"."""
    text = str(error).replace(" | null", "").replace("Expected", "expected").replace(", got", ", not")
    for name, words in TYPE_WORDS.items():
        text = text.replace(f"`{name}`", words)
    return text


def _path(text: str, folder: Path) -> str:
    """The absolute path. A relative one starts at the settings file's folder, since jobs run elsewhere."""
    return os.path.normpath(folder / os.path.expanduser(text))


def _command(value: Any, folder: Path) -> tuple[str, ...]:
    if isinstance(value, str):
        value = shlex.split(value)
        if {"|", "&&", "||", ";", "<", ">"}.intersection(value):
            raise ValueError('no shell runs this command: write ["sh", "-c", "..."]')
    program, *arguments = _converted(value, list[str]) or [""]
    if not program.strip():
        raise ValueError("it names no program")
    if "/" in program:
        program = _path(program, folder)
    return program, *map(os.path.expanduser, arguments)


def _criteria(entries: list[Any]) -> tuple[Criterion, ...]:
    criteria: dict[str, Criterion] = {}
    for number, entry in enumerate(entries, 1):
        try:
            criterion = _criterion(entry, f"C-{number}")
            if criterion.id in criteria:
                raise ValueError(f"the id {criterion.id} is taken")
        except ValueError as error:
            raise ValueError(f"entry {number}: {error}") from None
        criteria[criterion.id] = criterion
    return tuple(criteria.values())


def _criterion(entry: Any, default_id: str) -> Criterion:
    """Reads one entry of `checks`, which is a command or a table."""
    from goalward.plan.fields import criterion_from_fields, field_name  # late, for the stop hook's sake

    given: dict[str, Any]
    if isinstance(entry, str):
        given = {"check": entry}
    elif isinstance(entry, dict):
        given = {field_name(key): value for key, value in entry.items()}
    else:
        raise ValueError("expected a command or a table")
    criterion = criterion_from_fields({"id": default_id, **given})
    if not (criterion.check or given.get("title") or criterion.body):
        raise ValueError("it needs a `check` to run, or a `title` for an agent to judge")
    if criterion.check and criterion.check.hidden and not given.get("title"):
        return msgspec.structs.replace(criterion, title="A hidden check")  # titles go into prompts
    return criterion
