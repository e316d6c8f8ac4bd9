"""The headings, list items, tables and code of another tool's Markdown, with their lines, as markdown-it finds them.

People and agents type Markdown more loosely than CommonMark allows. `_tidied` and `_verbatim` make up for that.
"""

import re
from collections.abc import Iterator
from textwrap import dedent
from typing import Literal

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token
from msgspec import Struct

from goalward.importers.draft import Unreadable
from goalward.plan.syntax import indentation, split_lines

DEEPEST = 50  # levels of a list
MOST_LINES = 500_000  # that are not empty

Kind = Literal["text", "fence", "comment", "code"]  # "code" is indented


class Heading(Struct, frozen=True):
    """A heading, on the line with this index."""

    index: int
    level: int
    text: str


class ListItem(Struct, frozen=True):
    """The lines of a list item, with all that is nested in it."""

    index: int
    end: int  # the index of the first line that is not part of it
    depth: int  # 0 if it is in no other item


class Blocks(Struct):
    """A Markdown file. Everything that was found in it is in the order of the file."""

    lines: list[str]
    kinds: list[Kind]  # of each line
    headings: list[Heading] = []
    items: list[ListItem] = []
    tables: list[int] = []  # the index of each one's header row
    unclosed: int | None = None  # the index of the line that opens a fence or comment which never ends

    @property
    def title(self) -> str:
        return next((heading.text for heading in self.headings[:3] if heading.level == 1), "")

    @property
    def unclosed_lines(self) -> list[str]:
        if self.unclosed is None:
            return []
        return self.lines[self.unclosed :]


def parse(text: str) -> Blocks:
    """Raises Unreadable for a file that is too long or too deeply nested."""
    lines = split_lines(dedent("\n".join(split_lines(text)).replace("\xa0", " ")))
    if len(lines) - lines.count("") > MOST_LINES:
        raise Unreadable(f"the plan has over {MOST_LINES:,} lines: split it into several goals")
    source = "\n".join(map(_tidied, lines))
    found = _blocks(lines, PARSER.parse(source, {"fences_nest": True}))
    if found.unclosed is None:
        return found
    return _blocks(lines, PARSER.parse(source, {"fences_nest": False}))


def _tidied(line: str) -> str:
    """The line as CommonMark wants it, if it is a list item or a heading. Only the parser sees the result.

    Every marker becomes a dash, since a list that starts at `2.` could not follow a paragraph, and since two spaces
    would not nest an item under it.
    """
    line = re.sub(r"^(\s*+)(?:(?:[•–]|\d{1,9}[.)])\s+|[-*]?(?=\[[ xX]\](?!\()))", r"\1- ", line)  # noqa: RUF001
    return re.sub(r"^ {0,3}(#(?=\s)|#{2,6}(?!#))", r"\1 ", line)


def _blocks(lines: list[str], tokens: list[Token]) -> Blocks:
    found = Blocks(list(lines), ["text"] * len(lines))
    for position, token in enumerate(tokens):
        if not token.map:
            continue
        start, end = token.map
        match token.type:
            case "heading_open":
                _add_heading(found, token, tokens[position + 1].content)
            case "list_item_open":
                _add_item(found, start, end, depth=token.level // 2)
            case "table_open":
                found.tables.append(start)
            case "code_block":
                found.kinds[start:end] = ["code"] * (end - start)
            case "fence" | "comment" as kind:
                found.kinds[start:end] = [kind] * (end - start)
                if not token.meta["closed"]:
                    found.unclosed = start
    return found


def _add_heading(found: Blocks, token: Token, text: str) -> None:
    assert token.map
    start, end = token.map
    if token.level > 0:  # in a list item, whose text it is
        return
    if not token.markup.startswith("#"):
        if end - start > 2 or not _reads_as_underlined_heading(found.lines, start):
            return
        found.lines[start + 1] = ""
    found.headings.append(Heading(start, int(token.tag[1]), text))


def _reads_as_underlined_heading(lines: list[str], index: int) -> bool:
    """Whether the line above `---` or `===` is a heading. More often it is a sentence, and the dashes are a rule."""
    line = lines[index].rstrip()
    if index > 0 and lines[index - 1].strip():
        return False
    return line[:1].isalnum() and not line.endswith(".") and not line.startswith(("Run:", "Expected:"))


def _add_item(found: Blocks, start: int, end: int, depth: int) -> None:
    """Leave out closing lines that are not indented: a label right below an item is not meant to be part of it."""
    if depth >= DEEPEST:
        raise Unreadable(f"this list is nested over {DEEPEST} levels deep", start + 1)
    if found.items and found.items[-1].index == start:  # as in `- - text`
        return
    lines = found.lines
    margin = indentation(lines[start])
    while end > start + 1 and _is_outside(lines[end - 1], margin):
        end -= 1
    found.items.append(ListItem(start, end, depth))


def _is_outside(line: str, margin: int) -> bool:
    return not line.strip() or indentation(line) <= margin


def _verbatim(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A markdown-it rule for fences and comments. They run to their closing mark, however their lines are indented."""
    is_comment = _line(state, start).startswith("<!--") and not state.is_code_block(start)
    if not is_comment and not rules_block.fence(state, start, end, True):  # only looks
        return False
    if silent:
        return True
    closers = _comment_closers if is_comment else _fence_closers
    closer = next(closers(state, start, end), None)
    state.line = end if closer is None else closer + 1
    token = state.push("comment" if is_comment else "fence", "", 0)
    token.map = [start, state.line]
    token.meta["closed"] = closer is not None
    return True


def _comment_closers(state: StateBlock, start: int, end: int) -> Iterator[int]:
    return (index for index in range(start, end) if "-->" in _line(state, index))


def _fence_closers(state: StateBlock, start: int, end: int) -> Iterator[int]:
    """Where fences nest, one that names a language opens inside another of the same length, as agents intend."""
    opener = _line(state, start)
    mark = opener.removesuffix(opener.lstrip(opener[0]))
    inner_fences = 0
    for index in range(start + 1, end):
        line = _line(state, index)
        if not line.startswith(mark) or state.sCount[index] >= state.sCount[start] + 4:
            continue
        if line.strip(mark[0]):
            inner_fences += state.env["fences_nest"] and line.removeprefix(mark).isalnum()
        elif inner_fences:
            inner_fences -= 1
        else:
            yield index


def _line(state: StateBlock, index: int) -> str:
    """A line without its indentation and its list marker."""
    return state.src[state.bMarks[index] + state.tShift[index] : state.eMarks[index]].rstrip()


def _parser() -> MarkdownIt:
    """Blocks only. Quotes, HTML and link definitions stay paragraphs, so that they hide no line."""
    parser = MarkdownIt("commonmark", {"maxNesting": 2 * DEEPEST + 10})
    parser.enable("table")
    parser.disable(["inline", "text_join", "blockquote", "html_block", "reference"])
    parser.block.ruler.at("fence", _verbatim, {"alt": ["paragraph", "blockquote", "list"]})
    return parser


PARSER = _parser()
