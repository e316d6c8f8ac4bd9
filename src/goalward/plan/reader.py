"""Reads a plan's Markdown: a title, prose, and the sections whose headings are criteria, examples and tasks."""

import re
from collections import deque
from typing import NamedTuple

from goalward.plan import fields, grammar
from goalward.plan.entry_reader import EntryReader
from goalward.plan.model import Criterion, Example, Place, Plan, Reading, Task
from goalward.plan.source import PlanLines
from goalward.plan.syntax import BULLET, heading, is_underline, without_bullet
from goalward.plan.validate import MOST_TASKS, validated
from goalward.plan.values import ID, one_line, prose
from goalward.text import shorten

EXAMPLE = {"task": "### T1: Its title", "criterion": "### AC-1: Its title", "example": "### EX-1: Its title"}


class HeadingLine(NamedTuple):
    """A heading, and the index of its line."""

    start: int
    level: int
    text: str


class Reader:
    """Goes from heading to heading. Whatever it would have to ignore is an error."""

    def __init__(self, text: str) -> None:
        self.source = PlanLines(text)
        self.headings = deque(_find_headings(self.source))  # those that are still to be read
        self.section = ""  # the kind of entry that the current section holds
        self.section_level = 0
        self.places: dict[Place, int] = {}
        self.title: str | None = None
        self.body: list[str] = []
        self.criteria: list[Criterion] = []
        self.tasks: list[Task] = []
        self.examples: list[Example] = []

    def read(self) -> Reading:
        source = self.source
        self.body += source.prose(0, self._next_start())
        while self.headings and len(self.tasks) <= MOST_TASKS and not source.has_too_many_errors:
            self._read_heading(self.headings.popleft())
        if source.unclosed is not None and any(heading(line).level > 1 for line in source.lines[source.unclosed :]):
            source.error(source.unclosed, f"this {source.kinds[-1]} is never closed, so it hides the rest of the plan")
        body = prose("\n".join(self.body))
        plan = Plan(self.title or "", body, tuple(self.criteria), tuple(self.tasks), tuple(self.examples))
        return validated(Reading(plan, tuple(source.errors), places=self.places, partial=source.has_too_many_errors))

    def _next_start(self) -> int:
        """The index of the next heading, or of the end of the file."""
        return self.headings[0].start if self.headings else len(self.source.lines)

    def _read_heading(self, found: HeadingLine) -> None:
        if self.section and (found.level > self.section_level or grammar.is_usual_entry(found.text)):
            self._skip_headings_of_body(found)
            self._read_entry(found)
        elif found.level == 1 and self.title is None and not self.places:
            self.title = one_line(found.text)
            self.body += self.source.prose(found.start + 1, self._next_start())
        else:
            self._read_section(found)

    def _skip_headings_of_body(self, entry: HeadingLine) -> None:
        entry_level = max(entry.level, self.section_level + 1)
        while self.headings and self.headings[0].level > entry_level:
            if grammar.is_usual_entry(self.headings[0].text):
                return
            self.headings.popleft()

    def _read_section(self, found: HeadingLine) -> None:
        """Its text is part of the goal. So is its heading, unless the section holds entries."""
        self.section = grammar.section(found.text)
        self.section_level = found.level
        if not self.section:
            if grammar.is_usual_entry(found.text):
                fix = "put it under ## Tasks or ## Criteria"
                self.source.error(found.start, f"`{shorten(found.text, 40)}` would be ignored: {fix}")
            self.body += self.source.prose(found.start, self._next_start())
            return
        self._refuse_listed_entries(found)
        if introduction := prose("\n".join(self.source.prose(found.start + 1, self._next_start()))):
            self.body += [introduction, ""]

    def _refuse_listed_entries(self, section: HeadingLine) -> None:
        """A list that opens a section is meant as its entries if it has ids or boxes, or if nothing else is there."""
        has_entries = bool(self.headings) and self.headings[0].level > section.level
        for index in range(section.start + 1, self._next_start()):
            line = self.source.lines[index]
            if not self.source.is_text(index) or not BULLET.match(line):
                continue
            text = without_bullet(line)
            if not has_entries or grammar.is_usual_entry(text) or re.match(r"\[[ xX]\]", text):
                fix = f"each {self.section} is a heading such as `{EXAMPLE[self.section]}`"
                self.source.error(index, f"this would be ignored: {fix}")
                return

    def _read_entry(self, found: HeadingLine) -> None:
        kind = self.section
        named = grammar.entry(found.text)
        if not named or not ID.fullmatch(named.id):
            fix = f"write `{EXAMPLE[kind]}`, with ASCII letters and digits; inside a body, use ####"
            self.source.error(found.start, f"the {kind} `{shorten(found.text, 40)}` has no usable id: {fix}")
            return
        reader = EntryReader(
            self.source, kind, {"id": named.id, "title": named.title}, found.start + 1, self._next_start()
        )
        if kind == "task":
            number = len(self.tasks)
            self.tasks.append(self._read_task(found, named, reader))
        elif kind == "example":
            number = len(self.examples)
            self._read_example(found, named, reader)
        else:
            number = len(self.criteria)
            self.criteria.append(reader.read(fields.criterion_from_fields))
        self.places[kind, number, ""] = found.start + 1
        for name, index in reader.field_lines.items():
            self.places[kind, number, name] = index + 1

    def _read_example(self, found: HeadingLine, named: grammar.EntryHeading, reader: EntryReader) -> None:
        if grammar.is_usual_entry(found.text):
            fix = "put it under ## Tasks or ## Criteria"
            self.source.error(found.start, f"{named.id} would be read as a hidden example: {fix}")
        elif example := reader.read(fields.example_from_fields):
            self.examples.append(example)
        else:
            self.source.error(found.start, f"the example {named.id} has no `check`: give it one, or delete it")

    def _read_task(self, found: HeadingLine, named: grammar.EntryHeading, reader: EntryReader) -> Task:
        if re.fullmatch(r"(?i)AC-?\d+", named.id):
            self.source.error(found.start, f"{named.id} would be read as a task: put it under ## Criteria")
        if named.ticked:
            reader.values["done"] = True
        return reader.read(fields.task_from_fields)


def _find_headings(source: PlanLines) -> list[HeadingLine]:
    """Every heading. The underline of one that has it is blanked, so that it does not end up in the prose."""
    headings: list[HeadingLine] = []
    for index, line in enumerate(source.lines):
        if not line or not source.is_text(index):
            continue
        level, text = heading(line)
        if level:
            headings.append(HeadingLine(index, level, text))
        elif underlined := _underlined_heading(source, index, is_first=not headings):
            headings.append(underlined)
            source.lines[index] = ""
    return headings


def _underlined_heading(source: PlanLines, index: int, *, is_first: bool) -> HeadingLine | None:
    """The heading that this line underlines. Only the title and the sections may be written so."""
    if index == 0 or not is_underline(source.lines[index]) or not source.is_text(index - 1):
        return None
    above = source.lines[index - 1]
    text = above.strip()
    if not text[:1].isalnum():
        return None
    if is_first and source.lines[index].startswith("="):
        return HeadingLine(index - 1, 1, text)
    if grammar.section(above):
        return HeadingLine(index - 1, 2, text)
    return None
