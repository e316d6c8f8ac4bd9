"""Running a goal without a terminal: after `run --detach`, and after the terminal of a run has closed.

Either way a new process adopts the jobs, as after any crash. A run in a terminal is its own coordinator: that spares
every run a second start-up, and killing it really ends it.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from goalward.errors import UserError
from goalward.jobs.processes import signal_holder
from goalward.store.goals import Goal

LOG = "run.log"
HUNG_UP = "hung-up.pid"  # the background run that a closed terminal led to


def detach(goal: Goal) -> None:
    """Go on in the background. Returns once that run has begun, so that a fault in the set-up is reported here."""
    elapsed = goal.state.run.elapsed
    child = _start_background_run(goal)
    while child.poll() is None and goal.state.run.elapsed <= elapsed:  # only a coordinator adds to the running time
        time.sleep(0.02)
        goal.refresh()
    if child.returncode == 2:
        said = (goal.folder / LOG).read_text(encoding="utf-8", errors="replace")
        raise UserError(said.strip().lstrip("✗ "))


@contextmanager
def detaching_on_hang_up(goal: Goal) -> Iterator[None]:
    """If the terminal closes during the block, go on in the background and end this process."""

    def hang_up(*_: object) -> None:
        try:
            child = _start_background_run(goal)
            (goal.folder / HUNG_UP).write_text(str(child.pid))
        finally:
            os._exit(128 + signal.SIGHUP)

    earlier = signal.getsignal(signal.SIGHUP)
    if earlier == signal.SIG_DFL:  # under nohup, this process goes on by itself
        signal.signal(signal.SIGHUP, hang_up)
    try:
        yield
    finally:
        signal.signal(signal.SIGHUP, earlier)


def take_back(goal: Goal) -> None:
    """End the background run that a closed terminal led to. The user is back, and their `run` adopts its jobs."""
    marker = goal.folder / HUNG_UP
    with suppress(FileNotFoundError, ValueError):
        signal_holder(int(marker.read_text()), str(goal.folder / LOG), signal.SIGKILL)
        marker.unlink()


def _start_background_run(goal: Goal) -> subprocess.Popen[bytes]:
    log = goal.folder / LOG
    log.touch(0o600)
    command = [sys.executable, "-P", "-m", "goalward", "run", "-g", goal.name, "--background"]
    with log.open("wb") as output:
        return subprocess.Popen(
            command, cwd=goal.repo.root, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
