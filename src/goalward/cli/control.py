"""`pause`, `stop`, `clear`, `steer` and `answer`."""

import click

from goalward.cli.common import goal_option, goals_at_work, json_option, require_posix, say_next, show, unfinished_goal
from goalward.commands import control
from goalward.commands.which_goal import goal_to_clear, is_at_work
from goalward.store.goals import Goal

all_option = click.option("--all", "every", is_flag=True, help="Do this to every goal that is running.")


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
    """Let the running agents finish, and start no more.

    `goalward run` goes on from there.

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
    effect = "agents that are at work will finish, and no more will start" if is_at_work(goal) else "it was not running"
    say_next(goal, f"Paused {goal.name}: {effect}.", as_json)


@click.command()
@goal_option
@all_option
@json_option
def stop(name: str | None, every: bool, as_json: bool) -> None:
    """End the goal's agents and checks now, and keep their work.

    `goalward run` goes on from there.

    \b
    Example:
      goalward stop
    """
    require_posix()
    from goalward.commands.stop import BY_THE_USER, stop_goals

    goals = goals_at_work(name, every)
    was_at_work = any(map(is_at_work, goals))
    stop_goals(goals)
    if every or len(goals) > 1:
        _say_of_several("Stopped", goals, as_json)
        return
    (goal,) = goals
    message = f"Stopped {goal.name}. The work so far is kept."
    if not was_at_work:
        message += " It was not running."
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
    """Stop a goal, and delete all of it except its branch.

    That deletes its journal, plan, transcripts and workspaces.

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
    """Give a task's builder new instructions.

    TASK is the task's id, and TEXT is what to tell the builder. It keeps its work so far, and loses no attempt.

    \b
    Example:
      goalward steer T2 "Use the csv module, not string joins"
    """
    goal = unfinished_goal(name)
    control.steer(goal, task, text)
    say_next(goal, f"{task}'s builder will get your instructions.", as_json)


@click.command()
@click.argument("task")
@click.argument("text")
@goal_option
@json_option
def answer(task: str, text: str, name: str | None, as_json: bool) -> None:
    """Answer a question from a builder or from the planner.

    TASK is the id of the task that asked, or of the planner's question. TEXT is your answer.

    \b
    Examples:
      goalward answer T3 "Keep the old flag as an alias"
      goalward answer Q1 "Semicolons"
    """
    goal = unfinished_goal(name)
    control.answer(goal, task, text)
    say_next(goal, f"Your answer to {task} is recorded.", as_json)
