"""Find, measure and end the processes of a job. psutil checks a process's start time before it sends a signal."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil

from goalward.system.process_list import UNREADABLE, ask_each, variable

GRACE = 1.0  # from TERM to KILL
PATIENCE = 10.0  # for a process that KILL does not end: another user's, or one that is stuck in the kernel
CLOCK_SLACK = 2.0  # between a start time that we noted and the kernel's


class Kin(NamedTuple):
    """What ties a process to others."""

    parent: int
    session: int
    started: float


class Family:
    """The processes of a program, where no parent holds them together.

    They are its leader, those with its mark in their environment, those found before, and whatever shares a session
    with one of these or descends from one. The mark alone would not do: macOS hides the variables of its own programs.
    """

    def __init__(self, mark: str, leader: int, born: float, *, is_lost: bool = False) -> None:
        self._mark = mark
        self._leader = leader
        self._born = born
        self._is_lost = is_lost  # nobody has watched it for a while
        self._found: set[psutil.Process] = set()

    def members(self) -> list[psutil.Process]:
        """Those that are alive now."""
        everyone = dict(ask_each(_kin))
        found = {process for process, kin in everyone.items() if self._is_known(process, kin)}
        while True:
            pids = {process.pid for process in found}
            sessions = self._own_sessions(found, everyone)
            more = {process for process, kin in everyone.items() if kin.parent in pids or kin.session in sessions}
            if more <= found:
                self._found = found
                return [process for process in found if _alive(process)]
            found |= more

    def _is_known(self, process: psutil.Process, kin: Kin) -> bool:
        if self._is_older(kin) and not self._is_lost:  # reading variables is slow, and this is most of the machine
            return False
        name, _, value = self._mark.partition("=")
        is_leader = process.pid == self._leader and abs(kin.started - self._born) < CLOCK_SLACK
        return is_leader or process in self._found or variable(process, name) == value

    def _is_older(self, kin: Kin) -> bool:
        return kin.started < self._born - CLOCK_SLACK

    def _own_sessions(self, found: set[psutil.Process], everyone: dict[psutil.Process, Kin]) -> set[int]:
        """The sessions that are the program's. An outside daemon may have started a marked process in its own."""
        sessions = {everyone[process].session for process in found}
        if not self._is_lost:  # a session outlives its leader, but in time its number goes to a stranger
            sessions.add(self._leader)
        led_by_others = {process.pid for process in everyone.keys() - found}
        older = {kin.session for kin in everyone.values() if self._is_older(kin)}
        return sessions - led_by_others - older


def descendants() -> list[psutil.Process]:
    """The live processes below this one."""
    return [process for process in psutil.Process().children(recursive=True) if _alive(process)]


def _kin(process: psutil.Process) -> Kin:
    return Kin(process.ppid(), os.getsid(process.pid), process.create_time())


def _alive(process: psutil.Process) -> bool:
    try:
        # A process whose first thread has ended shows as a zombie while its other threads run.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except UNREADABLE:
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
        with suppress(*UNREADABLE):
            process.send_signal(number)


def measure(tree: list[psutil.Process]) -> tuple[float, int, list[float]] | None:
    """Seconds of CPU, bytes of memory and how long after the first each process started; None if unknown."""
    try:
        cpu = sum(sum(process.cpu_times()[:4]) for process in tree)
        starts = [process.create_time() for process in tree]
        return cpu, sum(process.memory_info().rss for process in tree), [start - min(starts) for start in starts]
    except UNREADABLE:
        return None


def signal_holder(pid: int, path: str, number: int) -> None:
    """Signal a process, if it really is the one that has this file open."""
    with suppress(*UNREADABLE):
        process = psutil.Process(pid)
        if os.path.realpath(path) in (file.path for file in process.open_files()):
            process.send_signal(number)
