"""What commands share. A command returns its exit status; None is 0."""

import sys
from typing import TYPE_CHECKING

import click

from goalward.errors import UserError
from goalward.system.encoding import encode
from goalward.text import printable
from goalward.views.style import paint

if TYPE_CHECKING:
    from goalward.system.goals import Goal

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
goal_option = click.option("-g", "--goal", "name", metavar="NAME", help="Which goal. [default: the latest]")


def print_json(value: object) -> None:
    click.echo(encode(value))


def say(text: str = "", *, err: bool = False) -> None:
    """Print text that may hold words from agents or checks."""
    text = printable(text)
    click.echo(paint(text) if (sys.stderr if err else sys.stdout).isatty() else text, err=err)


def say_next(goal: "Goal", what: str, as_json: bool, then: str = "", **more: object) -> None:
    """End a command that changed a goal: what happened, and the next command."""
    from goalward.views.merged import unless_merged
    from goalward.views.steps import aimed

    standing = unless_merged(goal, goal.standing())
    command = aimed(goal, then or standing.next)
    if as_json:
        return print_json({"goal": goal.name, "state": standing.state, "message": what, "next": command} | more)
    return say(f"{what}\n  Next: {command}")


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        from goalward.plan.values import parse_duration

        try:
            return parse_duration(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


def fail(error: UserError) -> int:
    say(f"✗ {error}", err=True)
    if "--json" in sys.argv:
        print_json({"error": error.cause, "fix": error.fix})
    return error.status
