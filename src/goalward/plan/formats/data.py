"""JSON, JSON lines and YAML, within limits. Numbers stay text, since the id 1.10 is not 1.1."""

import json
import re
from itertools import chain
from typing import Any

from goalward.plan.formats.draft import Unreadable
from goalward.plan.syntax import split_lines

DEEPEST = 50
LARGEST = 40_000_000  # characters, once every YAML alias is written out
TOO_DEEP = f"the plan is nested over {DEEPEST} levels deep"


def decode(text: str) -> object:
    """The value that the text holds, or None if it is Markdown or prose."""
    text = "\n".join(split_lines(text))
    uncommented = re.sub(r"(?m)^[ \t]*(?://|#).*", "", text)
    if re.match(r"""[\s\[]*\{\s*(?:["'}]|\w+:)|\s*\[\s*\[\s*\[""", uncommented) and _is_all_json(text, uncommented):
        return _within_limits(_json(uncommented), len(text))
    key = re.search(
        r"""(?m)^ {0,4}["']?(?:tasks|userStories)["']? *:\s*+(?:#.*+\s*+)*(?:[\[&*]|- *(?!\[[ xX]\]))""", text
    )
    if (key or re.match(r"\w+: +&\w", text)) and not re.search(r"(?m)^(?:```|~~~|- \[[ xX]\])", text):
        return _within_limits(_yaml(text), len(text))
    return None


def _is_all_json(text: str, uncommented: str) -> bool:
    """Whether a first `#` line is a comment, rather than the title of a document that opens with some JSON."""
    return not text.lstrip().startswith("#") or uncommented.rstrip().endswith(("}", "]"))


def _json(text: str) -> object:
    decoder, values, at = json.JSONDecoder(parse_int=str, parse_float=str, strict=False), [], 0
    try:
        while start := re.compile(r"\S").search(text, at):
            value, at = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise Unreadable(f"this is not valid JSON: {error.msg}", error.lineno) from None
    except RecursionError:
        raise Unreadable(TOO_DEEP) from None
    return values[0] if len(values) == 1 else values


def _yaml(text: str) -> object:
    import yaml

    try:
        depth = 0
        for event in yaml.parse(text, yaml.CBaseLoader):  # first, since the loader would overflow the C stack
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > DEEPEST:
                raise Unreadable(TOO_DEEP)
        documents = [value for value in yaml.load_all(text, yaml.CBaseLoader) if value]
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        raise Unreadable(f"this is not valid YAML: {problem}", mark and mark.line + 1) from None
    if len(re.findall(r"(?m)^tasks *:", text)) > 1:
        raise Unreadable("`tasks` is given twice: join the two lists")
    return next((value for value in documents if "tasks" in value), documents[0] if documents else None)


def _within_limits(value: object, length: int) -> object:
    """The value, unless it is too deep, or too large once every YAML alias is written out."""
    level: list[Any] = [value]
    room = min(LARGEST, 100_000 + 50 * length)
    for _ in range(DEEPEST + 1):
        collections = [item for item in level if isinstance(item, dict | list)]
        room -= sum(len(item) for item in level if isinstance(item, str)) + 10 * sum(map(len, collections))
        if room < 0:
            raise Unreadable("the plan is too large once any YAML aliases are written out: split it")
        level = [inner for item in collections for inner in (chain(*item.items()) if isinstance(item, dict) else item)]
    if level:
        raise Unreadable(TOO_DEEP)
    return value
