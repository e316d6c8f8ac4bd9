"""Small things done to text in every layer."""

import re
from collections.abc import Callable, Collection
from itertools import islice

ESCAPES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)?"
CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str) -> str:
    """The text without anything that a terminal would obey."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(f"{ESCAPES}|{CONTROLS}", "", text)


def shorten(text: str, width: int = 100) -> str:
    """One line of at most `width` characters."""
    line = " ".join(text[: width * 8].split())
    if len(line) <= width:
        return line
    return line[: width - 1] + "…"


def last_lines(text: str, number: int = 20) -> str:
    """The end of a program's output. A very long line is left out whole: half of a secret would escape masking."""
    lines = text.strip().splitlines()[-number:]
    return "\n".join(line if len(line) < 2000 else "(a very long line)" for line in lines)


def count(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun: "1 task", "1,200 tasks"."""
    if number == 1:
        return f"{number:,} {noun}"
    return f"{number:,} {plural or noun + 's'}"


def listed(items: Collection[str], most: int = 3, separator: str = ", ", show: Callable[[str], str] = str) -> str:
    """The first `most` items, and a count of the rest: "a, b and 3 more"."""
    shown = separator.join(map(show, islice(items, most)))
    rest = len(items) - most
    if rest > 0:
        return f"{shown} and {rest:,} more"
    return shown


def duration(seconds: float) -> str:
    """A length of time: "4.2s", "42s", "3m 05s" or "1h 20m"."""
    if seconds < 10:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if not minutes:
        return f"{rest}s"
    if minutes < 60:
        return f"{minutes}m {rest:02}s"
    return f"{minutes // 60}h {minutes % 60:02}m"


def fenced(text: str) -> str:
    """The text in a Markdown code fence, so that no mention or link in it is live."""
    fence = "```"
    while fence in text:
        fence += "`"
    return f"{fence}\n{text}\n{fence}"
