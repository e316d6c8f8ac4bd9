"""The rows of a Markdown file's tables.

markdown-it finds the tables. Their rows are read here, since it drops the cells that a row has too many, and the rows
after a blank line.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from goalward.importers.outline import Outline

CELL = re.compile(r"((?:\\.|`[^`]*`|[^|])*)\|")  # a | that is escaped, or between backticks, ends no cell


class Row(Struct, frozen=True):
    """One row below a table's header."""

    index: int
    columns: list[str]  # in lower case
    cells: list[str]


def rows(outline: Outline) -> Iterator[Row]:
    """The rows of every table. A table ends at the first line of text without a `|`."""
    for header, next_table in pairwise([*outline.blocks.tables, len(outline.lines)]):
        columns = [cell.strip("*_` ").lower() for cell in _cells(outline.lines[header])]
        for index in range(header + 2, next_table):
            line = outline.lines[index]
            if outline.kinds[index] != "text" or not line.strip("|:- \t"):
                continue
            if "|" not in line:
                break
            yield Row(index, columns, _cells(line))


def _cells(line: str) -> list[str]:
    inner = line.strip().removeprefix("|")
    if not re.search(r"(?<!\\)\|$", inner):
        inner += " |"
    return [cell.strip().replace("\\|", "|") for cell in CELL.findall(inner)]
