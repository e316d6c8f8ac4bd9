"""Whether this machine and project are ready for a goal."""

import asyncio
import os
import platform
import re
import shlex
import shutil
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from msgspec import Struct
from platformdirs import user_state_path

from goalward import agents
from goalward.agents.call import Request, call_agent
from goalward.agents.upkeep import Installation, is_newer
from goalward.errors import UserError
from goalward.system import capacity, sandbox
from goalward.system.access import has_fleet
from goalward.system.environment import job_environment
from goalward.system.jobs import Jobs
from goalward.system.places import credentials
from goalward.system.projects import propose_checks
from goalward.system.projects.tree import programs_path
from goalward.system.repo import Repo, run_git
from goalward.system.secrets import Mask
from goalward.system.settings import AgentSettings, Settings, load_settings
from goalward.text import count, duration, shorten

BRIEFLY = 1.2  # seconds for all questions to programs; an answer that takes longer is left out
LIVE_SECONDS = 180
LIVE_PROMPT = "Create the file ready.txt in the current folder, holding the one word: ready\n\nDo nothing else.\n"
STALE_DAYS = 14
LOW_DISK = 2 << 30
ON_WINDOWS = r"/mnt/[a-z]/"
PROGRAM = r"\s*(?:\(cd (?:'[^']*'|\S+) && )?([\w.+-]+)(?:[\s)]|$)"  # also as `init` writes it for a nested package
SHELL_WORDS = ("cd", "set", "export", "source", ".", "exec", "exit", "if", "for", "while", "case", "command", "time")


class Note(Struct, frozen=True):
    subject: str
    state: Literal["ok", "warning", "problem"]  # a problem would stop a run
    text: str
    fix: str = ""


