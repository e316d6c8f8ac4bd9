"""`### Task 3: What to do`, with boxes as its steps: the plans of superpowers and ralphex."""

import re
from collections.abc import Iterator

from goalward.plan.formats import leftovers, sentences
from goalward.plan.formats.draft import Draft
from goalward.plan.formats.outline import Outline
from goalward.plan.syntax import BULLET

TASK = re.compile(r"(?i)(?P<lead>\W*)(?:task|iteration)\s+#?(?P<id>[a-z]?\d+[a-z]?(?:\.\d+[a-z]?)*)(?P<rest>\W.*|$)")
LABEL = re.compile(
    r"(?i)[\W\d]*(run|expected|expect|create|modify|test|delete|update|files?)(?: output| result)?[*_]*:[*_]*(.*)"
)


def read(outline: Outline, draft: Draft) -> None:
    found = {h: match for h in outline.headings if h.level > 1 and (match := TASK.match(h.text))}
    # "Task 2" only groups "Task 2.1", and "Task 1 notes" only talks about a task.
    groups = {match["id"].rpartition(".")[0] for match in found.values()}
    chosen = [h for h, match in found.items() if match["id"] not in groups and not re.match(r" [a-z]|'", match["rest"])]
    ticked, previous = {item.index: item.done for item in outline.items}, None
    for heading, end in outline.sections(chosen):
        match, lines = found[heading], outline.text(heading.index + 1, end)
        boxes = [box for index in range(heading.index, end) if (box := ticked.get(index)) is not None]
        title = match["rest"].lstrip("*:.-—– ")  # noqa: RUF001
        labels = filter(None, map(LABEL.match, lines))
        listed = [label[2] for label in labels if not label[1].lower().startswith(("run", "expect"))]
        draft.add(
            f"T{match['id']}" if match["id"][0].isdigit() else match["id"],
            title.removesuffix("**") if "**" in match["lead"] else title,
            outline.take_section(heading, end),
            line=heading.index + 1,
            commands=_commands(outline, heading.index + 1, end),
            files=sentences.files(listed or lines),
            claimed_done=bool(boxes) and all(boxes),
        )
        number = int(match["id"][:9]) if match["id"].isdigit() else None
        if previous is not None and number is not None and number > previous + 1:
            draft.warn(f"task {number} follows task {previous}: is one hidden in a fence?", heading.index + 1)
        previous = number
    if draft.tasks:
        leftovers.finish(outline, draft)


def _commands(outline: Outline, start: int, end: int) -> list[str]:
    """The commands whose last run in the task is expected to pass."""
    passes: dict[str, bool] = {}
    for commands, expected in _runs(outline, start, end):
        judge = sentences.is_check if re.match(r"(?i)\W*(?:all |tests )*pass", expected) else sentences.verifies
        # `| tail -5` is there to spare the reader, and would hide a failure.
        whole = (re.sub(r"(?: 2>&1)? \| (?:tail|head)(?: -n)? -?\d+$", "", command) for command in commands)
        passes |= {command: judge(command, expected) for command in whole}
    steps = [line for line in outline.text(start, end) if BULLET.match(line) and not LABEL.match(line)]
    return [command for command in [*passes, *sentences.commands(steps)] if passes.get(command, True)]


def _runs(outline: Outline, start: int, end: int) -> Iterator[tuple[list[str], str]]:
    """The commands after each `Run:`, or in a fence before an `Expected:`, with what is expected of them."""
    commands: list[str] = []
    step, is_run = "", False
    for index in range(start, end):
        line = outline.lines[index].strip()
        label = LABEL.match(line) if outline.kinds[index] == "text" else None
        if outline.kinds[index] == "fence":
            if line and not line.startswith(("```", "~~~", "#")):
                commands.append(line.removeprefix("$ "))
        elif label and label[1].lower().startswith("expect"):
            # Commands that build on one another (cd, export, a line that goes on) cannot be taken one by one.
            if not any(re.search(r"^(?:cd [^&]*$|export |source )|\\$", command) for command in commands):
                yield commands, label[2].strip() or " ".join([*outline.lines[index + 1 : min(index + 4, end)], step])
            commands, is_run = [], False
        elif line:
            if is_run and len(commands) == 1:
                yield commands, step
            is_run = bool(label and label[1].lower() == "run")
            given = label[2].strip() if label and is_run else ""
            commands = re.findall(r"`([^`]+)`", given) or ([given] if given else [])
            step = step if is_run else line
    if is_run and len(commands) == 1:
        yield commands, step
