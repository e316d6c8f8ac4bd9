"""`### Task 3: What to do`, with boxes as its steps: the plans of superpowers and ralphex."""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from goalward.importers import sentences
from goalward.importers.blocks import Heading
from goalward.importers.draft import Draft, check_of
from goalward.importers.outline import Outline
from goalward.plan.model import Task
from goalward.plan.syntax import BULLET

TASK = re.compile(r"(?i)(?P<lead>\W*)(?:task|iteration)\s+#?(?P<id>[a-z]?\d+[a-z]?(?:\.\d+[a-z]?)*)(?P<rest>\W.*|$)")
AFTER_LABEL = r"(?: output| result)?[*_]*:[*_]*(.*)"
RUN = re.compile(rf"(?i)[\W\d]*run{AFTER_LABEL}")
EXPECTED = re.compile(rf"(?i)[\W\d]*expect(?:ed)?{AFTER_LABEL}")
FILES = re.compile(rf"(?i)[\W\d]*(?:create|modify|test|delete|update|files?){AFTER_LABEL}")
SAYS_PASS = re.compile(r"(?i)\W*(?:all |tests )*pass")
# `| tail -5` is there to spare the reader, and would hide a failure.
CLOSING_FILTER = re.compile(r"(?: 2>&1)? \| (?:tail|head)(?: -n)? -?\d+$")
# Commands that build on one another cannot be taken one by one.
BUILT_ON = re.compile(r"^(?:cd [^&]*$|export |source )|\\$")


class Instruction(Struct):
    """A line of prose, and the commands in it or in the fence below it."""

    index: int
    text: str
    commands: list[str]


def read(outline: Outline, draft: Draft) -> None:
    headings = _task_headings(outline)
    if not headings:
        return
    ticks = {item.index: item.done for item in outline.items if item.done is not None}
    for heading, end in outline.sections(list(headings)):
        match = headings[heading]
        boxes = [ticks[index] for index in range(heading.index, end) if index in ticks]
        task = Task(
            f"T{match['id']}" if match["id"][0].isdigit() else match["id"],
            _title(match),
            outline.take_section(heading, end),
            check=check_of(_commands(outline, heading.index + 1, end)),
            files=_files(outline.text(heading.index + 1, end)),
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


def _files(lines: list[str]) -> tuple[str, ...]:
    """The files after labels such as `Create:` or, where there are no such labels, anywhere in the task."""
    labelled = [match[1] for match in map(FILES.match, lines) if match]
    return sentences.files(labelled or lines)


def _warn_of_skipped_numbers(headings: dict[Heading, re.Match[str]], draft: Draft) -> None:
    for earlier, heading in pairwise(headings):
        previous = headings[earlier]["id"]
        number = headings[heading]["id"]
        if previous.isdecimal() and number.isdecimal() and int(number[:9]) > int(previous[:9]) + 1:
            draft.warn(f"task {number} follows task {previous}: is one hidden in a fence?", heading.index + 1)


def _commands(outline: Outline, start: int, end: int) -> list[str]:
    """The commands whose last run in the task is expected to pass."""
    passes = {}
    for commands, expected in _runs(outline, start, end):
        is_fit = sentences.is_check if SAYS_PASS.match(expected) else sentences.verifies
        for command in commands:
            whole = CLOSING_FILTER.sub("", command)
            passes[whole] = is_fit(whole, expected)
    mentioned = sentences.commands(filter(_is_plain_bullet, outline.text(start, end)))
    return [command for command in [*passes, *mentioned] if passes.get(command, True)]


def _is_plain_bullet(line: str) -> bool:
    return bool(BULLET.match(line)) and not any(label.match(line) for label in (RUN, EXPECTED, FILES))


def _runs(outline: Outline, start: int, end: int) -> Iterator[tuple[list[str], str]]:
    """The commands before each `Expected:`, or after a `Run:`, with the words that say what is expected of them."""
    purpose = ""  # the last line that is no label, such as "Run the test to see it fail"
    for step, following in pairwise([*_steps(outline, start, end), Instruction(end, "", [])]):
        is_run = RUN.match(step.text)
        if not is_run and not EXPECTED.match(step.text):
            purpose = step.text
        if expected := EXPECTED.match(following.text):
            below = outline.lines[following.index + 1 : min(following.index + 4, end)]
            if not any(map(BUILT_ON.search, step.commands)):
                yield step.commands, expected[1].strip() or " ".join([*below, purpose])
        elif is_run and len(step.commands) == 1:
            yield step.commands, purpose


def _steps(outline: Outline, start: int, end: int) -> list[Instruction]:
    steps = [Instruction(start, "", [])]
    for index in range(start, end):
        line = outline.lines[index].strip()
        if not line:
            continue
        if outline.kinds[index] not in ("fence", "code"):
            steps.append(Instruction(index, line, _commands_after_run(line)))
        elif not line.startswith(("```", "~~~", "#")):
            steps[-1].commands.append(line.removeprefix("$ "))
    return steps


def _commands_after_run(line: str) -> list[str]:
    run = RUN.match(line)
    if not run or not run[1].strip():
        return []
    return re.findall(r"`([^`]+)`", run[1]) or [run[1].strip()]
