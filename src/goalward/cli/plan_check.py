"""`goalward plan check`."""

from pathlib import Path

import click
import msgspec
from msgspec.structs import asdict

from goalward.cli.common import json_option, print_json, say
from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.importers import read_plan
from goalward.plan.graph import Graph
from goalward.plan.model import Criterion, Example, Plan, Reading, Task
from goalward.plan.validate import with_given
from goalward.store.settings import Settings
from goalward.store.settings_file import load_settings
from goalward.text import count

MOST_SHOWN = 30


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@json_option
def check(file: Path, as_json: bool) -> int:
    """Say what is wrong with a plan file.

    FILE may be in any supported format. No agent is called, and no check is run.

    \b
    Example:
      goalward plan check specs/export/tasks.md
    """
    reading = with_given(read_plan(file), _settings().checks)
    if as_json:
        plan = reading.plan
        entries = {"criteria": list(map(_flat, plan.criteria)), "tasks": list(map(_flat, plan.tasks))}
        entries["examples"] = list(map(_flat, plan.examples))
        print_json({"title": plan.title, "format": reading.format, **entries, "problems": reading.problems})
    else:
        _show(file, reading)
    return 2 if reading.errors else 0


def _settings() -> Settings:
    try:
        root = Repo.find(Path.cwd()).root
    except UserError:  # a plan may be written before its repository
        root = Path.cwd()
    return load_settings(root)


def _flat(entry: Criterion | Task | Example) -> dict[str, object]:
    """Every field, with the check as its command and its options beside it."""
    options = msgspec.to_builtins(entry.check) if entry.check else {"command": None}
    return asdict(entry) | {"check": options.pop("command")} | dict(options)


def _show(file: Path, reading: Reading) -> None:
    for problem in reading.problems[:MOST_SHOWN]:
        place = f"{file}:{problem.line}" if problem.line else file
        say(f"{place}: {problem.severity}: {problem.message}", err=True)
    if len(reading.problems) > MOST_SHOWN:
        say(f"… and {len(reading.problems) - MOST_SHOWN:,} more, which --json lists", err=True)
    if reading.errors:
        say(f"✗ {count(len(reading.errors), 'error')} in {file}", err=True)
    elif reading.format == "document":
        say(f"{file} is a document without tasks. To have them planned: goalward plan new --from {file}")
    else:
        say(f"✓ {reading.plan.title} ({reading.format}): {_size(reading.plan)}")


def _size(plan: Plan) -> str:
    facts = [count(len(plan.criteria), "criterion", "criteria"), count(len(plan.tasks), "task")]
    claimed = sum(task.claimed_done for task in plan.tasks)
    if claimed:
        facts.append(f"{claimed:,} marked as done")
    if plan.tasks:
        facts.append(f"longest chain {len(Graph(plan.tasks).longest_chain()):,}")
    return ", ".join(facts)
