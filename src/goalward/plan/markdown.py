"""A plan's Markdown, read and written. Reading what was written gives the same plan, whatever its text holds."""

from goalward.plan import grammar
from goalward.plan.fields import FIELD_NAMES
from goalward.plan.model import Check, Criterion, Plan, Reading, Task
from goalward.plan.reader import Reader
from goalward.plan.syntax import backticks, classify, code_span, heading
from goalward.plan.values import NOTHING, one_line, prose

Value = str | float | tuple[str, ...] | None


def parse(text: str) -> Reading:
    return Reader(text).read()


def render(plan: Plan) -> str:
    parts = [_heading("#", plan.title), _escaped(plan.body, in_entry=False)]
    if plan.criteria:
        parts += ["## Criteria", *map(_criterion, plan.criteria)]
    if plan.tasks or not plan.criteria:
        parts += ["## Tasks", *(render_task(task).removesuffix("\n") for task in plan.tasks)]
    return "\n\n".join(filter(None, parts)) + "\n"


def render_task(task: Task) -> str:
    fields: dict[str, Value] = {"files": task.files, "after": task.after, **_check(task.check), "covers": task.covers}
    fields |= {"rewrites": task.rewrites, "forbid": task.forbid, "group": task.group}
    fields |= {"size": None if task.size == 1 else task.size, "agent": task.agent, "mode": task.mode, "web": task.web}
    return _entry(task, fields | {"milestone": task.milestone, "ui": task.ui, "done": task.claimed_done}) + "\n"


def _criterion(criterion: Criterion) -> str:
    return _entry(criterion, _check(criterion.check) | {"when": "final" if criterion.final else ""})


def _check(check: Check | None) -> dict[str, Value]:
    if not check:
        return {}
    fields: dict[str, Value] = {"check": check.command, "expect": check.expect, "timeout": check.timeout}
    return fields | {"exclusive": check.exclusive, "except": check.excepted, "hidden": check.hidden}


def _entry(entry: Criterion | Task, fields: dict[str, Value]) -> str:
    lines = [_heading("###", f"{entry.id}: {entry.title}")]
    lines += [f"- {name}:{_value(name, value)}" for name, value in fields.items() if value]
    if body := _escaped(entry.body, in_entry=True):
        lines += ["", body]
    return "\n".join(lines)


def _heading(marks: str, text: str) -> str:
    line = f"{marks} {one_line(text)}".rstrip()
    return line if heading(line)[1] == one_line(text) else f"{line} {marks}"


def _value(name: str, value: str | float | tuple[str, ...]) -> str:
    if isinstance(value, tuple):
        return " " + ", ".join(_word(item, "._-/*:@+") for item in value)
    if not isinstance(value, str):
        return " yes" if value is True else " " + _number(value, is_time=name == "timeout")
    if name != "check":
        return " " + _word(one_line(value), " ._-/:,%=<>'")
    if "\n" not in (command := prose(value)):
        return " " + code_span(command)
    fence = backticks(command, 3)
    return "".join(f"\n  {line}" if line else "\n" for line in [fence + "sh", *command.split("\n"), fence])


def _number(value: float, is_time: bool) -> str:
    digits = repr(value).removesuffix(".0")
    if not is_time or "e" in digits:  # a bare number is seconds too, and only that may have an exponent
        return digits
    return f"{digits}s" if value % 60 else f"{value // 60:.0f}m"


def _word(text: str, harmless: str) -> str:
    plain = text.lower() not in NOTHING and all(char.isalnum() or char in harmless for char in text)
    return text if plain else code_span(text.replace("\n", " ").replace("\r", " "))


def _escaped(body: str, *, in_entry: bool) -> str:
    """The body with a backslash before each line that would be read as something other than text."""
    lines = prose(body).split("\n")
    kinds, unclosed = classify(lines)
    leading, previous = in_entry, ""
    for index, line in enumerate(lines):
        if unclosed is not None and index >= unclosed:
            escape = grammar.is_escapable(line)
        elif kinds[index] != "text" or not line.strip():
            escape = False
        else:
            escape, leading = _is_markup(line, previous, leading, in_entry), False
        lines[index], previous = "\\" * escape + line, line
    return "\n".join(lines)


def _is_markup(line: str, previous: str, leading: bool, in_entry: bool) -> bool:
    if line.startswith("\\"):
        return grammar.is_escapable(line)
    level, text = heading(line)
    if level:
        return grammar.is_usual_entry(text) or (level <= 3 if in_entry else bool(grammar.section(text)))
    if found := grammar.field(line):
        return grammar.is_meant(found) or (leading and (found.bulleted or found.name in FIELD_NAMES))
    return grammar.is_underline(line) and bool(grammar.section(previous))
