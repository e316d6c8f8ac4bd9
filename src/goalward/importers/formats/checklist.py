"""Any list of boxes, such as Ralph's fix_plan.md and ralphy's PRD.md."""

import re
from collections.abc import Hashable

from goalward.importers.draft import Draft
from goalward.importers.lists import ListedTask, add_tasks
from goalward.importers.outline import Outline, OutlineItem

PARALLEL = re.compile(r"(?i)^\W*parallel(?: group| tasks|\W*$|\s*[:\d])|\((?:can run )?(?:in )?parallel\)")


def read(outline: Outline, draft: Draft) -> None:
    boxes = [item for item in outline.boxes() if item.text and not item.is_no_work]
    add_tasks(outline, draft, [ListedTask(item, "", item.text, _stage(item)) for item in boxes])


def _stage(item: OutlineItem) -> Hashable:
    """The boxes under a heading such as "Parallel Group 2" may run together."""
    return item.headings if PARALLEL.search(item.heading) else None
