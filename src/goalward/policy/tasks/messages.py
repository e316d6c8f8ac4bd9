"""The message of a task's commit."""

import re
import textwrap

from goalward.plan.model import Task

ENDS_IN_TRAILERS = re.compile(r"\n(\n[A-Za-z]+(-[A-Za-z]+)+: .*)+\Z")
LONGEST_SUMMARY = 600  # characters


def commit_message(goal: str, task: Task, builders_message: str) -> str:
    """The builder's message or else the task's own words, with the trailers by which the task is recognised."""
    text = builders_message or f"{task.title}\n\n{_summary(task)}"
    lines = [line for line in text.splitlines() if not line.casefold().startswith(("goalward-", "---"))]
    text = "\n".join(lines).strip() or task.title
    gap = "\n" if ENDS_IN_TRAILERS.search(text) else "\n\n"  # git reads only the last block of trailers
    return f"{text}{gap}Goalward-Task: {task.id}\nGoalward-Goal: {goal}\n"


def _summary(task: Task) -> str:
    """The first paragraph of the task's text, if that is short prose."""
    paragraph = task.body.partition("\n\n")[0]
    if len(paragraph) >= LONGEST_SUMMARY or not paragraph[:1].isalpha() or "\n-" in paragraph:
        return ""
    return textwrap.fill(paragraph, 72, break_long_words=False)
