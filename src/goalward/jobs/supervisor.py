"""The fork server, and the supervisors that it forks. Each runs one job at a time, and outlives the coordinator.

This runs under `python -I -S` and imports little, because its start-up delays the first job. The coordinator sends a
job with its folder's lock; the supervisor answers with one byte when it has stored the result and let the lock go.
"""

import marshal
import os
import select
import signal
import socket
import sys
import time
from contextlib import ExitStack, suppress

from goalward.jobs import landlock, logins
from goalward.jobs.output import CHUNK, Capture, write_all
from goalward.jobs.secrets import Mask
from goalward.jobs.spawning import CANNOT_START, cannot_start, spawn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from psutil import Process

    from goalward.jobs.processes import Family

LINUX = sys.platform == "linux"
SUBREAPER = 36
ENDINGS: dict[int, str] = {signal.SIGUSR1: "cancelled", signal.SIGTERM: "lost", signal.SIGHUP: "lost"}
START_UP = 10.0  # an agent starts its lasting helpers within this time, and before it first prints
TOOL_LEAD = 5.0  # and it prints a tool call within this time of starting it
LOGIN_INTERVAL = 0.2  # until a renewal has been passed on, other calls may redeem the old token


def serve() -> None:
    """Fork a supervisor for each socket that arrives on standard input, until that closes."""
    for number in signal.valid_signals():
        if signal.getsignal(number) == signal.SIG_IGN and number not in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    Mask().data(b"")  # compile the patterns once for all supervisors
    control = socket.socket(fileno=0)
    while channels := socket.recv_fds(control, 1, 1)[1]:
        if not os.fork():
            os.dup2(channels[0], control.detach())
            os.close(channels[0])
            _supervise(socket.socket(fileno=0))
            break
        os.close(channels[0])
        control.send(b".")
    os._exit(0)


def _supervise(channel: socket.socket) -> None:
    """Run the jobs that arrive on the channel, one after another."""
    os.setsid()
    if LINUX:
        landlock.libc.prctl(SUBREAPER, 1, 0, 0, 0)  # orphans become our children, so no daemon gets away
    signals = _signal_pipe()
    while True:
        if signals in select.select([channel.fileno(), signals], [], [])[0]:
            if signal.SIGTERM in os.read(signals, 4096):
                return
            continue
        kind, locks, _, _ = socket.recv_fds(channel, 1, 1)
        if kind == b"!":  # a cancellation that came too late
            continue
        body = _receive(channel)
        if not locks or not body:
            return
        os.set_inheritable(locks[0], False)
        job = Job(marshal.loads(body), signals, channel)
        with suppress(OSError):  # such as a full disk: with no result, the job counts as lost
            job.run(locks[0])
        os.close(locks[0])
        if job.is_the_last:
            return
        channel.send(b".")


def _signal_pipe() -> int:
    """A pipe that gets a byte for each signal, so that one `select` waits for everything."""
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, *ENDINGS):
        signal.signal(number, lambda *_: None)
    return signals


def _receive(channel: socket.socket) -> bytes:
    """One request, or nothing if the coordinator ended before it had sent all of it."""
    size = int.from_bytes(channel.recv(8, socket.MSG_WAITALL))
    if not size:
        return b""
    body = channel.recv(size, socket.MSG_WAITALL)
    return body if len(body) == size else b""


