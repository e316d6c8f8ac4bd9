"""The examples in a planner's reply. They are optional, so one that cannot be used is left out without a word."""

from msgspec.structs import replace

from goalward.plan.fields import example_from_fields
from goalward.plan.github import asks_github
from goalward.plan.model import Example, Plan
from goalward.plan.shell import cannot_fail

MOST_EXAMPLES = 12


def with_examples(plan: Plan, listed: object) -> Plan:
    """The plan with the usable examples among `listed`, as EX-1, EX-2 and so on. With none, it keeps its own."""
    if not isinstance(listed, list):
        return plan
    commands = {entry.check.command for entry in plan.entries if entry.check}  # which builders can read
    tasks = {task.id.casefold(): task.id for task in plan.tasks}
    examples: list[Example] = []
    for fields in listed:
        example = _read(fields, f"EX-{len(examples) + 1}")
        if not example or example.check.command in commands or not _could_show_something(example):
            continue
        commands.add(example.check.command)
        after = tuple(tasks[name.casefold()] for name in example.after if name.casefold() in tasks)
        examples.append(replace(example, after=after))
    return replace(plan, examples=tuple(examples[:MOST_EXAMPLES]) or plan.examples)


def _read(fields: object, name: str) -> Example | None:
    if not isinstance(fields, dict):
        return None
    try:
        return example_from_fields(fields | {"id": name}, lenient=True)
    except ValueError:
        return None


def _could_show_something(example: Example) -> bool:
    check = example.check
    if asks_github(check.command):
        return False
    return bool(check.expect) or not cannot_fail(check.command)
