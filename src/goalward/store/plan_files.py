"""Reads the text of a plan file, and masks a plan for the journal."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from goalward.errors import UserError
from goalward.plan.model import Plan

MOST_BYTES = 20_000_000


def read_plan_text(path: Path) -> str:
    """Raises UserError for a file that is missing, empty, too large or not UTF-8 text."""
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


def without_secrets(plan: Plan, mask: Callable[[str], str]) -> Plan:
    """The plan with its words masked, since they end up in commits and reports. Its checks have to run as typed."""
    criteria = tuple(replace(each, title=mask(each.title), body=mask(each.body)) for each in plan.criteria)
    tasks = tuple(replace(each, title=mask(each.title), body=mask(each.body)) for each in plan.tasks)
    examples = tuple(replace(each, title=mask(each.title), body=mask(each.body)) for each in plan.examples)
    return Plan(mask(plan.title), mask(plan.body), criteria, tasks, examples)
