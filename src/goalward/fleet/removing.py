"""Taking a node out of the fleet without losing the work that is on it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from shlex import quote

from goalward.errors import UserError
from goalward.fleet import nodes, server, ssh, wire
from goalward.fleet.host import Held
from goalward.fleet.nodes import Node
from goalward.fleet.remote import Remote
from goalward.fleet.share import Share, token_of
from goalward.git.client import Git
from goalward.git.repo import Repo
from goalward.jobs.access import fleet_folder
from goalward.store.goal_folders import names
from goalward.store.goals import Goal
from goalward.store.settings_file import load_settings
from goalward.system.disk import remove as remove_folder


def remove(node: Node, force: bool, tell: Callable[[str], None]) -> None:
    """A node that cannot be reached keeps its files, so that no work is lost."""
    with node.lock("drain"):
        try:
            if not force:
                _drain(node, tell)
        except ssh.Unreachable as error:
            forget(node)
            return tell(f"{error.cause}\n  It is forgotten here. Its files stay in {node.root}.")
        forget(node)
    try:
        uninstall(node)
    except UserError as error:
        tell(f"{error.cause}\n  Its files stay in {node.root}.")
    return None


def _drain(node: Node, tell: Callable[[str], None]) -> None:
    """Wait for the node's jobs and fetch their work. Returns only once the node itself says that it holds none."""
    if _is_busy(node, tell):
        tell(f"Waiting for the jobs on {node.name} to end. It takes no new ones; --force ends them.")
        while _is_busy(node, tell):
            time.sleep(1)
    if left := _held_jobs(node):
        raise _not_collected(node, left[0].origin)


def _not_collected(node: Node, origin: wire.Origin) -> UserError:
    """A goal that cannot be found may have been cleared or may have moved, and only the user knows which."""
    if _find_goal(origin):
        cause = f"Work of the goal {origin.goal} could not be fetched from {node.name}."
        return UserError(cause, "Repeat the command, or drop the work with --force.", 1)
    cause = f"{node.name} holds work of the goal {origin.goal}, which is no longer in {origin.checkout}."
    fix = "If the repository has moved, repeat this command in its new place. To drop the work, add --force."
    return UserError(cause, fix, 1)


def _is_busy(node: Node, tell: Callable[[str], None]) -> bool:
    """Whether any goal still needs the node. From those that have given up their jobs there, the work is fetched."""
    with node.lock("use", wait=False) as unused:
        busy = not unused
    for goal, jobs in [] if busy else _goals_with_jobs(node):
        wanted = [job for job in jobs if job.job in goal.state.calls.places]
        with goal.locked(patience=0.01) as idle:
            if not idle or any(job.running for job in wanted):
                busy = True
            elif wanted:
                fix = f"Collect it with `goalward run -g {goal.name}` in {goal.repo.root}, or drop it with --force."
                raise UserError(f"{node.name} holds work of the goal {goal.name}, which is not running.", fix, 1)
            else:
                asyncio.run(_salvage(node, goal, tell))
    return busy


def _goals_with_jobs(node: Node) -> Iterator[tuple[Goal, list[Held]]]:
    """The goals that can be found here and have jobs on the node, each with those jobs."""
    held = _held_jobs(node)
    for origin in {job.origin for job in held}:
        if goal := _find_goal(origin):
            yield goal, [job for job in held if job.origin == origin]


def _held_jobs(node: Node) -> list[Held]:
    """The jobs on the node that nobody has collected. Raises UserError if it has some and cannot describe them."""
    has_jobs = f"ls {quote(node.root)}/goals/*/orders/*/order >/dev/null 2>&1"
    script = f"{has_jobs} || {{ echo []; exit; }}; {ssh.module(node, 'host', 'held')}"
    return wire.decode(ssh.run(node.destination, script, timeout=60).encode(), list[Held])


def _find_goal(origin: wire.Origin) -> Goal | None:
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
    """Connecting is enough: the worker ends the jobs that were given up, and their work is fetched."""
    with closing(Git(goal.repo)) as git:
        settings = load_settings(goal.repo.root)
        sandboxed = settings.sandbox.enabled and not goal.state.flags.no_sandbox
        remote = Remote(node, Share(goal.name, goal.folder, git, goal.state.branch.base, settings, sandboxed, tell))
        try:
            await remote.ready()
            await asyncio.gather(*remote.chores)
        finally:
            await remote.close()


def forget(node: Node) -> None:
    node.forget()
    if not nodes.recorded():
        server.stop()
        remove_folder(str(fleet_folder() / "temporal"))


def uninstall(node: Node) -> None:
    ssh.run(node.destination, f"({ssh.module(node, 'host', 'uninstall')}); rm -rf {quote(node.root)}", timeout=300)
