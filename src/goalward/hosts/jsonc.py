"""Edits of a JSON file that leave every other character as it is, comments and trailing commas included."""

import json
import re
from typing import Any

from msgspec import Struct

STRING = r'"(?>(?:[^"\\]++|\\.)*)"?'  # what is never closed matches too, or each later opening would be tried afresh
GAP = re.compile(r"[\s,:]*")
DECODER = json.JSONDecoder()
Route = tuple[str | int, ...]


class Member(Struct, frozen=True):
    key: str | int
    start: int
    value: int  # where its value starts
    end: int


def _blanked(text: str, pattern: str) -> str:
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

    def after_gap(at: int) -> int:
        return next(GAP.finditer(plain, at)).end()

    def members_at(opening: int) -> tuple[list[Member], int]:
        found: list[Member] = []
        at = after_gap(opening + 1)
        while plain[at] not in "]}":
            key, value = DECODER.raw_decode(plain, at) if plain[opening] == "{" else (len(found), at)
            found.append(Member(key, at, after_gap(value), DECODER.raw_decode(plain, after_gap(value))[1]))
            at = after_gap(found[-1].end)
        return found, at

    members, closing = members_at(after_gap(0))
    for key in route:
        members, closing = members_at({member.key: member.value for member in members}[key])
    return members, closing


def add(text: str, route: Route, value: object, key: str | None = None) -> str:
    """Append to the array at `route`, or with a key to the object there, in the file's own layout."""
    members, closing = _container(text, route)
    newline = "\r\n" if "\r\n" in text else "\n"
    step = next(iter(re.findall(r'\n([ \t]+)"', text)), "  ")
    line = newline + step * (len(route) + 1)
    item = ("" if key is None else f"{json.dumps(key)}: ") + json.dumps(value, indent=step).replace("\n", line)
    end, last = len(text[:closing].rstrip()), members[-1].end if members else closing
    if "," in _without_comments(text)[last:closing]:
        return f"{text[:end]}{line}{item},{text[end:]}"
    before = f"{text[:last]},{text[last:end]}" if members else text[:end]
    return f"{before}{line}{item}{'' if members or end < closing else line.removesuffix(step)}{text[end:]}"


def remove(text: str, route: Route) -> str:
    members, closing = _container(text, route[:-1])
    position = {member.key: position for position, member in enumerate(members)}[route[-1]]
    member, bare = members[position], _without_comments(text)
    start = len(text[: member.start].rstrip())
    following = members[position + 1].start if member != members[-1] else closing
    comma = bare.find(",", member.end, following)
    if comma >= 0:
        text = text[:comma] + text[comma + 1 :]
    rest = text[member.end :]
    if bare[start - 1] == " " and not re.match(r"[ \t]*\r?\n", rest):  # or a comment before it would swallow the rest
        start = member.start
    if comma < 0 and position:
        comma = bare.find(",", members[position - 1].end, member.start)
        return text[:comma] + text[comma + 1 : start] + rest
    is_alone = len(members) == 1 and bare[start - 1] in "[{" and rest.lstrip()[0] in "]}"
    return text[:start] + (rest.lstrip() if is_alone else rest)
