"""`goalward plan`: everything about a plan short of building it."""

from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from goalward.cli.common import goal_option, json_option, print_json, say, say_next, unfinished_goal
from goalward.cli.plan_check import check
from goalward.cli.run import planner_options
from goalward.errors import UserError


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
    text: str | None, file: Path | None, name: str | None, checks: tuple[str, ...], as_json: bool, **given: Any
) -> int:
    """Have a goal planned, or import its plan. With only -g, go on planning that goal.

    \b
    Examples:
      goalward plan new "Add CSV export" --check "pytest -q"
      goalward plan new --from specs/001/tasks.md
    """
    from goalward.cli.running import Invocation, run_goal

    if text is None and file is None and name is None:
        raise UserError("There is nothing to plan.", 'Give the goal in words, or a file: goalward plan new "TEXT"')
    chosen = {key: value for key, value in given.items() if value}
    return run_goal(
        Invocation(text, file, name, checks, lambda flags: replace(flags, **chosen), as_json=as_json, plan_only=True)
    )


@plan.command()
@goal_option
@json_option
def approve(name: str | None, as_json: bool) -> None:
    """Approve the plan as its file now has it. A running goal takes it up at once.

    \b
    Example:
      goalward plan approve
    """
    from goalward.cli.approving import show_plan
    from goalward.commands.open_goal import take_edits
    from goalward.policy.events import Approved
    from goalward.system.settings import load_settings

    goal = unfinished_goal(name)
    take_edits(goal, load_settings(goal.repo.root))
    if not goal.state.draft and not goal.state.plan:
        cause = "The plan has to be revised first." if goal.state.drafting.revise else "The goal has no plan yet."
        raise UserError(cause, f"Have the planner do that: goalward plan new -g {goal.name}")
    if goal.state.draft:
        show_plan(goal, err=as_json)
        goal.tell(Approved())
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
    from goalward.commands.control import add_task
    from goalward.commands.open_goal import take_edits
    from goalward.system.goals import Goal
    from goalward.system.settings import load_settings

    goal = Goal.find(name)
    if not goal.state.plan:  # or the edited file would replace the draft, and the new task with it
        take_edits(goal, load_settings(goal.repo.root))
    given = {key: ", ".join(value) if isinstance(value, tuple) else value for key, value in fields.items() if value}
    task = add_task(goal, given)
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
    from goalward.system.goals import Goal

    asked = list(Goal.find(name).state.questions.values())
    if as_json:
        rows = [{"id": q.id, "question": q.question, "default": q.default, "answer": q.answer or None} for q in asked]
        return print_json({"questions": rows})
    say("\n".join(question.line for question in asked) or "The planner has no questions.")
    return say(f'Answer one with: goalward answer {asked[0].id} "..."') if asked else None
