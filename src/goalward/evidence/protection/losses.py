"""What a change took out of the protected files, and what it put in its place."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from goalward.evidence.protection.reach import reaches
from goalward.policy.records import Guarded

MOST_LINES = 200


class Touched(Struct, frozen=True):
    """A protected file, with its protected lines before and after the change."""

    file: Guarded
    before: list[str]
    after: list[str]
    restored: bytes | None  # the new file with the old lines put back


def describe(touched: Sequence[Touched]) -> list[Guarded]:
    """A line that only moved to another of the files is not lost."""
    added = [_count(each.after) - _count(each.before) for each in touched]
    added_anywhere = set().union(*added)
    files = []
    for each in touched:
        lost = dict.fromkeys(line for line in _count(each.before) - _count(each.after) if line not in added_anywhere)
        files.append(replace(each.file, lost=_few(lost), heads=_few(_heads(each.before, lost))))
    openings = {head[:3] for file in files for head in file.heads}
    for at, (each, new) in enumerate(zip(touched, added, strict=True)):
        path, is_new = each.file.path, not any(map(str.strip, each.before))
        gained = (line for line in new if line[:3] in openings or re.match(r"@[\w.]*fixture", line))
        is_test_code = each.file.kind == "test" or path.endswith("conftest.py")
        far = is_test_code and reaches(path, (line for line in each.after if line.strip() in new), is_new)
        files[at] = replace(files[at], gained=_few(gained), reaches=far)
    return files


def _count(lines: Iterable[str]) -> Counter[str]:
    return Counter(filter(None, map(str.strip, lines)))


def _heads(lines: Sequence[str], lost: Container[str]) -> Iterator[str]:
    """The lost lines with no other lost line indented below them."""
    head, depth = "", 0
    for line in filter(str.strip, lines):
        indent = len(line) - len(line.lstrip())
        if head and indent <= depth:
            yield head
            head = ""
        if line.strip() in lost:
            head, depth = line.strip(), indent
    yield from [head] if head else ()


def _few(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(line[:500] for line in islice(lines, MOST_LINES))
