"""`goalward plan`: everything about a plan short of building it."""

from pathlib import Path
from typing import Any

import click

from goalward.cli.common import goal_option, json_option, print_json, require_posix, say, say_next
from goalward.cli.plan_check import check
from goalward.cli.run import planner_options, those_given
from goalward.errors import UserError
from goalward.store.goals import Goal
from goalward.views.steps import aimed


@click.group()
def plan() -> None:
    """Draft, import, check, approve or extend a plan.

    None of these commands builds anything.

    \b
    Example:
      goalward plan new "Add CSV export" && goalward plan approve && goalward run
    """


plan.add_command(check)


@plan.command()
@click.argument("text", required=False)
@click.option(
    "--from",
    "file",
    type=click.Path(path_type=Path),
    help="Import the plan in this file, or have a plan made from any other document.",
)
@planner_options
def new(
    text: str | None, file: Path | None, name: str | None, checks: tuple[str, ...], as_json: bool, **flags: Any
) -> int:
    """Have an agent plan a goal, or import a plan.

    TEXT is the goal in your own words, in quotes. With only -g, it goes on planning that goal.

    \b
    Examples:
      goalward plan new "Add CSV export" --check "pytest -q"
      goalward plan new --from specs/001/tasks.md
    """
    require_posix()
    from goalward.cli.terminal import Terminal
    from goalward.commands.run import RunRequest, run_goal

    if text is None and file is None and name is None:
        raise UserError("There is nothing to plan.", 'Give the goal in words, or a file: goalward plan new "TEXT"')
    return run_goal(RunRequest(name, text, file, checks, those_given(flags), plan_only=True), Terminal(as_json))


@plan.command()
@goal_option
@json_option
def approve(name: str | None, as_json: bool) -> None:
    """Approve the plan, with any edits that you made to its file.

    A goal that is running follows the new plan at once.

    \b
    Example:
      goalward plan approve
    """
    require_posix()
    from goalward.cli.terminal import Terminal
    from goalward.commands.plan import approve_plan

    goal = Goal.find(name)
    approve_plan(goal, Terminal(as_json).show_plan)
    say_next(goal, "The plan is approved.", as_json)


@plan.command()
@click.argument("title")
@click.option("--body", help="Tell the builder what to do, in more detail than the title.")
@click.option("--check", metavar="COMMAND", help="Accept the task only once this command passes.")
@click.option(
    "--files",
    multiple=True,
    metavar="PATHS",
    help="Name the files that the task should write, with commas between. Repeatable.",
)
@click.option(
    "--after", multiple=True, metavar="TASKS", help="Build it after these tasks, with commas between. Repeatable."
)
@click.option(
    "--rewrites",
    multiple=True,
    metavar="PATHS",
    help="Let the task change these protected files, such as existing tests.",
)
@click.option("--id", metavar="ID", help="Give the task this id. [default: the next free one]")
@goal_option
@json_option
def add(name: str | None, as_json: bool, **fields: Any) -> None:
    """Add a task to the plan, even while the goal is running.

    TITLE says in one line what the task is.

    \b
    Example:
      goalward plan add "Document the --csv flag" --files README.md --after T2
    """
    require_posix()
    from goalward.commands.plan import add_to_plan

    goal = Goal.find(name)
    task = add_to_plan(goal, those_given(fields))
    say_next(goal, f"Added {task.id}: {task.title}", as_json, id=task.id)


@plan.command()
@goal_option
@json_option
def questions(name: str | None, as_json: bool) -> None:
    """List the planner's questions, and the answers that it assumed.

    \b
    Example:
      goalward plan questions && goalward answer Q1 "Semicolons"
    """
    goal = Goal.find(name)
    asked = list(goal.state.planning.questions.values())
    if as_json:
        rows = [{"id": q.id, "question": q.question, "default": q.default, "answer": q.answer or None} for q in asked]
        print_json({"questions": rows})
    elif asked:
        say("\n".join(question.line for question in asked))
        say(aimed(goal, f'Answer one with: goalward answer {asked[0].id} "..."'))
    else:
        say("The planner has no questions.")
