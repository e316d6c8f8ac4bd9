"""`### Task 3: What to do`, with boxes as its steps: the plans of superpowers and ralphex."""

import re
from itertools import pairwise

from goalward.importers import stated
from goalward.importers.blocks import Heading
from goalward.importers.draft import Draft, check_of
from goalward.importers.outline import Outline
from goalward.plan.model import Task

TASK = re.compile(r"(?i)(?P<lead>\W*)(?:task|iteration)\s+#?(?P<id>[a-z]?\d+[a-z]?(?:\.\d+[a-z]?)*)(?P<rest>\W.*|$)")
WRITES = "create|modify|test|delete|update|files?"
SAYS_PASS = re.compile(r"(?i)\W*(?:all |tests )*pass")


def read(outline: Outline, draft: Draft) -> None:
    headings = _task_headings(outline)
    if not headings:
        return
    ticks = {item.index: item.done for item in outline.items if item.done is not None}
    for heading, end in outline.sections(list(headings)):
        match = headings[heading]
        boxes = [ticks[index] for index in range(heading.index, end) if index in ticks]
        lines = outline.text(heading.index + 1, end)
        task = Task(
            f"T{match['id']}" if match["id"][0].isdigit() else match["id"],
            _title(match),
            outline.take_section(heading, end),
            check=check_of(_commands(lines)),
            files=stated.files(stated.labelled(lines, WRITES)),
            claimed_done=bool(boxes) and all(boxes),
        )
        draft.add(task, line=heading.index + 1)
    _warn_of_skipped_numbers(headings, draft)


def _task_headings(outline: Outline) -> dict[Heading, re.Match[str]]:
    """The headings that define a task. "Task 2" only groups "Task 2.1", and "Task 1 notes" only talks about one."""
    matches = {heading: match for heading in outline.headings if (match := TASK.match(heading.text))}
    groups = {match["id"].rpartition(".")[0] for match in matches.values()}
    tasks = {}
    for heading, match in matches.items():
        if heading.level > 1 and match["id"] not in groups and not re.match(r" [a-z]|'", match["rest"]):
            tasks[heading] = match
    return tasks


def _title(match: re.Match[str]) -> str:
    title = match["rest"].lstrip("*:.-—– ")  # noqa: RUF001
    return title.removesuffix("**") if "**" in match["lead"] else title


def _warn_of_skipped_numbers(headings: dict[Heading, re.Match[str]], draft: Draft) -> None:
    for earlier, heading in pairwise(headings):
        previous = headings[earlier]["id"]
        number = headings[heading]["id"]
        if previous.isdecimal() and number.isdecimal() and int(number[:9]) > int(previous[:9]) + 1:
            draft.warn(f"task {number} follows task {previous}: is one hidden in a code block?", heading.index + 1)


def _commands(lines: list[str]) -> list[str]:
    """The commands whose last `Run:` is followed by `Expected: PASS`. A test is often run first to see it fail."""
    last_runs = {}
    for line, following in pairwise([*filter(str.strip, lines), ""]):
        expected = "".join(stated.labelled([following], "expected"))
        for run in stated.labelled([line], "run"):
            last_runs[run] = stated.command(run, expected) if SAYS_PASS.match(expected) else ""
    return list(last_runs.values())
