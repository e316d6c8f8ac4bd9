"""Turns what is left of a Markdown file, once its tasks are taken, into the title, the criteria and prose.

The goal's prose is in every brief, so what is said about only some tasks goes into their bodies.
"""

import re
from bisect import bisect_right
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from goalward.importers import marks, stated
from goalward.importers.blocks import Heading
from goalward.importers.draft import Draft, Unreadable
from goalward.importers.outline import Outline, OutlineItem
from goalward.plan import syntax
from goalward.plan.model import Task
from goalward.plan.values import prose
from goalward.text import shorten

KIND_OF_FILE = r"(?i)^(?:implementation )?(?:tasks|task list|plan)\s*:\s*"  # as in "Tasks: Billing"
MOST_COPIED = 20_000_000  # characters; beyond that, prose stays with the goal, where it is stored once


def require_closed_fences(outline: Outline) -> None:
    """Raises Unreadable if a fence or comment that never ends holds what could be a task."""
    blocks = outline.blocks
    if blocks.unclosed is None:
        return
    if any(syntax.heading(line).level or "[ ]" in line for line in blocks.unclosed_lines):
        kind = blocks.kinds[blocks.unclosed]
        raise Unreadable(f"this {kind} is never closed, so it hides the rest", blocks.unclosed + 1)


def take_manual_steps(outline: Outline, draft: Draft) -> None:
    """Take the open boxes that are no tasks of the format, under a heading such as "Prerequisites", for a person."""
    boxes = [item for item in outline.boxes() if item.text and not item.done and not outline.taken[item.index]]
    steps = [item for item in boxes if marks.holds_a_persons_steps(item.heading)]
    for number, item in enumerate(steps, 1):
        outline.take_line(item.index)
        step = Task(f"M{number}", item.text, outline.take(item.index + 1, item.end), mode="direct")
        draft.add(step, line=item.index + 1)
    draft.sort_by_line()


def take_criteria(outline: Outline, draft: Draft) -> None:
    """Take the listed criteria. An open box that is no task becomes one too, or nothing would hold the goal to it."""
    for item in outline.items:
        if outline.taken[item.index] or not item.text:
            continue
        if _is_listed_criterion(item):
            _take_criterion(outline, draft, item)
        elif item.done is False and not item.is_no_work:
            draft.stray_boxes.append(item.text)
            _take_criterion(outline, draft, item)


def take_prose(outline: Outline, draft: Draft) -> None:
    """Take the title and all other lines, for the tasks that they are about or else for the goal."""
    title = take_title(outline)
    _share_out(outline, draft)
    draft.title = draft.title or title
    draft.body = prose([draft.body, "", take_rest(outline)])


def take_title(outline: Outline) -> str:
    """The file's title, unless that only says what kind of file it is."""
    for heading in outline.headings[:3]:
        if heading.level == 1 and heading.text == outline.title:
            outline.take_line(heading.index)
    if re.fullmatch(r"(?i)(plan|blueprint)(\.md)?", outline.title):
        return ""
    return re.sub(KIND_OF_FILE, "", outline.title)


def take_rest(outline: Outline) -> str:
    return re.sub(r"\n{3,}", "\n\n", outline.take(0, len(outline.lines)))


def _is_listed_criterion(item: OutlineItem) -> bool:
    """Under a heading such as "Validation", a bullet without a box is a criterion only if it is a command."""
    if not item.in_criteria or item.parent:
        return False
    if item.done is not None or re.search(r"(?i)criteria|\bdone\b", item.heading):
        return True
    return bool(stated.bare_command(item.text))


def _take_criterion(outline: Outline, draft: Draft, item: OutlineItem) -> None:
    outline.take_line(item.index)
    draft.add_criterion(item.text, outline.take(item.index + 1, item.end))


class Place(Struct, frozen=True):
    """Where a line stands in relation to the tasks. Neighbouring lines in one place are a passage."""

    section: Heading | None  # the innermost that holds tasks
    tasks_before: int
    is_aside: bool  # under a heading of its own, which holds no task


class Sections:
    """Which sections hold which tasks. Tasks are known by their position in the draft."""

    def __init__(self, outline: Outline, starts: list[int]) -> None:
        self.outline = outline
        self.starts = starts
        self.tasks_in: dict[Heading | None, range] = {None: range(len(starts))}
        for number in range(len(starts)):
            for section in self.around_task(number):
                first = self.tasks_in[section].start if section in self.tasks_in else number
                self.tasks_in[section] = range(first, number + 1)

    def around_task(self, number: int) -> list[Heading]:
        start = self.starts[number]
        return [heading for heading in self._around_line(start) if heading.index != start]

    def place_of(self, index: int) -> Place:
        above = self._around_line(index)
        section = next((heading for heading in reversed(above) if heading in self.tasks_in), None)
        is_aside = bool(above) and above[-1] is not section
        return Place(section, bisect_right(self.starts, index), is_aside)

    def passages(self) -> list[tuple[Place, list[int]]]:
        """The lines that are left, up to a rule after the last task. What follows that is about the whole goal."""
        lines = self.outline.lines
        rules = (index for index in range(self.starts[-1], len(lines)) if lines[index].strip() == "---")
        left = [index for index in range(next(rules, len(lines))) if not self.outline.taken[index]]
        return [(place, list(indices)) for place, indices in groupby(left, self.place_of)]

    def _around_line(self, index: int) -> list[Heading]:
        return [heading for heading in self.outline.above[index] if heading.text != self.outline.title]


def _share_out(outline: Outline, draft: Draft) -> None:
    """Add to each task's body which sections it is part of, and what they say."""
    sections = Sections(outline, draft.task_indices())
    told = _take_passages(outline, sections)
    for number, task in enumerate(draft.tasks):
        parts = [task.body]
        path = " / ".join(shorten(heading.text) for heading in sections.around_task(number))
        if path not in ("", "Tasks", "Task Ledger"):
            parts.append(f"Part of: {path}")
        parts += reversed(told[number])
        draft.tasks[number] = replace(task, body="\n\n".join(filter(None, parts)))


def _take_passages(outline: Outline, sections: Sections) -> list[list[str]]:
    """For each task, the passages that are about it and not about all tasks, the last one first."""
    told: list[list[str]] = [[] for _ in sections.starts]
    copied = 0
    tasks_before_next_prose = len(told)
    for place, indices in reversed(sections.passages()):
        text = _passage_text(outline, place, indices)
        tasks = sections.tasks_in[place.section]
        if not text:
            if place.section:  # only its heading, which "Part of" gives
                outline.take(indices[0], indices[-1] + 1)
            continue
        if not place.is_aside and tasks.start < place.tasks_before < tasks.stop:
            # Between two tasks, it may close the one before or open a run of those after.
            tasks = range(place.tasks_before - 1, min(tasks_before_next_prose, tasks.stop))
            tasks_before_next_prose = place.tasks_before
        elif len(tasks) == len(told):
            continue
        copied += len(text) * len(tasks)
        if copied > MOST_COPIED:
            continue
        outline.take(indices[0], indices[-1] + 1)
        for number in tasks:
            told[number].append(text)
    return told


def _passage_text(outline: Outline, place: Place, indices: list[int]) -> str:
    """A passage without its section's heading and its closing rule."""
    lines = [outline.lines[index] for index in indices if not place.section or index != place.section.index]
    if not any(line.strip(" \t-") for line in lines):
        return ""
    return prose("\n".join(lines)).removesuffix("\n---").rstrip()
