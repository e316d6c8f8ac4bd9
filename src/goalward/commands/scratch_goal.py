"""A goal that lasts for one command, for calls and checks that belong to no goal of the user's."""

from collections.abc import Iterator
from contextlib import contextmanager

from goalward.commands.stop import stop_goal
from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.git.workspaces.trimming import remove_all
from goalward.store.goal_folders import is_running
from goalward.store.goals import Goal
from goalward.system.disk import remove


@contextmanager
def scratch_goal(repo: Repo, command: str) -> Iterator[Goal]:
    """An empty goal for this command, with its lock held. Nothing is left of it, nor of one that a kill left behind."""
    name = f".{command}"
    if is_running(repo, name):
        raise UserError(f"Another `goalward {command}` is running in this repository.", "Wait for it to end.")
    _discard(Goal(repo, name))
    goal = Goal(repo, name)
    try:
        with goal.locked():
            yield goal
    finally:
        _discard(goal)


def _discard(goal: Goal) -> None:
    stop_goal(goal)
    goal.journal.close()
    remove_all(goal.pool_folder)
    remove(str(goal.folder))
