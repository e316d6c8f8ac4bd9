"""`stop` and `clear`. Both work whatever state the coordinator and the journal are in."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from goalward.commands.by_hand import release
from goalward.commands.coordinator import run_loop, run_or_wait
from goalward.commands.workspaces import remove_workspaces
from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.jobs.launcher import Jobs
from goalward.jobs.secrets import Mask
from goalward.policy.calls.by_hand import calls_by_hand, has_jobs
from goalward.policy.events import Stopped
from goalward.policy.state import State
from goalward.store import goal_folders
from goalward.store.goals import Goal
from goalward.store.journal import NewerJournal
from goalward.store.settings import Settings
from goalward.store.settings_file import load_settings
from goalward.system.disk import remove

PATIENCE = 30  # seconds; a command that waits at a prompt does not hear of a stop
BY_THE_USER = "stopped by the user"


class StillInUse(UserError):
    """Another command holds the goal, and has not let go of it after a stop."""


def stop_goal(goal: Goal) -> None:
    """End every job and keep its work, also where a killed coordinator has left the jobs running."""
    deadline = time.monotonic() + PATIENCE
    ask_again_at = 0.0

    def keep_asking() -> bool:
        nonlocal ask_again_at
        now = time.monotonic()
        if now > deadline:
            cause = f"Another goalward command is still using the goal {goal.name}."
            raise StillInUse(cause, "Let it finish, or end it with Ctrl-C.", status=1)
        # A run that is just starting lifts an earlier stop, and `done` and `merge` heed only a new one.
        if not goal.state.run.stopped or now > ask_again_at:
            goal.tell(Stopped(goal.state.run.stopped or BY_THE_USER))
            ask_again_at = now + 1
        return False  # only the free lock shows that the other process has ended its jobs

    run_or_wait(goal, partial(_end_jobs, goal), is_settled=keep_asking)


def stop_goals(goals: Sequence[Goal]) -> None:
    """Tell all of them first, or the end of one goal of a night would give the next its turn."""
    for goal in reversed(goals):
        if not goal.state.run.stopped:
            goal.tell(Stopped(BY_THE_USER))
    for goal in goals:
        stop_goal(goal)


def _end_jobs(goal: Goal) -> None:
    """Have the loop adopt the jobs that are left, end them and save their work."""
    try:
        if not goal.state.run.stopped:
            goal.record(Stopped(BY_THE_USER))
        if has_jobs(goal.state):
            run_loop(goal, _settings_or_defaults(goal.repo), build=False)
    finally:
        _end_stray_jobs(goal.folder)


def _settings_or_defaults(repo: Repo) -> Settings:
    try:
        return load_settings(repo.root)
    except UserError:  # a typo in the settings must not keep agents running
        return Settings()


def _end_stray_jobs(folder: Path) -> None:
    """End the jobs that the journal does not tell of: a set-up or a hook, or any job if the journal is damaged."""
    started = [lock.parent for lock in folder.glob("jobs/*/lock")]
    strays = [str(job) for job in started if not (job / "result").exists()]

    async def cancel_all() -> None:
        await asyncio.gather(*map(Jobs(Mask()).cancel, strays))

    if strays:
        asyncio.run(cancel_all())


def clear_goal(repo: Repo, name: str) -> dict[str, str]:
    """Stop a goal, and delete all that is stored of it except its branch.

    Returns the commit of each task whose work had not landed. No ref holds those any more.
    """
    unlanded: dict[str, str] = {}
    folder = goal_folders.home(repo) / name
    plan_file = repo.root / ".goalward" / f"{name}.md"
    try:
        goal = Goal(repo, name)
        plan_file = goal.plan_file
        with closing(goal.journal):
            stop_goal(goal)
            _commit_work_by_hand(goal)
            unlanded = _unlanded_work(goal.state)
    except (NewerJournal, StillInUse):
        raise
    except (UserError, OSError):  # a damaged journal and a full disk are good reasons to clear a goal
        pass
    _end_stray_jobs(folder)
    remove_workspaces(repo, name)
    plan_file.unlink(missing_ok=True)
    plan_file.with_suffix(".html").unlink(missing_ok=True)
    remove(str(folder / "jobs"))  # first, because on a full disk git needs room to delete refs
    _delete_refs(repo, name)
    remove(str(folder))
    return unlanded


def _commit_work_by_hand(goal: Goal) -> None:
    """Release the tasks that people have taken, since their files exist only in workspaces that are about to go."""
    for call in calls_by_hand(goal.state):
        if call.purpose == "build" and call.owner:
            release(goal, call.task)


def _unlanded_work(state: State) -> dict[str, str]:
    commits = {}
    for task, progress in state.tasks.items():
        if task in state.unfinished and progress.work and progress.work.paths:
            commits[task] = progress.work.commit
    return commits


def _delete_refs(repo: Repo, name: str) -> None:
    deletions = repo.git("for-each-ref", "--format=delete %(refname)", f"refs/goalward/{name}/")
    if deletions:
        repo.git("-c", "core.hooksPath=/dev/null", "update-ref", "--stdin", input=deletions + "\n")
