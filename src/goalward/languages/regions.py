"""The stretches of a build file that configure tests, where the rest of the file is ordinary work."""

import re
from collections.abc import Callable, Iterable, Iterator
from difflib import SequenceMatcher
from functools import partial
from typing import NamedTuple

from goalward.languages.language import Part, Split

Finder = Callable[[str], Iterable[tuple[int, int]]]  # the start and the end of each region in a text, in order
MOST_PIECES = 5000  # of a file whose changes are undone one by one; a larger one is put back whole


class Piece(NamedTuple):
    """A region, or a line of what lies between regions."""

    text: str
    is_region: bool


def runner_part(find: Finder, may_add: str = "(?!)") -> Part:
    """Protects those regions. One that starts like `may_add` can only add tests, so anyone may write a new one."""
    return Part("runner", partial(_split, find, re.compile(may_add)))


def matching(pattern: str) -> Finder:
    return lambda text: (found.span() for found in re.finditer(pattern, text))


def blocks(opening: str, tokens: str) -> Finder:
    """Regions that reach from `opening`, which ends in a bracket, to the bracket that closes it.

    `tokens` matches brackets, and also comments and strings, so that the brackets in those are not counted.
    """

    def find(text: str) -> Iterator[tuple[int, int]]:
        start = depth = 0
        for token in re.finditer(f"(?P<opening>{opening})|{tokens}", text):
            if not depth:
                start = token.start()
                depth = 1 if token["opening"] else 0
            elif token["opening"] or token[0] in "({":
                depth += 1
            elif token[0] in ")}":
                depth -= 1
                if not depth:
                    yield start, token.end()
        if depth:
            yield start, len(text)

    return find


def _split(find: Finder, may_add: re.Pattern[str], old: str, new: str) -> Split | None:
    old_pieces = _pieces(find, old)
    new_pieces = _pieces(find, new)
    before = [piece.text for piece in old_pieces if piece.is_region]
    after = [piece.text for piece in new_pieces if piece.is_region]
    known = set(map(_plain, before))
    at_stake = [region for region in after if _plain(region) in known or not may_add.match(region)]
    if list(map(_plain, before)) == list(map(_plain, at_stake)):
        return None
    return Split("\n".join(before).splitlines(), "\n".join(after).splitlines(), _put_back(old_pieces, new_pieces))


def _plain(region: str) -> str:
    return "".join(region.split())


def _pieces(find: Finder, text: str) -> list[Piece]:
    pieces = []
    reached = 0
    for start, end in find(text):
        pieces += [Piece(line, False) for line in text[reached:start].splitlines(keepends=True)]
        pieces.append(Piece(text[start:end], True))
        reached = end
    return pieces + [Piece(line, False) for line in text[reached:].splitlines(keepends=True)]


def _put_back(old: list[Piece], new: list[Piece]) -> str:
    """The new text, without each edit that touches a region."""
    if len(old) + len(new) > MOST_PIECES:
        return "".join(piece.text for piece in old)
    restored = []
    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        was = old[old_start:old_end]
        now = new[new_start:new_end]
        restored += was if any(piece.is_region for piece in was + now) else now
    return "".join(piece.text for piece in restored)
