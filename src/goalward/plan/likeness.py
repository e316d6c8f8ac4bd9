"""Tells how much a text looks like one of goalward's own plans.

A plan with a slip in it has to give errors, and not be taken for another tool's file or for a document.
"""

from collections.abc import Iterator
from typing import Literal

from goalward.plan import grammar
from goalward.plan.syntax import classify, heading, split_lines

Likeness = Literal["sure", "near", "none"]


def likeness(text: str) -> Likeness:
    """Another tool's format may claim a text that is only near, but not one that is sure."""
    scan = _Scan()
    is_near = False
    for line in _telling_lines(text):
        found = scan.judge(line)
        if found == "sure":
            return "sure"
        is_near = is_near or found == "near"
    if is_near or {"criteria", "tasks"} <= scan.section_titles:
        return "near"
    return "none"


def _telling_lines(text: str) -> Iterator[str]:
    """The lines of text, and those in a fence that is never closed, which may be a slip too."""
    lines = split_lines(text)
    kinds, unclosed = classify(lines)
    for index, line in enumerate(lines):
        is_hidden_by_a_slip = unclosed is not None and index >= unclosed
        if line.strip() and (kinds[index] == "text" or is_hidden_by_a_slip):
            yield line


class _Scan:
    """Judges one line after another, each in the light of those before it."""

    def __init__(self) -> None:
        self.section = ""  # the kind of entry that the current section holds
        self.section_titles: set[str] = set()
        self.below_heading = False  # with nothing but fields in between

    def judge(self, line: str) -> Likeness:
        level, title = heading(line)
        field = grammar.field(line)
        found: Likeness = "none"
        if section := grammar.section(title if level else line):
            self.section = section
            self.section_titles.add((title or line).strip().lower())
        elif level:
            found = self._judge_heading(level, title)
        elif field:
            found = self._judge_field(field)
        self.below_heading = level > 1 or (self.below_heading and field is not None)
        return found

    def _judge_heading(self, level: int, title: str) -> Likeness:
        is_usual = grammar.is_usual_entry(title)
        if is_usual and title.lstrip("*_`[")[0] in "Tt":
            return "sure" if self.section == "task" else "near"
        if level <= 2:
            self.section = ""
        if not self.section or not grammar.entry(title):
            return "none"
        if self.section == "criterion" and "criteria" in self.section_titles:
            return "sure"
        return "near" if is_usual or self.section == "task" else "none"

    def _judge_field(self, field: grammar.Field) -> Likeness:
        if not field.bulleted or field.name not in grammar.DISTINCTIVE:
            return "none"
        is_check = field.name == "check"
        if self.below_heading and field.lowercase and (self.section or is_check):
            return "sure"
        if is_check and (self.below_heading or field.lowercase) and grammar.is_meant_as_field(field):
            return "near"
        return "none"
