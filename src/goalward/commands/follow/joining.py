"""Bringing commits from GitHub into the goal's branch: the base's, or those that somebody else pushed to it."""

import asyncio
from contextlib import closing

from goalward.commands.coordinator import drive
from goalward.commands.merge import require_local_checks, run_merge_task
from goalward.engine.steps import landing, merge_task
from goalward.errors import UserError
from goalward.git.client import Git
from goalward.policy import events as on
from goalward.policy.records import Merge
from goalward.store.goals import Goal
from goalward.store.settings import Settings


def join(goal: Goal, settings: Settings, theirs: str, name: str, base_tip: str) -> None:
    """Move the goal's branch to a commit that has `theirs` too. `name` says what that is, for the commit's message."""
    drive(goal, settings, landing.follow_branch)
    repo = goal.repo
    branch = goal.state.branch
    tip = branch.tip
    if place := repo.checked_out(branch.name):
        raise UserError(f"{branch.name} is checked out in {place}.", "Switch to another branch there.", status=3)
    commit = theirs if repo.contains(theirs, tip) else _merged(goal, settings, theirs, name)
    fork = repo.ask("merge-base", commit, base_tip) or ""
    if fork not in ("", branch.fork, *branch.commits) and repo.contains(fork, branch.fork):
        goal.record(on.Joining(commit, fork, is_only_the_base=theirs == base_tip))
    repo.git("-c", "core.hooksPath=/dev/null", "update-ref", f"refs/heads/{branch.name}", commit, tip)
    drive(goal, settings, landing.follow_branch)


def _merged(goal: Goal, settings: Settings, theirs: str, name: str) -> str:
    """A merge commit that has passed the merge task's gate and review. Its first parent is the goal's."""
    with closing(Git(goal.repo)) as git:
        request = asyncio.run(_describe(goal, git, theirs, f"Merge {name} into {goal.state.branch.name}"))
        try:
            require_local_checks(goal.state)
            passed = run_merge_task(goal, settings, request)
        except UserError as error:
            by_hand = f"git switch {goal.state.branch.name} && git merge {theirs[:12]} && git switch -"
            fix = f"Try again, or merge it yourself first: {by_hand}"
            raise UserError(f"{name} could not be merged in. {error.cause}", fix, error.status) from None
        return asyncio.run(_with_parents(git, passed, [request.tip, theirs]))


async def _describe(goal: Goal, git: Git, theirs: str, title: str) -> Merge:
    tip = goal.state.branch.tip
    base = await git.merge_base(theirs, tip)
    if not base:
        raise UserError(
            f"{goal.state.branch.name} has no history in common with GitHub's.",
            "Fetch the whole history: git fetch --unshallow",
        )
    return await merge_task.describe(goal, git, base, theirs, tip, title)


async def _with_parents(git: Git, commit: str, parents: list[str]) -> str:
    return await git.commit(await git.tree_of(commit), parents, await git.message(commit), final=True)
