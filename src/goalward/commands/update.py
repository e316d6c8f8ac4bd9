"""Keeping the agent CLIs up to date, without changing one under a running call."""

import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path

import msgspec

from goalward import __version__, agents
from goalward.agents.upkeep import Installation
from goalward.commands.doctor import Note, with_jobs
from goalward.errors import UserError
from goalward.system import capacity
from goalward.system.jobs import Jobs
from goalward.system.repo import Repo
from goalward.system.settings import AgentSettings, load_settings
from goalward.text import shorten


async def update_agent(name: str, settings: AgentSettings, cli: Installation) -> Note:
    if not cli.driver.update:
        return Note(name, "warning", "it has no updater of its own", f"Run: {cli.driver.install}@latest")
    key = agents.capacity_key(name, settings)
    with capacity.agent_to_ourselves(key) as free:
        if not free or key in capacity.running_agents():
            return Note(name, "warning", "left alone: a goal is using it", "Repeat this when that goal has ended.")
        if pid := cli.in_use():
            return Note(name, "warning", f"left alone: process {pid} is using it", "Close that, then repeat this.")
        before = await cli.version(30)
        if fault := await cli.update():
            fix = f"Run it by hand: {shlex.join((*cli.command, *cli.driver.update))}"
            return Note(name, "problem", f"its updater failed: {shorten(fault, 300)}", fix)
        after = await cli.version(30)
    return Note(name, "ok", f"{before} → {after}" if before != after else f"{after or 'its version'} is unchanged")


def own_upgrade() -> Note:
    origin = msgspec.json.decode(distribution("goalward").read_text("direct_url.json") or "{}")
    source = ("git+" if "vcs_info" in origin else "") + origin.get("url", "goalward")
    if origin.get("dir_info", {}).get("editable"):
        command = f"git pull, in {source.removeprefix('file://')}"
    elif Path(sys.prefix, "uv-receipt.toml").exists():
        command = "uv tool upgrade goalward"
    elif Path(sys.prefix, "pipx_metadata.json").exists():
        command = "pipx upgrade goalward"
    else:
        command = shlex.join([sys.executable, "-m", "pip", "install", "--upgrade", source])
    return Note("goalward", "ok", f"{__version__}; to upgrade it: {command}")


def update(cwd: Path, names: tuple[str, ...], report: Callable[[Note], object]) -> list[Note]:
    """Update these built-in agents, or all that are installed, in turn: several updaters may share one npm prefix."""
    root = cwd
    with suppress(UserError):
        root = Repo.find(cwd).root
    settings = load_settings(root)
    own = {name: settings.agents.get(name, AgentSettings()) for name in agents.BUILT_IN}
    own = {name: agent for name, agent in own.items() if not agent.protocol}
    for name in names:
        agents.require(name, settings)
        if name not in own:
            raise UserError(f"{name} is not a built-in agent.", "Update it in the way that you installed it.")

    async def work(jobs: Jobs, scratch: Path) -> list[Note]:
        notes = []
        for name in dict.fromkeys(names or (name for name in agents.installed(settings) if name in own)):
            notes.append(await update_agent(name, own[name], Installation(name, own[name], jobs, scratch, False)))
            report(notes[-1])
        report(upgrade := own_upgrade())
        return [*notes, upgrade]

    return with_jobs(work)
