"""The message of a task's commit."""

import re
import textwrap

from goalward.plan.model import Task
from goalward.policy.issues import closing_no_other
from goalward.policy.state import State

ENDS_IN_TRAILERS = re.compile(r"\n(\n[A-Za-z]+(-[A-Za-z]+)+: .*)+\Z")
PREFIX = re.compile(r"^\S+: ")  # such as "feat(api): "
FILLERS = frozenset({"a", "an", "the", "and", "for", "in", "of", "on", "to", "with"})
LONGEST_SUMMARY = 600  # characters


def commit_message(state: State, task: Task, builders_message: str) -> str:
    """The builder's message or else the task's own words, with the trailers by which the task is recognised."""
    text = builders_message or f"{task.title}\n\n{_summary(task)}"
    lines = [line for line in text.splitlines() if not line.casefold().startswith(("goalward-", "---"))]
    text = "\n".join(lines).strip() or task.title
    text = closing_no_other(text, state.issues)
    gap = "\n" if ENDS_IN_TRAILERS.search(text) else "\n\n"  # git reads only the last block of trailers
    return f"{text}{gap}Goalward-Task: {task.id}\nGoalward-Goal: {state.name}\n"


def message_after_retry(state: State, task: str, earlier: str, latest: str) -> str:
    """The builder's message for a task that was built again. "" stands for the task's own words.

    A builder that is sent back tends to describe only its fix, while the commit holds the whole task. So its message
    replaces the earlier one only if it is still about the same thing: "Add the API, with validation" may follow
    "Add the API", and "Answer malformed JSON" may not. Where the message itself may have been at fault, or the task has
    been redirected, the latest is taken as it is.
    """
    progress = state.tasks[task]
    if not latest:
        return earlier
    was_sent_back = progress.refusal and progress.refusal.kind not in ("hook", "agent")
    if not was_sent_back or progress.directions or not state.work_of(task).paths:
        return latest
    if _shares_subject(latest, earlier) or _shares_subject(latest, state.specs[task].title):
        return latest
    return earlier


def _shares_subject(message: str, other: str) -> bool:
    """Whether the message's subject has most of the words of the other's."""
    words = _subject_words(other)
    return 2 * len(words & _subject_words(message)) > len(words)


def _subject_words(message: str) -> set[str]:
    subject = PREFIX.sub("", message.partition("\n")[0])
    return set(re.findall(r"\w+", subject.casefold())) - FILLERS


def _summary(task: Task) -> str:
    """The first paragraph of the task's text, if that is short prose."""
    paragraph = task.body.partition("\n\n")[0]
    if len(paragraph) >= LONGEST_SUMMARY or not paragraph[:1].isalpha() or "\n-" in paragraph:
        return ""
    return textwrap.fill(paragraph, 72, break_long_words=False)
