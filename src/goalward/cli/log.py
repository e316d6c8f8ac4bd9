"""`goalward log`."""

import sys
import time
from collections.abc import Iterable
from functools import partial
from itertools import chain

import click

from goalward.cli.common import goal_option, json_option, print_json
from goalward.errors import UserError
from goalward.system.encoding import encode
from goalward.system.goals import Goal
from goalward.text import printable
from goalward.views import story
from goalward.views.figures import mask_of
from goalward.views.log import Log
from goalward.views.style import paint, time_of_day

POLL = 0.2


@click.command()
@click.argument("task", required=False)
@click.option("-f", "--follow", is_flag=True, help="Go on printing until the task or the run ends.")
@click.option("--raw", is_flag=True, help="The output of the task's agents and checks, as they wrote it.")
@click.option("--events", is_flag=True, help="The audit trail: every event in the goal's journal.")
@goal_option
@json_option
def log(task: str | None, follow: bool, raw: bool, events: bool, name: str | None, as_json: bool) -> None:
    """Show the story of the goal or, for a TASK, each attempt: prompt, tool calls, reply and checks.

    In place of a task you can name a criterion, a role (plan, review, judge) or one call.

    \b
    Examples:
      goalward log
      goalward log T3 --follow
    """
    if as_json and (follow or raw):
        raise UserError("--json prints one object, so it goes with neither --follow nor --raw.", "Leave one out.")
    if events and (task or raw):
        raise UserError("--events is about the whole goal.", "Use it without a task and without --raw.")
    if raw and not task:
        raise UserError("--raw needs a task.", "For example: goalward log T1 --raw")
    goal = Goal.find(name)
    pause = partial(_while_running, goal) if follow else None
    if task and as_json:
        _write(chain(Log(goal, task).json(), [b"\n"]), follow)
    elif task and raw and not sys.stdout.isatty():
        _write((line + b"\n" for line in Log(goal, task, pause).raw()), follow)
    elif task and raw:
        _show((printable(line.decode(errors="replace")) for line in Log(goal, task, pause).raw()), follow)
    elif task:
        _show(Log(goal, task, pause).lines(), follow, f"Nothing has been done for {task} yet.")
    elif events and as_json:
        rows = [{"number": number, "at": at, "event": event} for number, at, event in story.events(goal)]
        click.echo(mask_of(goal).data(encode({"goal": goal.name, "events": rows})))
    elif events:
        _show(story.audit_trail(goal, pause), follow)
    elif as_json:
        print_json({"goal": goal.name, "entries": [{"at": at, "text": text} for at, text in story.story(goal)]})
    else:
        lines = (f"{time_of_day(at)} {text}" for at, text in story.story(goal, pause))
        _show(lines, follow, "Nothing has happened yet.")


def _while_running(goal: Goal) -> bool:
    if running := goal.running():
        time.sleep(POLL)
    return running


def _show(lines: Iterable[str], follow: bool, otherwise: str = "") -> None:
    rest = iter(lines)
    lines = chain([next(rest, otherwise).lstrip("\n")], rest)
    lines = map(paint, lines) if sys.stdout.isatty() else lines
    _write((f"{line}\n".encode(sys.stdout.encoding, "replace") for line in lines), follow)


def _write(pieces: Iterable[bytes], follow: bool) -> None:
    for piece in pieces:
        sys.stdout.buffer.write(piece)
        if follow:
            sys.stdout.buffer.flush()
    sys.stdout.buffer.flush()
