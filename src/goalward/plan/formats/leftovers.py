"""What is left of an outline once its tasks are taken: the title, the criteria, and prose.

The goal's prose is in every brief, so what is said about only some tasks goes into their bodies.
"""

import re
from bisect import bisect_right
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from goalward.plan.formats import sentences
from goalward.plan.formats.draft import Draft, Unreadable
from goalward.plan.formats.outline import Heading, Item, Outline
from goalward.plan.syntax import heading
from goalward.plan.values import prose
from goalward.text import shorten

KIND_OF_FILE = r"(?i)^(?:implementation )?(?:tasks|task list|plan)\s*:\s*"  # as in "Tasks: Billing"
MOST_COPIED = 20_000_000  # characters; beyond that, prose stays with the goal, where it is stored once


class Passage(Struct, frozen=True):
    section: Heading | None  # the innermost that holds tasks
    follows: int  # how many tasks come before it
    is_aside: bool  # under a heading of its own


def finish(outline: Outline, draft: Draft) -> None:
    lines, unclosed = outline.lines, outline.unclosed
    if unclosed is not None and any(heading(line)[0] or "[ ]" in line for line in lines[unclosed:]):
        raise Unreadable(f"this {outline.kinds[-1]} is never closed, so it hides the rest", unclosed + 1)
    _take_criteria(outline, draft)
    for found in outline.headings[:3]:
        if found.level == 1 and found.text == outline.title:
            outline.take(found.index, found.index + 1)
    if draft.tasks:
        _share_out(outline, draft)
    draft.title = re.sub(KIND_OF_FILE, "", outline.title)
    draft.body = re.sub(r"\n{3,}", "\n\n", outline.take(0, len(lines)))


def _take_criteria(outline: Outline, draft: Draft) -> None:
    for item in outline.items:
        if outline.taken[item.index] or item.parent:
            continue
        if item.in_criteria and (item.done is not None or _lists_criteria(item)):
            outline.take(item.index, item.index + 1)
            draft.add_criterion(item.text, outline.take(item.index + 1, item.end))
        elif item.done is False:
            draft.warn(f"this box is no task, so it is only text: {shorten(item.text, 50)}", item.index + 1)


def _lists_criteria(item: Item) -> bool:
    """Whether a bullet without a box is a criterion: under "Validation", say, only a command is."""
    return bool(re.search(r"(?i)criteria|\bdone\b", item.heading) or sentences.whole_commands(item.text))


def _share_out(outline: Outline, draft: Draft) -> None:
    """Tell each task which sections it is part of, and what they say."""
    starts = [line - 1 for line in draft.task_lines()]
    held: dict[Heading | None, range] = {None: range(len(starts))}  # the tasks in each section
    places: list[str] = []
    for number, start in enumerate(starts):
        sections = [found for found in outline.above[start] if found.index != start and found.text != outline.title]
        for found in sections:
            held[found] = range(held[found].start if found in held else number, number + 1)
        place = " / ".join(shorten(found.text) for found in sections)
        places.append(f"Part of: {place}" if place not in ("", "Tasks") else "")

    def passage_at(index: int) -> Passage:
        above = [found for found in outline.above[index] if found.text != outline.title]
        section = next((found for found in reversed(above) if found in held), None)
        return Passage(section, bisect_right(starts, index), bool(above) and above[-1] is not section)

    left = (index for index in range(_footer(outline, starts)) if not outline.taken[index])
    passages = [(passage, list(indices)) for passage, indices in groupby(left, passage_at)]
    told: list[list[str]] = [[] for _ in starts]
    copied, next_prose = 0, len(starts)
    for passage, indices in reversed(passages):
        section, tasks = passage.section, held[passage.section]
        text = _prose_of([outline.lines[index] for index in indices if not section or index != section.index])
        if text and not passage.is_aside and tasks.start < passage.follows < tasks.stop:
            # Between two tasks, it may close the one before or open a run of those after.
            tasks, next_prose = range(passage.follows - 1, min(next_prose, tasks.stop)), passage.follows
        elif len(tasks) == len(starts) and (text or not section or passage.is_aside):
            continue
        if (copied := copied + len(text) * len(tasks)) <= MOST_COPIED or not text:
            outline.take(indices[0], indices[-1] + 1)
            for number in tasks if text else ():
                told[number].append(text)
    draft.tasks = [
        replace(task, body="\n\n".join(filter(None, [task.body, place, *reversed(said)])))
        for task, place, said in zip(draft.tasks, places, told, strict=True)
    ]


def _footer(outline: Outline, starts: list[int]) -> int:
    """Where the text ends that may be about some tasks only: at a rule after the last."""
    end = len(outline.lines)
    return next((index for index in range(starts[-1], end) if outline.lines[index].strip() == "---"), end)


def _prose_of(lines: list[str]) -> str:
    """Nothing, if there are only rules."""
    return prose("\n".join(lines)).removesuffix("\n---").rstrip() if any(line.strip(" \t-") for line in lines) else ""
