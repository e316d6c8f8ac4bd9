"""Pushing a goal's branch, for a pull request or for a probe that asks GitHub, and fetching what others pushed."""

import asyncio
import re

from msgspec import Struct

from goalward.engine.context import Run
from goalward.errors import UserError
from goalward.github.errors import Unavailable
from goalward.plan.github import asks_github
from goalward.policy.verdict import required_checks
from goalward.store.goals import Goal

PUSH_SECONDS = 900


class Remotes(Struct, frozen=True):
    """The remotes of the branch that the goal started from. They differ when the user works in a fork."""

    source: str  # where it comes from
    push: str  # where `git push` sends it


async def push_for_probe(run: Run, commit: str) -> None:
    """Push the commit if the user allows that and a check needs it. A candidate is never pushed: it may yet fail."""
    state = run.state
    if not state.flags.push or commit != state.branch.tip:
        return
    if any(asks_github(check.command) for *_, check in required_checks(state)):
        await asyncio.to_thread(push, run.goal, commit)


def remotes_of(goal: Goal) -> Remotes:
    config = goal.repo.config()
    branch = f"branch.{goal.state.branch.source}"
    push_remote = config.get(f"{branch}.pushremote") or config.get("remote.pushdefault")
    names = goal.repo.git("remote").split()
    for name in (config.get(f"{branch}.remote"), "origin", push_remote):
        if name and name in names:
            return Remotes(name, push_remote or name)
    if not names:
        raise UserError("This repository has no remote to push to.", "Add one: git remote add origin URL")
    if len(names) > 1:  # a guess could publish the work to strangers
        cause = f"Nothing says which remote to push to: {', '.join(names)}."
        raise UserError(cause, "Name one: git config remote.pushDefault NAME")
    return Remotes(names[0], push_remote or names[0])


def push(goal: Goal, commit: str) -> None:
    """Push to the goal's branch, never by force. The user's pre-push hook runs: it is how Git LFS sends its files."""
    remote = remotes_of(goal).push
    branch = goal.state.branch
    try:
        refspec = f"{commit}:refs/heads/{branch.pushed_as}"
        goal.repo.git("push", "--no-follow-tags", "--", remote, refspec, timeout=PUSH_SECONDS)
    except UserError as error:
        names = branch.name if branch.pushed_as == branch.name else f"{branch.name}:{branch.pushed_as}"
        fix = f"Make `git push {remote} {names}` work, then repeat the command."
        raise UserError(_gist(error), fix, status=1) from None
    remember_pushed(goal, commit)


def remember_pushed(goal: Goal, commit: str) -> None:
    """Note a commit that the remote's branch has. If it lacks that later, somebody has rewritten it."""
    goal.repo.git("-c", "core.hooksPath=/dev/null", "update-ref", goal.ref("pull/pushed"), commit)


def fetch_pushed(goal: Goal) -> str:
    """The last commit of the goal's branch where it is pushed to."""
    remote = remotes_of(goal).push
    place = goal.repo.config().get(f"remote.{remote}.pushurl") or remote
    return _fetch(goal, place, goal.state.branch.pushed_as, goal.ref("pull/head"))


def fetch_base(goal: Goal, branch: str) -> str:
    """The last commit of the branch that the pull request is to be merged into."""
    return _fetch(goal, remotes_of(goal).source, branch, goal.ref("pull/base"))


def _fetch(goal: Goal, remote: str, branch: str, into: str) -> str:
    """Fetch one branch into a ref of the goal's. No ref of the user's changes."""
    nothing_else = ["--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head", "--refmap="]
    try:
        goal.repo.git("fetch", *nothing_else, "--", remote, f"+refs/heads/{branch}:{into}", timeout=PUSH_SECONDS)
    except UserError as error:
        raise Unavailable(_gist(error)) from None
    return goal.repo.git("rev-parse", into)


def _gist(error: UserError) -> str:
    """What git said, without its hints and without any password in a URL."""
    return re.sub(r"(?<=://)[^/\s]*@", "", error.cause.partition("\nhint:")[0])
