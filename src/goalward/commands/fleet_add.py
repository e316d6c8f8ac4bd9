"""`fleet add`: a node is surveyed, installed on, and has to pass a trial job."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from goalward import __version__
from goalward.commands.fleet_remove import forget
from goalward.commands.fleet_status import NodeStatus, ask
from goalward.engine.machine import CheckOrder
from goalward.errors import UserError
from goalward.fleet import install, nodes, temporal_server
from goalward.fleet.nodes import Node
from goalward.fleet.remote_jobs import Remote
from goalward.fleet.shared_goal import SharedGoal
from goalward.git.client import Git
from goalward.git.command import run_git
from goalward.git.repo import Repo
from goalward.jobs.access import fleet_folder
from goalward.plan.model import Check
from goalward.policy.records import Outcome
from goalward.store.settings import Settings
from goalward.store.settings_file import load_settings

NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}"
TRIAL_SECONDS = 90


def settings_here() -> Settings:
    """The settings of the repository around the current folder. The command works outside one too."""
    root = Path.cwd()
    with suppress(UserError):
        root = Repo.find(root).root
    return load_settings(root)


def prepare(name: str, destination: str, settings: Settings) -> tuple[Node, str]:
    """The node as it would be added, and its Python. Adding a node again keeps its folder, and so its jobs."""
    if not re.fullmatch(NAME, name) or name == nodes.HERE:
        fix = f"Use up to 40 letters, digits, dots, dashes and underscores. `{nodes.HERE}` means this machine."
        raise UserError(f"{name!r} cannot be a node's name.", fix)
    if not re.fullmatch(r"[^-\s]\S*", destination) or not destination.isprintable():
        fix = "Give what you would give to ssh: HOST, USER@HOST, ssh://USER@HOST:PORT, or a name in ~/.ssh/config."
        raise UserError(f"{destination!r} is not an SSH destination.", fix)
    earlier = nodes.recorded().get(name)
    if earlier and earlier.destination != destination:
        fix = f"Choose another name, or remove that one: goalward fleet remove {name}"
        raise UserError(f"There is a node named {name} already, at {earlier.destination}.", fix)
    temporal_server.require(settings.fleet.temporal)
    node, python = install.survey(name, destination)
    if earlier:
        node = replace(node, root=earlier.root)
    return node, python


def intentions(node: Node, python: str, settings: Settings) -> str:
    """What `add` will do, for the user to agree to."""
    temporal = settings.fleet.temporal or "a Temporal server, which is started on this machine's loopback,"
    return f"""On {node.destination}, goalward will:
  install itself ({__version__}) and its libraries in {node.root}, with {python}
  start a worker there for a trial job, and again for each run, until that run ends
  send it the repositories of the goals that you run, {"with" if node.allow_copy else "without"} their `copy` files
  use the agents and logins that are there, and send it none of yours
The worker reaches {temporal} through SSH."""


def add(node: Node, python: str, settings: Settings) -> NodeStatus:
    """Install goalward on a node and record it. A new node that fails its trial job keeps nothing of ours."""
    fleet_folder().mkdir(0o700, parents=True, exist_ok=True)
    is_new = node.removed
    try:
        with ThreadPoolExecutor(1) as meanwhile:
            started = meanwhile.submit(temporal_server.address, settings.fleet.temporal)
            node = install.install(node, python)
            started.result()
        facts, held = ask(node)
        node = replace(node, facts=facts)
        node.save()
        asyncio.run(_require_passing_trial(node, settings))
    except BaseException:
        if is_new:
            forget(node)
            with suppress(UserError):
                install.uninstall(node)
        raise
    return NodeStatus.of(node, held)


async def _require_passing_trial(node: Node, settings: Settings) -> None:
    """Run one real check in an empty repository. That takes the tunnel, Temporal, git and the sandbox."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run_git(["init", "-q", "--template=", "--object-format=sha1"], folder)
        with closing(Git(Repo(folder, folder / ".git"))) as git:
            tree = await git.tree_of("")
            base = await git.commit(tree, [], "Trial")
            sandboxed = bool(node.facts.sandbox)
            goal = SharedGoal("trial", folder, git, base, Settings(fleet=settings.fleet), sandboxed, lambda _: None)
            remote = Remote(node, goal)
            outcome = await _run_check(remote, CheckOrder("trial", Check("true"), base, tree, TRIAL_SECONDS))
    if not outcome:
        raise UserError(f"A trial job failed on {node.name}: {remote.trouble.cause}")
    if not outcome.passed:
        raise UserError(f"A trial job failed on {node.name}: {outcome.output}")


async def _run_check(remote: Remote, order: CheckOrder) -> Outcome | None:
    """Connect, run the check, and disconnect. None if it came to no end."""
    try:
        async with asyncio.timeout(TRIAL_SECONDS):
            await remote.ready()
            await remote.submit(order)
            ended = await remote.follow(order.job, unwanted=lambda: False, give_up=lambda: True)
        remote.release(order.job)
    except TimeoutError:
        return None
    finally:
        await remote.close(leave=True)
    if not ended or not ended.check:
        return None
    return ended.check.outcome
