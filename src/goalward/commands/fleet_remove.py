"""`fleet remove`: taking a node out of the fleet without losing the work that is on it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from shlex import quote

from goalward.errors import UserError
from goalward.fleet import install, messages, nodes, ssh, temporal_server
from goalward.fleet.messages import HeldJob
from goalward.fleet.nodes import Node
from goalward.fleet.remote_jobs import Remote
from goalward.fleet.shared_goal import SharedGoal, token_of
from goalward.git.client import Git
from goalward.git.repo import Repo
from goalward.store.goal_folders import names
from goalward.store.goals import Goal
from goalward.store.settings_file import load_settings


def remove(node: Node, force: bool, tell: Callable[[str], None]) -> None:
    """Drain a node, forget it and uninstall. One that cannot be reached keeps its files, so that no work is lost."""
    with node.lock("drain"):
        try:
            if not force:
                _drain(node, tell)
        except ssh.Unreachable as error:
            forget(node)
            tell(f"{error.cause}\n  It is taken out of the fleet anyway. Its files stay in {node.root}.")
            return
        forget(node)
    try:
        install.uninstall(node)
    except UserError as error:
        tell(f"{error.cause}\n  Its files stay in {node.root}.")


def _drain(node: Node, tell: Callable[[str], None]) -> None:
    """Wait for the node's jobs and fetch their work. Returns only once the node itself says that it holds none."""
    if _is_busy(node, tell):
        tell(f"Waiting for the jobs on {node.name} to end. It takes no new ones; --force ends them.")
        while _is_busy(node, tell):
            time.sleep(1)
    left = _held_jobs(node)
    if left:
        raise _not_collected(node, left[0].origin)


def _not_collected(node: Node, origin: messages.Origin) -> UserError:
    """The error for work that is still on the node. Only the user knows whether a missing goal was cleared or moved."""
    if _find_goal(origin):
        cause = f"Work of the goal {origin.goal} could not be fetched from {node.name}."
        return UserError(cause, "Repeat the command, or drop the work with --force.", 1)
    cause = f"{node.name} holds work of the goal {origin.goal}, which is no longer in {origin.checkout}."
    fix = "If the repository has moved, repeat this command in its new place. To drop the work, add --force."
    return UserError(cause, fix, 1)


def _is_busy(node: Node, tell: Callable[[str], None]) -> bool:
    """Whether any goal still needs the node. From those that have given up their jobs there, the work is fetched."""
    with node.lock("use", wait=False) as unused:
        if not unused:
            return True
    busy = False
    for goal, jobs in _goals_with_jobs(node):
        if _goal_needs(node, goal, jobs, tell):
            busy = True
    return busy


def _goal_needs(node: Node, goal: Goal, jobs: list[HeldJob], tell: Callable[[str], None]) -> bool:
    """Whether to wait for a goal's jobs. Raises UserError if they have ended, and only a run can collect them."""
    wanted = [job for job in jobs if job.job in goal.state.calls.places]
    with goal.locked(patience=0.01) as idle:
        if not idle or any(job.running for job in wanted):
            return True
        if wanted:
            fix = f"Collect it with `goalward run -g {goal.name}` in {goal.repo.root}, or drop it with --force."
            raise UserError(f"{node.name} holds work of the goal {goal.name}, which is not running.", fix, 1)
        asyncio.run(_salvage(node, goal, tell))
    return False


def _goals_with_jobs(node: Node) -> Iterator[tuple[Goal, list[HeldJob]]]:
    """The goals that can be found here and have jobs on the node, each with those jobs."""
    held = _held_jobs(node)
    for origin in {job.origin for job in held}:
        goal = _find_goal(origin)
        if goal:
            yield goal, [job for job in held if job.origin == origin]


def _held_jobs(node: Node) -> list[HeldJob]:
    """The jobs on the node that nobody has collected. Raises UserError if it has some and cannot describe them."""
    has_jobs = f"ls {quote(node.root)}/goals/*/orders/*/order >/dev/null 2>&1"
    script = f"{has_jobs} || {{ echo []; exit; }}; {ssh.module(node, 'host', 'held')}"
    return messages.decode(ssh.run(node.destination, script, timeout=60).encode(), list[HeldJob])


def _find_goal(origin: messages.Origin) -> Goal | None:
    """The goal, in its repository's last known place or, in case that has moved, in the current one."""
    repos = [Repo(Path(origin.checkout), Path(origin.git_dir))]
    with suppress(UserError):
        repos.append(Repo.find(Path.cwd()))
    for repo in repos:
        if origin.goal in names(repo):
            goal = Goal(repo, origin.goal)
            if token_of(goal.folder) == origin.token:
                return goal
    return None


async def _salvage(node: Node, goal: Goal, tell: Callable[[str], None]) -> None:
    """Fetch the work of the jobs that a goal has given up. Every connection does that, so connecting is enough."""
    with closing(Git(goal.repo, namespace=goal.ref("kept"))) as git:
        settings = load_settings(goal.repo.root)
        sandboxed = settings.sandbox.enabled and not goal.state.flags.no_sandbox
        remote = Remote(
            node, SharedGoal(goal.name, goal.folder, git, goal.state.branch.base, settings, sandboxed, tell)
        )
        try:
            await remote.ready()
            await asyncio.gather(*remote.cleanups.values())
        finally:
            await remote.close()


def forget(node: Node) -> None:
    """Delete our record of a node. Temporal's server goes with the last one."""
    node.forget()
    if not nodes.recorded():
        temporal_server.discard()
