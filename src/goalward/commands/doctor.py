"""Whether this machine and project are ready for a goal."""

import asyncio
import os
import platform
import re
import shutil
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_state_path

from goalward import agents
from goalward.commands.doctor_agents import Examiner, Note, named_in_roles
from goalward.errors import UserError
from goalward.plan.shell import needed_program
from goalward.system import capacity, sandbox
from goalward.system.access import has_fleet
from goalward.system.jobs import Jobs
from goalward.system.projects import propose_checks
from goalward.system.projects.tree import programs_path
from goalward.system.repo import Repo
from goalward.system.secrets import Mask
from goalward.system.settings import AgentSettings, Settings, load_settings
from goalward.text import count, duration, shorten

__all__ = ["Note", "examine", "with_jobs"]

BRIEFLY = 1.2  # seconds for all questions to programs; an answer that takes longer is left out
STALE_DAYS = 14
LOW_DISK = 2 << 30
ON_WINDOWS = r"/mnt/[a-z]/"


class Doctor:
    def __init__(self, cwd: Path, jobs: Jobs, scratch: Path) -> None:
        self.jobs, self.scratch, self.root, self.settings = jobs, scratch, cwd, Settings()
        self.notes: list[Note] = []

    async def examine(self, live: bool) -> list[Note]:
        """Nothing is written outside the scratch folder, unless `live` has the agents called."""
        deadline = time.monotonic() + BRIEFLY
        self.attempt("git", lambda: self.git(live))
        self.attempt("settings", self.read_settings)
        self.notes += [*self.project(), confined := await self.sandbox()]
        examiner = Examiner(self.root, self.settings, self.jobs, self.scratch, sandboxed=confined.state == "ok")
        names = list(dict.fromkeys([*named_in_roles(self.settings), *agents.installed(self.settings)]))
        found = await asyncio.gather(*(examiner.notes(name, deadline, live) for name in names))
        usable = [notes for notes in found if notes[0].state == "ok"]
        self.notes += [note for notes in found for note in notes]
        if fleet := has_fleet():
            from goalward.fleet import health

            self.notes += [Note(*note) for note in health.notes(self.settings)]
        if not usable:
            ways = ", or ".join(agents.load_driver(name).install for name in agents.BUILT_IN[:2])
            self.notes.append(
                Note(
                    "agents",
                    "warning" if fleet else "problem",
                    "no agent is ready here",
                    f"Mend one above, or install one: {ways}",
                )
            )
        return [*self.notes, *self.machine(), *self.leftovers(), *self.wsl(names)]

    def attempt(self, subject: str, look: Callable[[], str]) -> None:
        try:
            self.notes.append(Note(subject, "ok", look()))
        except UserError as error:
            self.notes.append(Note(subject, "problem", error.cause, error.fix))

    def git(self, live: bool) -> str:
        repo = Repo.find(self.root)
        self.root = repo.root
        repo.preflight(sign=live)  # a trial writes to the repository, and may wait long on a locked key
        return f"{repo.git('version').split()[2]}, in {repo.root}"

    def read_settings(self) -> str:
        self.settings = load_settings(self.root)
        limits = self.settings.limits
        shown = [f"{count(limits.attempts, 'attempt')} a task", f"{duration(limits.agent_timeout)} a call"]
        shown += [f"{duration(limits.time)} a goal"] if limits.time else ["no limit on time"]
        shown += [f"${limits.cost:.2f} a goal"] if limits.cost else ["no limit on cost"]
        return ", ".join(shown + ([f"{count(limits.tokens, 'token')} a goal"] if limits.tokens else []))

    def project(self) -> Iterator[Note]:
        commands = [criterion.check.command for criterion in self.settings.checks if criterion.check]
        source = "from the settings" if commands else "found in the project"
        if not (commands := commands or (propose_checks(self.root) if shutil.which("git") else [])):
            yield Note("checks", "warning", "none are set or found", 'Add checks = ["COMMAND"] to goalward.toml.')
            return
        yield Note("checks", "ok", f"{shorten('; '.join(commands), 200)} ({source})")
        for program in dict.fromkeys(map(needed_program, commands)):
            if program and not shutil.which(program, path=programs_path(self.root)):
                fix = "Install it, unless the project's set-up does."
                yield Note("checks", "warning", f"{program} is not on PATH", fix)

    async def sandbox(self) -> Note:
        if not self.settings.sandbox.enabled:
            return Note(
                "sandbox", "warning", "off: agents can write anywhere", "Remove enabled = false from [sandbox]."
            )
        if fault := await sandbox.try_sandbox(self.jobs, str(self.scratch)):
            return Note("sandbox", "problem", fault, "Install bubblewrap, or set enabled = false under [sandbox].")
        return Note("sandbox", "ok", str(sandbox.mechanism()))

    def machine(self) -> Iterator[Note]:
        cores, memory = capacity.machine_size()
        builders = self.settings.jobs or capacity.default_jobs()
        text = f"{count(cores, 'core')}, {memory / 2**30:.0f} GB, {count(builders, 'builder')} at once"
        caps = [f"{name} at most {agent.jobs}" for name, agent in self.settings.agents.items() if agent.jobs]
        yield Note("capacity", "ok", ", ".join([text, *caps]))
        if (free := shutil.disk_usage(self.root).free) < LOW_DISK:
            fix = "Free some space: `goalward clear` removes a finished goal's workspaces."
            yield Note("capacity", "warning", f"only {free >> 20} MB of disk is free", fix)

    def leftovers(self) -> Iterator[Note]:
        for pool in (user_state_path("goalward") / "pools").glob("*"):
            used = max(path.lstat().st_mtime for path in (pool, *pool.glob("state/*")))
            if (days := int(time.time() - used) // 86400) >= STALE_DAYS:
                fix = "In that goal's repository, run `goalward clear`. If the repository is gone, delete the folder."
                yield Note("leftovers", "warning", f"the workspaces in {pool} were last used {days} days ago", fix)
        for name, pid in capacity.running_agents().items():
            with capacity.agent_to_ourselves(name) as unattended:
                if unattended:
                    fix = "In its repository, `goalward run` takes it up again and `goalward stop` ends it."
                    yield Note(
                        "leftovers", "warning", f"{name} (process {pid}) is working for a run that has ended", fix
                    )

    def wsl(self, names: list[str]) -> Iterator[Note]:
        if "microsoft" not in platform.release().lower():
            return
        if re.match(ON_WINDOWS, str(self.root)):
            yield Note("WSL", "warning", "the project is on a Windows drive, which is slow", "Clone it under ~.")
        for name in names:
            program = agents.locate(agents.command(name, self.settings.agents.get(name, AgentSettings()))[0])
            if program and re.match(ON_WINDOWS, program):
                yield Note("WSL", "warning", f"{name} is the Windows program {program}", "Install it inside WSL.")


def examine(cwd: Path, live: bool) -> list[Note]:
    return with_jobs(lambda jobs, scratch: Doctor(cwd, jobs, scratch).examine(live))


def with_jobs(work: Callable[[Jobs, Path], Awaitable[list[Note]]]) -> list[Note]:
    if os.name == "nt":
        raise UserError("Agents cannot run on native Windows.", "Use goalward inside WSL: wsl --install")

    async def run() -> list[Note]:
        jobs = Jobs(Mask.of(os.environ))
        jobs.start()
        with TemporaryDirectory(prefix="goalward-", ignore_cleanup_errors=True) as scratch, closing(jobs):
            return await work(jobs, Path(scratch).resolve())

    return asyncio.run(run())
