"""Decodes JSON, JSON lines and YAML, within limits. Numbers stay text, since the id 1.10 is not 1.1."""

import json
import re

import yaml

from goalward.importers.draft import Unreadable
from goalward.plan.syntax import split_lines

DEEPEST = 50
LARGEST = 40_000_000  # characters, once every YAML alias is written out
TOO_DEEP = f"the plan is nested over {DEEPEST} levels deep"
LISTS_OF_TASKS = ("tasks", "userStories", "todos")

COMMENT_LINE = re.compile(r"(?m)^[ \t]*(?://|#).*")
JSON_START = re.compile(r"""[\s\[]*\{\s*(?:["'}]|\w+:)|\s*\[\s*\[\s*\[""")
YAML_TASKS = re.compile(
    r"""(?m)^ {0,4}["']?(?:tasks|userStories)["']? *:\s*+(?:#.*+\s*+)*(?:[\[&*]|- *(?!\[[ xX]\]))"""
)
YAML_ANCHOR = re.compile(r"\w+: +&\w")
ONLY_IN_MARKDOWN = re.compile(r"(?m)^(?:```|~~~|- \[[ xX]\])")
NOT_BLANK = re.compile(r"\S")


def decode(text: str) -> object:
    """The value that the text holds, or None if it is Markdown or prose. Raises Unreadable."""
    text = "\n".join(split_lines(text))
    uncommented = COMMENT_LINE.sub("", text)
    if _is_json(text, uncommented):
        value = _json(uncommented)
    elif _is_yaml(text):
        value = _yaml(text)
    else:
        return None
    _require_within_limits(value, len(text))
    return value


def decode_yaml(text: str) -> object:
    """The value of a text that is known to be YAML. Raises Unreadable."""
    value = _yaml(text)
    _require_within_limits(value, len(text))
    return value


def _is_json(text: str, uncommented: str) -> bool:
    if not JSON_START.match(uncommented):
        return False
    # A first `#` line is a comment only if the JSON goes on to the end. Otherwise it is a document's title.
    return not text.lstrip().startswith("#") or uncommented.rstrip().endswith(("}", "]"))


def _is_yaml(text: str) -> bool:
    return bool(YAML_TASKS.search(text) or YAML_ANCHOR.match(text)) and not ONLY_IN_MARKDOWN.search(text)


def _json(text: str) -> object:
    """One value, or a list of them if several follow each other."""
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=str, strict=False, object_pairs_hook=_json_object
    )
    values = []
    position = 0
    try:
        while start := NOT_BLANK.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise Unreadable(f"this is not valid JSON: {error.msg}", error.lineno) from None
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None
    return values[0] if len(values) == 1 else values


def _json_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    _require_one_list([key for key, _ in pairs])
    return dict(pairs)


def _require_one_list(keys: list[str]) -> None:
    """Of two values under one key, a decoder keeps only the last, and the tasks of the first would be lost."""
    for key in LISTS_OF_TASKS:
        if keys.count(key) > 1:
            raise Unreadable(f"`{key}` is given twice: join the two lists")


def _yaml(text: str) -> object:
    """The document that has the tasks."""
    try:
        _require_shallow_yaml(text)
        documents = [value for value in yaml.load_all(text, yaml.CBaseLoader) if value]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise Unreadable(f"this is not valid YAML: {error.problem}", line) from None
    except yaml.YAMLError as error:
        raise Unreadable(f"this is not valid YAML: {error}") from None
    _require_one_list(re.findall(r"""(?m)^["']?(\w+)["']? *:""", text))
    with_tasks = [document for document in documents if "tasks" in document]
    return next(iter(with_tasks or documents), None)


def _require_shallow_yaml(text: str) -> None:
    """This has to come before loading, which would overflow the C stack."""
    depth = 0
    for event in yaml.parse(text, yaml.CBaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > DEEPEST:
            raise Unreadable(TOO_DEEP)


def _require_within_limits(value: object, length: int) -> None:
    """Walk the value level by level, and stop as soon as it is too deep, or too large with its aliases written out."""
    room = min(LARGEST, 100_000 + 50 * length)
    level = [value]
    for _ in range(DEEPEST + 1):
        room -= sum(map(_own_size, level))
        if room < 0:
            raise Unreadable("the plan is too large once any YAML aliases are written out: split it")
        level = [child for item in level for child in _children(item)]
    if level:
        raise Unreadable(TOO_DEEP)


def _own_size(value: object) -> int:
    if isinstance(value, dict | list):
        return 10 * len(value)
    return len(value) if isinstance(value, str) else 0


def _children(value: object) -> list[object]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    return value if isinstance(value, list) else []
