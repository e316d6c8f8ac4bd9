"""`goalward report`."""

from pathlib import Path

import click

from goalward.cli.common import goal_option, json_option, print_json, show
from goalward.errors import UserError
from goalward.store.goals import Goal


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write the report to this file, or print it with `-o -`. [default: .goalward/NAME.html]",
)
@goal_option
@json_option
def report(output: Path | None, name: str | None, as_json: bool) -> None:
    """Write a report on the goal as one HTML file.

    It holds the verdict, its evidence, a timeline, the diffs and the cost.

    \b
    Example:
      goalward report -o report.html
    """
    from goalward.views.report import page, write_report

    goal = Goal.find(name)
    if output == Path("-"):
        html = page(goal, goal.running())
        if as_json:
            print_json({"html": html})
        else:
            click.echo(html.encode())
        return
    try:
        path = write_report(goal, output, goal.running()).absolute()
    except OSError as error:
        fix = "Name a file in a folder that exists: -o FILE"
        raise UserError(f"The report cannot be written: {error}.", fix) from None
    show(as_json, {"report": str(path)}, f"The report is in {path}")
