"""`pause`, `stop`, `clear`, `steer` and `answer`."""

from pathlib import Path

import click

from goalward.cli.common import goal_option, json_option, print_json, say, say_next
from goalward.commands import control
from goalward.commands import stop as stopping
from goalward.policy.events import Paused
from goalward.system.goals import Goal
from goalward.system.repo import Repo


@click.command()
@goal_option
@json_option
def pause(name: str | None, as_json: bool) -> None:
    """Start nothing new, and let what is running finish.

    \b
    Example:
      goalward pause
    """
    goal = Goal.find(name)
    goal.tell(Paused())
    say_next(goal, "Paused: agents that are at work will finish, and no more will start.", as_json)


@click.command()
@goal_option
@json_option
def stop(name: str | None, as_json: bool) -> None:
    """End every agent and check now, and keep their work.

    \b
    Example:
      goalward stop
    """
    goal = Goal.find(name)
    stopping.stop(goal)
    also = "" if goal.state.stopped == stopping.BY_THE_USER else f" Note: {goal.state.stopped}."
    say_next(goal, f"Stopped. The work so far is kept.{also}", as_json)


@click.command()
@goal_option
@json_option
def clear(name: str | None, as_json: bool) -> None:
    """Stop the goal and forget it: its journal, plan, transcripts and workspaces. Its branch stays.

    \b
    Example:
      goalward clear -g add-csv-export
    """
    name = stopping.clear(Repo.find(Path.cwd()), name)
    print_json({"cleared": name}) if as_json else say(f"Cleared {name}. The branch goalward/{name} is untouched.")


@click.command()
@click.argument("task")
@click.argument("text")
@goal_option
@json_option
def steer(task: str, text: str, name: str | None, as_json: bool) -> None:
    """Redirect a task. Its builder goes on from its work so far, and that costs no attempt.

    \b
    Example:
      goalward steer T2 "Use the csv module, not string joins"
    """
    goal = Goal.find(name)
    control.steer(goal, task, text)
    say_next(goal, f"{task}'s builder will be told.", as_json)


@click.command()
@click.argument("task")
@click.argument("text")
@goal_option
@json_option
def answer(task: str, text: str, name: str | None, as_json: bool) -> None:
    """Answer a task's question, or one of the planner's.

    \b
    Examples:
      goalward answer T3 "Keep the old flag as an alias"
      goalward answer Q1 "Semicolons"
    """
    goal = Goal.find(name)
    control.answer(goal, task, text)
    say_next(goal, f"{task} has its answer.", as_json)
