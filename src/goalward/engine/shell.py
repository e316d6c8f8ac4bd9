"""Shell commands as jobs in a workspace: their environment, their sandbox, and their end."""

import asyncio
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from goalward.agents.withholding import Granted, without_credentials
from goalward.evidence.excerpt import excerpt
from goalward.evidence.lacks.job import FailedJob
from goalward.git.workspaces.workspace import Workspace
from goalward.jobs.access import Grants
from goalward.jobs.capacity import job_slot
from goalward.jobs.environment import job_environment
from goalward.jobs.launcher import JobResult, Jobs, JobSpec, started
from goalward.jobs.private_tmp import with_overlaid_tmp
from goalward.jobs.sandbox import Access, explain_denial
from goalward.system.disk import remove
from goalward.text import shorten

ALARMING = r"(?i)error|\bERR\b|fail|fatal|not found|denied"
REGRETFUL = r"(?i)\b(?:could|does) not\b"  # also said in mere warnings, so it counts only where nothing is alarming
BREAK_IN_A_BOX = r"(?m)  \n  (?=.*  $)"  # a report's lines are padded on both sides, and wrapped even inside a word
LOG_LEVEL = r"(?i)^\S+ (?:error|ERR!)(?: |$)"  # that a tool puts before every line of its report
FIELD = r"(?:code|errno|syscall|signal|path|dest|cwd|command) |A complete log"  # in such a report


@cache
def program() -> str:
    """The shell that runs checks and set-ups."""
    return shutil.which("bash") or "/bin/sh"


def gist(output: str) -> str:
    """The line that says most about a failure: the longer of the first two that speak of one, or else the last."""
    lines = [line for line in re.sub(BREAK_IN_A_BOX, "", output).splitlines() if line.strip()]
    report = [re.sub(LOG_LEVEL, "", line).strip() for line in lines if re.search(LOG_LEVEL, line)]
    told = [line for line in report if line and not re.match(FIELD, line)]
    fallback = lines[-1:]
    if len(report) > 2:  # its level says nothing of a line. With no words of its own, a script's output came before.
        lines = told or [line for line in lines if not re.search(LOG_LEVEL, line)] or report
        fallback = told[:1] or lines[-1:]
    alarming = [line for line in lines if re.search(ALARMING, line)]
    regretful = [line for line in lines if re.search(REGRETFUL, line)]
    line = max(alarming[:2] or regretful[:2] or fallback, key=len, default="it printed nothing")
    return shorten(re.sub(r"\.{4,}|^\s*- ", " ", line), 200)


class Shell:
    """Runs one goal's checks, set-ups and hooks on this machine. `folder` holds a folder for each job."""

    def __init__(self, jobs: Jobs, checkout: Path, folder: Path, access: Access | None) -> None:
        self._jobs = jobs
        self._checkout = checkout
        self._folder = folder
        self._access = access
        self.environ = dict(os.environ)
        self.running_checks = 0
        self.cancelled: set[str] = set()

    async def run(
        self,
        folder: Path,
        command: str,
        place: Workspace,
        env: dict[str, str],
        timeout: float,
        closed: tuple[str, ...] = (),
    ) -> JobResult:
        """Run a check, or adopt it. It cannot reach the sockets that are `closed`."""
        access = self._access_without(place, closed)
        if access:
            access = with_overlaid_tmp(access, env)
        spec = _spec(folder, command, place, env, timeout, access)
        self.running_checks += 1
        try:
            return await self._run(spec)
        finally:
            self.running_checks -= 1

    async def _run(self, spec: JobSpec) -> JobResult:
        try:
            await self._jobs.ensure(spec)
            return await self._jobs.result(spec.folder)
        except asyncio.CancelledError:
            await self._jobs.cancel(spec.folder)
            raise

    def aside(self, job: str) -> Path:
        """The folder of whatever runs before or after a job, on its behalf: a set-up or a hook, one at a time."""
        return self._folder / f"{job}-aside"

    async def run_aside(self, job: str, command: str, place: Workspace, timeout: float, granted: Granted) -> JobResult:
        """Run a set-up or a hook. Unlike a job, it is never adopted. Its output stays until `end_aside`."""
        await self.end_aside(job)
        if job in self.cancelled:
            return JobResult("cancelled", -1)
        with self.environment(place, {}) as env:
            env, closed = without_credentials(env, granted)
            # It has the user's own /tmp, since what it prepares there is for the jobs that follow.
            access = self._access_without(place, closed)
            return await self._run(_spec(self.aside(job), command, place, env, timeout, access))

    async def end_aside(self, job: str) -> None:
        """End and forget a job's set-up or hook, which an earlier coordinator may have started."""
        folder = str(self.aside(job))
        if started(folder):
            await self._jobs.cancel(folder)
            remove(folder)

    def complaint(self, job: str, place: Workspace) -> str:
        """What a failed set-up or hook said."""
        output = excerpt(self.aside(job) / "stdout", self.aside(job) / "stderr", 4000)
        return f"{output}\n{explain_denial(output, self.access(place)) or ''}".strip()

    def failed_job(self, command: str, status: int, output: str, place: Workspace, grants: Grants) -> FailedJob:
        """What it takes to tell what a job in this workspace lacked."""
        env = job_environment(self.environ, self._checkout, place.path) | {"TMPDIR": str(place.tmp)}
        granted = {"writable": grants.writable, "readable": grants.readable}
        return FailedJob(command, status, output, env, place.path, self._checkout, self.access(place), granted)

    async def cancel(self, job: str) -> None:
        """End a job and whatever runs on its behalf, and start neither again."""
        self.cancelled.add(job)
        for folder in (str(self.aside(job)), str(self._folder / job)):
            if started(folder):
                await self._jobs.cancel(folder)

    @contextmanager
    def environment(self, place: Workspace, extra: dict[str, str]) -> Iterator[dict[str, str]]:
        """A job's variables. Its port and its slot are its own until the block ends."""
        with job_slot() as (slot, port):
            env = job_environment(self.environ, self._checkout, place.path)
            env.pop("GOALWARD_TASK", None)
            yield env | extra | {"TMPDIR": str(place.tmp), "PORT": str(port), "GOALWARD_SLOT": str(slot)}

    def _access_without(self, place: Workspace, sockets: tuple[str, ...]) -> Access | None:
        access = self.access(place)
        return access and replace(access, sockets=(*access.sockets, *sockets))

    def access(self, place: Workspace, readable: tuple[str, ...] = (), hidden: tuple[str, ...] = ()) -> Access | None:
        """What a job in this workspace may touch, or None without a sandbox."""
        shared = self._access
        if not shared:
            return None
        writable = (str(place.path), str(place.tmp), *shared.writable)
        return replace(
            shared, writable=writable, readonly=shared.readonly + readable, unreadable=shared.unreadable + hidden
        )


def _spec(
    folder: Path, command: str, place: Workspace, env: dict[str, str], timeout: float, access: Access | None
) -> JobSpec:
    argv = (program(), "-c", command)
    return JobSpec(folder=str(folder), argv=argv, cwd=str(place.path), env=env, timeout=timeout, access=access)