class Doctor:
    def __init__(self, cwd: Path, jobs: Jobs, scratch: Path) -> None:
        self.jobs, self.scratch, self.root, self.settings = jobs, scratch, cwd, Settings()
        self.notes: list[Note] = []
        self.sandboxed = False
        self.chosen: list[str] = []

    async def examine(self, live: bool) -> list[Note]:
        """Nothing is written outside the scratch folder, unless `live` has the agents called."""
        deadline = time.monotonic() + BRIEFLY
        self.attempt("git", lambda: self.git(live))
        self.attempt("settings", self.read_settings)
        self.notes += [*self.project(), await self.sandbox()]
        names = list(dict.fromkeys([*self.chosen, *agents.installed(self.settings)]))
        found = await asyncio.gather(*(self.agent(name, deadline, live) for name in names))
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
        self.chosen = [entry.partition(":")[0] for entries in self.settings.roles.values() for entry in entries]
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
        for program in dict.fromkeys(found[1] for command in commands if (found := re.match(PROGRAM, command))):
            if program not in SHELL_WORDS and not shutil.which(program, path=programs_path(self.root)):
                fix = "Install it, unless the project's set-up does."
                yield Note("checks", "warning", f"{program} is not on PATH", fix)

    async def sandbox(self) -> Note:
        if not self.settings.sandbox.enabled:
            return Note(
                "sandbox", "warning", "off: agents can write anywhere", "Remove enabled = false from [sandbox]."
            )
        if fault := await sandbox.try_sandbox(self.jobs, str(self.scratch)):
            return Note("sandbox", "problem", fault, "Install bubblewrap, or set enabled = false under [sandbox].")
        self.sandboxed = True
        return Note("sandbox", "ok", str(sandbox.mechanism()))

    async def agent(self, name: str, deadline: float, live: bool) -> list[Note]:
        """The first note says whether it can be called. A fault in an agent that no role names stops no run."""
        fault: Literal["problem", "warning"] = "problem" if name in self.chosen else "warning"
        settings = self.settings.agents.get(name, AgentSettings())
        try:
            agents.require(name, self.settings)
        except UserError as error:
            return [Note(name, fault, error.cause, error.fix)]
        notes = [Note(name, "ok", f"{settings.protocol or 'text'} agent: {shorten(shlex.join(settings.command))}")]
        if name in agents.BUILT_IN and not settings.protocol:
            cli = Installation(name, settings, self.jobs, self.scratch, self.sandboxed)
            notes = await describe(name, cli, fault, deadline)
        if live:
            notes[0] = await self.try_agent(name, settings)
        if rest := capacity.rests().get(agents.capacity_key(name, settings)):
            until = time.strftime("%a %H:%M", time.localtime(rest[0]))
            fix = "Runs wait or use another agent. If the limit has been lifted: goalward doctor --live"
            notes.append(Note(name, "warning", f"resting until {until}: {shorten(rest[1])}", fix))
        return notes

    async def try_agent(self, name: str, settings: AgentSettings) -> Note:
        base = self.scratch / f"live-{os.urandom(4).hex()}"
        folder, workspace, scratch = base / "job", base / "workspace", base / "tmp"
        for path in (folder, workspace, scratch):
            path.mkdir(parents=True)
        run_git(["init", "--quiet"], workspace)
        (folder / "prompt.md").write_text(LIVE_PROMPT)
        env = job_environment(os.environ, self.root, workspace) | {"TMPDIR": str(scratch)}
        chosen = self.settings.sandbox
        writable, readable = (
            [str(self.root / Path(path).expanduser()) for path in paths] for paths in (chosen.writable, chosen.readable)
        )
        hidden = tuple(path for path in credentials(Path.home()) if path not in readable)
        access = sandbox.Access((str(workspace), str(scratch), *writable), hidden)
        request = Request(name, settings, "build", timeout=LIVE_SECONDS, has_fallback=True)
        try:
            reply = await call_agent(self.jobs, request, folder, workspace, env, access if self.sandboxed else None)
        finally:
            await self.jobs.cancel(str(folder))  # on Ctrl-C, nobody would adopt it
        if reply.failure:
            family = agents.family(name, settings)
            fixes = {"limit": "Try again later.", "quota": "Wait for the quota to reset, or raise it."}
            fixes["login"] = f"Log in: {agents.load_driver(family).login}" if family else "Log in again."
            denial = sandbox.explain_denial(reply.failure.message, access)
            fix = fixes.get(reply.failure.kind) or denial or "Run its command by hand to see why."
            return Note(name, "problem", f"a real call failed ({reply.failure.kind}): {reply.failure.message}", fix)
        if not (workspace / "ready.txt").is_file():
            text = (
                f"it did not write the file that it was asked for, and said: {shorten(reply.text[-300:]) or 'nothing'}"
            )
            return Note(name, "problem", text, "Check that its own settings let it edit files and run commands.")
        capacity.end_rest(agents.capacity_key(name, settings))
        return Note(name, "ok", f"wrote a file in {duration(reply.seconds)}")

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


async def describe(name: str, cli: Installation, fault: Literal["problem", "warning"], deadline: float) -> list[Note]:
    def left() -> float:
        return max(deadline - time.monotonic(), 0.5)

    version, logged_in = await asyncio.gather(cli.version(left()), cli.logged_in(left()))
    keys = [key for key in cli.driver.keys if os.environ.get(key)]
    shown = version or "unknown version"
    if logged_in or keys:
        notes = [Note(name, "ok", f"{shown}, {'with an API key' if keys else 'logged in'}")]
    elif logged_in is None:
        notes = [Note(name, "ok", f"{shown}; only `goalward doctor --live` can tell whether it is logged in")]
    else:
        notes = [Note(name, fault, f"{shown}, not logged in", f"Log in: {cli.driver.login}")]
    for key in keys:
        text = f"{key} is set, so calls may be billed to that key and not to a subscription"
        notes.append(Note(name, "warning", text, f"If that is not what you want: unset {key}"))
    if version and time.monotonic() < deadline and is_newer(latest := await cli.latest(left()), version):
        notes.append(Note(name, "warning", f"{latest} is out", "Run: goalward update"))
    return notes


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
