"""What the machine that we run on has: its system, its size, its agents and their logins."""

import asyncio
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from goalward import agents
from goalward.agents.installation import Installation
from goalward.fleet.nodes import Facts
from goalward.jobs.capacity import default_jobs, machine_size
from goalward.jobs.launcher import Jobs
from goalward.jobs.sandbox import mechanism
from goalward.jobs.secrets import Mask
from goalward.store.settings import AgentSettings, Settings

SYSTEM = "macos" if sys.platform == "darwin" else sys.platform
LOGIN_SECONDS = 15


def has_program(agent: str, settings: Settings) -> bool:
    command = agents.command(agent, settings.agents.get(agent, AgentSettings()))
    return bool(agents.locate(command[0]))


async def gather() -> Facts:
    cores, memory = machine_size()
    return Facts(SYSTEM, cores, memory, default_jobs(), mechanism() or "", await _logins())


async def _logins() -> dict[str, bool | None]:
    """Ask all installed agents at once whether they are logged in."""
    names = agents.installed(Settings())
    with TemporaryDirectory() as scratch, closing(Jobs(Mask())) as jobs:
        installations = [Installation(name, AgentSettings(), jobs, Path(scratch), bool(mechanism())) for name in names]
        logins = await asyncio.gather(*(one.logged_in(LOGIN_SECONDS) for one in installations))
    return dict(zip(names, logins, strict=True))
