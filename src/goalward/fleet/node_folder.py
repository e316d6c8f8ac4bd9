"""Our one folder on a node: what it holds, and how that is removed.

venv/                       goalward and its libraries
repositories/ID/            the git objects of one repository
goals/TOKEN/origin          whose goal this is
goals/TOKEN/lock            held by the goal's worker, with its pid and its tunnel
goals/TOKEN/orders/JOB/     a job's `order`, later its `workspace`, and at the end its `report`
goals/TOKEN/jobs/JOB/       its prompt and output
work/TOKEN/                 the goal's checkout and workspaces
"""

import asyncio
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from goalward.fleet import messages
from goalward.fleet.messages import HeldJob
from goalward.git.workspaces.trimming import remove_all
from goalward.jobs.launcher import Jobs, running
from goalward.jobs.processes import signal_holder
from goalward.jobs.secrets import Mask
from goalward.system.disk import content, remove

ROOT = Path(sys.prefix).parent  # on a node, where we run in ROOT/venv


def held_jobs() -> list[HeldJob]:
    """The jobs of all goals that no coordinator has collected yet."""
    found = []
    for order in sorted(ROOT.glob("goals/*/orders/*/order")):
        goal = order.parents[2]
        job = order.parent.name
        folders = goal.glob(f"jobs/{job}*")  # the job's own, and that of its set-up
        is_running = any(running(str(folder)) for folder in folders)
        with suppress(FileNotFoundError):
            origin = messages.decode((goal / "origin").read_bytes(), messages.Origin)
            found.append(HeldJob(origin, job, is_running))
    return found


def end_worker(goal: Path) -> None:
    """Kill the worker that serves a goal, if there is one, and remove its tunnel. Its jobs go on."""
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
    remove(messages.goal_folder(str(ROOT), token))


async def discard_all_goals() -> None:
    """End every worker and job, and remove their files."""
    for goal in ROOT.glob("goals/*"):
        end_worker(goal)
        active = [str(job) for job in goal.glob("jobs/*") if running(str(job))]
        await asyncio.gather(*(Jobs(Mask()).cancel(job) for job in active))
        discard_goal(goal.name)
