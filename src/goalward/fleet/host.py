"""What a node does outside any goal: say how it is, and remove what we put there."""

import asyncio
import os
import signal
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from goalward import agents
from goalward.fleet import wire
from goalward.fleet.nodes import Facts
from goalward.git.workspaces.pool import remove_all
from goalward.jobs.capacity import default_jobs, machine_size
from goalward.jobs.launcher import Jobs, running
from goalward.jobs.processes import signal_holder
from goalward.jobs.sandbox import mechanism
from goalward.jobs.secrets import Mask
from goalward.store.settings import AgentSettings, Settings
from goalward.system.disk import content, remove

ROOT = Path(sys.prefix).parent  # on a node, where we run in ROOT/venv
SYSTEM = "macos" if sys.platform == "darwin" else sys.platform
LOGIN_SECONDS = 15


class Held(Struct, frozen=True):
    """A job that no coordinator has collected yet."""

    origin: wire.Origin
    job: str
    running: bool


def has_program(agent: str, settings: Settings) -> bool:
    return bool(agents.locate(agents.command(agent, settings.agents.get(agent, AgentSettings()))[0]))


def held() -> list[Held]:
    found = []
    for order in sorted(ROOT.glob("goals/*/orders/*/order")):
        goal, job = order.parents[2], order.parent.name
        active = any(running(str(folder)) for folder in goal.glob(f"jobs/{job}*"))  # or its set-up
        with suppress(FileNotFoundError):
            found.append(Held(wire.decode((goal / "origin").read_bytes(), wire.Origin), job, active))
    return found


async def facts() -> Facts:
    from goalward.agents.installation import Installation

    names = agents.installed(Settings())
    with TemporaryDirectory() as scratch, closing(Jobs(Mask())) as jobs:
        installations = (Installation(name, AgentSettings(), jobs, Path(scratch), bool(mechanism())) for name in names)
        logins = await asyncio.gather(*(one.logged_in(LOGIN_SECONDS) for one in installations))
    return Facts(SYSTEM, *machine_size(), default_jobs(), mechanism() or "", dict(zip(names, logins, strict=True)))


def end_worker(goal: Path) -> None:
    while True:
        pid, _, tunnel = content(f"{goal}/lock").decode().partition(" ")
        with suppress(OSError):
            os.unlink(tunnel)
        if not running(str(goal)):
            return
        if pid:
            signal_holder(int(pid), f"{goal}/lock", signal.SIGKILL)
        time.sleep(0.02)


def discard_goal(token: str) -> None:
    remove_all(ROOT / "work" / token / "pool")
    remove(f"{ROOT}/work/{token}")
    remove(wire.goal_folder(str(ROOT), token))


async def uninstall() -> None:
    for goal in ROOT.glob("goals/*"):
        end_worker(goal)
        await asyncio.gather(*(Jobs(Mask()).cancel(str(job)) for job in goal.glob("jobs/*") if running(str(job))))
        discard_goal(goal.name)


if __name__ == "__main__":
    if sys.argv[1] == "uninstall":
        asyncio.run(uninstall())
    else:
        sys.stdout.buffer.write(wire.encode(held() if sys.argv[1] == "held" else (asyncio.run(facts()), held())))
