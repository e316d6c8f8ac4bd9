"""Any list of boxes, such as Ralph's fix_plan.md and ralphy's PRD.md."""

import re
from collections.abc import Hashable

from goalward.plan.formats import leftovers
from goalward.plan.formats.draft import Draft
from goalward.plan.formats.lists import Listed, add_tasks
from goalward.plan.formats.outline import Item, Outline

NOT_WORK = r"(?i)[\W\d]*(?:(?:open |unresolved )?questions|sign.?offs?|approvals?|reviewers|out of scope)\W*"
WORK = r"(?i)\b(?:tasks?|to.?dos?|steps?|plan|phase|priority|backlog|implementation|milestone|work|sprint)\b"
PROSE, SHARE = 60, 0.25  # a text of this many words, with less than this share in boxes, is a specification


def read(outline: Outline, draft: Draft) -> None:
    boxes = [item for item in outline.boxes() if item.text and not re.fullmatch(NOT_WORK, item.heading)]
    if boxes and not _are_strays(outline, boxes):
        add_tasks(outline, draft, [Listed(item, "", item.text, _stage(item)) for item in boxes])
    elif outline.unclosed is not None and any("- [ ]" in line for line in outline.lines[outline.unclosed :]):
        leftovers.finish(outline, draft)


def _are_strays(outline: Outline, boxes: list[Item]) -> bool:
    """Building only the few boxes of a specification would leave out most of what it asks for."""
    if any(re.search(WORK, found.text) for item in boxes for found in item.headings[-2:]):
        return False
    words = [len(line.split()) for line in outline.lines]
    return sum(words) >= PROSE and sum(sum(words[item.index : item.end]) for item in boxes) < SHARE * sum(words)


def _stage(item: Item) -> Hashable:
    """The boxes under a heading such as "Parallel Group 2" may run together."""
    marked = r"(?i)^\W*parallel(?: group| tasks|\W*$|\s*[:\d])|\((?:can run )?(?:in )?parallel\)"
    return item.headings if re.search(marked, item.heading) else None
