"""Adding a node: it is surveyed, installed on, and has to pass a trial job."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from goalward.engine.machine import CheckOrder
from goalward.errors import UserError
from goalward.fleet import install, nodes, server
from goalward.fleet.health import Standing, ask
from goalward.fleet.nodes import Node
from goalward.fleet.remote import Remote
from goalward.fleet.removing import forget, uninstall
from goalward.fleet.share import Share
from goalward.git.client import Git
from goalward.git.command import run_git
from goalward.git.repo import Repo
from goalward.jobs.access import fleet_folder
from goalward.plan.model import Check
from goalward.store.settings import Settings

NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}"
TRIAL_SECONDS = 90


def prepare(name: str, destination: str, settings: Settings) -> tuple[Node, str]:
    """The node as it would be added, and its Python. Adding a node again keeps its folder, and so its jobs."""
    if not re.fullmatch(NAME, name) or name == nodes.HERE:
        fix = f"Use up to 40 letters, digits, dots, dashes and underscores. `{nodes.HERE}` means this machine."
        raise UserError(f"{name!r} cannot be a node's name.", fix)
    if not re.fullmatch(r"[^-\s]\S*", destination) or not destination.isprintable():
        fix = "Give what you would give to ssh: HOST, USER@HOST, ssh://USER@HOST:PORT, or a name in ~/.ssh/config."
        raise UserError(f"{destination!r} is not an SSH destination.", fix)
    if (earlier := nodes.recorded().get(name)) and earlier.destination != destination:
        fix = f"Choose another name, or: goalward fleet remove {name}"
        raise UserError(f"The node {name} is {earlier.destination}.", fix)
    server.require(settings.fleet.temporal)
    node, python = install.survey(name, destination)
    return replace(node, root=earlier.root) if earlier else node, python


def add(node: Node, python: str, settings: Settings) -> Standing:
    """A node that fails its trial job is not added, and nothing of ours stays on it."""
    fleet_folder().mkdir(0o700, parents=True, exist_ok=True)
    is_new = node.removed
    try:
        with ThreadPoolExecutor(1) as meanwhile:
            started = meanwhile.submit(server.address, settings.fleet.temporal)
            node = install.install(node, python)
            started.result()
        facts, held = ask(node)
        (node := replace(node, facts=facts)).save()
        asyncio.run(_trial(node, settings))
    except BaseException:
        if is_new:
            forget(node)
            with suppress(UserError):
                uninstall(node)
        raise
    return Standing.of(node, held)


async def _trial(node: Node, settings: Settings) -> None:
    """One real check, which takes the tunnel, Temporal, git and the sandbox."""
    with TemporaryDirectory() as scratch:
        run_git(["init", "-q", "--template=", "--object-format=sha1"], scratch)
        with closing(Git(Repo(Path(scratch), Path(scratch, ".git")))) as git:
            tree = await git.tree_of("")
            base = await git.commit(tree, [], "Trial")
            plain, sandboxed = Settings(fleet=settings.fleet), bool(node.facts.sandbox)
            remote = Remote(node, Share("trial", Path(scratch), git, base, plain, sandboxed, lambda _: None))
            try:
                async with asyncio.timeout(TRIAL_SECONDS):
                    await remote.ready()
                    await remote.submit(CheckOrder("trial", Check("true"), base, tree, TRIAL_SECONDS))
                    ended = await remote.follow("trial", unwanted=lambda: False, give_up=lambda: True)
                remote.release("trial")
            except TimeoutError:
                ended = None
            finally:
                await remote.close(leave=True)
    outcome = ended.check.outcome if ended and ended.check else None
    if not (outcome and outcome.passed):
        raise UserError(f"A trial job failed on {node.name}: {outcome.output if outcome else remote.trouble.cause}")