class Activity:
    """Tells when a job is wedged: silent, using no CPU and in no tool call. Times count from the job's start."""

    def __init__(self, quiet: float | None) -> None:
        self.quiet = quiet
        self.first_output = 0.0
        self.last_output = 0.0
        self.last_work = 0.0
        self.last_look = 0.0
        self.last_cpu = 0.0
        self.idle_looks = 0

    @property
    def wedged(self) -> bool:
        return self.idle_looks >= 2

    @property
    def next_look(self) -> float:
        """Looks begin 5 seconds apart, and slow down to 30."""
        return self.last_look + min(max(self.last_look, 5), 30, (self.quiet or 120) / 4)

    def note_output(self, now: float) -> None:
        self.last_output = now
        self.first_output = self.first_output or now

    def note_failed_look(self, now: float) -> None:
        self.last_look = now
        self.idle_looks = 0

    def note_look(self, now: float, cpu: float, process_starts: list[float]) -> None:
        if abs(cpu - self.last_cpu) > (now - self.last_look) / 100:  # an idle runtime still runs its timers
            self.last_work = now
        self.last_cpu = cpu
        self.last_look = now
        if self._is_idle(now, process_starts):
            self.idle_looks += 1
        else:
            self.idle_looks = 0

    def _is_idle(self, now: float, process_starts: list[float]) -> bool:
        if not self.quiet or now - max(self.last_output, self.last_work) < self.quiet:
            return False
        started_up = min(self.first_output or START_UP, START_UP)
        tool_calls_begin = max(started_up, self.last_output - TOOL_LEAD)
        return not any(start > tool_calls_begin for start in process_starts)


