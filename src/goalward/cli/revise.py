"""`goalward revise`."""

from typing import Any

import click

from goalward.cli.common import require_posix, say_next
from goalward.cli.run import planner_options, those_given
from goalward.commands.which_goal import goal_to_revise, unfinished_goal
from goalward.errors import UserError


@click.command()
@click.argument("text", required=False)
@planner_options
@click.option(
    "-y",
    "--yes",
    is_flag=True,
    help="Approve the change without asking, unless it drops a criterion whose id is not in TEXT.",
)
@click.option("--detach", is_flag=True, help="Go on in the background once the change is approved.")
@click.option("--cancel", is_flag=True, help="Withdraw a change that is not approved yet.")
def revise(
    text: str | None,
    name: str | None,
    checks: tuple[str, ...],
    as_json: bool,
    yes: bool,
    detach: bool,
    cancel: bool,
    **flags: Any,
) -> int:
    """Change a goal at any stage, even after it is merged.

    TEXT is the change in your own words, in quotes. An agent plans it, you approve that, and the goal runs again.

    \b
    Examples:
      goalward revise "Separate the columns with semicolons"
      goalward revise "Leave out the header, and drop AC-3" --yes
    """
    require_posix()
    from goalward.cli.terminal import Terminal
    from goalward.commands.revise import ReviseRequest, cancel_revision, revise_goal

    if cancel and text is not None:
        raise UserError("--cancel takes no text.", "Withdraw the change, and then ask for the new one.")
    goal = unfinished_goal(name) if cancel else goal_to_revise(name)
    if cancel:
        cancel_revision(goal)
        say_next(goal, "The change is withdrawn, and the goal is as it was.", as_json)
        return 0
    return revise_goal(goal, ReviseRequest(text or "", checks, those_given(flags), yes, detach), Terminal(as_json))
