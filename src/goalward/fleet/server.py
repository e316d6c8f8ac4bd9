"""The Temporal server that all of a user's goals share, on loopback. Like a job, it lives while it holds its lock."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from importlib.util import find_spec
from typing import IO

from goalward.errors import UserError
from goalward.jobs.access import fleet_folder
from goalward.jobs.launcher import running
from goalward.jobs.output import tail
from goalward.system import locks
from goalward.text import shorten

STARTUP_SECONDS = 60
ENVIRONMENT = {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}
FEATURES = ("activity.enableStandalone=true", "history.enableChasm=true", "history.enableTransitionHistory=true")


def require(cluster: str) -> None:
    if not find_spec("temporalio"):
        raise UserError("The fleet needs the temporalio library.", "Install goalward again, with its `fleet` extra.")
    if not cluster and not shutil.which("temporal"):
        fix = "Install the Temporal CLI (brew install temporal, or conda-forge's temporalio-cli), or name a cluster."
        raise UserError("The fleet needs the program temporal, which is not on PATH.", fix)


def address(cluster: str) -> str:
    """HOST:PORT/NAMESPACE of the user's own cluster or else of our server, which is started if it is not running."""
    if cluster:
        require(cluster)
        return cluster if "/" in cluster else f"{cluster}/default"
    folder = fleet_folder() / "temporal"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with locks.locked(folder / "starting"):
        if not running(str(folder)) or not _holder():
            stop()
            with (folder / "lock").open("wb", buffering=0) as lock:
                locks.lock(lock.fileno())
                _start(lock)
    return f"127.0.0.1:{_holder()[1]}/default"


def stop() -> None:
    from goalward.jobs.processes import signal_holder

    folder = fleet_folder() / "temporal"
    while running(str(folder)) and (pid := tail(folder / "lock", 100).split()):
        signal_holder(int(pid[0]), f"{folder}/lock", signal.SIGKILL)
        time.sleep(0.05)


def _holder() -> list[str]:
    """Its pid and its port, once it has answered on that."""
    words = tail(fleet_folder() / "temporal" / "lock", 100).split()
    return words if len(words) == 2 else []


def _start(lock: IO[bytes]) -> None:
    require("")
    folder = fleet_folder() / "temporal"
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    argv = ["temporal", "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={port}", "--log-level=error"]
    argv += [
        f"--db-filename={folder}/temporal.db",
        "--sqlite-pragma=journal_mode=WAL",
        "--sqlite-pragma=synchronous=NORMAL",
    ]
    argv += [f"--dynamic-config-value={feature}" for feature in FEATURES]
    with (folder / "log").open("wb") as log:
        server = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=folder,
            env=os.environ | ENVIRONMENT,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
    lock.write(f"{server.pid} ".encode())
    deadline = time.monotonic() + STARTUP_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
            lock.write(str(port).encode())
            return
        time.sleep(0.05)
    server.kill()
    for file in folder.glob("temporal.db*"):  # it may be damaged, and coordinators hand in their tickets again
        file.unlink()
    raise UserError(f"Temporal did not start: {shorten(tail(folder / 'log', 300), 300)}", f"See {folder / 'log'}.")
