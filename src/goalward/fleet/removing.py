"""Taking a node out of the fleet without losing the work that is on it."""

import asyncio
import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from shlex import quote

from goalward.errors import UserError
from goalward.fleet import nodes, server, ssh, wire
from goalward.fleet.host import Held
from goalward.fleet.nodes import Node
from goalward.fleet.remote import Remote
from goalward.fleet.share import Share, token_of
from goalward.system.access import fleet_folder
from goalward.system.disk import remove as remove_folder
from goalward.system.git import Git
from goalward.system.goals import Goal, names
from goalward.system.repo import Repo
from goalward.system.settings import load_settings


def remove(node: Node, force: bool, tell: Callable[[str], None]) -> None:
    """A node that cannot be reached keeps its files, so that no work is lost."""
    with node.lock("drain", fcntl.LOCK_EX):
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
    if _is_busy(node, tell):
        tell(f"Waiting for the jobs on {node.name} to end. It takes no new ones; --force ends them.")
        while _is_busy(node, tell):
            time.sleep(1)


def _is_busy(node: Node, tell: Callable[[str], None]) -> bool:
    """Whether any goal still needs the node. From those that have given up their jobs there, the work is fetched."""
    with node.lock("use", fcntl.LOCK_EX | fcntl.LOCK_NB) as unused:
        busy = not unused
    for goal, jobs in [] if busy else _goals_with_jobs(node):
        wanted = [job for job in jobs if job.job in goal.state.places]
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
    """A goal that has been cleared wants nothing back."""
    script = f"test -x {quote(node.python)} || {{ echo []; exit; }}; {ssh.module(node, 'host', 'held')}"
    held = wire.decode(ssh.run(node.destination, script, timeout=60).encode(), list[Held])
    for origin in {job.origin for job in held}:
        repo = Repo(Path(origin.checkout), Path(origin.git_dir))
        if origin.goal in names(repo) and token_of((goal := Goal(repo, origin.goal)).folder) == origin.token:
            yield goal, [job for job in held if job.origin == origin]


async def _salvage(node: Node, goal: Goal, tell: Callable[[str], None]) -> None:
    """Connecting is enough: the worker ends the jobs that were given up, and their work is fetched."""
    with closing(Git(goal.repo, goal.folder / "scratch")) as git:
        settings = load_settings(goal.repo.root)
        sandboxed = settings.sandbox.enabled and not goal.state.flags.no_sandbox
        remote = Remote(node, Share(goal.name, goal.folder, git, goal.state.base, settings, sandboxed, tell))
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
