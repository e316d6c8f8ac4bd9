"""Other tools' plan formats, which are told apart by their content.

A format is a module with `read(source, draft)`, which adds tasks to the draft if the source is in that format.
"""

from collections.abc import Callable, Mapping
from typing import TypeVar

from msgspec.structs import replace

from goalward.importers import blocks, data, leftovers, substance
from goalward.importers.draft import Draft, Unreadable
from goalward.importers.formats import (
    beads,
    checklist,
    cursor,
    goal_flight,
    gsd,
    numbered,
    ralph,
    ralphy,
    spec_kit,
    star_forge,
    task_headings,
    task_master,
)
from goalward.importers.outline import Outline
from goalward.plan.model import Plan, Problem, Reading
from goalward.plan.syntax import split_lines
from goalward.plan.values import one_line, prose

Source = TypeVar("Source")

# The first format that fits has the file, so the loosest comes last.
MIXED_FORMATS = {  # data or tags inside Markdown, which leave no doubt about what the tasks are
    "cursor": cursor.read,
    "gsd": gsd.read,
}
DATA_FORMATS = {
    "ralph": ralph.read,
    "beads": beads.read,
    "task-master": task_master.read,
    "ralphy": ralphy.read,
}
MARKDOWN_FORMATS = {
    "goal-flight": goal_flight.read,
    "star-forge": star_forge.read,
    "task-headings": task_headings.read,
    "spec-kit": spec_kit.read,
    "numbered": numbered.read,
    "checklist": checklist.read,
}
ONLY_BOXES = ("numbered", "checklist")


def read(text: str, beside: Callable[[str], str]) -> Reading | None:
    """The plan, or None if no format finds a task in the text. `beside` gives the text of a file next to it."""
    try:
        if mixed := _first_that_fits(MIXED_FORMATS, "\n".join(split_lines(text)).replace("\xa0", " ")):
            return mixed
        value = data.decode(text)
        if value is None:
            return _read_markdown(text, beside)
        return _first_that_fits(DATA_FORMATS, value)
    except Unreadable as error:
        return Reading(Plan(""), (Problem("error", error.line, str(error)),), "unknown", partial=True)


def document(text: str) -> Reading:
    """The whole text as a goal, for a planner to read."""
    return Reading(Plan(one_line(blocks.parse(text).title), prose(text)), format="document")


def _first_that_fits(formats: Mapping[str, Callable[[Source, Draft], None]], source: Source) -> Reading | None:
    for name, read_format in formats.items():
        draft = Draft()
        read_format(source, draft)
        if draft.tasks:
            return draft.finish(name)
    return None


def _read_markdown(text: str, beside: Callable[[str], str]) -> Reading | None:
    """A file whose tasks are not its substance, in any format, is a document."""
    parsed = blocks.parse(text)
    omission = None
    for name, read_format in MARKDOWN_FORMATS.items():
        outline = Outline(parsed, beside)
        draft = Draft()
        read_format(outline, draft)
        if not draft.tasks:
            continue
        leftovers.require_closed_fences(outline)
        leftovers.take_manual_steps(outline, draft)
        leftovers.take_criteria(outline, draft)
        omission = substance.omission(outline, draft, only_boxes=name in ONLY_BOXES)
        if not omission:
            leftovers.take_prose(outline, draft)
            return draft.finish(name)
    if omission:
        return replace(document(text), of_text=(omission,))
    if any("- [ ]" in line for line in parsed.unclosed_lines):
        leftovers.require_closed_fences(Outline(parsed))
    return None
