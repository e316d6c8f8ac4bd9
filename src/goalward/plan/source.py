"""The lines of a plan's Markdown, and the errors that have been found in them."""

from goalward.plan import grammar
from goalward.plan.model import Problem
from goalward.plan.syntax import classify, split_lines

MOST_ERRORS = 200


class PlanLines:
    """Lines are known by their index, which is one less than the number that the user sees."""

    def __init__(self, text: str) -> None:
        self.lines = split_lines(text)
        self.kinds, self.unclosed = classify(self.lines)
        self.errors: list[Problem] = []

    @property
    def has_too_many_errors(self) -> bool:
        return len(self.errors) >= MOST_ERRORS

    def error(self, index: int, message: str) -> None:
        if not self.has_too_many_errors:
            self.errors.append(Problem("error", index + 1, message))

    def is_text(self, index: int) -> bool:
        """Whether a line is outside fences and comments."""
        return self.kinds[index] == "text"

    def prose(self, start: int, end: int) -> list[str]:
        """A range of lines as prose, without their escapes. A field among them is an error, since it would be lost."""
        return [self._prose_line(index) for index in range(start, end)]

    def _prose_line(self, index: int) -> str:
        line = self.lines[index]
        if not line or not self.is_text(index):
            return line
        if line.startswith("\\") and grammar.is_escapable(line):
            return line[1:]
        field = grammar.field(line)
        if field and grammar.is_meant_as_field(field):
            fix = "fields come directly under a task's or criterion's heading. If it is prose, start it with \\"
            self.error(index, f"`{field.name}` would be ignored here: {fix}")
        return line
