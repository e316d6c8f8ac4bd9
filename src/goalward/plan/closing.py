"""Finds the JSON object with which an agent ends its reply, or a check its output."""

import json
import re
from typing import Any

from goalward.text import printable

MAX_DEPTH = 200
# Both patterns are for reversed text, in which an escaped quote is `"\`.
BRACE_OR_STRING = re.compile(r'[{}]|"(?>(?:[^"]++|"\\)*)"?')
INSIDE_LARGER_VALUE = re.compile(r'\s*+(?::\s*+"[^"]*+"\s*+[{,]|\[|,\s*+\})')  # after `{"key":`, `[` or `},`


def last_json_object(text: str, parse_float: type = float) -> dict[str, Any] | None:
    """The JSON object that ends a text, bare or fenced."""
    if "\x1b" in text:
        text = printable(text)
    text = text.rstrip().rstrip("`~").rstrip()
    length = _length_of_last_object(text)
    if not length:
        return None
    try:
        found: dict[str, Any] = json.loads(text[-length:], strict=False, parse_float=parse_float)
    except (ValueError, RecursionError):
        return None
    return found


def before_last_object(text: str) -> str:
    """The text without the JSON object that ends it, and without that object's fence."""
    text = printable(text).rstrip()
    if last_json_object(text) is None:
        return text
    text = text.rstrip("`~").rstrip()
    prose = text[: len(text) - (_length_of_last_object(text) or 0)].rstrip()
    return prose.removesuffix("```json").removesuffix("```").rstrip()


def _length_of_last_object(text: str) -> int | None:
    """One pass from the end finds the only brace at which the object can start.

    An inner object of a larger value that was cut off does not count.
    """
    if not text.endswith("}"):
        return None
    backwards = text[::-1]
    depth = 0
    for token in BRACE_OR_STRING.finditer(backwards):
        if token[0] == "}":
            depth += 1
        elif token[0] == "{":
            depth -= 1
        if depth > MAX_DEPTH:
            return None
        if depth == 0:
            return None if INSIDE_LARGER_VALUE.match(backwards, token.end()) else token.end()
    return None


def objects(value: object, key: str) -> list[dict[str, Any]]:
    """The value of a reply's `key`, if it is a list of objects. Raises ValueError, in words for the agent."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise ValueError(f'"{key}" has to be a list of objects')
    return value
