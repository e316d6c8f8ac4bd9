"""The part of a check's output that a person or an agent needs in order to act."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from goalward.text import printable

WIDTH = 500  # of one line
BLOCK = 1 << 20
SEARCHED = 256 * BLOCK
AFTER = 20  # lines shown after a sign of failure
MOST_SECTIONS = 200  # output may hold the same failure over and over
GAP = "\n[…]\n"
# Each alternative follows a newline, which lets the search skip through long output.
SIGNS = re.compile(
    rb"\n(?:\x1b\[[\d;]*m|[ \t]){0,12}(?:Traceback \(most|_{3,} \S|(?:--- )?FAIL|ERROR|E   |not ok |panic:"
    rb"|fatal|[Ee]rror\b|---- \S+ stdout|thread '|\xe2\x97\x8f |\xe2\x9c\x96 |[\w.]{0,60}(?:Error|Exception)\b"
    rb"|[\w./-]{1,200}(?::\d+:\d+: (?!warning|note)|[:(][\d,]+\)?: error))"
)


def excerpt(stdout: Path, stderr: Path, limit: int = 6000) -> str:
    """At most `limit` characters: everything if it fits, or else the first failures and the end of each stream."""
    stdout_size = _size(stdout)
    stderr_size = _size(stderr)
    room = limit - 1  # for the newline between them
    # A short stream leaves the rest of its half to the other one.
    for_stdout = min(stdout_size, max(room // 2, room - stderr_size))
    parts = [_of_stream(stdout, stdout_size, for_stdout), _of_stream(stderr, stderr_size, room - for_stdout)]
    return "\n".join(filter(None, parts))


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _of_stream(path: Path, size: int, limit: int) -> str:
    """At most `limit` characters of one stream."""
    if not size or limit <= 0:
        return ""
    with path.open("rb") as file:
        if size <= limit:
            return _clean(file.read(limit), limit)
        reach = min(size, limit * 16)  # colours and progress bars take many bytes that cleaning drops
        file.seek(size - reach)
        ending = _clean(file.read(reach), WIDTH)
        if reach == size and len(ending) <= limit:
            return ending
        head = _head(file, size, limit, ending)
    tail = ending[max(0, len(ending) - limit + len(head)) :]
    _, _, whole_lines = tail.partition("\n")
    return (head + (whole_lines or tail))[:limit]


def _head(file: BinaryIO, size: int, limit: int, ending: str) -> str:
    """The first failures that the ending does not show, or else the stream's start. It takes two thirds at most."""
    most = limit * 2 // 3
    shown_anyway = ending[-limit // 3 :]
    head = ""
    for section in islice(_failures(file, size), MOST_SECTIONS):
        if section not in shown_anyway and section not in head:
            head += section + GAP
        if len(head) > most:
            break
    if not head:
        file.seek(0)
        head = _clean(file.read(limit // 5), WIDTH) + GAP
    if len(head) > most:
        head = head[: max(0, most - len(GAP))] + GAP
    return head


def _failures(file: BinaryIO, size: int) -> Iterator[str]:
    """Each line that looks like a failure, with those after it. The file is read in blocks, as it may be huge."""
    shown_until = 0
    for offset in range(0, min(size, SEARCHED), BLOCK):
        file.seek(offset)
        block = b"\n" + file.read(BLOCK + AFTER * WIDTH)
        while sign := SIGNS.search(block, max(0, shown_until - offset)):
            start = sign.start()
            if start >= BLOCK:  # it belongs to the next block
                break
            lines = block[start + 1 : start + AFTER * WIDTH].split(b"\n", AFTER)
            section = b"\n".join(lines[:AFTER])
            shown_until = offset + start + len(section)
            yield _clean(section, WIDTH)


def _clean(output: bytes, width: int) -> str:
    """Output as a terminal would leave it, without colours, and with no line longer than `width`."""
    lines = output.decode(errors="replace").split("\n")
    return "\n".join(_clean_line(line, width) for line in lines).strip("\n")


def _clean_line(line: str, width: int) -> str:
    _, _, last_drawn = line.rstrip("\r").rpartition("\r")  # a progress bar redraws its line
    text = printable(last_drawn)
    if len(text) <= width:
        return text
    half = width // 2
    return f"{text[:half]}…{text[-half:]}"
