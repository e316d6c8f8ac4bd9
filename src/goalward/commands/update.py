"""`update`: keep the agent CLIs and the installs in hosts up to date, without changing a CLI under a running call."""

import shlex
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import distribution
from pathlib import Path

import msgspec

from goalward import __version__, agents
from goalward.agents.installation import Installation
from goalward.commands.diagnosis import Diagnosis, with_jobs
from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.hosts.installing import stale_installs
from goalward.jobs import capacity
from goalward.jobs.launcher import Jobs
from goalward.store.settings import AgentSettings, Settings
from goalward.store.settings_file import load_settings
from goalward.text import shorten

VERSION_SECONDS = 30


def update_all(cwd: Path, names: Sequence[str], report: Callable[[Diagnosis], object]) -> list[Diagnosis]:
    """Update these built-in agents, or all that are installed. Each result is reported as soon as it is known."""
    repo_root = _repo_root(cwd)
    chosen = _agents_to_update(load_settings(repo_root or cwd), names)
    results: list[Diagnosis] = []

    def add(result: Diagnosis) -> None:
        results.append(result)
        report(result)

    async def update_agents(jobs: Jobs, scratch: Path) -> list[Diagnosis]:
        for name, agent in chosen.items():  # in turn, since several updaters may share one npm prefix
            add(await _update_agent(name, agent, Installation(name, agent, jobs, scratch, False)))
        return results

    with_jobs(update_agents)
    add(Diagnosis("goalward", "ok", f"{__version__}; to upgrade it: {_own_upgrade_command()}"))
    for install in stale_installs(repo_root):
        install.apply()
        add(Diagnosis(install.host.name, "ok", f"refreshed the install in {install.folder}"))
    return results


def _repo_root(cwd: Path) -> Path | None:
    try:
        return Repo.find(cwd).root
    except UserError:
        return None


def _agents_to_update(settings: Settings, names: Sequence[str]) -> dict[str, AgentSettings]:
    for name in names:
        agents.require(name, settings)
    chosen = {}
    for name in names or agents.installed(settings):
        agent = settings.agents.get(name, AgentSettings())
        if name in agents.BUILT_IN and not agent.protocol:
            chosen[name] = agent
        elif names:
            raise UserError(f"{name} is not a built-in agent.", "Update it in the way that you installed it.")
    return chosen


async def _update_agent(name: str, agent: AgentSettings, cli: Installation) -> Diagnosis:
    if not cli.driver.update:
        return Diagnosis(name, "warning", "it has no updater of its own", f"Run: {cli.driver.install}@latest")
    key = agents.capacity_key(name, agent)
    with capacity.agent_to_ourselves(key) as is_free:
        if not is_free or key in capacity.running_agents():
            return Diagnosis(
                name, "warning", "not updated: a goal is using it", "Repeat this when that goal has ended."
            )
        pid = cli.in_use()
        if pid:
            return Diagnosis(
                name, "warning", f"not updated: process {pid} is using it", "Close that, then repeat this."
            )
        return await _run_updater(name, cli)


async def _run_updater(name: str, cli: Installation) -> Diagnosis:
    before = await cli.version(VERSION_SECONDS)
    fault = await cli.update()
    if fault:
        fix = f"Run it by hand: {shlex.join((*cli.command, *cli.driver.update))}"
        return Diagnosis(name, "problem", f"its updater failed: {shorten(fault, 300)}", fix)
    after = await cli.version(VERSION_SECONDS)
    if after == before:
        return Diagnosis(name, "ok", f"{after or 'its version'} is unchanged")
    return Diagnosis(name, "ok", f"{before} → {after}")


def _own_upgrade_command() -> str:
    """How to upgrade goalward itself, which depends on how it was installed."""
    origin = msgspec.json.decode(distribution("goalward").read_text("direct_url.json") or "{}")
    source = origin.get("url", "goalward")
    if origin.get("dir_info", {}).get("editable"):
        return f"git pull, in {source.removeprefix('file://')}"
    if Path(sys.prefix, "uv-receipt.toml").exists():
        return "uv tool upgrade goalward"
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return "pipx upgrade goalward"
    if "vcs_info" in origin:
        source = f"git+{source}"
    return shlex.join([sys.executable, "-m", "pip", "install", "--upgrade", source])
