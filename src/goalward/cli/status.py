"""`goalward status`."""

from pathlib import Path

import click

from goalward.cli.common import goal_option, json_option, print_json, say, show
from goalward.commands.which_goal import all_goals
from goalward.errors import UserError
from goalward.store.goal_folders import START, locate
from goalward.store.goals import Goal
from goalward.views import status as view
from goalward.views import summary


@click.command()
@goal_option
@click.option("--all", "every", is_flag=True, help="Show every goal: which to merge first, and which need you.")
@click.option("--card", is_flag=True, help="Print a short summary for an agent that runs this goal for you.")
@json_option
def status(name: str | None, every: bool, card: bool, as_json: bool) -> None:
    """Say where the goal stands, and what to do next.

    \b
    Examples:
      goalward status
      goalward status --all --json
    """
    if every and (name or card):
        raise UserError("--all is about every goal, and -g and --card are about one.", "Leave one of them out.")
    if every:
        _show_all(as_json)
        return
    goal = _goal_to_show(name)
    if card:
        from goalward.hosts.card import operating_card

        text = operating_card(goal)
        show(as_json, {"card": text}, text)
    elif as_json:
        print_json(summary.as_json(goal, goal.standing()))
    else:
        say(view.as_text(goal, goal.standing()))


def _goal_to_show(name: str | None) -> Goal:
    """The named goal or the latest. If the latest is damaged, that is said, and the one before it is shown."""
    repo, name = locate(name, Path.cwd())
    try:
        return Goal.find(name, repo)
    except UserError as error:
        readable = all_goals(repo).readable
        if name or not readable:
            raise
        say(f"✗ {error}", err=True)
        return readable[-1]


def _show_all(as_json: bool) -> None:
    from goalward.views import status_all  # here, to keep the status of one goal quick

    repo, _ = locate(None, Path.cwd())
    found = all_goals(repo)
    unreadable = {name: str(error) for name, error in found.unreadable.items()}
    listing = status_all.Listing({goal: goal.standing() for goal in found.readable}, unreadable)
    if as_json:
        print_json(status_all.as_json(listing) | {"unreadable": unreadable})
    elif found.readable or unreadable:
        say(status_all.as_text(listing).lstrip("\n"))
    else:
        say(f"This repository has no goal yet.\n  {START}")
