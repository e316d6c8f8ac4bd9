"""`pause`, `stop`, `clear`, `steer` and `answer`."""

import click

from goalward.cli.common import goal_option, goals_at_work, json_option, require_posix, say_next, show, unfinished_goal
from goalward.commands import control
from goalward.commands.which_goal import goal_to_clear
from goalward.store.goals import Goal

all_option = click.option("--all", "every", is_flag=True, help="Every goal that is at work.")


def _say_of_several(verb: str, goals: list[Goal], as_json: bool) -> None:
    names = [goal.name for goal in goals]
    message = f"{verb} {', '.join(names)}. The work so far is kept." if goals else "No goal is at work."
    show(
        as_json,
        {"goals": names, "message": message, "next": "goalward run --all"},
        f"{message}\n  Next: goalward run --all",
    )


@click.command()
@goal_option
@all_option
@json_option
def pause(name: str | None, every: bool, as_json: bool) -> None:
    """Start nothing new, and let what is running finish.

    \b
    Example:
      goalward pause
    """
    goals = goals_at_work(name, every)
    for goal in reversed(goals):
        control.pause(goal)
    if every or len(goals) > 1:
        _say_of_several("Paused", goals, as_json)
        return
    (goal,) = goals
    say_next(goal, f"Paused {goal.name}: agents that are at work will finish, and no more will start.", as_json)


@click.command()
@goal_option
@all_option
@json_option
def stop(name: str | None, every: bool, as_json: bool) -> None:
    """End every agent and check now, and keep their work.

    \b
    Example:
      goalward stop
    """
    require_posix()
    from goalward.commands.stop import BY_THE_USER, stop_goals

    goals = goals_at_work(name, every)
    stop_goals(goals)
    if every or len(goals) > 1:
        _say_of_several("Stopped", goals, as_json)
        return
    (goal,) = goals
    message = f"Stopped {goal.name}. The work so far is kept."
    if goal.state.run.stopped != BY_THE_USER:
        message += f" Note: {goal.state.run.stopped}."
    others = goal.others_running()
    if others:
        message += f" Still running: {', '.join(others)}."
    say_next(goal, message, as_json, others_running=others)


@click.command()
@goal_option
@json_option
def clear(name: str | None, as_json: bool) -> None:
    """Stop the goal and forget it: its journal, plan, transcripts and workspaces. Its branch stays.

    \b
    Example:
      goalward clear -g add-csv-export
    """
    require_posix()
    from goalward.commands.stop import clear_goal

    repo, name = goal_to_clear(name)
    unlanded = clear_goal(repo, name)
    lines = [f"Cleared {name}. The branch goalward/{name} is untouched."]
    if unlanded:
        lines.append("This work had not landed. You can get it back until `git gc` removes it:")
        lines += [f"  {task}: git show {commit[:12]}" for task, commit in unlanded.items()]
    show(as_json, {"cleared": name, "unlanded": unlanded}, "\n".join(lines))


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
    goal = unfinished_goal(name)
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
    goal = unfinished_goal(name)
    control.answer(goal, task, text)
    say_next(goal, f"{task} has its answer.", as_json)
