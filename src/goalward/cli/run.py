"""`goalward run`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from goalward.cli.common import Duration, Percent, goal_option, json_option, require_posix
from goalward.errors import UserError

F = TypeVar("F", bound=Callable[..., Any])
COUNT = click.IntRange(min=1)


def those_given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user gave. click passes the others as None, False or an empty tuple."""
    return {name: value for name, value in options.items() if value or isinstance(value, float)}


REVIEW_HELP = (
    "thorough: a reviewer for each task, and three at the end. standard: small tasks share a reviewer, and one closes. "
    "fast: one review at the end. [default: standard]"
)


def planner_options(command: F) -> F:
    """Add the options that `run` and `plan new` share."""
    for option in (
        click.option("--no-sandbox", is_flag=True, help="Consent to running agents and checks unconfined."),
        click.option("--review", type=click.Choice(["thorough", "standard", "fast", "off"]), help=REVIEW_HELP),
        click.option("--max", "tier", flag_value="max", help="Use the strongest models."),
        click.option("--fast", "tier", flag_value="fast", help="Use the quickest models."),
        click.option(
            "--agent", "agents", multiple=True, metavar="NAME[:MODEL[:EFFORT]]", help="In order of preference."
        ),
        click.option("--check", "checks", multiple=True, metavar="COMMAND", help="Has to pass at the end. Repeatable."),
        json_option,
        goal_option,
    ):
        command = option(command)
    return command


@click.command()
@click.argument("text", required=False)
@click.option("--plan", "file", type=click.Path(path_type=Path), help="Start from a plan in any supported format.")
@click.option("--issue", "issues", multiple=True, metavar="N|URL", help="Make a goal of a GitHub issue. Repeatable.")
@click.option("--label", "labels", multiple=True, metavar="NAME", help="The same for each open issue with this label.")
@click.option("--all", "every", is_flag=True, help="Go on with every approved goal, under one -j and one budget.")
@planner_options
@click.option("-j", "--jobs", type=COUNT, metavar="N", help="Builders at once. [default: from cores and memory]")
@click.option("-y", "--yes", is_flag=True, help="Approve the plan without asking.")
@click.option("--review-every", type=COUNT, metavar="N", help="Review a milestone every N landings, in any goal.")
@click.option("--detach", is_flag=True, help="Go on in the background once the plan is approved.")
@click.option("--merge", is_flag=True, help="Merge the branch into yours when the goal is done.")
@click.option("--push", is_flag=True, help="Push the goal's branch when a github probe needs it.")
@click.option("--node", "nodes", multiple=True, metavar="NAME", help="Build only on this machine of the fleet.")
@click.option("--attempts", type=COUNT, metavar="N", help="For each task. [default: 3]")
@click.option("--rounds", type=COUNT, metavar="N", help="Of planning, the first included. [default: 20]")
@click.option("--time", type=Duration(), help="For the whole goal, such as 8h.")
@click.option("--cost", type=click.FloatRange(min=0, min_open=True), metavar="DOLLARS", help="For the whole goal.")
@click.option("--tokens", type=COUNT, metavar="N", help="For the whole goal.")
@click.option("--reserve", type=Percent(), help="Leave this share of each subscription unused, such as 20%.")
@click.option("--agent-timeout", type=Duration(), help="For one agent call. [default: 60m]")
@click.option("--check-timeout", type=Duration(), help="For one check. [default: 30m]")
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
    """Plan a goal, ask once, and run it to the end. With no goal, go on with the latest.

    \b
    Examples:
      goalward run "Add CSV export" --check "pytest -q"
      goalward run --plan tasks.md -j 6 --yes --detach
      goalward run --label ready --check "pytest -q"
      goalward run --all -j 6 --cost 40 --detach
      goalward run
    """
    require_posix()
    from goalward.cli.terminal import Terminal
    from goalward.commands.run import RunRequest, run_goal, run_in_background

    terminal = Terminal(as_json)
    request = RunRequest(name, text, file, checks, those_given(flags), detach=detach)
    if background and not night:
        return run_in_background(name, terminal)
    if issues or labels:
        if every:
            raise UserError("--all goes on with the goals that there are.", "Leave it out to start from issues.")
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
