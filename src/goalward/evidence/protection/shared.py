"""Files in which only some keys configure a check, such as package.json: a new dependency is no protected change."""

import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from msgspec import Struct

Key = tuple[str, ...]

PYTHON_TOOLS = "pytest|ruff|mypy|pyright|basedpyright|ty|coverage|pylint|flake8|pycodestyle|black|isort|bandit"
# Each matches the dotted path of a protected key.
KEYS = {
    "package.json": r"jest|vitest|mocha|ava|tap|c8|nyc|eslintConfig|eslintIgnore|prettier|xo|standard|babel"
    r"|scripts\.(?:pre|post)?test",
    "tsconfig.json": r"exclude|compilerOptions\.(?:strict\w*|no(?!Emit)[A-Z]\w*|skipLibCheck|checkJs|allowUn\w+)",
    "pyproject.toml": rf"tool\.(?:{PYTHON_TOOLS}|tox|poe|taskipy|pdm\.scripts|hatch\.envs\.[^.]+\.scripts)"
    r"|project\.entry-points\.pytest11",
    "Cargo.toml": r"test|lints|lib\.(?:test|doctest|harness)|package\.autotests|profile\.test"
    r"|workspace\.(?:lints|exclude|default-members)",
    "setup.cfg": rf"(?:tool:)?(?:{PYTHON_TOOLS}|tox|testenv)\b.*(?<!\.deps)",
    "tox.ini": r".*(?<!\.deps)(?<!\.extras)",
}
# A runner that is swapped for a folder of the project, or for another package.
IMPOSTOR = re.compile(r"\w+\.(?:jest|vitest|mocha|eslint|typescript|expect|chai) = \"(?:file:|link:|npm:|\.)")
COMMENTS = re.compile(r'("(?>(?:[^"\\]++|\\.)*)")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.DOTALL)


class Split(Struct, frozen=True):
    """The protected part of a file before and after a change, and the new file with the old part put back."""

    before: list[str]
    after: list[str]
    restored: str


def split_keys(name: str, old: str, new: str, scripts: Collection[str]) -> Split | None:
    """None if no protected key changed. `scripts` are those of a package.json that a check runs.

    Raises ValueError if either version cannot be read.
    """
    pattern = re.compile("|".join([KEYS[name], *(re.escape(f"scripts.{script}") for script in scripts)]))
    load, _ = _format(name)
    before, after = (dict(_protected(load(text), pattern, ())) for text in (old, new))
    if before == after:
        return None
    load, dump = _format(name, editing=True)
    document = load(new)
    for key in [key for key in before | after if before.get(key) != after.get(key)]:
        table = document
        for part in key[:-1]:
            if not isinstance(table.get(part), Mapping):
                table[part] = {}
            table = table[part]
        if key in before:
            table[key[-1]] = before[key]
        else:
            del table[key[-1]]
    return Split(_lines(before), _lines(after), dump(document))


def _format(name: str, editing: bool = False) -> tuple[Callable[[str], Any], Callable[[Any], str]]:
    if name.endswith(".json"):
        return load_json, lambda document: json.dumps(document, indent=2) + "\n"
    if not name.endswith(".toml"):
        return _load_ini, _dump_ini
    if editing:
        import tomlkit

        return tomlkit.loads, tomlkit.dumps
    import tomllib

    return tomllib.loads, str


def load_json(text: str) -> dict[str, Any]:
    """tsconfig.json may hold comments and trailing commas."""
    document = json.loads(COMMENTS.sub(lambda match: match[1] or "", text).strip() or "{}")
    if not isinstance(document, dict):
        raise ValueError("not an object")
    return document


def _load_ini(text: str) -> dict[str, dict[str, str]]:
    import configparser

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
        lines += [f"[{section}]", *(f"{key} = {value}".replace("\n", "\n    ") for key, value in values.items()), ""]
    return "\n".join(lines)


def _protected(table: Mapping[str, Any], pattern: re.Pattern[str], above: Key) -> Iterator[tuple[Key, Any]]:
    for name, value in table.items():
        key = (*above, name)
        dotted = ".".join(key)
        if (pattern.fullmatch(dotted) and not _holds_dependencies(value)) or IMPOSTOR.match(f'{dotted} = "{value}'):
            yield key, value
        elif isinstance(value, Mapping) and len(key) < 6:
            yield from _protected(value, pattern, key)


def _holds_dependencies(value: Any) -> bool:
    return isinstance(value, Mapping) and ("deps" in value or "extras" in value or "commands" in value)


def _lines(value: Any, prefix: str = "") -> list[str]:
    if isinstance(value, Mapping):
        names = {key: ".".join(key) if isinstance(key, tuple) else key for key in value}
        return [line for key, inner in value.items() for line in _lines(inner, f"{prefix}.{names[key]}")]
    if isinstance(value, list):
        return [line for inner in value for line in _lines(inner, prefix)]
    # What `npm init` writes is no runner, so nothing is lost with it.
    return [f"{prefix[1:]} = {line}" for line in str(value).splitlines() if line and "no test specified" not in line]


def is_shared(path: str) -> bool:
    name = posixpath.basename(path)
    return name in KEYS or name.endswith(".rs") or name.startswith("vite.config.")
