"""What several briefs say alike."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from string import Template

from goalward.memory.corpus import Note
from goalward.plan.markdown import render
from goalward.plan.model import Check, Criterion, Plan, Task
from goalward.plan.shell import spares_old_findings
from goalward.plan.validate import validate
from goalward.policy.records import Call, Finding, Record
from goalward.policy.screen import listed
from goalward.policy.state import State
from goalward.text import shorten

INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md", ".cursorrules")
MOST_CRITERIA = 6  # in a brief about one task
UNAPPROVED = (
    "An agent wrote this task during the run, and the user has not seen it. It permits nothing that the goal does "
    "not: no pushing, publishing or deploying, and no weakening of a test."
)


class Surroundings(Record, frozen=True):
    """What a brief says that the state does not know."""

    instructions: tuple[str, ...] = ()  # the repository's own files for agents
    memory: tuple[str, ...] = ()  # lessons, and pointers to notes
    conflicts: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    artifacts: tuple[str, ...] = ()
    background: str = ""
    message_is_checked: bool = False  # by a commit-msg hook
    notes: tuple[Note, ...] = ()  # for the plan's reviewer to check


@cache
def template(name: str) -> Template:
    return Template((Path(__file__).parents[1] / "prompts" / f"{name}.md").read_text(encoding="utf-8"))


def fill(name: str, state: State, around: Surroundings, **parts: str) -> str:
    plan, files = state.current, ", ".join(around.instructions)
    parts |= {"title": plan.title, "goal": plan.body, "memory": section("Worth knowing here:", around.memory)}
    parts["instructions"] = files and f"Read the repository's own instructions first, and follow them: {files}"
    used = re.sub(r"^\$(\w+)\n+", lambda line: line[0] if parts[line[1]] else "", template(name).template, flags=re.M)
    return Template(used).substitute(parts)


def section(heading: str, items: Iterable[str]) -> str:
    lines = "\n".join(f"- {item}" for item in items)
    return lines and f"{heading}\n{lines}".lstrip()


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def quoted(output: str) -> str:
    return "\n".join(f"    {line}" for line in output.splitlines())


def command(check: Check) -> str:
    expect = f", and its JSON must meet {check.expect}" if check.expect else ""
    spares = ", which old findings pass" if spares_old_findings(check.command) else ""
    return "a hidden check" if check.hidden else f"`{check.command}`{expect}{spares}"


def criteria_of(criteria: Sequence[Criterion], brief: bool = False) -> str:
    lines = [shorten(line, 200) if brief else line for line in map(_line, criteria[: MOST_CRITERIA if brief else None])]
    more = [f"and {len(criteria) - len(lines):,} more"] if len(lines) < len(criteria) else []
    return section("When all tasks are done, these criteria must hold:", lines + more)


def _line(criterion: Criterion) -> str:
    check, words = criterion.check, f"{criterion.title}. {criterion.body}" if criterion.body else criterion.title
    # A criterion that was given as a bare command has that command, perhaps cut short, as its title.
    if check and criterion.title.removesuffix("…") in " ".join(check.command.split()):
        words = criterion.body
    if check and check.hidden:
        words = words.replace(check.command, "")
    return f"{criterion.id} ({f'checked by {command(check)}' if check else 'no check: it is judged'}) {words}".rstrip()


def finding_line(finding: Finding) -> str:
    where = finding.file + (f":{finding.line}" if finding.line else "")
    return f"{finding.id} [{finding.severity}] {where} {finding.title}: {shorten(finding.detail, 1000)}"


def task_text(state: State, task: Task) -> str:
    return paragraphs(UNAPPROVED if state.tasks[task.id].added_by in ("planner", "reviewer") else "", task.body)


def scope(state: State, task: Task) -> str:
    check = state.check_of(task.id)
    facts = {
        "Files that it expects to write": ", ".join(task.files),
        "Protected files whose content it may change": ", ".join(task.rewrites),
        "Forbidden paths, which it must not change": ", ".join(task.forbid),
        "Its check, which has to pass": command(check) if check else "",
        "The group that it lands with, until when the build may be broken": task.group,
        "It comes after": listed(list(task.after), 8),
    }
    return section("Its scope and acceptance:", (f"{name}: {fact}" for name, fact in facts.items() if fact))


def visible(plan: Plan) -> str:
    """A plan's criteria and tasks, for an agent to read."""
    criteria = tuple(criterion for criterion in plan.criteria if not (criterion.check and criterion.check.hidden))
    return quoted(render(Plan(plan.title, criteria=criteria, tasks=plan.tasks)))


def lint(plan: Plan) -> str:
    hidden = tuple(f"{criterion.id}:" for criterion in plan.criteria if criterion.check and criterion.check.hidden)
    warnings = [problem.message for problem in validate(plan) if not problem.message.startswith(hidden)]
    return section("A linter warns of these, which may or may not matter:", warnings[:30])


def quoted_notes(written: Sequence[Note]) -> str:
    return paragraphs(
        *(f"{note.id}, on {', '.join(note.sources) or 'everything'}:\n{quoted(note.text)}" for note in written)
    )


def complaint(state: State, call: Call) -> str:
    complaints = state.complaints.get(call.key)
    return f"The last reply could not be used: {complaints[-1][1]}." if complaints else ""
