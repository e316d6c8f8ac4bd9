"""`goalward log`."""

import sys
import time
from collections.abc import Iterable
from functools import partial
from itertools import chain

import click

from goalward.cli.common import goal_option, json_option, print_json
from goalward.errors import UserError
from goalward.store.encoding import encode
from goalward.store.goals import Goal
from goalward.text import printable
from goalward.views import journal_lines
from goalward.views.log import Log
from goalward.views.steps import aimed_view
from goalward.views.style import paint, time_of_day

POLL = 0.2


@click.command()
@click.argument("task", required=False)
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the task or the run ends.")
@click.option("--raw", is_flag=True, help="Print the output of the task's agents and checks as they wrote it.")
@click.option("--events", is_flag=True, help="Print every event in the goal's journal.")
@goal_option
@json_option
def log(task: str | None, follow: bool, raw: bool, events: bool, name: str | None, as_json: bool) -> None:
    """Show what has happened in a goal, or in one of its tasks.

    For a TASK, it shows each attempt's prompt, tool calls, reply and checks.
    In place of a task you can name a criterion, a role (plan, review, judge) or one agent call.

    \b
    Examples:
      goalward log
      goalward log T3 --follow
    """
    _refuse_clashing_options(task, follow, raw, events, as_json)
    goal = Goal.find(name)
    if as_json:
        _print_as_json(goal, task, events)
        return
    pause = partial(_wait_while_running, goal) if follow else None
    if task and raw:
        _show_raw(Log(goal, task, pause), follow)
    elif task:
        _show(Log(goal, task, pause).lines(), follow, f"Nothing has been done for {task} yet.")
    elif events:
        _show(journal_lines.audit_trail(goal, pause), follow)
    else:
        lines = (f"{time_of_day(at)} {aimed_view(goal, text)}" for at, text in journal_lines.narrated(goal, pause))
        _show(lines, follow, "Nothing has happened yet.")


def _refuse_clashing_options(task: str | None, follow: bool, raw: bool, events: bool, as_json: bool) -> None:
    if as_json and (follow or raw):
        raise UserError("--json cannot be used with --follow or --raw.", "Leave one out.")
    if events and (task or raw):
        raise UserError("--events is about the whole goal.", "Use it without a task and without --raw.")
    if raw and not task:
        raise UserError("--raw needs a task.", "For example: goalward log T1 --raw")


def _print_as_json(goal: Goal, task: str | None, events: bool) -> None:
    if task:
        _write(chain(Log(goal, task).json(), [b"\n"]), follow=False)
    elif events:
        rows = [{"number": number, "at": at, "event": event} for number, at, event in journal_lines.events(goal)]
        click.echo(goal.mask.data(encode({"goal": goal.name, "events": rows})))
    else:
        print_json(
            {"goal": goal.name, "entries": [{"at": at, "text": text} for at, text in journal_lines.narrated(goal)]}
        )


def _wait_while_running(goal: Goal) -> bool:
    """Wait a moment for more to print. Returns False once the run has ended."""
    if not goal.running():
        return False
    time.sleep(POLL)
    return True


def _show_raw(log: Log, follow: bool) -> None:
    """Print output as it was written, except for what a terminal would obey."""
    if sys.stdout.isatty():
        _show((printable(line.decode(errors="replace")) for line in log.raw()), follow)
    else:
        _write((line + b"\n" for line in log.raw()), follow)


def _show(lines: Iterable[str], follow: bool, if_there_are_none: str = "") -> None:
    rest = iter(lines)
    first = next(rest, if_there_are_none).lstrip("\n")
    lines = chain([first], rest)
    if sys.stdout.isatty():
        lines = map(paint, lines)
    _write((f"{line}\n".encode(sys.stdout.encoding, "replace") for line in lines), follow)


def _write(pieces: Iterable[bytes], follow: bool) -> None:
    for piece in pieces:
        sys.stdout.buffer.write(piece)
        if follow:
            sys.stdout.buffer.flush()
    sys.stdout.buffer.flush()
