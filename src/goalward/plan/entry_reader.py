"""Reads what stands below the heading of one task or criterion: its fields, and then its body."""

import re
from collections.abc import Callable
from typing import TypeVar

from goalward.plan import fields, grammar
from goalward.plan.grammar import Field
from goalward.plan.source import PlanLines
from goalward.plan.syntax import BULLET, code_span, indentation, unquote, without_bullet

Entry = TypeVar("Entry")


class EntryReader:
    """Works through the lines from `start` to `end`. `values` holds what the heading says, and gains the fields."""

    def __init__(self, source: PlanLines, kind: str, values: dict[str, object], start: int, end: int) -> None:
        self.source = source
        self.kind = kind
        self.values = values
        self.index = start  # of the next line to read
        self.end = end
        self.field_lines: dict[str, int] = {}  # the index of each field that was read

    def read(self, make: Callable[[dict[str, object]], Entry]) -> Entry:
        """The entry that `make` builds. A field that it cannot use is an error, and is left out."""
        comments = self._read_fields()
        self.values["body"] = "\n".join(comments + self.source.prose(self.index, self.end))
        try:
            return make(self.values)
        except ValueError:
            return make({name: value for name, value in self.values.items() if self._is_usable(name)})

    def _error(self, index: int, message: str) -> None:
        self.source.error(index, f"{self.values['id']}: {message}")

    def _is_usable(self, name: str) -> bool:
        try:
            value = fields.read_field(self.kind, name, self.values[name])
            if value and name in fields.CHECK_OPTIONS:
                self._require_check(name)
        except ValueError as error:
            self._error(self.field_lines[name], str(error))
            return False
        return True

    def _require_check(self, option: str) -> None:
        if not fields.read_field(self.kind, "check", self.values.get("check", "")):
            raise ValueError(f"`{option}` means nothing without a `check`")

    def _read_fields(self) -> list[str]:
        """Read up to the body's first line. Returns the comments among the fields, which go into the body."""
        comments: list[str] = []
        is_first = True
        follows_field = False
        while self.index < self.end:
            line = self.source.lines[self.index]
            is_comment = self.source.kinds[self.index] == "comment"
            if is_comment or not line.strip():
                if is_comment or comments:
                    comments.append(line)
                follows_field = follows_field and bool(line.strip())
                self.index += 1
                continue
            field = grammar.field(line) if self.source.is_text(self.index) else None
            if not field or not grammar.is_field_before_body(field, is_first=is_first, follows_field=follows_field):
                break
            self._read_field(field)
            is_first = False
            follows_field = True
        return comments

    def _read_field(self, field: Field) -> None:
        index = self.index
        value = self._read_value(field)
        if field.name in fields.IDENTITY:
            self._error(index, fields.unknown_field(self.kind, field.name))
        elif field.name in self.field_lines:
            self._error(index, f"`{field.name}` is given twice: join the two into one")
        else:
            self.values[field.name] = value
            self.field_lines[field.name] = index

    def _read_value(self, field: Field) -> str | list[str]:
        """A field's value, with the fence, the list or the wrapped lines below it."""
        index = self.index
        first = _without_comment(field.value)
        self.index += 1
        if not first:
            self._skip_blank_lines()
            if field.name == "check" and self.index < self.end and self.source.kinds[self.index] == "fence":
                return self._read_fenced_command()
        parts, is_list = self._read_parts(field, first)
        if not parts:
            self.index = index + 1  # the blank lines still separate it from what follows
        if field.name == "check":
            return self._commands(parts, is_list, index)
        separator = ", " if field.name == "expect" and is_list else "\n"
        return separator.join(parts)

    def _skip_blank_lines(self) -> None:
        while self.index < self.end and not self.source.lines[self.index].strip():
            self.index += 1

    def _read_parts(self, field: Field, first: str) -> tuple[list[str], bool]:
        """The lines of a value, and whether any of them is a list item."""
        parts = [first] if first else []
        is_list = False
        while self.index < self.end and self._continues(field, parts):
            line = self.source.lines[self.index]
            if BULLET.match(line):
                is_list = True
            elif parts and field.name != "ui" and not _is_unfinished(parts[-1]):
                fix = "Join the two lines, or put a blank one between"
                self.source.error(self.index, f"is this line part of `{field.name}`? {fix}")
            parts.append(without_bullet(line))
            self.index += 1
        return parts, is_list

    def _continues(self, field: Field, parts: list[str]) -> bool:
        """Whether the next line is part of the field's value: it is indented, or follows a comma."""
        line = self.source.lines[self.index]
        if not self.source.is_text(self.index) or not line.strip():
            return False
        other = grammar.field(line)
        if other and other.name in fields.FIELD_NAMES:
            return False
        follows_comma = bool(parts) and parts[-1].endswith(",") and not BULLET.match(line)
        return follows_comma or indentation(line) > field.indent

    def _read_fenced_command(self) -> str:
        lines = self.source.lines
        opener = lines[self.index].strip()
        width = len(opener) - len(opener.lstrip(opener[0]))
        closer = re.compile(rf"\s*{re.escape(opener[0])}{{{width},}}\s*")
        margin = indentation(lines[self.index])
        script = []
        self.index += 1
        while self.index < self.end and not closer.fullmatch(lines[self.index]):
            line = lines[self.index]
            script.append(line[min(margin, indentation(line)) :])
            self.index += 1
        self.index = min(self.index + 1, self.end)
        command = "\n".join(script).strip()
        return code_span(command) if command else ""

    def _commands(self, parts: list[str], is_list: bool, index: int) -> list[str]:
        """Each item of a list is a command. Wrapped lines are one."""
        if not is_list:
            parts = ["\n".join(parts).replace("\\\n", "").replace("\n", " ")]
        commands = []
        for text in parts:
            if text.startswith("`") and text.endswith("`."):
                text = text.removesuffix(".")
            if text.startswith("`") and unquote(text) == text:
                self.source.error(index, "a check is one command between one pair of backticks, with nothing after it")
            commands.append(text)
        return commands


def _without_comment(value: str) -> str:
    if value.endswith("-->") and "<!--" in value:
        return value[: value.rindex("<!--")].rstrip()
    return value


def _is_unfinished(line: str) -> bool:
    """Whether a value plainly goes on after this line."""
    has_open_backtick = line.startswith("`") and line.count("`") == 1
    return has_open_backtick or line.endswith((",", "\\", "&&", "|"))
