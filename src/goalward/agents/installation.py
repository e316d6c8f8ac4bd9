"""Asking an installed CLI for its version and its login, and running its updater."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import msgspec
import psutil

from goalward import agents
from goalward.jobs.launcher import JobResult, Jobs, JobSpec
from goalward.jobs.output import tail
from goalward.jobs.sandbox import Access
from goalward.store.settings import AgentSettings
from goalward.system.process_list import ask_each

VERSION = r"\d+(?:\.\d+)+"
UPDATE_SECONDS = 900


class Installation:
    """One built-in CLI on this machine. Its commands run as jobs in `scratch`, so that a hung one ends whole."""

    def __init__(self, name: str, settings: AgentSettings, jobs: Jobs, scratch: Path, sandboxed: bool) -> None:
        self.driver = agents.load_driver(name)
        self.jobs = jobs
        self.scratch = scratch
        program, *arguments = agents.command(name, settings)
        self.command = (agents.locate(program) or program, *arguments)
        self.program = Path(self.command[0]).resolve()
        # Even to print a version, CLIs tidy up and rewrite their own folders.
        self.looking = Access(writable=(str(scratch),)) if sandboxed else None

    async def version(self, seconds: float) -> str:
        """Its version, or "" if it does not tell in time."""
        for folder in list(self.program.parents)[:3]:  # much quicker than starting a CLI that is written for Node
            with suppress(OSError, LookupError, TypeError, msgspec.DecodeError):
                package = msgspec.json.decode((folder / "package.json").read_bytes())
                if package["name"] == self.driver.package:
                    return str(package["version"])
        return await self._version_from((*self.command, "--version"), seconds)

    async def latest(self, seconds: float) -> str:
        """The newest version that npm knows, or "" if it cannot be asked."""
        if not self.driver.package or not (npm := shutil.which("npm")):
            return ""
        flags = "--fetch-retries=0", "--no-update-notifier", f"--cache={self.scratch}/npm"
        return await self._version_from((npm, "view", self.driver.package, "version", *flags), seconds)

    async def logged_in(self, seconds: float) -> bool | None:
        """None if there is no telling without a call."""
        home = self.driver.homes[0].path(os.environ)
        for file, text in self.driver.credentials.items():
            with suppress(OSError):
                if text.encode() in (home / file).read_bytes():
                    return True
        if not self.driver.login_status:
            return None
        result, _ = await self._run((*self.command, *self.driver.login_status), seconds, self.looking)
        return result.status == 0 if result.end == "exited" else None

    def in_use(self) -> int | None:
        """A process that runs this program, such as the user's own session."""
        for process, paths in ask_each(_programs_of):
            if any(os.path.isabs(path) and os.path.realpath(path) == str(self.program) for path in paths):
                return process.pid
        return None

    async def update(self) -> str | None:
        """Run its own updater. Returns what went wrong, if anything did."""
        result, folder = await self._run((*self.command, *self.driver.update), UPDATE_SECONDS, None)
        if not result.status:
            return None
        words = tail(f"{folder}/stderr", 300).strip() or tail(f"{folder}/stdout", 300)
        return words if words and result.end == "exited" else f"{result.end} with status {result.status}"

    async def _version_from(self, argv: tuple[str, ...], seconds: float) -> str:
        result, folder = await self._run(argv, seconds, self.looking)
        found = re.search(VERSION, tail(f"{folder}/stdout", 2000))
        return found[0] if found and not result.status else ""

    async def _run(self, argv: tuple[str, ...], seconds: float, access: Access | None) -> tuple[JobResult, str]:
        folder = mkdtemp(dir=self.scratch)
        env = dict(os.environ) | (self.driver.env | {"TMPDIR": folder} if access else {})
        await self.jobs.ensure(JobSpec(folder=folder, argv=argv, cwd=folder, env=env, timeout=seconds, access=access))
        return await self.jobs.result(folder), folder


def is_newer(version: str, than: str) -> bool:
    new, old = (re.search(VERSION, text) for text in (version, than))
    return bool(new and old and [*map(int, new[0].split("."))] > [*map(int, old[0].split("."))])


def _programs_of(process: psutil.Process) -> list[str]:
    """What a process may be running. A script follows its interpreter."""
    return [process.exe(), *process.cmdline()[:2]]
