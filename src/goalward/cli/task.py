"""`goalward task`: one task at a time."""

import sys

import click

from goalward.cli.common import goal_option, json_option, require_posix, say_next, show, unfinished_goal
from goalward.commands import control
from goalward.store.goals import Goal

SUBMIT_STATUS = {"accepted": 0, "refused": 1, "waiting": 3}


@click.group()
def task() -> None:
    """Retry or cancel a task, read its prompt, or do it yourself.

    In these commands, TASK is an id such as T3. `goalward status` lists the ids.

    \b
    Example:
      goalward task retry T3
    """


@task.command()
@click.argument("task")
@goal_option
@json_option
def brief(task: str, name: str | None, as_json: bool) -> None:
    """Print the prompt that a task's next builder would get.

    \b
    Example:
      goalward task brief T1
    """
    require_posix()
    from goalward.commands import by_hand

    prompt = by_hand.brief(Goal.find(name), task)
    show(as_json, {"prompt": prompt}, prompt)


@task.command()
@click.argument("task", required=False)
@click.option("--owner", help="Take it under this name. Nobody may review their own work. [default: your user name]")
@goal_option
@json_option
def take(task: str | None, owner: str | None, name: str | None, as_json: bool) -> None:
    """Get a workspace and the prompt, to do a task yourself.

    With no TASK, you get the next task, plan or review that waits. Hand it in with `goalward task submit`.

    \b
    Example:
      goalward task take T2
    """
    require_posix()
    from goalward.commands import by_hand

    goal = Goal.find(name)
    taken = by_hand.take(goal, task, owner)
    then = f"goalward task submit {taken.id} -g {goal.name}"
    if taken.role != "build":
        then += " --reply -"
    show(as_json, taken, f"{taken.prompt}\nWork in:  {taken.workspace}\nThen:     {then}")


@task.command()
@click.argument("task")
@click.option(
    "--reply",
    default="",
    metavar="TEXT",
    help="Give the reply that the prompt asks for. `-` reads it from standard input.",
)
@goal_option
@json_option
def submit(task: str, reply: str, name: str | None, as_json: bool) -> int:
    """Hand in a task that you took.

    Your work is checked and reviewed just as an agent's is.

    \b
    Example:
      goalward task submit T2
    """
    require_posix()
    from goalward.commands import by_hand
    from goalward.views.progress import progress

    goal = unfinished_goal(name)
    data = sys.stdin.buffer.read() if reply == "-" else reply.encode(errors="replace")
    with progress(goal, err=True):
        receipt = by_hand.submit(goal, task, data.decode("utf-8-sig", errors="replace"))
    say_next(goal, receipt.message, as_json, receipt.next, result=receipt.result)
    return SUBMIT_STATUS[receipt.result]


@task.command()
@click.argument("task")
@goal_option
@json_option
def release(task: str, name: str | None, as_json: bool) -> None:
    """Give back a task that you took.

    Your work so far goes to whoever builds it next.

    \b
    Example:
      goalward task release T2
    """
    require_posix()
    from goalward.commands import by_hand

    goal = unfinished_goal(name)
    by_hand.release(goal, task)
    say_next(goal, f"{task} is given back, and anybody can build it.", as_json)


@task.command()
@click.argument("task")
@goal_option
@json_option
def fork(task: str, name: str | None, as_json: bool) -> None:
    """Have a task built by a copy of your conversation with an agent.

    The builder then knows what was said there. It copies the conversation in which you used /goalward for this goal.

    \b
    Example:
      goalward task fork T2
    """
    require_posix()
    from goalward.commands.fork import fork_for_task
    from goalward.store.settings_file import load_settings

    goal = unfinished_goal(name)
    task, host = fork_for_task(goal, load_settings(goal.repo.root), task)
    say_next(goal, f"{task} will be built by a fork of the conversation with {host}, as it is now.", as_json)


@task.command()
@click.argument("task", required=False)
@click.option("--all", "every", is_flag=True, help="Retry every task that has failed.")
@goal_option
@json_option
def retry(task: str | None, every: bool, name: str | None, as_json: bool) -> None:
    """Give a failed or cancelled task a fresh set of attempts.

    \b
    Example:
      goalward task retry T3
      goalward task retry --all
    """
    if bool(task) == every:
        raise click.UsageError("Name one task, or give --all for every failed one.")
    goal = unfinished_goal(name)
    if not task:
        tasks = control.retry_failed(goal)
        said = (
            f"These tasks will be tried again, from their work so far: {', '.join(tasks)}."
            if tasks
            else "No task has failed."
        )
        say_next(goal, said, as_json, tasks=tasks)
        return
    control.retry(goal, task)
    say_next(goal, f"{task} will be tried again, from its work so far.", as_json)


@task.command()
@click.argument("task")
@goal_option
@json_option
def cancel(task: str, name: str | None, as_json: bool) -> None:
    """Drop a task from the goal.

    Tasks that were waiting for it go on without it.

    \b
    Example:
      goalward task cancel T3
    """
    goal = unfinished_goal(name)
    control.cancel(goal, task)
    say_next(goal, f"{task} is cancelled.", as_json)
