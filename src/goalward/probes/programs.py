"""Running other programs, so that none outlives the probe, however the probe ends."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO

import psutil
from msgspec import Struct

from goalward.jobs import processes
from goalward.probes.errors import Failed, Missing
from goalward.text import duration

# Kills a process group when its own input closes, as it does when the probe is killed outright.
GUARD = 'read _; kill -9 -"$0"'
MARKER = "GOALWARD_PROBE"
LOG_BYTES = 2**20


class Running(Struct, frozen=True):
    """A program that a probe has started."""

    process: subprocess.Popen[bytes]
    family: processes.Family
    log: IO[bytes]

    def members(self) -> list[psutil.Process]:
        """The program, and every process that it has started."""
        return self.family.members()

    def output(self) -> str:
        """The end of the log, in whole lines: half of a secret would escape masking."""
        start = max(0, os.fstat(self.log.fileno()).st_size - LOG_BYTES)
        text = os.pread(self.log.fileno(), LOG_BYTES, start).decode(errors="replace")
        if start:
            return text.partition("\n")[2]
        return text


class EndedProgram(Struct, frozen=True):
    """A program that has ended."""

    status: int
    stdout: bytes
    stderr: str  # its end


@contextmanager
def started(
    argv: Sequence[str], env: Mapping[str, str] = {}, cwd: Path | None = None, stdout: IO[bytes] | None = None
) -> Iterator[Running]:
    """Run a program for the length of the block. Its log takes standard output too, unless `stdout` is given."""
    mark = os.urandom(8).hex()
    env = {**os.environ, **env, MARKER: mark}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            argv, stdin=DEVNULL, stdout=stdout or log, stderr=log, env=env, cwd=cwd, start_new_session=True
        )
        running = Running(process, processes.Family(f"{MARKER}={mark}", process.pid, time.time()), log)
        guard_argv = ["/bin/sh", "-c", GUARD, str(process.pid)]
        with subprocess.Popen(guard_argv, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True) as guard:
            try:
                yield running
            finally:
                processes.end(running.members)
                guard.kill()
                process.poll()


def run(argv: Sequence[str], timeout: float, env: Mapping[str, str] = {}, cwd: Path | None = None) -> EndedProgram:
    """Run a program to its end. The probe fails if that takes too long."""
    with tempfile.TemporaryFile() as stdout, started(argv, env, cwd, stdout) as running:
        try:
            status = running.process.wait(timeout)
        except subprocess.TimeoutExpired:
            cause = f"`{' '.join(argv[:3])}` did not finish within {duration(timeout)}."
            raise Failed(cause, "See why it is slow, or raise --timeout.") from None
        stdout.seek(0)
        return EndedProgram(status, stdout.read(), running.output())


def require(program: str, fix: str) -> None:
    if not shutil.which(program):
        raise Missing(program, f"{program} is not on PATH.", fix)
