"""The headings and list items of another tool's Markdown."""

import re
from collections.abc import Callable, Iterator, Sequence
from textwrap import dedent

from msgspec import Struct

from goalward.plan.formats.draft import Unreadable
from goalward.plan.syntax import BULLET, classify, heading, indentation, split_lines
from goalward.plan.validate import MOST_TASKS

DEEPEST = 50
BOX = re.compile(r"\[ {0,3}([xX✓✔✅~/!>-]?)\ufe0f? {0,3}\](?!\(\S*[./#]\S*\))(?:\\?\*(?=[\s\d]))?\s*")
CRITERIA = re.compile(
    r"(?i).*\b(?:acceptance|success|completion|exit|done|validation) criteria\b.*|"
    r"[\W\d]*(?:criteria|definition of done|done when|acceptance|"
    r"(?:final )?(?:validation|verification)(?: checklist| commands| gates)?)\W*(?:\(.*\))?"
)


class Heading(Struct, frozen=True):
    index: int
    level: int
    text: str


class Item(Struct):
    index: int
    end: int  # the index of the first line that is not part of it
    indent: int
    text: str
    done: bool | None  # None without a box
    parent: "Item | None"
    headings: tuple[Heading, ...]
    in_criteria: bool

    @property
    def heading(self) -> str:
        """The nearest one above it."""
        return self.headings[-1].text[:200] if self.headings else ""

    @property
    def in_box(self) -> bool:
        return self.parent is not None and (self.parent.done is not None or self.parent.in_box)


class Outline:
    def __init__(self, text: str, beside: Callable[[str], str] = lambda name: "") -> None:
        self.beside = beside
        self.lines = split_lines(text.replace("\xa0", " "))
        self.kinds, self.unclosed = classify(self.lines, nesting=True)
        if self.unclosed is not None:
            self.kinds, self.unclosed = classify(self.lines)
        self.headings = list(self._headings())
        self.title = next((found.text for found in self.headings[:3] if found.level == 1), "")
        self.above = list(self._above())  # for each line, the headings that it is under
        self.items = list(self._items())
        self.taken = [False] * len(self.lines)

    def boxes(self) -> list[Item]:
        """The boxes that could be tasks: not criteria, and not steps of another box."""
        return [item for item in self.items if item.done is not None and not item.in_criteria and not item.in_box]

    def text(self, start: int, end: int) -> list[str]:
        """The lines of a range that are outside fences and comments."""
        return [self.lines[index] for index in range(start, end) if self.kinds[index] == "text"]

    def take(self, start: int, end: int) -> str:
        """The lines of a range, which then are no longer part of the goal's own text."""
        lines = [self.lines[index] for index in range(start, end) if not self.taken[index]]
        self.taken[start:end] = [True] * (end - start)
        return dedent("\n".join(lines))

    def take_section(self, start: Heading, end: int) -> str:
        """The text below a heading, without the rule that may close it."""
        self.take(start.index, start.index + 1)
        return self.take(start.index + 1, end).rstrip().removesuffix("\n---")

    def sections(self, chosen: Sequence[Heading]) -> Iterator[tuple[Heading, int]]:
        """Each chosen heading, with the index at which its section ends."""
        starts, current = {found.index for found in chosen}, None
        for found in [*self.headings, Heading(len(self.lines), 0, "")]:
            if current and (found.level <= current.level or found.index in starts):
                yield current, found.index
                current = None
            current = found if found.index in starts else current

    def _headings(self) -> Iterator[Heading]:
        for index, line in enumerate(self.lines):
            if self.kinds[index] == "text" and line:
                level, text = heading(line)
                if level:
                    yield Heading(index, level, text)
                elif index and re.fullmatch(r"(?:={3,}|-{3,})\s*", line) and self._stands_alone(index - 1):
                    self.lines[index] = ""
                    yield Heading(index - 1, 1 if line[0] == "=" else 2, self.lines[index - 1].strip())

    def _stands_alone(self, index: int) -> bool:
        """Whether a line could be a heading that is underlined, rather than a paragraph before a rule."""
        line = self.lines[index].rstrip()
        alone = index == 0 or not self.lines[index - 1].strip()
        return alone and line[:1].isalnum() and not line.endswith(".") and not line.startswith(("Run:", "Expected:"))

    def _above(self) -> Iterator[tuple[Heading, ...]]:
        headings, above = {found.index: found for found in self.headings}, tuple[Heading, ...]()
        for index in range(len(self.lines)):
            if found := headings.get(index):
                above = (*(other for other in above if other.level < found.level), found)
            yield above

    def _items(self) -> Iterator[Item]:
        headings = {found.index for found in self.headings}
        open_items: list[Item] = []
        in_criteria = labelled = False
        count = 0
        for index, line in enumerate(self.lines):
            is_text, above = self.kinds[index] == "text", self.above[index]
            if not line.strip():
                continue
            indent = indentation(line.expandtabs(4))
            bullet = BULLET.match(line) or re.match(r"\s*-?(?=\[[ xX]\])", line)
            if is_text or self.kinds[index - 1] == "text":
                # A bullet that is off by one space is a neighbour, not a child.
                while open_items and (indent <= open_items[-1].indent + bool(bullet) or index in headings):
                    open_items.pop()
            if index in headings:
                in_criteria, labelled = any(h.level > 1 and CRITERIA.fullmatch(h.text[:200]) for h in above), False
            elif is_text and bullet:
                box = BOX.match(line, bullet.end())
                done = box[1] in tuple("xX✓✔✅") if box else None
                text, parent = line[(box or bullet).end() :].strip(), open_items[-1] if open_items else None
                criterion = in_criteria or labelled or bool(parent and parent.in_criteria)
                open_items.append(Item(index, index, indent, text, done, parent, above, criterion))
                if len(open_items) > DEEPEST:
                    raise Unreadable(f"this list is nested over {DEEPEST} levels deep", index + 1)
                if (count := count + 1) > MOST_TASKS * 10:
                    raise Unreadable(f"the plan has over {MOST_TASKS * 10:,} list items: split it", index + 1)
                yield open_items[-1]
            elif is_text and not open_items and line.rstrip().endswith((":", "**")):
                labelled = CRITERIA.fullmatch(line.strip()[:200]) is not None
            for item in open_items:
                item.end = index + 1
