"""Reading a plan from a file, in whatever format it is."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from goalward.errors import UserError
from goalward.plan.grammar import likeness
from goalward.plan.markdown import parse
from goalward.plan.model import Plan, Reading
from goalward.plan.syntax import unfenced
from goalward.plan.values import one_line

MOST_BYTES = 20_000_000


def read_plan(path: Path | str) -> Reading:
    """The plan in a file. Text that is no plan has the format "document", and is the plan's body."""
    path = Path(path)
    original = _read_text(path)
    text = unfenced(original)
    if (like := likeness(text)) == "sure":
        reading = parse(text)
    else:
        from goalward.plan import formats

        imported = formats.read(text, lambda name: _beside(path, name))
        reading = imported or (parse(text) if like == "near" else formats.document(original))
    return reading if reading.plan.title else replace(reading, plan=replace(reading.plan, title=one_line(path.stem)))


def without_secrets(plan: Plan, mask: Callable[[str], str]) -> Plan:
    """For the journal, since a plan's words end up in commits and reports. Its checks have to run as typed."""
    criteria = tuple(replace(each, title=mask(each.title), body=mask(each.body)) for each in plan.criteria)
    tasks = tuple(replace(each, title=mask(each.title), body=mask(each.body)) for each in plan.tasks)
    return Plan(mask(plan.title), mask(plan.body), criteria, tasks)


def _beside(path: Path, name: str) -> str:
    """The text of a file that belongs to the plan and lies next to it, if there is one."""
    other = next((other for other in (path.with_name(name), path.with_name(name.lower())) if other.is_file()), None)
    return _read_text(other) if other and other.stat().st_size else ""


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read the plan {path}: {error.strerror}.", "Give the path of a plan file.") from None
    if len(data) > MOST_BYTES:
        raise UserError(f"{path} is over the limit of 20 MB for a plan.", "Split it into several goals.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path} is not UTF-8 text (line {line}).", "Save it as UTF-8.") from None
    if "\0" in text:
        raise UserError(f"{path} is binary, not UTF-8 text.", "Save the plan as UTF-8 text.")
    if not text.strip():
        raise UserError(f"{path} is empty.", 'Write a plan there, or draft one: goalward plan new "Your goal"')
    return text
