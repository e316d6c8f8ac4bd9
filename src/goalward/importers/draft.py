"""A plan that an importer is putting together."""

import re
from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from goalward.importers import marks, order, stated
from goalward.plan.model import Check, Criterion, Place, Plan, Problem, Reading, Task
from goalward.plan.shell import all_of
from goalward.plan.validate import MOST_TASKS, resolve, validated
from goalward.plan.values import ID, one_line, prose
from goalward.text import shorten

TITLE_WIDTH = 120
CRITERION_ID = re.compile(r"[*_`]*(AC-?\d+)[*_`]*\s*[:.—–-]?[*_]*\s")  # noqa: RUF001


class Unreadable(Exception):
    """A file that is meant as a plan and cannot be read as one."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Draft:
    """Takes tasks and criteria as a file gives them, and makes their ids, titles and order fit a plan."""

    def __init__(self) -> None:
        self.title = ""
        self.body = ""
        self.tasks: list[Task] = []
        self.criteria: list[Criterion] = []
        self.stray_boxes: list[str] = []  # the criteria that the file does not call so
        self.in_file_order = True  # False where the format states every dependency
        self.order_is_stated = False  # the format says that tasks run as listed, so no planner may reorder them
        self.implied: dict[str, list[str]] = {}  # further order, which may pass through names that are no tasks
        self.unwanted: list[str] = []
        self.problems: list[Problem] = []
        self._stages: dict[str, Hashable] = {}
        self._lines: dict[str, int] = {}  # on which each task starts
        self._uses: dict[str, int] = {}  # how often each id, in lower case, was asked for

    def add(self, task: Task, *, line: int | None = None, stage: Hashable = None) -> None:
        """Add a task. Neighbours with the same `stage` may run together; without an id, its position gives one."""
        if len(self.tasks) == MOST_TASKS:
            raise Unreadable(f"the plan has over {MOST_TASKS:,} tasks: split it into several goals", line)
        id = self._unused(safe_id(task.id) or f"T{len(self.tasks) + 1}", line)
        title, body = _fitted(task.title, task.body)
        after = tuple(other for other in dict.fromkeys(map(safe_id, task.after)) if other not in ("", id))
        task = replace(task, id=id, title=title or id, body=body, after=after)
        if marks.is_checkpoint(title):
            task = replace(task, milestone=True)
        if marks.is_manual(title):
            task = replace(task, mode="direct")
        if line:
            self._lines[id] = line
        self._stages[id] = stage
        self.tasks.append(task)

    def add_criterion(self, text: str, body: str = "") -> None:
        """Add a criterion. It gets a check only if it asks for nothing but a command's success."""
        id = f"AC-{len(self.criteria) + 1}"
        if named := CRITERION_ID.match(text):
            id = named[1]
            text = text[named.end() :]
        id = self._unused(id, None)
        check = None if body.strip() else check_of([stated.bare_command(text)])
        title, body = _fitted(text, body)
        self.criteria.append(Criterion(id, title or id, body, check))

    def task_indices(self) -> list[int]:
        """The index of the line on which each task of a Markdown file starts."""
        return [self._lines[task.id] - 1 for task in self.tasks]

    def sort_by_line(self) -> None:
        """Put the tasks of a Markdown file in the file's order."""
        self.tasks.sort(key=lambda task: self._lines[task.id])

    def warn(self, message: str, line: int | None = None) -> None:
        self.problems.append(Problem("warning", line, message))

    def finish(self, format: str) -> Reading:
        """The plan, with its implied order written out and with all that is wrong with it."""
        plan = resolve(Plan(one_line(self.title), prose(self.body), tuple(self.criteria), tuple(self.tasks)))
        implied = order.of_stages(plan.tasks, self._stages) if self.in_file_order else self.implied
        ordered = replace(plan, tasks=order.imposed(plan.tasks, implied))
        reading = Reading(ordered, tuple(self.problems), format, tuple(self.unwanted), self._places())
        if self.in_file_order and not self.order_is_stated:
            reading = replace(reading, assumed_order=order.added(plan.tasks, ordered.tasks))
        return validated(reading)

    def _places(self) -> dict[Place, int]:
        numbered = enumerate(self.tasks)
        return {("task", number, ""): self._lines[task.id] for number, task in numbered if task.id in self._lines}

    def _unused(self, id: str, line: int | None) -> str:
        chosen = id
        while chosen.lower() in self._uses:
            self._uses[id.lower()] += 1
            chosen = f"{id[:56]}-{self._uses[id.lower()]}"
        if chosen != id:
            self.warn(f"the id {id} is used twice, so this one becomes {chosen}", line)
        self._uses[chosen.lower()] = 1
        return chosen


def safe_id(text: str) -> str:
    """Another tool's id, with dashes for the characters that ours cannot have."""
    if not text or ID.fullmatch(text):
        return text
    return re.sub(r"[^A-Za-z0-9]+", "-", text)[:64].strip("-")


def check_of(commands: Iterable[str]) -> Check | None:
    """One check that needs all of these commands to pass, if there are any."""
    given = list(filter(None, commands))
    if not given:
        return None
    return Check(prose(all_of(given)).strip())


def _fitted(title: str, body: str) -> tuple[str, str]:
    """A title of one short line, and the body. A title that had to be cut is kept whole in the body."""
    line = one_line(title)
    if line.startswith("**") and line.endswith("**") and line.count("**") == 2:
        line = line[2:-2].strip()
    if len(line) <= TITLE_WIDTH:
        return line, prose(body)
    return one_line(shorten(line, TITLE_WIDTH)), prose(f"{title.strip()}\n\n{prose(body)}")
