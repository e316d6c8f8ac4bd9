"""Jobs: detached, sandboxed process trees with a deadline, whose output and result go to files in a folder.

A job is running for as long as its supervisor holds the kernel's lock on the file `lock`, and has started once that
file names the supervisor. The lock travels with the request, so there is no instant at which two could start it.
"""

import asyncio
import marshal
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Literal

import msgspec
from msgspec import Struct

from goalward.errors import UserError
from goalward.jobs.output import Lines, tail
from goalward.jobs.sandbox import Access, confine
from goalward.jobs.secrets import Mask
from goalward.system import locks

Stream = Literal["stdout", "stderr"]
End = Literal["exited", "timeout", "cancelled", "wedged", "lost"]

STREAMS: tuple[Stream, ...] = ("stdout", "stderr")
STREAM_LIMIT = 480_000_000
MARK = "GOALWARD_JOB"
SERVER = "import sys; sys.path += sys.argv[1:]; from goalward.jobs.supervisor import serve; serve()"


class JobSpec(Struct, frozen=True, kw_only=True):
    """What to run, where, and with which limits."""

    folder: str  # the job's identity
    argv: tuple[str, ...]
    cwd: str
    env: dict[str, str]  # never stored
    stdin: str = ""  # a file, which is opened before the sandbox applies
    timeout: float
    access: Access | None  # None: no sandbox
    quiet: float | None = None  # wedged after this long with no output, no CPU and no tool call
    logins: tuple[tuple[str, str, str], ...] = ()  # the arguments of `logins.synchronise`, for while it runs


class JobResult(Struct, frozen=True):
    """How a job ended, and what it used."""

    end: End
    status: int  # negative for a signal; never 0 unless the job exited by itself
    seconds: float = 0.0
    cpu: float = 0.0
    memory: int = 0  # the peak, in bytes


class Jobs:
    """A coordinator's side of its jobs: it starts them, adopts those of an earlier coordinator, and waits for them."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self._server: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._idle: list[socket.socket] = []
        self._busy: dict[str, tuple[socket.socket, asyncio.Future[None]]] = {}
        self._adopted: dict[str, asyncio.Future[None]] = {}

    def start(self) -> None:
        """Begin to launch the fork server, without waiting for it."""
        if self._server:
            return
        origins = [spec.origin for name in ("goalward", "psutil") if (spec := find_spec(name)) and spec.origin]
        ours, theirs = socket.socketpair()
        with theirs:
            argv = [sys.executable, "-I", "-S", "-X", f"utf8={sys.flags.utf8_mode}", "-c", SERVER]
            argv += [os.path.dirname(os.path.dirname(origin)) for origin in origins]
            null = subprocess.DEVNULL
            server = subprocess.Popen(
                argv, stdin=theirs.fileno(), stdout=null, stderr=null, cwd="/", start_new_session=True
            )
        self._server = server, ours

    async def ensure(self, spec: JobSpec) -> None:
        """Start the job, unless it has been started before."""
        os.makedirs(spec.folder, 0o700, exist_ok=True)
        lock = os.open(f"{spec.folder}/lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            while spec.folder not in self._busy:
                ours = locks.lock(lock, wait=False)
                if os.fstat(lock).st_size:
                    return
                if ours:
                    self._launch(spec, lock)
                    return
                await asyncio.sleep(0.005)  # a dead coordinator's request is under way, or someone is only looking
        finally:
            os.close(lock)

    async def result(self, folder: str) -> JobResult:
        """Wait for the job to end."""
        await asyncio.wait([self._end(folder)])
        result = _stored_result(folder)
        if result:
            return result
        await asyncio.to_thread(_end_what_is_left, folder)
        return JobResult("lost", -signal.SIGKILL)

    async def events(self, folder: str) -> AsyncIterator[tuple[Stream, bytes]]:
        """The job's lines of output, without line feeds, from its start until its end."""
        end = self._end(folder)
        delay = 0.05
        readers = {stream: Lines(f"{folder}/{stream}") for stream in STREAMS}
        while True:
            last = end.done()
            for stream, reader in readers.items():
                for lines in reader.read(last):
                    for line in lines:
                        yield stream, line
                    delay = 0.05
                    await asyncio.sleep(0)
            if last:
                return
            await asyncio.wait([end], timeout=delay)
            delay = min(delay * 1.5, 1)

    async def cancel(self, folder: str) -> None:
        """End the job's whole tree, and return when it is gone."""
        end = self._end(folder)
        if folder in self._busy:
            with suppress(OSError):
                self._busy[folder][0].send(b"!")
        else:
            while not end.done():
                _signal_supervisor(folder)
                await asyncio.wait([end], timeout=0.2)
        await self.result(folder)

    def close(self) -> None:
        """Let the server and the idle supervisors go. Running jobs go on."""
        for channel, end in self._busy.values():
            end.get_loop().remove_reader(channel.fileno())
            channel.close()
        for channel in self._idle:
            channel.close()
        self._idle = []
        self._busy = {}
        self._stop_server()

    def _stop_server(self) -> None:
        if self._server:
            server, control = self._server
            self._server = None
            control.close()
            server.kill()
            server.wait()

    def _request(self, spec: JobSpec) -> bytes:
        """The job as its supervisor reads it."""
        folder = os.path.abspath(spec.folder)
        cwd = os.path.abspath(spec.cwd)
        confinement = confine(spec.argv, spec.access, own=(folder, cwd, spec.env.get("HOME", "")))
        token = os.urandom(12).hex()
        env = spec.env | {MARK: token}
        if confinement.shims:
            env["PATH"] = os.pathsep.join([confinement.shims, env.get("PATH", os.defpath)])
        request = {
            "folder": folder,
            "argv": confinement.argv,
            "cwd": cwd,
            "env": env,
            "stdin": spec.stdin and os.path.abspath(spec.stdin),
            "timeout": spec.timeout,
            "quiet": spec.quiet,
            "mounts": confinement.mounts,
            "landlock": confinement.landlock,
            "logins": spec.logins,
            "mark": f"{MARK}={token}",
            "stream_limit": STREAM_LIMIT,
            "needles": self.mask.needles,
        }
        return marshal.dumps(request)

    def _launch(self, spec: JobSpec, lock: int) -> None:
        """Send the job and its lock to an idle supervisor, or to a new one."""
        body = self._request(spec)
        while True:
            reused = bool(self._idle)
            channel = self._idle.pop() if reused else self._fork()
            try:
                socket.send_fds(channel, [b"+"], [lock])
                channel.sendall(len(body).to_bytes(8) + body)
                break
            except OSError:
                channel.close()
                if not reused:
                    raise
        loop = asyncio.get_running_loop()
        self._busy[spec.folder] = channel, loop.create_future()
        loop.add_reader(channel.fileno(), self._hear, spec.folder)

    def _fork(self) -> socket.socket:
        """The channel to a new supervisor."""
        for _ in range(2):  # the server may have been killed
            self.start()
            assert self._server
            ours, theirs = socket.socketpair()
            with theirs, suppress(ConnectionError):
                socket.send_fds(self._server[1], [b"+"], [theirs.fileno()])
                if self._server[1].recv(1):  # macOS may lose a socket that is closed while it travels
                    return ours
            ours.close()
            self._stop_server()
        raise UserError(
            "goalward could not start the process that runs its jobs.", "Check the limit on processes, or reinstall.", 1
        )

    def _hear(self, folder: str) -> None:
        """Note that a job has ended. Its supervisor is idle again, unless it has gone too."""
        channel, end = self._busy.pop(folder)
        end.get_loop().remove_reader(channel.fileno())
        end.set_result(None)
        with suppress(ConnectionError):
            if channel.recv(1):
                self._idle.append(channel)
                return
        channel.close()

    def _end(self, folder: str) -> asyncio.Future[None]:
        """A future that is done once the job is not running."""
        if folder in self._busy:
            return self._busy[folder][1]
        if folder in self._adopted:
            return self._adopted[folder]
        loop = asyncio.get_running_loop()
        end = loop.create_future()

        def wait() -> None:
            with suppress(FileNotFoundError), open(f"{folder}/lock") as lock:
                locks.lock(lock.fileno(), shared=True)
            with suppress(RuntimeError):  # the loop has closed meanwhile
                loop.call_soon_threadsafe(end.set_result, None)

        if running(folder):
            self._adopted[folder] = end
            end.add_done_callback(lambda _: self._adopted.pop(folder, None))
            threading.Thread(target=wait, daemon=True).start()
        else:
            end.set_result(None)
        return end


