"""`doctor` and `update`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from goalward.cli.common import json_option, print_json, say
from goalward.errors import UserError

if TYPE_CHECKING:
    from goalward.commands.doctor import Note
    from goalward.hosts.installing import Install

MARKS = {"ok": "✓", "warning": "!", "problem": "✗"}


def _stale_installs() -> "list[Install]":
    from goalward.hosts.installing import stale_installs
    from goalward.system.repo import Repo

    try:
        root = Repo.find(Path.cwd()).root
    except UserError:
        root = None
    return stale_installs(root)


def show(note: "Note") -> None:
    say(f"{MARKS[note.state]} {note.subject:<9} {note.text}")
    if note.fix:
        say(f"{'':12}{note.fix}")


@click.command()
@click.option("--live", is_flag=True, help="Have each agent really write a file. This uses a few tokens.")
@json_option
def doctor(live: bool, as_json: bool) -> int:
    """Check that a goal could run here, and say how to fix what would stop it.

    It changes nothing, and exits 1 if it finds a problem (✗). A warning (!) stops no run.

    \b
    Example:
      goalward doctor --live
    """
    from goalward.commands.doctor import Note, examine

    notes = examine(Path.cwd(), live)
    notes += [
        Note(one.host.name, "warning", f"the install in {one.folder} is stale", one.command)
        for one in _stale_installs()
    ]
    ready = all(note.state != "problem" for note in notes)
    if as_json:
        print_json({"ready": ready, "notes": notes})
    else:
        for note in notes:
            show(note)
    return 0 if ready else 1


@click.command()
@click.argument("names", metavar="[AGENT]...", nargs=-1)
@json_option
def update(names: tuple[str, ...], as_json: bool) -> int:
    """Run each agent CLI's own updater, except for a CLI that is in use, and refresh host installs.

    \b
    Example:
      goalward update claude codex
    """
    from goalward.commands import update as updating
    from goalward.commands.doctor import Note

    report = (lambda note: None) if as_json else show
    notes = updating.update(Path.cwd(), names, report)
    for install in _stale_installs():
        install.apply()
        notes.append(Note(install.host.name, "ok", f"refreshed the install in {install.folder}"))
        report(notes[-1])
    if as_json:
        print_json({"notes": notes})
    return 1 if any(note.state == "problem" for note in notes) else 0
