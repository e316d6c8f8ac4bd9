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

from goalward.errors import UserError
from goalward.system import processes
from goalward.system.repo import run_git
from goalward.text import duration

# Kills a process group when its own input closes, as it does when the probe is killed outright.
GUARD = 'read _; kill -9 -"$0"'
MARKER = "GOALWARD_PROBE"
LOG_BYTES = 2**20


class Running(Struct, frozen=True):
    process: subprocess.Popen[bytes]
    born: float
    mark: str
    log: IO[bytes]

    def members(self) -> list[psutil.Process]:
        return processes.marked(self.mark, self.process.pid, self.born)

    def output(self) -> str:
        """The end of the log, in whole lines: half of a secret would escape masking."""
        start = max(0, os.fstat(self.log.fileno()).st_size - LOG_BYTES)
        text = os.pread(self.log.fileno(), LOG_BYTES, start).decode(errors="replace")
        return text.partition("\n")[2] if start else text


class Finished(Struct, frozen=True):
    status: int
    out: bytes
    log: str


class Checkout(Struct, frozen=True):
    commit: str
    tree: str
    edited: bool


@contextmanager
def started(
    argv: Sequence[str], env: Mapping[str, str] = {}, cwd: Path | None = None, out: IO[bytes] | None = None
) -> Iterator[Running]:
    mark = os.urandom(8).hex()
    env = {**os.environ, **env, MARKER: mark}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            argv, stdin=DEVNULL, stdout=out or log, stderr=log, env=env, cwd=cwd, start_new_session=True
        )
        running = Running(process, time.time(), f"{MARKER}={mark}", log)
        watch = ["/bin/sh", "-c", GUARD, str(process.pid)]
        with subprocess.Popen(watch, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True) as guard:
            try:
                yield running
            finally:
                processes.end(running.members)
                guard.kill()
                process.poll()


def run(argv: Sequence[str], timeout: float, env: Mapping[str, str] = {}, cwd: Path | None = None) -> Finished:
    with tempfile.TemporaryFile() as out, started(argv, env, cwd, out) as running:
        try:
            status = running.process.wait(timeout)
        except subprocess.TimeoutExpired:
            cause = f"`{' '.join(argv[:3])}` did not finish within {duration(timeout)}."
            raise UserError(cause, "See why it is slow, or raise --timeout.", status=1) from None
        out.seek(0)
        return Finished(status, out.read(), running.output())


def require(program: str, fix: str) -> None:
    if not shutil.which(program):
        raise UserError(f"{program} is not on PATH.", fix)


def git(*args: str, cwd: Path | None = None) -> str | None:
    """What git printed, or None if it failed: a probe may run where there is no repository."""
    try:
        return run_git(args, cwd or ".").decode(errors="replace").removesuffix("\n")
    except UserError:
        return None


def checkout() -> Checkout | None:
    if not (names := git("rev-parse", "HEAD", "HEAD^{tree}")):
        return None
    commit, tree = names.split()
    return Checkout(commit, tree, edited=git("status", "--porcelain", "--untracked-files=no") != "")


def last_lines(text: str, number: int = 20) -> str:
    return "\n".join(line if len(line) < 2000 else "(a very long line)" for line in text.strip().splitlines()[-number:])
