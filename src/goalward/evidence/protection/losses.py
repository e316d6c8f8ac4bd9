"""What a change took out of the protected files, and what it put in its place."""

import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from itertools import islice, pairwise
from pathlib import PurePosixPath

from msgspec import Struct
from msgspec.structs import replace

from goalward.policy.records import Guarded

MOST_LINES = 200
LONGEST_LINE = 500
DECLARES_FIXTURE = re.compile(r"@[\w.]*fixture")


class Touched(Struct, frozen=True):
    """A protected file, with its protected lines before and after the change."""

    file: Guarded
    before: list[str]
    after: list[str]
    restored: bytes | None  # the new file with the old lines put back


def describe(touched: Sequence[Touched]) -> list[Guarded]:
    """The files, with the lines that each lost and gained. A line that only moved to another of them is not lost."""
    added = [_surplus(each.after, each.before) for each in touched]
    added_anywhere = set().union(*added)
    files = [_with_losses(each, added_anywhere) for each in touched]
    openings = {head[:3] for file in files for head in file.heads}
    new_tests = {PurePosixPath(file.path).stem for file in files if (file.kind, file.change) == ("test", "added")}
    described = []
    for file, each, new in zip(files, touched, added, strict=True):
        gained = (line for line in new if line[:3] in openings or DECLARES_FIXTURE.match(line))
        registers = _only_registers(each, new, new_tests)
        described.append(replace(file, gained=_few(gained), inserts=_inserts(each, new), registers=registers))
    return described


def _only_registers(touched: Touched, new: Collection[str], tests: Collection[str]) -> bool:
    """Whether the file only gained lines that name these tests, as a list of test programs does."""
    if not new or _surplus(touched.before, touched.after):
        return False
    return all(any(test in line for test in tests) for line in new)


def _with_losses(touched: Touched, moved: Container[str]) -> Guarded:
    lost = dict.fromkeys(line for line in _surplus(touched.before, touched.after) if line not in moved)
    return replace(touched.file, lost=_few(lost), heads=_few(_heads(touched.before, lost)))


def _surplus(lines: Iterable[str], others: Iterable[str]) -> Counter[str]:
    """The lines that occur more often than among the others. Indentation and blank lines do not count."""
    return _count(lines) - _count(others)


def _count(lines: Iterable[str]) -> Counter[str]:
    return Counter(line.strip() for line in lines if line.strip())


def _heads(lines: Sequence[str], lost: Container[str]) -> Iterator[str]:
    """The lost lines with no other lost line indented below them, such as the first line of a renamed test."""
    head = ""
    depth = 0
    for line in filter(str.strip, lines):
        if head and _indent(line) <= depth:
            yield head
            head = ""
        if line.strip() in lost:
            head = line.strip()
            depth = _indent(line)
    if head:
        yield head


def _inserts(touched: Touched, new: Container[str]) -> bool:
    """Whether a new line stands inside an old block, as an early `return` in a test does."""
    old = _count(touched.before)
    for above, line in pairwise(filter(str.strip, touched.after)):
        continues_block = _indent(line) >= max(1, _indent(above))
        if continues_block and line.strip() in new and above.strip() in old:
            return True
    return False


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _few(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(line[:LONGEST_LINE] for line in islice(lines, MOST_LINES))
