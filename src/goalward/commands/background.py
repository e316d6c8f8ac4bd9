"""Running a goal or a night without a terminal: after `run --detach`, and after the terminal of a run has closed.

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
from goalward.store.nights import Night

LOG = "run.log"
HUNG_UP = "hung-up.pid"  # the background run that a closed terminal led to


def detach(work: Goal | Night) -> None:
    """Go on in the background. Returns once that run has begun, so that a fault in the set-up is reported here."""
    goals = [work] if isinstance(work, Goal) else work.taken_goals()
    elapsed = _running_time(goals)
    child = _start_background_run(work)
    while child.poll() is None and _running_time(goals) <= elapsed:
        time.sleep(0.02)
    if child.returncode == 2:
        said = (work.folder / LOG).read_text(encoding="utf-8", errors="replace")
        raise UserError(said.strip().lstrip("✗ "))


def _running_time(goals: list[Goal]) -> float:
    """Only a coordinator adds to it."""
    for goal in goals:
        goal.refresh()
    return sum(goal.state.run.elapsed for goal in goals)


@contextmanager
def detaching_on_hang_up(work: Goal | Night) -> Iterator[None]:
    """If the terminal closes during the block, go on in the background and end this process."""

    def hang_up(*_: object) -> None:
        try:
            child = _start_background_run(work)
            (work.folder / HUNG_UP).write_text(str(child.pid))
        finally:
            os._exit(128 + signal.SIGHUP)

    earlier = signal.getsignal(signal.SIGHUP)
    if earlier == signal.SIG_DFL:  # under nohup, this process goes on by itself
        signal.signal(signal.SIGHUP, hang_up)
    try:
        yield
    finally:
        signal.signal(signal.SIGHUP, earlier)


def take_back(work: Goal | Night) -> None:
    """End the background run that a closed terminal led to. The user is back, and their `run` adopts its jobs."""
    marker = work.folder / HUNG_UP
    with suppress(FileNotFoundError, ValueError):
        signal_holder(int(marker.read_text()), str(work.folder / LOG), signal.SIGKILL)
        marker.unlink()


def _start_background_run(work: Goal | Night) -> subprocess.Popen[bytes]:
    log = work.folder / LOG
    log.touch(0o600)
    which = "-g" if isinstance(work, Goal) else "--night"
    command = [sys.executable, "-P", "-m", "goalward", "run", which, work.name, "--background"]
    with log.open("wb") as output:
        return subprocess.Popen(
            command, cwd=work.repo.root, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
