"""Reads and writes a plan's Markdown. Reading what was written gives the same plan, whatever its text holds."""

from goalward.plan import grammar
from goalward.plan.fields import FIELD_NAMES
from goalward.plan.model import Check, Criterion, Example, Plan, Reading, Task
from goalward.plan.reader import Reader
from goalward.plan.syntax import backticks, classify, code_span, heading, is_underline
from goalward.plan.values import NOTHING, one_line, prose

# Characters that need no backticks around them.
PLAIN_IN_LIST = "._-/*:@+"
PLAIN_IN_PHRASE = " ._-/:,%=<>'"

Value = str | float | tuple[str, ...]
Fields = dict[str, Value | None]  # those that are empty are not written


def parse(text: str) -> Reading:
    return Reader(text).read()


def render(plan: Plan) -> str:
    parts = [_heading("#", plan.title), _escaped(plan.body, in_entry=False)]
    if plan.criteria:
        parts += ["## Criteria", *map(_criterion, plan.criteria)]
    if plan.examples:  # before the tasks, so that one which is appended to the file is a task
        parts += [f"## {grammar.EXAMPLES_SECTION}", *map(_example, plan.examples)]
    if plan.tasks or plan.examples or not plan.criteria:
        parts += ["## Tasks", *map(_task, plan.tasks)]
    return "\n\n".join(filter(None, parts)) + "\n"


def render_task(task: Task) -> str:
    """One task, to be appended to a plan's text."""
    return _task(task) + "\n"


def _task(task: Task) -> str:
    fields: Fields = {
        "files": task.files,
        "after": task.after,
        **_check_fields(task.check),
        "covers": task.covers,
        "rewrites": task.rewrites,
        "forbid": task.forbid,
        "group": task.group,
        "size": None if task.size == 1 else task.size,
        "agent": task.agent,
        "mode": task.mode,
        "web": task.web,
        "milestone": task.milestone,
        "ui": task.ui,
        "done": task.claimed_done,
    }
    return _entry(task, fields)


def _criterion(criterion: Criterion) -> str:
    fields = _check_fields(criterion.check)
    if criterion.final:
        fields["when"] = "final"
    return _entry(criterion, fields)


def _example(example: Example) -> str:
    fields = _check_fields(example.check) | {"hidden": None, "after": example.after}
    return _entry(example, fields)


def _check_fields(check: Check | None) -> Fields:
    if not check:
        return {}
    return {
        "check": check.command,
        "expect": check.expect,
        "timeout": check.timeout,
        "exclusive": check.exclusive,
        "except": check.excepted,
        "hidden": check.hidden,
    }


def _entry(entry: Criterion | Task | Example, fields: Fields) -> str:
    lines = [_heading("###", f"{entry.id}: {entry.title}")]
    lines += [_field(name, value) for name, value in fields.items() if value]
    if body := _escaped(entry.body, in_entry=True):
        lines += ["", body]
    return "\n".join(lines)


def _heading(marks: str, text: str) -> str:
    """A title that ends in ` #` gets closing marks, which the reader takes off in its place."""
    line = f"{marks} {one_line(text)}".rstrip()
    if heading(line).text == one_line(text):
        return line
    return f"{line} {marks}"


def _field(name: str, value: Value) -> str:
    if name == "check":
        return _command_field(prose(value))
    return f"- {name}: {_value(name, value)}"


def _command_field(command: str) -> str:
    if "\n" not in command:
        return f"- check: {code_span(command)}"
    fence = backticks(command, 3)
    lines = ["- check:"]
    for line in [f"{fence}sh", *command.split("\n"), fence]:
        lines.append(f"  {line}" if line else "")
    return "\n".join(lines)


def _value(name: str, value: Value) -> str:
    if isinstance(value, tuple):
        return ", ".join(_quoted_unless_plain(item, PLAIN_IN_LIST) for item in value)
    if isinstance(value, str):
        return _quoted_unless_plain(one_line(value), PLAIN_IN_PHRASE)
    if value is True:
        return "yes"
    digits = repr(value).removesuffix(".0")
    if name != "timeout" or "e" in digits:  # a bare number is seconds too, and only that may have an exponent
        return digits
    return f"{digits}s" if value % 60 else f"{value // 60:.0f}m"


def _quoted_unless_plain(text: str, plain: str) -> str:
    if text.lower() not in NOTHING and all(char.isalnum() or char in plain for char in text):
        return text
    return code_span(text.replace("\n", " ").replace("\r", " "))


def _escaped(body: str, *, in_entry: bool) -> str:
    """The body with a backslash before each line that would be read as something other than text."""
    lines = prose(body).split("\n")
    kinds, unclosed = classify(lines)
    escaped = []
    follows_fields = in_entry
    previous = ""
    for index, line in enumerate(lines):
        needs_escape = False
        if unclosed is not None and index >= unclosed:  # the opener is escaped, so all that follows is text
            needs_escape = grammar.is_escapable(line)
        elif kinds[index] == "text" and line.strip():
            needs_escape = _is_markup(line, previous, in_entry) or (follows_fields and _could_be_field(line))
            follows_fields = False
        escaped.append(f"\\{line}" if needs_escape else line)
        previous = line
    return "\n".join(escaped)


def _could_be_field(line: str) -> bool:
    field = grammar.field(line)
    return field is not None and (field.bulleted or field.name in FIELD_NAMES)


def _is_markup(line: str, previous: str, in_entry: bool) -> bool:
    if line.startswith("\\"):
        return grammar.is_escapable(line)
    level, text = heading(line)
    if level:
        ends_body = level <= 3 if in_entry else bool(grammar.section(text))
        return ends_body or grammar.is_usual_entry(text)
    if field := grammar.field(line):
        return grammar.is_meant_as_field(field)
    return is_underline(line) and bool(grammar.section(previous))
