"""What the user asked for, in words or in a file, read and checked before any goal is opened for it."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from goalward import agents
from goalward.errors import UserError
from goalward.plan.joining import with_criteria, without
from goalward.plan.model import Check, Criterion, Plan, Reading
from goalward.plan.validate import with_given
from goalward.plan.values import one_line, prose
from goalward.policy.records import HOST
from goalward.system import goals
from goalward.system.access import mask_for
from goalward.system.plan_files import read_plan, without_secrets
from goalward.system.projects import propose_checks
from goalward.system.repo import Repo
from goalward.system.settings import Settings
from goalward.text import shorten

MOST_NAMED = 10  # of the tasks that are left out: the goal's words are in every brief


class Wish(Struct, frozen=True):
    """A goal as the user gave it."""

    outline: Plan
    plan: Plan | None = None  # None: a planner has to write it
    source: str = ""
    digest: str = ""  # of what the source says
    typed: tuple[Criterion, ...] = ()  # with --check
    imported: bool = False


def read_wish(repo: Repo, settings: Settings, text: str | None, file: Path | None, checks: Sequence[str]) -> Wish:
    if text is not None and file:
        raise UserError("A goal is given either in words or as a plan file, not both.", "Leave one of them out.")
    commands = [prose(command).strip() for command in checks]
    if not all(commands):
        raise UserError("--check was given an empty command.", 'Name a command, as in --check "pytest -q".')
    mask = mask_for(repo.root, settings).text
    # Words are masked before a title is cut from them, which could leave half of a secret.
    reading = read_plan(file) if file else _words(mask(text or ""))
    if file and reading.errors:  # which the settings' criteria may mend
        require_valid(with_given(reading, settings.checks), file)
    plan, planned = without_secrets(_wanted(reading), mask), reading.format != "document"
    typed, digest = _as_criteria(commands, mask), goals.digest(repr(plan))
    given = typed + settings.checks
    has_own = any(item.check for items in (plan.criteria, plan.tasks) for item in items)
    if not given and not (has_own and reading.format == "goalward"):
        given = _as_criteria(propose_checks(repo.root), mask)
    plan = with_criteria(plan, given)
    require_agents(plan, settings)
    # Only commands that the user typed, or that the repository shows, may run before approval.
    trusted = {criterion.check for criterion in given}
    outline = Plan(plan.title, plan.body, tuple(c for c in plan.criteria if not planned or c.check in trusted))
    source = str(file.resolve()) if file else ""
    return Wish(outline, plan if planned else None, source, digest, typed, reading.format != "goalward")


def _words(text: str) -> Reading:
    words = prose(text)
    if not (title := next(filter(None, (one_line(line.lstrip("# ")) for line in words.split("\n"))), "")):
        raise UserError("The goal is empty.", 'Say what you want: goalward run "Add CSV export"')
    if re.fullmatch(r"\S+\.(md|txt|jsonl?|ya?ml)", words) and os.path.isfile(words):
        raise UserError(f"{words} is a file, not a goal in words.", f"To start from it: goalward run --plan {words}")
    title = shorten(title, 72)
    return Reading(Plan(title, "" if title == words else words), format="document")


def _wanted(reading: Reading) -> Plan:
    plan, unwanted = reading.plan, set(reading.unwanted)
    if not unwanted:
        return plan
    lines = [f"- {task.id}: {task.title}" for task in plan.tasks if task.id in unwanted]
    if len(lines) > MOST_NAMED:
        lines[MOST_NAMED:] = [f"- and {len(lines) - MOST_NAMED:,} more"]
    body = prose([plan.body, "", "Left out, since they were cancelled or put off:", *lines])
    return replace(plan, body=body, tasks=without(plan.tasks, unwanted))


def _as_criteria(commands: Sequence[str], mask: Callable[[str], str]) -> tuple[Criterion, ...]:
    return tuple(Criterion("AC-1", shorten(one_line(mask(each)), 80), check=Check(each)) for each in commands)


def require_valid(reading: Reading, file: Path) -> Reading:
    if errors := reading.errors:
        lines = [f"{file}:{error.line}: {error.message}" if error.line else error.message for error in errors[:20]]
        raise UserError("\n  ".join(["The plan has errors.", *lines]), f"Correct them: goalward plan check {file}")
    return reading


def require_agents(plan: Plan, settings: Settings) -> None:
    for name in {task.agent.partition(":")[0] for task in plan.tasks} - {"", HOST}:
        agents.require(name, settings)
