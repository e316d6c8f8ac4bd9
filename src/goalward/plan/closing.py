"""The JSON object with which an agent ends its reply, or a check its output."""

import json
import re
from typing import Any

from goalward.text import printable

MAX_DEPTH = 200


def last_json_object(text: str, parse_float: type = float) -> dict[str, Any] | None:
    """The JSON object that ends a text, bare or fenced."""
    text = (printable(text) if "\x1b" in text else text).rstrip().rstrip("`~").rstrip()
    if not text.endswith("}"):
        return None
    backwards, depth = text[::-1], 0
    # One pass from the end finds the only brace at which the object can start. Backwards, an escaped quote is `"\`.
    for token in re.finditer(r'(\})|(\{)|"(?>(?:[^"]++|"\\)*)"?', backwards):
        depth += (token.lastindex == 1) - (token.lastindex == 2)
        if not 0 < depth <= MAX_DEPTH:
            break
    is_part_of_a_cut_off_object = re.compile(r'\s*+(?::\s*+"[^"]*+"\s*+[{,]|\[|,\s*+\})').match(backwards, token.end())
    if depth or is_part_of_a_cut_off_object:
        return None
    try:
        found: dict[str, Any] = json.loads(text[-token.end() :], strict=False, parse_float=parse_float)
    except (ValueError, RecursionError):
        return None
    return found


def objects(value: object, key: str) -> list[dict[str, Any]]:
    """The value of a reply's `key`. Raises ValueError, in words for the agent."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise ValueError(f'"{key}" has to be a list of objects')
    return value
