"""A Markdown file as an importer works through it: its boxes, its sections, and which lines have been used."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from textwrap import dedent

from msgspec import Struct

from goalward.importers.blocks import Blocks, Heading

MARKER = re.compile(r"\s*+(?:(?:[-*+•–]|\d{1,9}[.)])(?:\s+|$)|[-*]?)")  # noqa: RUF001
BOX = re.compile(r"\[ {0,3}([xX✓✔✅~/!>-]?)\ufe0f? {0,3}\](?!\(\S*[./#]\S*\))(?:\\?\*(?=[\s\d]))?\s*")
TICKS = ("x", "X", "✓", "✔", "✅")
CRITERIA = re.compile(
    r"(?i).*\b(?:acceptance|success|completion|exit|done|validation) criteria\b.*|"
    r"[\W\d]*(?:criteria|definition of done|done when|acceptance|"
    r"(?:final )?(?:validation|verification)(?: checklist| commands| gates)?)\W*(?:\(.*\))?"
)
NOT_WORK = re.compile(
    r"(?i)[\W\d]*(?:(?:open |unresolved )?questions|sign.?offs?|approvals?|reviewers|out of scope)\W*"
)
LONGEST_HEADING = 200  # characters that a pattern is tried on


class OutlineItem(Struct):
    """A list item, with what its place in the file says about it."""

    index: int
    end: int  # the index of the first line that is not part of it
    text: str  # of its first line, after the marker and the box
    done: bool | None  # None without a box
    parent: "OutlineItem | None"
    headings: tuple[Heading, ...]  # that it is under, the outermost first
    in_criteria: bool

    @property
    def heading(self) -> str:
        """The nearest heading above it."""
        return self.headings[-1].text[:LONGEST_HEADING] if self.headings else ""

    @property
    def in_box(self) -> bool:
        """Whether it is nested, at any depth, in an item with a box."""
        return self.parent is not None and (self.parent.done is not None or self.parent.in_box)

    @property
    def is_no_work(self) -> bool:
        """Whether it stands under a heading such as "Open questions"."""
        return NOT_WORK.fullmatch(self.heading) is not None


class Outline:
    """An importer takes the lines of its tasks. Those that are left become criteria and prose."""

    def __init__(self, blocks: Blocks, beside: Callable[[str], str] = lambda name: "") -> None:
        self.blocks = blocks
        self.beside = beside
        self.lines = blocks.lines
        self.kinds = blocks.kinds
        self.headings = blocks.headings
        self.title = blocks.title
        self.taken = [False] * len(self.lines)

    @cached_property
    def above(self) -> list[tuple[Heading, ...]]:
        """For each line, the headings that it is under, the outermost first. A heading is under itself."""
        by_index = {heading.index: heading for heading in self.headings}
        above = []
        current: tuple[Heading, ...] = ()
        for index in range(len(self.lines)):
            if heading := by_index.get(index):
                outer = [other for other in current if other.level < heading.level]
                current = (*outer, heading)
            above.append(current)
        return above

    @cached_property
    def items(self) -> list[OutlineItem]:
        """Every list item, at any depth."""
        among_criteria = self._lines_among_criteria()
        items = []
        ancestors: list[OutlineItem] = []
        for block in self.blocks.items:
            if self.kinds[block.index] != "text":
                continue
            del ancestors[block.depth :]
            parent = ancestors[-1] if ancestors else None
            text, done = _text_and_tick(self.lines[block.index])
            item = OutlineItem(
                block.index, block.end, text, done, parent, self.above[block.index], block.index in among_criteria
            )
            ancestors.append(item)
            items.append(item)
        return items

    def boxes(self) -> list[OutlineItem]:
        """The boxes that could be tasks: not criteria, and not steps of another box."""
        return [item for item in self.items if item.done is not None and not item.in_criteria and not item.in_box]

    def text(self, start: int, end: int) -> list[str]:
        """The lines of a range that are neither code nor comments."""
        return [self.lines[index] for index in range(start, end) if self.kinds[index] == "text"]

    def take(self, start: int, end: int) -> str:
        """Mark a range of lines as used, and return those that were not used before."""
        lines = [self.lines[index] for index in range(start, end) if not self.taken[index]]
        self.taken[start:end] = [True] * (end - start)
        return dedent("\n".join(lines))

    def take_line(self, index: int) -> None:
        self.taken[index] = True

    def take_section(self, heading: Heading, end: int) -> str:
        """Take a heading and its section. Returns the text below it, without the rule that may close it."""
        self.take_line(heading.index)
        return self.take(heading.index + 1, end).rstrip().removesuffix("\n---")

    def sections(self, chosen: Sequence[Heading]) -> Iterator[tuple[Heading, int]]:
        """Each chosen heading, with the index at which its section, or the next chosen one, ends it."""
        starts = {heading.index for heading in chosen}
        end_of_file = Heading(len(self.lines), 0, "")
        current = None
        for heading in [*self.headings, end_of_file]:
            if current and (heading.level <= current.level or heading.index in starts):
                yield current, heading.index
                current = None
            if heading.index in starts:
                current = heading

    def _lines_among_criteria(self) -> set[int]:
        """The lines below a heading such as "Acceptance Criteria", or below such a label up to the next label."""
        heading_lines = {heading.index for heading in self.headings}
        label_lines = self._label_lines()
        found = set()
        under_heading = False
        under_label = False
        for index, line in enumerate(self.lines):
            if index in heading_lines:
                under_heading = any(outer.level > 1 and _names_criteria(outer.text) for outer in self.above[index])
                under_label = False
            elif index in label_lines:
                under_label = _names_criteria(line.strip())
            if under_heading or under_label:
                found.add(index)
        return found

    def _label_lines(self) -> set[int]:
        """The lines, outside lists, that introduce what follows: they end in a colon or are bold."""
        labels = set()
        for index, line in enumerate(self.lines):
            if self.kinds[index] == "text" and line.rstrip().endswith((":", "**")):
                labels.add(index)
        for item in self.blocks.items:
            labels.difference_update(range(item.index, item.end))
        return labels


def _names_criteria(text: str) -> bool:
    return CRITERIA.fullmatch(text[:LONGEST_HEADING]) is not None


def _text_and_tick(line: str) -> tuple[str, bool | None]:
    """The words of a list item's first line, and whether its box is ticked if it has one."""
    text = MARKER.sub("", line, count=1)
    box = BOX.match(text)
    if not box:
        return text.strip(), None
    return text[box.end() :].strip(), box[1] in TICKS