class Job:
    """One job, from its start to its stored result. `Jobs._request` lists what a request holds."""

    def __init__(self, request: "dict[str, Any]", signals: int, channel: socket.socket) -> None:
        self.request = request
        self.signals = signals
        self.channel: socket.socket | None = channel  # until the coordinator has cancelled the job, or has ended
        self.pipes: dict[int, Capture] = {}
        self.activity = Activity(request["quiet"])
        self.began = time.monotonic()
        self.born = 0.0  # the time of day at which its first process started
        self.pid = 0
        self.family: Family | None = None  # where orphans do not become our children
        self.end = ""
        self.status = 0
        self.cpu = 0.0
        self.memory = 0
        self.exited = False
        self.childless = False
        self.is_the_last = False  # of this supervisor, which was signalled or has a child that it cannot end

    def run(self, lock: int) -> None:
        folder = os.open(self.request["folder"], os.O_RDONLY)  # it moves if the user renames the repository
        # From this line on the job counts as started, and no coordinator will start it again.
        write_all(lock, f"{os.getpid()} {self.request['mark']} ".encode())
        with ExitStack() as files:
            files.callback(os.close, folder)
            captures = self._start(files)
            self.born = time.time()
            try:
                write_all(lock, f"{self.pid} {self.born}\n".encode())
                self._watch()
                seconds = self._clock()
            finally:
                self._end_tree()
                self._synchronise_logins()
            for capture in captures:
                capture.finish()
            numbers = [self.status, seconds, self.cpu, self.memory, *(capture.size for capture in captures)]
            result = os.open("result.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600, dir_fd=folder)
            files.callback(os.close, result)
            write_all(result, f'["{self.end}", {", ".join(map(str, numbers))}]\n'.encode())
            os.rename("result.new", "result", src_dir_fd=folder, dst_dir_fd=folder)

    def _start(self, files: ExitStack) -> list[Capture]:
        """Start the first process. Returns the captures of its standard output and error."""
        mask = Mask()
        mask.needles = self.request["needles"]
        with ExitStack() as given:
            outputs = []
            for name in ("stdout", "stderr"):
                capture = Capture(f"{self.request['folder']}/{name}", mask, self.request["stream_limit"])
                files.callback(os.close, capture.file)
                ours, theirs = os.pipe()
                files.callback(os.close, ours)
                given.callback(os.close, theirs)
                self.pipes[ours] = capture
                outputs.append(theirs)
            try:
                # Opening a named pipe would otherwise wait for its writer, out of reach of the deadline.
                stdin = os.open(self.request["stdin"] or os.devnull, os.O_RDONLY | os.O_NONBLOCK)
                given.callback(os.close, stdin)
                os.set_blocking(stdin, True)
                self.pid = spawn(self.request, [stdin, *outputs])
            except (OSError, ValueError) as error:
                capture.add(cannot_start(self.request["argv"][0], error))
                self._note_exit(CANNOT_START)
        return list(self.pipes.values())

    def _clock(self) -> float:
        return time.monotonic() - self.began  # on Linux and macOS, this stands still while the machine sleeps

    def _watch(self) -> None:
        """Store the job's output until it ends, or has to be ended."""
        next_login = 0.0 if self.request["logins"] else self.request["timeout"]
        while not self.end:
            now = self._clock()
            if now >= self.request["timeout"]:
                self.end = "timeout"
            elif now >= self.activity.next_look:
                self._look(now)
            elif now >= next_login:
                self._synchronise_logins()
                next_login = now + LOGIN_INTERVAL
            else:
                self._pump(min(self.request["timeout"], self.activity.next_look, next_login) - now)

    def _synchronise_logins(self) -> None:
        for files in self.request["logins"]:
            logins.synchronise(*files)

    def _pump(self, seconds: float) -> bool:
        """Wait for output, a signal or the coordinator, and deal with it. Returns whether there was output."""
        watched = [self.signals, *self.pipes]
        if self.channel:
            watched.append(self.channel.fileno())
        ready = select.select(watched, [], [], seconds)[0]
        pipes = [pipe for pipe in self.pipes if pipe in ready]
        for pipe in pipes:
            self._store_output(pipe)
        if self.signals in ready:
            self._handle_signals()
        if self.channel and self.channel.fileno() in ready:
            with suppress(ConnectionError):
                if self.channel.recv(1):
                    self.end = self.end or "cancelled"
            self.channel = None
        return bool(pipes)

    def _store_output(self, pipe: int) -> None:
        chunk = os.read(pipe, CHUNK)
        if not chunk:
            del self.pipes[pipe]
            return
        self.activity.note_output(self._clock())
        try:
            self.pipes[pipe].add(chunk)
        except OSError:  # a verdict must not rest on part of the output
            self.end = "lost"

    def _handle_signals(self) -> None:
        for number in os.read(self.signals, 4096):
            if number in ENDINGS:
                self.end = self.end or ENDINGS[number]
                self.is_the_last = True
        self._reap()

    def _reap(self) -> None:
        """Collect the status and the usage of each child that has ended."""
        while True:
            try:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
            except ChildProcessError:
                self.childless = True
                return
            if not pid:
                return
            self.cpu += usage.ru_utime + usage.ru_stime
            self.memory = max(self.memory, usage.ru_maxrss * (1024 if LINUX else 1))
            if pid == self.pid and not self.exited:
                self._note_exit(os.waitstatus_to_exitcode(status))

    def _note_exit(self, status: int) -> None:
        self.end = self.end or "exited"
        self.status = status
        self.exited = True

    def _tree(self) -> "list[Process]":
        from goalward.jobs import processes  # psutil is slow to import, and most jobs end before they need it

        if LINUX:
            return processes.descendants()
        self.family = self.family or processes.Family(self.request["mark"], self.pid, self.born)
        return self.family.members()

    def _look(self, now: float) -> None:
        """Sample the tree's memory, and see whether it is wedged."""
        from goalward.jobs import processes

        measured = processes.measure(self._tree())
        if not measured:
            self.activity.note_failed_look(now)
            return
        cpu, memory, starts = measured
        self.memory = max(self.memory, memory)
        self.activity.note_look(now, self.cpu + cpu, starts)
        if self.activity.wedged:
            self.end = "wedged"

    def _end_tree(self) -> None:
        """End whatever is left of the job, and store the last of its output."""
        self._reap()
        # A filter such as `> >(tee log)` needs a moment to pass on the last of the output.
        until = self._clock() + 0.1
        while self.exited and self.pipes and self._clock() < until:
            self._pump(max(until - self._clock(), 0))
        if not (LINUX and self.childless):
            from goalward.jobs import processes

            processes.end(self._tree, self._pause)
            self._reap()
        if not self.childless:
            self.is_the_last = True
            if not self.exited:
                self.status = -signal.SIGKILL
        for _ in range(64):  # a process beyond our reach could write for ever
            if not (self.pipes and self._pump(0)):
                break

    def _pause(self, seconds: float) -> None:
        until = self._clock() + seconds
        while self._clock() < until:
            self._pump(max(until - self._clock(), 0))
