"""`goalward run`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from goalward.cli import COMMANDS
from goalward.cli.common import Count, Dollars, Duration, Percent, goal_option, json_option, require_posix
from goalward.errors import UserError

F = TypeVar("F", bound=Callable[..., Any])


def those_given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user gave. click passes the others as None, False or an empty tuple."""
    return {name: value for name, value in options.items() if value or isinstance(value, float)}


REVIEW_HELP = (
    "Choose how much is reviewed. thorough reviews each task by itself, and the whole work three times. "
    "standard reviews small tasks together, and the whole work once. fast reviews only the whole work. "
    "off reviews nothing. [default: standard]"
)


def planner_options(command: F) -> F:
    """Add the options that `run` and `plan new` share."""
    for option in (
        click.option(
            "--no-sandbox",
            is_flag=True,
            help="Let agents and checks run without a sandbox, able to change all that you can.",
        ),
        click.option("--review", type=click.Choice(["thorough", "standard", "fast", "off"]), help=REVIEW_HELP),
        click.option("--max", "tier", flag_value="max", help="Use the strongest models."),
        click.option("--fast", "tier", flag_value="fast", help="Use the quickest models."),
        click.option(
            "--agent",
            "agents",
            multiple=True,
            metavar="NAME[:MODEL[:EFFORT]]",
            help="Use this agent to build, and in any role that the settings leave open. Repeatable, best first.",
        ),
        click.option(
            "--check",
            "checks",
            multiple=True,
            metavar="COMMAND",
            help="Call the goal done only if this shell command passes. Repeatable.",
        ),
        json_option,
        goal_option,
    ):
        command = option(command)
    return command


@click.command()
@click.argument("text", required=False)
@click.option(
    "--plan", "file", type=click.Path(path_type=Path), help="Start from the plan in this file, in any supported format."
)
@click.option("--issue", "issues", multiple=True, metavar="N|URL", help="Make a goal of this GitHub issue. Repeatable.")
@click.option(
    "--label", "labels", multiple=True, metavar="NAME", help="Make a goal of each open GitHub issue with this label."
)
@click.option(
    "--all",
    "every",
    is_flag=True,
    help="Go on with every approved goal that is not done. They share -j and the limits.",
)
@planner_options
@click.option(
    "-j", "--jobs", type=Count(), help="Run at most this many builders at once. [default: from cores and memory]"
)
@click.option("-y", "--yes", is_flag=True, help="Approve the plan without asking.")
@click.option("--review-every", type=Count(), help="Review the work so far each time that N more tasks have landed.")
@click.option("--detach", is_flag=True, help="Go on in the background once the plan is approved.")
@click.option("--merge", is_flag=True, help="Merge the branch into yours when the goal is done.")
@click.option("--push", is_flag=True, help="Push the goal's branch when a github probe needs it.")
@click.option(
    "--node", "nodes", multiple=True, metavar="NAME", help="Build only on this machine of the fleet. Repeatable."
)
@click.option("--attempts", type=Count(), help="Give each task this many attempts. [default: 3]")
@click.option("--rounds", type=Count(), help="Allow this many rounds of planning, counting the first. [default: 20]")
@click.option(
    "--time",
    type=Duration(),
    help="Stop the goal once it has run this long, such as 90m or 8h. A bare number is seconds.",
)
@click.option("--cost", type=Dollars(), help="Start no more agents once the goal has cost this many US dollars.")
@click.option("--tokens", type=Count(), help="Start no more agents once the goal has used this many tokens.")
@click.option("--reserve", type=Percent(), help="Leave this share of each subscription unused, such as 20%.")
@click.option("--agent-timeout", type=Duration(), help="End an agent call that takes longer than this. [default: 60m]")
@click.option("--check-timeout", type=Duration(), help="Fail a check that takes longer than this. [default: 30m]")
@click.option("--background", is_flag=True, hidden=True)
@click.option("--night", hidden=True)
def run(
    text: str | None,
    file: Path | None,
    name: str | None,
    checks: tuple[str, ...],
    as_json: bool,
    detach: bool,
    issues: tuple[str, ...],
    labels: tuple[str, ...],
    every: bool,
    background: bool,
    night: str | None,
    **flags: Any,
) -> int:
    """Have agents plan a goal and, once you approve, build it.

    TEXT is the goal in your own words, in quotes. Without it, the latest goal goes on from where it stopped.
    The work lands on the branch goalward/NAME, and -g gives a new goal its NAME.

    \b
    Examples:
      goalward run "Add CSV export" --check "pytest -q"
      goalward run --plan tasks.md -j 6 --yes --detach
      goalward run --label ready --check "pytest -q"
      goalward run --all -j 6 --cost 40 --detach
      goalward run
    """
    require_posix()
    if text and text.lower() in COMMANDS and not name:
        raise UserError(f"{text} is a command, not a goal in words.", f"Leave out `run`: goalward {text.lower()}")
    from goalward.cli.terminal import Terminal
    from goalward.commands.run import RunRequest, run_goal, run_in_background

    terminal = Terminal(as_json)
    request = RunRequest(name, text, file, checks, those_given(flags), detach=detach)
    if background and not night:
        return run_in_background(name, terminal)
    if issues or labels:
        if every:
            raise UserError("--all only goes on with goals that exist.", "To start from issues, leave it out.")
        from goalward.commands.run_issues import run_issues

        return run_issues(request, issues, labels, terminal)
    if not every and (request.is_new or name or checks):
        return run_goal(request, terminal)

    from goalward.commands import run_all  # here, to keep the start of a new goal quick

    if night:
        return run_all.run_night_in_background(night, terminal)
    if every:
        return run_all.run_all(request, terminal)
    return run_all.go_on(request, terminal)
