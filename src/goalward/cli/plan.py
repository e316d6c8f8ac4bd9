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
    """Draft, import, check, approve or extend a plan. None of these builds anything.

    \b
    Example:
      goalward plan new "Add CSV export" && goalward plan approve && goalward run
    """


plan.add_command(check)


@plan.command()
@click.argument("text", required=False)
@click.option("--from", "file", type=click.Path(path_type=Path), help="Import a plan, or plan from any document.")
@planner_options
def new(
    text: str | None, file: Path | None, name: str | None, checks: tuple[str, ...], as_json: bool, **flags: Any
) -> int:
    """Have a goal planned, or import its plan. With only -g, go on planning that goal.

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
    """Approve the plan as its file now has it. A running goal takes it up at once.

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
@click.option("--body", help="What to do.")
@click.option("--check", help="A command that passes once the task is done.")
@click.option("--files", multiple=True, help="What it expects to write. Repeatable, or with commas.")
@click.option("--after", multiple=True, help="Tasks that it needs. Repeatable, or with commas.")
@click.option("--rewrites", multiple=True, help="Protected files whose content it may change.")
@click.option("--id", help="[default: the next free one]")
@goal_option
@json_option
def add(name: str | None, as_json: bool, **fields: Any) -> None:
    """Append a task, also while the goal is running.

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
    """List what the planner could not learn from the repository, and what it assumed.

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
