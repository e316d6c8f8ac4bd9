"""Reading a plan's Markdown: sections hold entries, and an entry is a heading, then fields, then a body."""

import re

from goalward.plan import fields, grammar
from goalward.plan.model import Criterion, Place, Plan, Problem, Reading, Task
from goalward.plan.syntax import BULLET, classify, code_span, heading, indentation, split_lines, unquote
from goalward.plan.validate import MOST_TASKS, validated
from goalward.plan.values import ID, one_line, prose
from goalward.text import shorten

EXAMPLE = {"task": "### T1: Its title", "criterion": "### AC-1: Its title"}
MOST_ERRORS = 200


class Reader:
    def __init__(self, text: str) -> None:
        self.lines = split_lines(text)
        self.kinds, self.unclosed = classify(self.lines)
        self.problems: list[Problem] = []
        self.places: dict[Place, int] = {}
        self.title: str | None = None
        self.body: list[str] = []
        self.criteria: list[Criterion] = []
        self.tasks: list[Task] = []

    def read(self) -> Reading:
        marks = self.headings()
        starts = [*(index for index, _, _ in marks), len(self.lines)]
        self.body += self.text(0, starts[0])
        kind, depth, at = "", 0, 0
        while at < len(marks) and len(self.tasks) <= MOST_TASKS and len(self.problems) < MOST_ERRORS:
            (start, level, text), at = marks[at], at + 1
            if kind and (grammar.is_usual_entry(text) or level > depth):
                while at < len(marks) and marks[at][1] > max(level, depth + 1):
                    if grammar.is_usual_entry(marks[at][2]):
                        break
                    at += 1
                self.entry(kind, text, start, starts[at])
            elif level == 1 and self.title is None and not self.places:
                self.title = one_line(text)
                self.body += self.text(start + 1, starts[at])
            elif kind := grammar.section(text):
                depth = level
                self.introduction(kind, start + 1, starts[at], empty=at == len(marks) or marks[at][1] <= level)
            else:
                if grammar.is_usual_entry(text):
                    self.error(start, f"`{shorten(text, 40)}` would be ignored: put it under ## Tasks or ## Criteria")
                self.body += self.text(start, starts[at])
        if self.unclosed is not None and any(heading(line)[0] > 1 for line in self.lines[self.unclosed :]):
            self.error(self.unclosed, f"this {self.kinds[-1]} is never closed, so it hides the rest of the plan")
        body = prose("\n".join(self.body))
        plan = Plan(self.title or "", body, tuple(self.criteria), tuple(self.tasks))
        partial = len(self.problems) >= MOST_ERRORS
        return validated(Reading(plan, tuple(self.problems), places=self.places, partial=partial))

    def error(self, index: int, message: str) -> None:
        if len(self.problems) < MOST_ERRORS:
            self.problems.append(Problem("error", index + 1, message))

    def headings(self) -> list[tuple[int, int, str]]:
        """The index, level and text of each heading. Only the title and the two sections may be underlined."""
        marks: list[tuple[int, int, str]] = []
        for index, line in enumerate(self.lines):
            if not line or self.kinds[index] != "text":
                continue
            level, text = heading(line)
            if level:
                marks.append((index, level, text))
            elif index and line[0] in "=-" and grammar.is_underline(line) and self.kinds[index - 1] == "text":
                above = self.lines[index - 1].strip()
                is_title = line[0] == "=" and not marks
                if above[:1].isalnum() and (is_title or grammar.section(self.lines[index - 1])):
                    marks.append((index - 1, 1 if is_title else 2, above))
                    self.lines[index] = ""
        return marks

    def text(self, start: int, end: int) -> list[str]:
        """Lines of prose, without their escapes."""
        lines = self.lines[start:end]
        for offset, line in enumerate(lines):
            if not line or self.kinds[start + offset] != "text":
                continue
            if line[0] == "\\":
                lines[offset] = line[1:] if grammar.is_escapable(line) else line
            elif (found := grammar.field(line)) and grammar.is_meant(found):
                fix = "fields come directly under a task's or criterion's heading. If it is prose, start it with \\"
                self.error(start + offset, f"`{found.name}` would be ignored here: {fix}")
        return lines

    def introduction(self, kind: str, start: int, end: int, *, empty: bool) -> None:
        """Text between a section's heading and its first entry is part of the goal, unless it is a list of entries."""
        for index in range(start, end):
            if self.kinds[index] == "text" and (bullet := BULLET.match(self.lines[index])):
                text = self.lines[index][bullet.end() :]
                if empty or grammar.is_usual_entry(text) or re.match(r"\[[ xX]\]", text):
                    self.error(index, f"this would be ignored: each {kind} is a heading such as `{EXAMPLE[kind]}`")
                    break
        if lines := prose("\n".join(self.text(start, end))):
            self.body += [lines, ""]

    def entry(self, kind: str, text: str, start: int, end: int) -> None:
        named = grammar.entry(text)
        if not named or not ID.fullmatch(named[0]):
            fix = f"write `{EXAMPLE[kind]}`, with ASCII letters and digits; inside a body, use ####"
            self.error(start, f"the {kind} `{shorten(text, 40)}` has no usable id: {fix}")
            return
        id, title, ticked = named
        if kind == "task" and re.fullmatch(r"(?i)AC-?\d+", id):
            self.error(start, f"{id} would be read as a task: put it under ## Criteria")
        number = len(self.tasks if kind == "task" else self.criteria)
        self.places[kind, number, ""] = start + 1
        values: dict[str, object] = {"id": id, "title": title} | ({"done": True} if ticked and kind == "task" else {})
        values["body"] = "\n".join(self.fields(kind, number, values, start + 1, end))
        try:
            self.add(kind, values)
        except ValueError:
            self.add(kind, self.usable(kind, number, values))

    def add(self, kind: str, values: dict[str, object]) -> None:
        if kind == "task":
            self.tasks.append(fields.task_from_fields(values))
        else:
            self.criteria.append(fields.criterion_from_fields(values))

    def usable(self, kind: str, number: int, values: dict[str, object]) -> dict[str, object]:
        """The values that can be read. Each of the others is an error on its own line."""
        usable = {}
        for name, value in values.items():
            try:
                needs_check = fields.read_field(kind, name, value) and name in fields.CHECK_OPTIONS
                if needs_check and not fields.read_field(kind, "check", values.get("check", "")):
                    raise ValueError(f"`{name}` means nothing without a `check`")
                usable[name] = value
            except ValueError as error:
                self.error(self.places[kind, number, name] - 1, f"{values['id']}: {error}")
        return usable

    def fields(self, kind: str, number: int, values: dict[str, object], index: int, end: int) -> list[str]:
        """Put the entry's fields into `values`, and return the lines of its body."""
        comments: list[str] = []
        any_field = adjoining = False
        while index < end:
            line = self.lines[index]
            if self.kinds[index] == "comment" or not line.strip():
                if comments or self.kinds[index] == "comment":
                    comments.append(line)
                index, adjoining = index + 1, adjoining and bool(line.strip())
                continue
            found = grammar.field(line) if self.kinds[index] == "text" else None
            if not found or not grammar.leads(found, any_field, adjoining):
                break
            value, following = self.value(found, index, end)
            if found.name in fields.IDENTITY:
                self.error(index, f"{values['id']}: {fields.unknown_field(kind, found.name)}")
            elif (kind, number, found.name) in self.places:
                self.error(index, f"{values['id']}: `{found.name}` is given twice: join the two")
            else:
                values[found.name], self.places[kind, number, found.name] = value, index + 1
            index, any_field, adjoining = following, True, True
        return comments + self.text(index, end)

    def value(self, found: grammar.Field, index: int, end: int) -> tuple[str | list[str], int]:
        """A field's value, with the fence, list or wrapped lines below it; and the index of the line after."""
        first = found.value
        if first.endswith("-->") and "<!--" in first:
            first = first[: first.rindex("<!--")].rstrip()
        at = index + 1
        while not first and at < end and not self.lines[at].strip():
            at += 1
        if not first and found.name == "check" and at < end and self.kinds[at] == "fence":
            return self.fenced(at, end)
        parts = [first] if first else []
        listed = False
        while at < end and self.kinds[at] == "text" and (line := self.lines[at]).strip():
            other = grammar.field(line)
            wrapped = bool(parts) and parts[-1].endswith(",") and not BULLET.match(line)
            if (indentation(line) <= found.indent and not wrapped) or (other and other.name in fields.FIELD_NAMES):
                break
            if bullet := BULLET.match(line):
                listed = True
            elif parts and not self.continues(found.name, parts[-1]):
                self.error(at, f"is this line part of `{found.name}`? Join the two lines, or put a blank one between")
            parts.append(line[bullet.end() :].strip() if bullet else line.strip())
            at += 1
        at = at if parts else index + 1
        if found.name != "check":
            return ("\n" if found.name != "expect" or not listed else ", ").join(parts), at
        commands = parts if listed else ["\n".join(parts).replace("\\\n", "").replace("\n", " ")]
        return [self.command(command, index) for command in commands], at

    @staticmethod
    def continues(name: str, previous: str) -> bool:
        unfinished = previous.endswith((",", "\\", "&&", "|")) or (previous[0] == "`" and previous.count("`") == 1)
        return unfinished or name == "ui"

    def fenced(self, start: int, end: int) -> tuple[str, int]:
        mark = self.lines[start].strip()[0]
        width = len(self.lines[start].strip()) - len(self.lines[start].strip().lstrip(mark))
        closers = (at for at in range(start + 1, end) if re.fullmatch(rf"\s*{mark}{{{width},}}\s*", self.lines[at]))
        stop, margin = next(closers, end), indentation(self.lines[start])
        command = "\n".join(line[min(margin, indentation(line)) :] for line in self.lines[start + 1 : stop]).strip()
        return code_span(command) if command else "", min(stop + 1, end)

    def command(self, text: str, index: int) -> str:
        text = text[:-1] if text.startswith("`") and text.endswith("`.") else text
        if text.startswith("`") and unquote(text) == text:
            self.error(index, "a check is one command between one pair of backticks, with nothing after it")
        return text
