"""Decides whether the tasks that an importer found are the substance of a Markdown file.

Only tasks are built. If the file asks for work anywhere else, the goal could end done without it, so such a file goes
to the planner whole. The tests look at the file's shape and not at its wording, and so hold in any language. A wrong
"no" costs one call to a planner, and a wrong "yes" a wrong verdict.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from goalward.importers.blocks import Heading
from goalward.importers.draft import Draft
from goalward.importers.outline import Outline, OutlineItem
from goalward.plan.model import Problem
from goalward.text import shorten

# How much of a file's text its tasks have to hold. Any document may have boxes. Only a plan has "T001" or "Task 1:",
# and the tools that write those add pages of standing advice.
LEAST_SHARE_OF_BOXES = 1 / 3
LEAST_SHARE_OF_NAMED_TASKS = 1 / 10
A_FEW_BOXES = 10
INTRODUCTION = 200  # letters: this much text beside the tasks is never the substance
# The start of a heading such as "Phase 2", "2.1", "Part II:" or "Track B:".
NUMBERED = re.compile(
    r"[\W_]*+(?P<label>[^\W\d_]*+)\s?#?"
    r"(?P<number>\d+(?:\.\d+)*|(?<=\s)(?:[IVX]+|[A-Z])(?=[:.)]|\s\W|$))"
)


def omission(outline: Outline, draft: Draft, *, only_boxes: bool) -> Problem | None:
    """Why the draft's tasks would leave out part of the file, if they would. Its tasks and criteria have been taken.

    `only_boxes` means that nothing but a box marks them as tasks.
    """
    task_lines = set(draft.task_indices())
    if heading := next(_parts_without_tasks(outline, task_lines, only_boxes), None):
        return _to_the_planner(f"`{shorten(heading.text, 50)}` has no task", heading.index + 1)
    if item := next(_items_among_tasks(outline, task_lines), None):
        return _to_the_planner(f"`{shorten(item.text, 50)}` is listed among the tasks but is not one", item.index + 1)
    beside_tasks = _letters_beside_tasks(outline, draft)
    if only_boxes and beside_tasks and _are_a_few_ticks(draft):
        return _to_the_planner("every box is ticked, and the text beside them may ask for more", None)
    in_tasks = sum(_letters(task.title) + _letters(task.body) for task in draft.tasks)
    least_share = LEAST_SHARE_OF_BOXES if only_boxes else LEAST_SHARE_OF_NAMED_TASKS
    if beside_tasks > INTRODUCTION and in_tasks < least_share * (in_tasks + beside_tasks):
        return _to_the_planner("most of the text is outside the tasks", None)
    return None


def _are_a_few_ticks(draft: Draft) -> bool:
    """Whether nothing would be built. Nobody starts a goal for that, so the boxes may only record what was agreed."""
    return len(draft.tasks) <= A_FEW_BOXES and all(task.claimed_done for task in draft.tasks)


def _to_the_planner(reason: str, line: int | None) -> Problem:
    return Problem("warning", line, f"{reason}, so the whole file goes to the planner")


def _parts_without_tasks(outline: Outline, task_lines: set[int], only_boxes: bool) -> Iterator[Heading]:
    """Numbered headings, such as "Phase 3" after "Phase 2", that hold no task.

    A number counts once: "Phase 1" in closing notes only talks about the "Phase 1" that holds tasks.
    """
    with_tasks = {heading for index in task_lines for heading in outline.above[index]}
    for label, series in _numbered_series(outline, with_tasks).items():
        missing = [headings[0] for headings in series.values() if with_tasks.isdisjoint(headings)]
        if len(series) < 2:
            continue
        if not label and len(missing) > len(series) / 2:  # the chapters of a document, such as "1. Overview"
            continue
        if not only_boxes and len(missing) == len(series):  # a plan's notes, such as "Option 1" and "Option 2"
            continue
        yield from missing


def _numbered_series(outline: Outline, with_tasks: set[Heading]) -> dict[str, dict[str, list[Heading]]]:
    """The numbered headings, by label and then by number. Those inside a task, or above criteria, are left out."""
    above_criteria = {item.headings[-1] for item in outline.items if item.in_criteria and item.headings}
    series: dict[str, dict[str, list[Heading]]] = defaultdict(lambda: defaultdict(list))
    for heading in outline.headings:
        numbered = NUMBERED.match(heading.text)
        if not numbered:
            continue
        label = numbered["label"].lower()
        is_used = outline.taken[heading.index] or (heading in above_criteria and not label)
        if heading in with_tasks or not is_used:
            series[label][numbered["number"]].append(heading)
    return series


def _items_among_tasks(outline: Outline, task_lines: set[int]) -> Iterator[OutlineItem]:
    """Unused list items directly above or below a task, such as a bullet whose box was forgotten."""
    outermost = [item for item in outline.items if not item.parent and item.text]
    for upper, lower in pairwise(outermost):
        if upper.end != lower.index:
            continue
        if upper.index in task_lines and not outline.taken[lower.index]:
            yield lower
        if lower.index in task_lines and not outline.taken[upper.index]:
            yield upper


def _letters_beside_tasks(outline: Outline, draft: Draft) -> int:
    """The prose, and the boxes that are criteria only for want of a better place. Headings only name things."""
    headings = {heading.index for heading in outline.headings}
    letters = sum(_letters(item) for item in draft.stray_boxes)
    for index, line in enumerate(outline.lines):
        if not outline.taken[index] and outline.kinds[index] != "comment" and index not in headings:
            letters += _letters(line)
    return letters


def _letters(text: str) -> int:
    """A text's size without markup and spaces. Words would not do: some languages have no spaces."""
    return len(re.sub(r"[\W_]+", "", text))
