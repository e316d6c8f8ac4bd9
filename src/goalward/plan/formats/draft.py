"""A plan that an importer is putting together."""

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from goalward.plan.formats import order, sentences
from goalward.plan.model import Check, Criterion, Place, Plan, Problem, Reading, Task
from goalward.plan.shell import all_of
from goalward.plan.validate import MOST_TASKS, resolve, validated
from goalward.plan.values import ID, one_line, prose
from goalward.text import shorten

TITLE_WIDTH = 120


class Unreadable(Exception):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Draft:
    def __init__(self) -> None:
        self.title = self.body = ""
        self.tasks: list[Task] = []
        self.criteria: list[Criterion] = []
        self.in_file_order = True  # False where the format states every dependency
        self.implied: dict[str, list[str]] = {}  # further order, which may pass through names that are no tasks
        self.unwanted: list[str] = []
        self.problems: list[Problem] = []
        self._stages: dict[str, Hashable] = {}
        self._places: dict[Place, int] = {}
        self._uses: dict[str, int] = {}

    def add(
        self,
        id: str,
        title: str,
        body: str = "",
        *,
        line: int | None = None,
        stage: Hashable = None,
        commands: Sequence[str] = (),
        after: Iterable[str] = (),
        **fields: Any,
    ) -> None:
        """Add a task. Neighbours with the same `stage` may run together; without an id, its position gives one."""
        if len(self.tasks) == MOST_TASKS:
            raise Unreadable(f"the plan has over {MOST_TASKS:,} tasks: split it into several goals", line)
        id = self._unused(safe_id(id) or f"T{len(self.tasks) + 1}", line)
        title, body = _fitted(title, body)
        fields["milestone"] = fields.get("milestone") or sentences.is_checkpoint(title)
        fields["mode"] = fields.get("mode") or ("direct" if sentences.is_manual(title) else "")
        needs = tuple(dict.fromkeys(other for other in map(safe_id, after) if other and other != id))
        if line:
            self._places["task", len(self.tasks), ""] = line
        self._stages[id] = stage
        self.tasks.append(Task(id, title or id, body, _check(commands), after=needs, **fields))

    def add_criterion(self, text: str, body: str = "") -> None:
        named = re.match(r"[*_`]*(AC-?\d+)[*_`]*\s*[:.—–-]?[*_]*\s", text)  # noqa: RUF001
        text = text[named.end() :] if named else text
        # A command stands for the criterion only if nothing else is asked: anything more is for a judge.
        check = None if body.strip() else _check(sentences.whole_commands(text))
        id = self._unused(named[1] if named else f"AC-{len(self.criteria) + 1}", None)
        title, body = _fitted(text, body)
        self.criteria.append(Criterion(id, title or id, body, check))

    def task_lines(self) -> list[int]:
        return [self._places["task", number, ""] for number in range(len(self.tasks))]

    def mark_milestone(self) -> None:
        if self.tasks:
            self.tasks[-1] = replace(self.tasks[-1], milestone=True)

    def warn(self, message: str, line: int | None = None) -> None:
        self.problems.append(Problem("warning", line, message))

    def finish(self, format: str) -> Reading:
        plan = resolve(Plan(one_line(self.title), prose(self.body), tuple(self.criteria), tuple(self.tasks)))
        implied = order.of_stages(plan.tasks, self._stages) if self.in_file_order else self.implied
        plan = replace(plan, tasks=order.imposed(plan.tasks, implied))
        return validated(Reading(plan, tuple(self.problems), format, tuple(self.unwanted), self._places))

    def _unused(self, id: str, line: int | None) -> str:
        chosen = id
        while chosen.lower() in self._uses:
            self._uses[id.lower()] += 1
            chosen = f"{id[:56]}-{self._uses[id.lower()]}"
        if chosen != id:
            self.warn(f"the id {id} is used again: this one is {chosen}", line)
        self._uses[chosen.lower()] = 1
        return chosen


def safe_id(text: str) -> str:
    if not text or ID.fullmatch(text):
        return text
    return re.sub(r"[^A-Za-z0-9]+", "-", text)[:64].strip("-")


def _fitted(title: str, body: str) -> tuple[str, str]:
    """A title of one short line. One that had to be cut is kept whole in the body."""
    line = one_line(title)
    if line.startswith("**") and line.endswith("**") and line.count("**") == 2:
        line = line[2:-2].strip()
    if len(line) <= TITLE_WIDTH:
        return line, prose(body)
    return one_line(shorten(line, TITLE_WIDTH)), prose(f"{title.strip()}\n\n{prose(body)}")


def _check(commands: Sequence[str]) -> Check | None:
    return Check(prose(all_of(commands)).strip()) if commands else None
