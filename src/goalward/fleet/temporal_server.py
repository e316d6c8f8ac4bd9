"""The Temporal server that all of a user's goals share, on loopback. Like a job, it lives while it holds its lock."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from goalward.errors import UserError
from goalward.jobs.access import fleet_folder
from goalward.jobs.launcher import running
from goalward.jobs.output import tail
from goalward.jobs.processes import signal_holder
from goalward.system import locks
from goalward.system.disk import remove
from goalward.text import shorten

STARTUP_SECONDS = 60
ENVIRONMENT = {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}
FEATURES = ("activity.enableStandalone=true", "history.enableChasm=true", "history.enableTransitionHistory=true")


def require(cluster: str) -> None:
    """Raise UserError unless Temporal's library is installed and, without a `cluster`, its program too."""
    if not find_spec("temporalio"):
        raise UserError("The fleet needs the temporalio library.", "Install goalward again, with its `fleet` extra.")
    if not cluster and not shutil.which("temporal"):
        fix = (
            "Install the Temporal CLI (brew install temporal, or conda-forge's temporalio-cli), or set fleet.temporal."
        )
        raise UserError("The fleet needs the program temporal, which is not on PATH.", fix)


def address(cluster: str) -> str:
    """HOST:PORT/NAMESPACE of the user's own cluster or else of our server, which is started if it is not running."""
    if cluster:
        require(cluster)
        return cluster if "/" in cluster else f"{cluster}/default"
    folder = _folder()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with locks.locked(folder / "starting"):
        _, port = _pid_and_port()
        if not port or not running(str(folder)):
            stop()
            port = _start()
    return f"127.0.0.1:{port}/default"


def stop() -> None:
    folder = _folder()
    while running(str(folder)):
        pid, _ = _pid_and_port()
        if not pid:
            return
        signal_holder(int(pid), f"{folder}/lock", signal.SIGKILL)
        time.sleep(0.05)


def discard() -> None:
    """Stop the server and remove its files."""
    stop()
    remove(str(_folder()))


def _folder() -> Path:
    return fleet_folder() / "temporal"


def _pid_and_port() -> tuple[str, str]:
    """What the lock file says of the server. The port is "" until the server has answered on it."""
    pid, _, port = tail(_folder() / "lock", 100).strip().partition(" ")
    return pid, port


def _start() -> str:
    """Start the server, and return its port."""
    require("")
    folder = _folder()
    port = _free_port()
    with (folder / "lock").open("wb", buffering=0) as lock:
        locks.lock(lock.fileno())
        server = _spawn(port, lock)
        lock.write(f"{server.pid} ".encode())
        if _comes_up(server, port):
            lock.write(str(port).encode())
            return str(port)
    server.kill()
    for file in folder.glob("temporal.db*"):  # it may be damaged, and coordinators hand in their tickets again
        file.unlink()
    raise UserError(f"Temporal did not start: {shorten(tail(folder / 'log', 300), 300)}", f"See {folder / 'log'}.")


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _spawn(port: int, lock: IO[bytes]) -> subprocess.Popen[bytes]:
    """Start the server's process, which inherits the lock and outlives us."""
    folder = _folder()
    argv = ["temporal", "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={port}", "--log-level=error"]
    argv += [
        f"--db-filename={folder}/temporal.db",
        "--sqlite-pragma=journal_mode=WAL",
        "--sqlite-pragma=synchronous=NORMAL",
    ]
    argv += [f"--dynamic-config-value={feature}" for feature in FEATURES]
    with (folder / "log").open("wb") as log:
        return subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=folder,
            env=os.environ | ENVIRONMENT,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )


def _comes_up(server: subprocess.Popen[bytes], port: int) -> bool:
    deadline = time.monotonic() + STARTUP_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
            return True
        time.sleep(0.05)
    return False
