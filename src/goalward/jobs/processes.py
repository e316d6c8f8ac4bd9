"""Find, measure and end the processes of a job. psutil checks a process's start time before it sends a signal."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil

GRACE = 1.0  # from TERM to KILL
PATIENCE = 10.0  # for a process that KILL does not end: another user's, or one that is stuck in the kernel
CLOCK_SLACK = 2.0  # between a start time that we noted and the kernel's


class Kin(NamedTuple):
    """What ties a process to others."""

    parent: int
    session: int
    started: float


def descendants() -> list[psutil.Process]:
    """The live processes below this one."""
    return [process for process in psutil.Process().children(recursive=True) if _alive(process)]


def marked(mark: str, leader: int, born: float) -> list[psutil.Process]:
    """A job's processes, where no parent holds them together.

    They are its leader, those with its mark in their environment, and whatever shares a session with one of these or
    descends from one.
    """
    everyone = _all_processes()
    found = {process for process in everyone if _is_marked(process, mark) or _is_leader(process, leader, born)}
    while True:
        pids = {process.pid for process in found}
        sessions = _own_sessions(found, everyone, born)
        more = {process for process, kin in everyone.items() if kin.parent in pids or kin.session in sessions}
        if more <= found:
            return [process for process in found if _alive(process)]
        found |= more


def _all_processes() -> dict[psutil.Process, Kin]:
    everyone = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            everyone[process] = Kin(process.ppid(), os.getsid(pid), process.create_time())
    return everyone


def _is_marked(process: psutil.Process, mark: str) -> bool:
    name, _, value = mark.partition("=")
    try:
        return process.environ().get(name) == value
    except (psutil.Error, OSError):
        return False


def _is_leader(process: psutil.Process, leader: int, born: float) -> bool:
    return process.pid == leader and abs(process.create_time() - born) < CLOCK_SLACK


def _own_sessions(found: set[psutil.Process], everyone: dict[psutil.Process, Kin], born: float) -> set[int]:
    """The sessions that belong to the job. An outside daemon may have started a marked process in its own session."""
    sessions = {everyone[process].session for process in found}
    led_by_others = {process.pid for process in everyone.keys() - found}
    older_than_the_job = {kin.session for kin in everyone.values() if kin.started < born - CLOCK_SLACK}
    return sessions - led_by_others - older_than_the_job


def _alive(process: psutil.Process) -> bool:
    try:
        # A process whose first thread has ended shows as a zombie while its other threads run.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.Error:
        return False


def end(find: Callable[[], list[psutil.Process]], pause: Callable[[float], object] = time.sleep) -> None:
    """Ask the processes to end, and then make them."""
    began = time.monotonic()
    delay = 0.002
    tree = find()
    _send(tree, signal.SIGTERM)
    _send(tree, signal.SIGCONT)
    while tree and time.monotonic() - began < PATIENCE:
        pause(delay)
        delay = min(delay * 2, 0.05)
        tree = list({*find(), *filter(_alive, tree)})
        if time.monotonic() - began >= GRACE:
            _send(tree, signal.SIGKILL)


def _send(tree: list[psutil.Process], number: int) -> None:
    for process in tree:
        with suppress(psutil.Error):
            process.send_signal(number)


def measure(tree: list[psutil.Process]) -> tuple[float, int, list[float]] | None:
    """Seconds of CPU, bytes of memory and how long after the first each process started; None if unknown."""
    try:
        cpu = sum(sum(process.cpu_times()[:4]) for process in tree)
        starts = [process.create_time() for process in tree]
        return cpu, sum(process.memory_info().rss for process in tree), [start - min(starts) for start in starts]
    except psutil.Error:
        return None


def signal_holder(pid: int, path: str, number: int) -> None:
    """Signal a process, if it really is the one that has this file open."""
    with suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        if os.path.realpath(path) in (file.path for file in process.open_files()):
            process.send_signal(number)
