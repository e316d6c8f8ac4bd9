"""A plan's criteria, tasks and examples, each as it is shown for approval."""

from collections.abc import Iterator, Sequence

from goalward.plan.model import Check, Criterion, Example, Plan, Task
from goalward.policy.state import State
from goalward.text import duration
from goalward.views.style import brief, listed, shell, verbatim

Entry = Criterion | Task | Example
INDENT = " " * 6


def _field(name: str, values: Sequence[str]) -> Iterator[str]:
    if any(values):
        yield f"{INDENT}{name}: {verbatim(', '.join(values))}"


def check_lines(check: Check | None) -> Iterator[str]:
    if check:
        yield shell(check.command, INDENT)
        yield from _field("expect", [check.expect])
        yield from _field("except", check.excepted)


def heading(item: Entry, notes: list[str]) -> str:
    """An item's id and title, followed in brackets by the notes on it and on its check."""
    check = item.check or Check("")
    line = f"  {item.id:<3}"
    # A check from the settings or from --check has its command for a title.
    if brief(item.title, 60) != brief(check.command, 60):
        line += f" {brief(item.title)}"
    line = line.rstrip()
    said = "; ".join(notes + _check_notes(check))
    if said:
        line += f"  ({brief(said, 300)})"
    return line


def _check_notes(check: Check) -> list[str]:
    notes = []
    if check.hidden:
        notes.append("hidden from agents")
    if check.exclusive:
        notes.append("exclusive")
    if check.timeout:
        notes.append(f"timeout {duration(check.timeout)}")
    return notes


def criterion_lines(criterion: Criterion) -> Iterator[str]:
    notes = []
    if not criterion.check:
        notes.append("no check: judged by an agent")
    if criterion.final:
        notes.append("at milestones and at the end")
    yield heading(criterion, notes)
    yield from check_lines(criterion.check)


def example_lines(state: State, plan: Plan) -> Iterator[str]:
    """The examples are shown with review off too, since a later run may turn it on."""
    for example in plan.examples:
        notes = []
        if example.after:
            notes.append(f"after {listed(example.after)}")
        if state.rules.review == "off":
            notes.append("not run while review is off")
        yield heading(example, notes)
        yield from check_lines(example.check)


def consent_lines(task: Task) -> Iterator[str]:
    """The commands and permissions of a task, which are shown however long the plan is."""
    yield from check_lines(task.check)
    yield from _field("rewrites protected files", task.rewrites)
    yield from _field("forbid", task.forbid)
    if task.ui != "yes":
        yield from _field("no browser check", [task.ui])
    yield from _field("agent", [task.agent])
    if task.web:
        yield from _field("may use", ["web search"])


def task_lines(task: Task) -> Iterator[str]:
    notes = []
    if task.after:
        notes.append(f"after {listed(task.after)}")
    if task.group:
        notes.append(f"group {task.group}")
    if task.mode == "direct":
        notes.append("left to a person")
    elif task.mode:
        notes.append(task.mode)
    if task.claimed_done:
        notes.append("marked as done")
    if task.milestone:
        notes.append("milestone")
    yield heading(task, notes)
    yield from _field("files", [listed(task.files)])
    yield from consent_lines(task)
