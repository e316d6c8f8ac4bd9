"""What the user asked for, in words or in a file, read and checked before any goal is opened for it."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from goalward import agents
from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.importers import read_plan
from goalward.plan.joining import with_criteria, without
from goalward.plan.model import Check, Criterion, Plan, Reading
from goalward.plan.validate import with_given
from goalward.plan.values import one_line, prose
from goalward.policy.calls.by_hand import is_person
from goalward.policy.records import Issue
from goalward.projects import guess_checks
from goalward.projects.checks import Kind
from goalward.store.masking import mask_for
from goalward.store.plan_files import without_secrets
from goalward.store.settings import Settings
from goalward.system.digest import digest
from goalward.text import shorten

MOST_NAMED = 10  # of the tasks that are left out: the goal's words are in every brief
ERRORS_SHOWN = 20


class GoalInput(Struct, frozen=True):
    """A goal as the user gave it."""

    outline: Plan  # its words, and the criteria whose checks may run before approval
    plan: Plan | None = None  # None: a planner has to write it
    source: str = ""  # the file that it came from
    digest: str = ""  # of what that file says
    typed: tuple[Criterion, ...] = ()  # with --check
    imported: bool = False  # from another tool's format
    assumed_order: dict[str, tuple[str, ...]] = {}  # see `Reading`
    guesses: dict[str, Kind] = {}  # the detected criteria by id, which a planner may correct
    issues: tuple[Issue, ...] = ()
    name: str = ""  # what to name the goal after, if not its title


def read_goal_input(
    repo: Repo, settings: Settings, text: str | None, file: Path | None, checks: Sequence[str]
) -> GoalInput:
    """Read the goal's words or its file, and add the criteria of `--check`, of the settings or of the project."""
    if text is not None and file:
        raise UserError("A goal is given either in words or as a plan file, not both.", "Leave one of them out.")
    mask = mask_for(repo.root, settings).text
    typed = typed_criteria(checks, mask)
    if file:
        reading = _read_file(file, settings)
    else:
        reading = _read_words(mask(text or ""))  # masked before a title is cut from them, which could halve a secret
    plan = without_secrets(_without_unwanted(reading), mask)
    fingerprint = digest(repr(plan))
    given = typed + settings.checks
    guessed = {} if given or _brings_own_checks(plan, reading) else guess_checks(repo.root)
    given += _as_criteria(list(guessed), mask)
    own = len(plan.criteria)
    plan = with_criteria(plan, given)
    require_agents(plan, settings)
    source = str(file.resolve()) if file else ""
    imported = reading.format != "goalward"
    guesses = {each.id: guessed[each.check.command] for each in plan.criteria[own:] if guessed and each.check}
    if reading.format == "document":
        outline = Plan(plan.title, plan.body, plan.criteria)
        return GoalInput(outline, None, source, fingerprint, typed, imported, guesses=guesses)
    return GoalInput(_outline(plan, given), plan, source, fingerprint, typed, imported, reading.assumed_order, guesses)


def typed_criteria(checks: Sequence[str], mask: Callable[[str], str]) -> tuple[Criterion, ...]:
    """A criterion for each `--check`."""
    commands = [prose(command).strip() for command in checks]
    if not all(commands):
        raise UserError("--check was given an empty command.", 'Name a command, as in --check "pytest -q".')
    return _as_criteria(commands, mask)


def _as_criteria(commands: Sequence[str], mask: Callable[[str], str]) -> tuple[Criterion, ...]:
    """A criterion for each command. They get ids of their own when they join a plan."""
    return tuple(Criterion("AC-1", shorten(one_line(mask(each)), 80), check=Check(each)) for each in commands)


def _read_file(file: Path, settings: Settings) -> Reading:
    reading = read_plan(file)
    if reading.errors:  # which the settings' criteria may mend
        require_valid(with_given(reading, settings.checks), file)
    return reading


def _read_words(text: str) -> Reading:
    """A goal whose title is its first line."""
    words = prose(text)
    lines = (one_line(line.lstrip("# ")) for line in words.split("\n"))
    title = shorten(next(filter(None, lines), ""), 72)
    if not title:
        raise UserError("The goal is empty.", 'Say what you want: goalward run "Add CSV export"')
    if re.fullmatch(r"\S+\.(md|txt|jsonl?|ya?ml)", words) and os.path.isfile(words):
        raise UserError(f"{words} is a file, not a goal in words.", f"To start from it: goalward run --plan {words}")
    body = "" if title == words else words
    return Reading(Plan(title, body), format="document")


def _without_unwanted(reading: Reading) -> Plan:
    """The plan without the tasks that its file marks as cancelled or put off. Its words name them instead."""
    plan = reading.plan
    unwanted = set(reading.unwanted)
    if not unwanted:
        return plan
    lines = [f"- {task.id}: {task.title}" for task in plan.tasks if task.id in unwanted]
    if len(lines) > MOST_NAMED:
        lines[MOST_NAMED:] = [f"- and {len(lines) - MOST_NAMED:,} more"]
    body = prose([plan.body, "", "Left out, since they were cancelled or put off:", *lines])
    return replace(plan, body=body, tasks=without(plan.tasks, unwanted))


def _brings_own_checks(plan: Plan, reading: Reading) -> bool:
    has_check = any(criterion.check for criterion in plan.criteria) or any(task.check for task in plan.tasks)
    return has_check and reading.format == "goalward"


def _outline(plan: Plan, given: Sequence[Criterion]) -> Plan:
    """Only commands that the user typed, or that the repository shows, may run before approval."""
    trusted = {criterion.check for criterion in given}
    return Plan(plan.title, plan.body, tuple(criterion for criterion in plan.criteria if criterion.check in trusted))


def require_valid(reading: Reading, file: Path) -> Reading:
    """Refuse a plan that has errors."""
    if not reading.errors:
        return reading
    lines = ["The plan has errors."]
    for error in reading.errors[:ERRORS_SHOWN]:
        place = f"{file}:{error.line}: " if error.line else ""
        lines.append(place + error.message)
    raise UserError("\n  ".join(lines), f"Correct the file, and test it with: goalward plan check {file}")


def require_agents(plan: Plan, settings: Settings) -> None:
    """Refuse a plan whose tasks name an agent that is not there."""
    named = {task.agent.partition(":")[0] for task in plan.tasks}
    for name in named:
        if name and not is_person(name):
            agents.require(name, settings)
