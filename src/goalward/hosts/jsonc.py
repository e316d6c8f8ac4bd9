"""Edits of a JSON file that leave every other character as it is, comments and trailing commas included."""

import json
import re
from typing import Any

from msgspec import Struct

STRING = r'"(?>(?:[^"\\]++|\\.)*)"?'  # what is never closed matches too, or each later opening would be tried afresh
GAP = re.compile(r"[\s,:]*")
DECODER = json.JSONDecoder()
Route = tuple[str | int, ...]  # the keys and positions that lead to a value


class Member(Struct, frozen=True):
    """A member of an object, or an item of an array, by its offsets in the text."""

    key: str | int
    start: int
    value: int  # where its value starts
    end: int


def _blanked(text: str, pattern: str) -> str:
    """The text with spaces in place of whatever matches outside strings, so that all offsets stay as they are."""
    return re.sub(f"({STRING})|{pattern}", lambda found: found[1] or re.sub("[^\n]", " ", found[0]), text)


def _without_comments(text: str) -> str:
    return _blanked(text, r"\A\ufeff|//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)")


def _strict(text: str) -> str:
    """Plain JSON with everything at the same offset."""
    return _blanked(_without_comments(text), r",(?=\s*+[\]}])")


def loads(text: str) -> Any:
    return json.loads(_strict(text))


def _container(text: str, route: Route) -> tuple[list[Member], int]:
    """The members of the object or array at `route`, and the offset of its closing bracket."""
    plain = _strict(text)
    members, closing = _members(plain, _after_gap(plain, 0))
    for key in route:
        values = {member.key: member.value for member in members}
        members, closing = _members(plain, values[key])
    return members, closing


def _after_gap(plain: str, offset: int) -> int:
    return next(GAP.finditer(plain, offset)).end()


def _members(plain: str, opening: int) -> tuple[list[Member], int]:
    """The members of the object or array that opens at this offset, and the offset at which it closes."""
    members: list[Member] = []
    start = _after_gap(plain, opening + 1)
    while plain[start] not in "]}":
        key: str | int = len(members)
        value = start
        if plain[opening] == "{":
            key, key_end = DECODER.raw_decode(plain, start)
            value = _after_gap(plain, key_end)
        _, end = DECODER.raw_decode(plain, value)
        members.append(Member(key, start, value, end))
        start = _after_gap(plain, end)
    return members, start


def add(text: str, route: Route, value: object, key: str | None = None) -> str:
    """Append to the array at `route`, or with a key to the object there, in the file's own layout."""
    members, closing = _container(text, route)
    indent = next(iter(re.findall(r'\n([ \t]+)"', text)), "  ")
    newline = "\r\n" if "\r\n" in text else "\n"
    next_line = newline + indent * (len(route) + 1)
    item = json.dumps(value, indent=indent).replace("\n", next_line)
    if key is not None:
        item = f"{json.dumps(key)}: {item}"
    end = len(text[:closing].rstrip())  # after the last member, and any comments that follow it
    if not members:
        closing_line = next_line.removesuffix(indent) if end == closing else ""
        return text[:end] + next_line + item + closing_line + text[end:]
    last = members[-1].end
    has_trailing_comma = "," in _without_comments(text)[last:closing]
    if has_trailing_comma:
        return text[:end] + next_line + item + "," + text[end:]
    return text[:last] + "," + text[last:end] + next_line + item + text[end:]


def remove(text: str, route: Route) -> str:
    """Remove the member at `route`, with one comma and the space before it."""
    members, closing = _container(text, route[:-1])
    positions = {member.key: position for position, member in enumerate(members)}
    position = positions[route[-1]]
    member = members[position]
    bare = _without_comments(text)
    following = closing if member is members[-1] else members[position + 1].start
    comma_after = bare.find(",", member.end, following)
    rest = text[member.end :]
    if comma_after >= 0:
        rest = text[member.end : comma_after] + text[comma_after + 1 :]
    start = len(text[: member.start].rstrip())
    follows_a_comment = bare[start - 1] == " "
    if follows_a_comment and not re.match(r"[ \t]*\r?\n", rest):  # the comment would swallow the rest of the line
        start = member.start
    if comma_after < 0 and position > 0:
        comma_before = bare.find(",", members[position - 1].end, member.start)
        return text[:comma_before] + text[comma_before + 1 : start] + rest
    leaves_only_brackets = bare[start - 1] in "[{" and rest.lstrip()[0] in "]}"
    if leaves_only_brackets:
        return text[:start] + rest.lstrip()
    return text[:start] + rest
