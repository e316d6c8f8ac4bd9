"""`doctor` and `update`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from goalward.cli.common import json_option, print_json, require_posix, say

if TYPE_CHECKING:
    from goalward.commands.diagnosis import Diagnosis

MARKS = {"ok": "✓", "warning": "!", "problem": "✗"}


@click.command()
@click.option("--live", is_flag=True, help="Test each agent with a real call. This uses a few tokens.")
@json_option
def doctor(live: bool, as_json: bool) -> int:
    """Check that a goal can run here, and say what to fix.

    It starts the set-up and the checks in a sandboxed copy, and changes nothing of yours.
    It exits 1 if it finds a problem (✗). A warning (!) stops no run.

    \b
    Example:
      goalward doctor --live
    """
    require_posix()
    from goalward.commands.doctor import examine

    found = examine(Path.cwd(), live)
    if as_json:
        print_json({"ready": not _has_problem(found), "notes": found})
    else:
        for diagnosis in found:
            _show(diagnosis)
    return int(_has_problem(found))


@click.command()
@click.argument("names", metavar="[AGENT]...", nargs=-1)
@json_option
def update(names: tuple[str, ...], as_json: bool) -> int:
    """Update the agent CLIs, each with its own updater.

    With no AGENT, it updates all that are installed. It skips a CLI that is in use.
    It also brings the files of `goalward install` up to date.

    \b
    Example:
      goalward update claude codex
    """
    require_posix()
    from goalward.commands.update import update_all

    if as_json:
        results = update_all(Path.cwd(), names, report=lambda _: None)
        print_json({"notes": results})
    else:
        results = update_all(Path.cwd(), names, report=_show)
    return int(_has_problem(results))


def _show(diagnosis: "Diagnosis") -> None:
    say(f"{MARKS[diagnosis.state]} {diagnosis.subject:<9} {diagnosis.text}")
    if diagnosis.fix:
        say(f"{'':12}{diagnosis.fix}")


def _has_problem(found: "list[Diagnosis]") -> bool:
    return any(diagnosis.state == "problem" for diagnosis in found)
