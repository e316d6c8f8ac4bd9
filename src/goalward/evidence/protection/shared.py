"""Files in which only some keys configure a check, such as package.json: a new dependency is no protected change."""

import configparser
import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

from goalward.languages import files
from goalward.languages.language import Split

Key = tuple[str, ...]

DEEPEST_KEY = 6
STRING_OR_NOT_JSON = re.compile(r'("(?>(?:[^"\\]++|\\.)*)")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.DOTALL)
NO_RUNNER_YET = "no test specified"  # what a new project's manifest says; nothing is lost with it


def split_keys(path: str, old: str, new: str) -> Split | None:
    """The file's protected keys before and after, or None if none changed.

    Raises ValueError if either version cannot be read.
    """
    before = _protected_keys(path, old)
    after = _protected_keys(path, new)
    if before == after:
        return None
    return Split(_as_lines(before), _as_lines(after), _put_back(path, new, before, after))


def is_readable(path: str, text: str) -> bool:
    try:
        _load(path, text)
    except (ValueError, RecursionError):
        return False
    return True


def _protected_keys(path: str, text: str) -> dict[Key, Any]:
    pattern = re.compile(files.protected_keys(path) or "(?!)")
    return dict(_find_keys(_load(path, text), pattern, ()))


def _find_keys(table: Mapping[str, Any], pattern: re.Pattern[str], above: Key) -> Iterator[tuple[Key, Any]]:
    for name, value in table.items():
        key = (*above, name)
        dotted = ".".join(key)
        is_setting = pattern.fullmatch(dotted) and not _holds_dependencies(value)
        if is_setting or files.swaps_runner(dotted, value):
            yield key, value
        elif isinstance(value, Mapping) and len(key) < DEEPEST_KEY:
            yield from _find_keys(value, pattern, key)


def _holds_dependencies(value: Any) -> bool:
    """Whether a table may mix dependencies with settings, so that its keys have to be judged one by one."""
    return isinstance(value, Mapping) and any(name in value for name in ("deps", "extras", "commands"))


def _as_lines(keys: Mapping[Key, Any]) -> list[str]:
    lines: list[str] = []
    for key, value in keys.items():
        lines += _lines_of(".".join(key), value)
    return lines


def _lines_of(dotted: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _lines_of(f"{dotted}.{name}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _lines_of(dotted, inner)
    else:
        for line in str(value).splitlines():
            if line and NO_RUNNER_YET not in line:
                yield f"{dotted} = {line}"


def _put_back(path: str, text: str, before: Mapping[Key, Any], after: Mapping[Key, Any]) -> str:
    """The text, with its protected keys as they were before."""
    if path.endswith(".toml"):
        import tomlkit  # slow to import, and seldom needed

        return tomlkit.dumps(_with_old_keys(tomlkit.loads(text), before, after))
    document = _with_old_keys(_load(path, text), before, after)
    if path.endswith(".json"):
        return json.dumps(document, indent=2) + "\n"
    return _dump_ini(document)


def _with_old_keys(document: Any, before: Mapping[Key, Any], after: Mapping[Key, Any]) -> Any:
    for key in {**before, **after}:
        if before.get(key) == after.get(key):
            continue
        table = document
        for name in key[:-1]:
            if not isinstance(table.get(name), Mapping):
                table[name] = {}
            table = table[name]
        if key in before:
            table[key[-1]] = before[key]
        else:
            del table[key[-1]]
    return document


def _load(path: str, text: str) -> dict[str, Any]:
    if path.endswith(".json"):
        return _load_json(text)
    if path.endswith(".toml"):
        return tomllib.loads(text)
    return _load_ini(text)


def _load_json(text: str) -> dict[str, Any]:
    """Read JSON that may hold comments and trailing commas, as settings files do."""
    plain = STRING_OR_NOT_JSON.sub(lambda match: match[1] or "", text)
    document = json.loads(plain.strip() or "{}")
    if not isinstance(document, dict):
        raise ValueError("not an object")
    return document


def _load_ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(strict=False, default_section="")
    parser.optionxform = str  # type: ignore[assignment,method-assign]
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(error) from error
    return {section: dict(parser[section]) for section in parser.sections()}


def _dump_ini(document: dict[str, dict[str, str]]) -> str:
    lines = []
    for section, values in document.items():
        lines.append(f"[{section}]")
        lines += [f"{key} = {value}".replace("\n", "\n    ") for key, value in values.items()]
        lines.append("")
    return "\n".join(lines)
