"""The few pieces of Markdown that goalward's own plans are made of, line by line.

A plan is written and read back without loss, whatever its bodies hold. That needs one simple rule for each line, which
the writer can apply too. Other tools' Markdown is read with a CommonMark parser, in `importers/`.
"""

import re
from typing import Literal, NamedTuple

Kind = Literal["text", "fence", "comment"]
FENCE = re.compile(r"(?P<margin>\s*+(?:(?:[-*+]|\d+[.)])\s++)?)(?P<mark>`{3,}+(?!.*`)|~{3,})")
BULLET = re.compile(r"\s*+(?:[-*+•–]|\d{1,9}[.)])\s+")  # noqa: RUF001
HEADING = re.compile(r" {0,3}(?P<marks>#(?=\s|$)|#{2,6}(?!#))(?P<text>.*)")
COLOUR = re.compile(r"\x1b(?:\[[\d;]*m)?")


class Heading(NamedTuple):
    """What a line is as a heading. The level of a line that is none is 0."""

    level: int
    text: str


NO_HEADING = Heading(0, "")


def split_lines(text: str) -> list[str]:
    """The lines of a text, whatever ends them, without the colour codes that a terminal left in it."""
    text = COLOUR.sub("", text).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def classify(lines: list[str]) -> tuple[list[Kind], int | None]:
    """The kind of each line, and the index of the line that opens a fence or comment which is never closed."""
    kinds: list[Kind] = []
    while len(kinds) < len(lines):
        start = len(kinds)
        kind, last = _block_at(lines, start)
        if last is None:
            return kinds + [kind] * (len(lines) - start), start
        kinds += [kind] * (last + 1 - start)
    return kinds, None


def _block_at(lines: list[str], start: int) -> tuple[Kind, int | None]:
    """The kind of block that starts on this line, and the index of its last line if it ever ends."""
    if lines[start].lstrip().startswith("<!--"):
        closers = (index for index in range(start, len(lines)) if "-->" in lines[index])
        return "comment", next(closers, None)
    if opener := FENCE.match(lines[start]):
        closers = (index for index in range(start + 1, len(lines)) if _closes(opener, lines[index]))
        return "fence", next(closers, None)
    return "text", start


def _closes(opener: re.Match[str], line: str) -> bool:
    mark = opener["mark"]
    bare = line.strip()
    return bare.startswith(mark) and not bare.strip(mark[0]) and indentation(line) < len(opener["margin"]) + 4


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def without_bullet(line: str) -> str:
    """The words of a line that may be a list item."""
    if bullet := BULLET.match(line):
        return line[bullet.end() :].strip()
    return line.strip()


def heading(line: str) -> Heading:
    """Closing marks, as in `## Tasks ##`, are no part of the text. The `#` of `## Learn C#` is."""
    found = HEADING.match(line)
    if not found:
        return NO_HEADING
    text = found["text"].strip()
    before_marks = text.rstrip("#")
    if not before_marks or before_marks[-1].isspace():
        text = before_marks.strip()
    return Heading(len(found["marks"]), text)


def is_underline(line: str) -> bool:
    """Whether the line would make a heading of the one above it."""
    return re.fullmatch(r"=+|--+", line.rstrip()) is not None


def code_span(text: str) -> str:
    """One line of text between backticks."""
    ticks = backticks(text, 1)
    if "`" in text:
        return f"{ticks} {text} {ticks}"
    return f"{ticks}{text}{ticks}"


def backticks(text: str, least: int) -> str:
    """A run of backticks that the text does not hold."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(least, longest + 1)


def unquote(text: str) -> str:
    """The content of text that is one code span; any other text as it is."""
    width = len(text) - len(text.lstrip("`"))
    inner = text[width:-width]
    if not inner or not text.endswith("`" * width) or inner.endswith("`"):
        return text
    # In `test `cat n` = 1` the inner backtick opens something; in `a` or `b` it closes the span.
    inner_ticks = re.search(f"(?<!`)`{{{width}}}(?!`)", inner)
    if inner_ticks and inner[inner_ticks.start() - 1] not in ' ="(':
        return text
    return inner.strip()


def unfenced(text: str) -> str:
    """A text that was pasted inside one fence, with blank lines in place of the fence."""
    opener = re.match(r"(?P<before>\s*)(?P<mark>`{3,})(?:markdown|md|jsonl?|ya?ml|te?xt)?(?=[\r\n])", text)
    if not opener or not text.rstrip().endswith(opener["mark"]):
        return text
    return opener["before"] + text.rstrip()[opener.end() : -len(opener["mark"])]
