"""Plans in other tools' formats, told apart by their content.

An importer is a module with `read(source, draft)`. It adds tasks to the draft if the source is in its format.
"""

from collections.abc import Callable
from importlib import import_module

from goalward.plan.formats.data import decode
from goalward.plan.formats.draft import Draft, Unreadable
from goalward.plan.formats.outline import Outline
from goalward.plan.model import Plan, Problem, Reading
from goalward.plan.values import one_line, prose

# The first importer that finds a task has the file, so the loosest format comes last.
DATA_FORMATS = ["ralph", "beads", "task-master", "ralphy"]
MARKDOWN_FORMATS = ["goal-flight", "star-forge", "task-headings", "spec-kit", "numbered", "checklist"]


def read(text: str, beside: Callable[[str], str]) -> Reading | None:
    """The plan, if the text is in a known format. `beside` gives the text of a file next to it."""
    name = "unknown"
    try:
        data = decode(text)
        source = Outline(text, beside) if data is None else data
        for name in MARKDOWN_FORMATS if data is None else DATA_FORMATS:
            import_module(f"{__name__}.{name.replace('-', '_')}").read(source, draft := Draft())
            if draft.tasks:
                return draft.finish(name)
    except Unreadable as error:
        return Reading(Plan(""), (Problem("error", error.line, str(error)),), name, partial=True)
    return None


def document(text: str) -> Reading:
    """Any other text, for a planner to read."""
    return Reading(Plan(one_line(Outline(text).title), prose(text)), format="document")