def started(folder: str) -> bool:
    return running(folder) or bool(_owner(folder))


def running(folder: str) -> bool:
    return locks.is_locked(f"{folder}/lock")


def _signal_supervisor(folder: str) -> None:
    """Cancel a job that an earlier coordinator started."""
    from goalward.jobs import processes  # psutil is slow to import, and most runs never need it

    owner = _owner(folder)
    if owner:
        processes.signal_holder(int(owner[0]), f"{folder}/lock", signal.SIGUSR1)


def _end_what_is_left(folder: str) -> None:
    """End the processes of a job whose supervisor is gone."""
    from goalward.jobs import processes

    match _owner(folder):
        case [_, mark, leader, born]:
            processes.end(processes.Family(mark, int(leader), float(born), is_lost=True).members)
        case [_, mark, *_]:
            processes.end(processes.Family(mark, 0, 0.0, is_lost=True).members)


def _owner(folder: str) -> list[str]:
    """As much as was recorded of: the supervisor's pid, the job's mark, its leader's pid and that one's start time."""
    return tail(f"{folder}/lock", 200).split()


def _stored_result(folder: str) -> JobResult | None:
    record = tuple[End, int, float, float, int, int, int]
    try:
        end, status, seconds, cpu, memory, *sizes = msgspec.json.decode(tail(f"{folder}/result", 200), type=record)
        # After a power cut, the result may have reached the disk while the output did not.
        if any(os.path.getsize(f"{folder}/{stream}") < size for stream, size in zip(STREAMS, sizes, strict=True)):
            return None
    except (msgspec.DecodeError, FileNotFoundError):
        return None
    if not status and end != "exited":
        status = -signal.SIGTERM
    return JobResult(end, status, seconds, cpu, memory)


@contextmanager
def keep_awake() -> Iterator[None]:
    """Keep a Mac from falling asleep while this process lives."""
    if sys.platform != "darwin":
        yield
        return
    with subprocess.Popen(["caffeinate", "-i", "-w", str(os.getpid())], stdin=subprocess.DEVNULL) as caffeinate:
        try:
            yield
        finally:
            caffeinate.terminate()
