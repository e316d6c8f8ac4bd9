"""What commands share: options, finding the goal, and printing. A command returns its exit status; None is 0."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from goalward.errors import UserError
from goalward.hints import errors_name_goal
from goalward.store.encoding import encode
from goalward.system.locks import require_posix as require_posix
from goalward.text import printable
from goalward.views.style import paint

if TYPE_CHECKING:
    from goalward.store.goals import Goal


def _name_goal_in_errors(context: click.Context, _: click.Parameter, name: str | None) -> str | None:
    if name:
        context.with_resource(errors_name_goal(name))
    return name


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
goal_option = click.option(
    "-g",
    "--goal",
    "name",
    metavar="NAME",
    callback=_name_goal_in_errors,
    help="Use the goal with this name. Without it, a command that only reads uses the latest goal.",
)


def goals_at_work(name: str | None, every: bool) -> list["Goal"]:
    """The named goal, or those of the only run that is at work, or `every` one that is."""
    from goalward.commands import which_goal

    goals = which_goal.goals_at_work(name, every)
    if len(goals) == 1:
        _named_in_errors(goals[0])
    return goals


def unfinished_goal(name: str | None) -> "Goal":
    """The named goal, or the only one that is not done."""
    from goalward.commands import which_goal

    return _named_in_errors(which_goal.unfinished_goal(name))


def _named_in_errors(goal: "Goal") -> "Goal":
    from goalward.store.goal_folders import names

    if len(names(goal.repo)) > 1:
        click.get_current_context().with_resource(errors_name_goal(goal.name))
    return goal


def print_json(value: object) -> None:
    click.echo(encode(value))


def say(text: str = "", *, err: bool = False) -> None:
    """Print text that may hold words from agents or checks."""
    text = printable(text)
    stream = sys.stderr if err else sys.stdout
    if stream.isatty():
        text = paint(text)
    click.echo(text, err=err)


def show(as_json: bool, data: object, text: str) -> None:
    """Print a command's result: the data with `--json`, and otherwise the text."""
    if as_json:
        print_json(data)
    else:
        say(text)


def say_next(goal: "Goal", what: str, as_json: bool, then: str = "", **more: object) -> None:
    """End a command that changed a goal: say what happened, and the next command."""
    from goalward.views.merged import unless_merged
    from goalward.views.steps import aimed

    standing = unless_merged(goal, goal.standing())
    command = aimed(goal, then or standing.next)
    data = {"goal": goal.name, "state": standing.state, "message": what, "next": command, **more}
    show(as_json, data, f"{what}\n  Next: {command}")


class Count(click.ParamType[int]):
    """A whole number that is at least `least`."""

    name = "n"

    def __init__(self, least: int = 1) -> None:
        self.least = least

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> int:
        with suppress(ValueError):
            number = int(str(value))
            if number >= self.least:
                return number
        raise click.BadParameter(f"{value!r} is not a whole number of {self.least} or more", ctx, param)


class Dollars(click.ParamType[float]):
    """An amount of money above nothing."""

    name = "dollars"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        with suppress(ValueError):
            dollars = float(str(value))
            if dollars > 0:
                return dollars
        raise click.BadParameter(f"{value!r} is not a plain number above 0, such as 40 or 2.50", ctx, param)


class Duration(click.ParamType[float]):
    """A length of time, such as 90s or 8h, in seconds."""

    name = "duration"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        from goalward.plan.values import parse_duration

        try:
            return parse_duration(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


class Percent(click.ParamType[float]):
    """A share below the whole, such as 20% or 20."""

    name = "percent"

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip()
        with suppress(ValueError):
            percent = float(text.removesuffix("%"))
            could_be_a_fraction = 0 < percent < 1 and not text.endswith("%")
            if 0 <= percent < 100 and not could_be_a_fraction:
                return percent
        raise click.BadParameter(f"{text!r} is not a share from 0% to 99%, such as 20%", ctx, param)


def fail(error: UserError) -> int:
    """Print an error, and return the exit status that goes with it."""
    say(f"✗ {error}", err=True)
    if "--json" in sys.argv:
        print_json({"error": error.cause, "fix": error.fix})
    return error.status
