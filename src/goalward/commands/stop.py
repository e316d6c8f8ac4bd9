"""Ending a goal's jobs, and forgetting the goal. Both work whatever state the coordinator and the journal are in."""

import time
from contextlib import closing
from pathlib import Path

from goalward.errors import UserError
from goalward.policy.events import Stopped
from goalward.policy.records import HOST
from goalward.system import goals
from goalward.system.goals import Goal
from goalward.system.journal import NewerJournal
from goalward.system.repo import Repo
from goalward.system.settings import Settings, load_settings

PATIENCE = 30  # seconds; a command that waits at a prompt does not hear of a stop
BY_THE_USER = "stopped by the user"


class StillInUse(UserError):
    pass


def stop(goal: Goal) -> None:
    """End every job and keep its work, also where a killed coordinator has left them running."""
    deadline, again = time.monotonic() + PATIENCE, 0.0
    while time.monotonic() < deadline:
        with goal.locked(patience=0.05) as held:
            try:
                # A run that is just starting lifts an earlier stop, and `done` and `merge` heed only a new one.
                if not goal.state.stopped or (not held and time.monotonic() > again):
                    goal.tell(Stopped(goal.state.stopped or BY_THE_USER))
                    again = time.monotonic() + 1
                if held and _has_jobs(goal):
                    _wind_down(goal)
            finally:
                if held:
                    _end_strays(goal.folder)
            if held:
                return
    cause = f"Another goalward command is still using the goal {goal.name}."
    raise StillInUse(cause, "Let it finish, or end it with Ctrl-C.", status=1)


def _has_jobs(goal: Goal) -> bool:
    return bool(goal.state.checks) or any(call.choice.agent != HOST for call in goal.state.calls.values())


def _wind_down(goal: Goal) -> None:
    from goalward.commands.coordinator import drive
    from goalward.engine.loop import coordinate

    try:
        settings = load_settings(goal.repo.root)
    except UserError:  # a typo in the settings must not keep agents running
        settings = Settings()
    drive(goal, settings, coordinate)


def _end_strays(folder: Path) -> None:
    """Jobs of which the journal does not tell: a set-up or a hook, or any job if the journal cannot be used."""
    strays = [str(lock.parent) for lock in folder.glob("jobs/*/lock") if not lock.with_name("result").exists()]
    if not strays:
        return
    import asyncio

    from goalward.system.jobs import Jobs
    from goalward.system.secrets import Mask

    async def end() -> None:
        await asyncio.gather(*map(Jobs(Mask()).cancel, strays))

    asyncio.run(end())


def clear(repo: Repo, name: str | None) -> str:
    from goalward.system.disk import remove
    from goalward.system.pool import remove_all

    name = goals.known_name(repo, name)
    folder, plan_file = goals.home(repo) / name, repo.root / ".goalward" / f"{name}.md"
    try:
        goal = Goal(repo, name)
        plan_file = goal.plan_file
        with closing(goal.journal):
            stop(goal)
    except (NewerJournal, StillInUse):
        raise
    except (UserError, OSError):  # a damaged journal and a full disk are good reasons to clear a goal
        pass
    _end_strays(folder)
    remove_all(goals.pool_folder(repo, name))
    for file in (plan_file, plan_file.with_suffix(".html")):
        file.unlink(missing_ok=True)
    remove(str(folder / "jobs"))  # before git needs room to delete refs
    refs = repo.git("for-each-ref", "--format=delete %(refname)", f"refs/goalward/{name}/")
    repo.git("-c", "core.hooksPath=/dev/null", "update-ref", "--stdin", input=refs and refs + "\n")
    remove(str(folder))
    return name
