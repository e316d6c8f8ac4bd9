"""Whether an agent is ready for a goal: installed, logged in and, if asked, able to do a small job."""

import asyncio
import os
import shlex
import time
from pathlib import Path
from typing import Literal

from msgspec import Struct

from goalward import agents
from goalward.agents.call import Request, call_agent
from goalward.agents.upkeep import Installation, is_newer
from goalward.agents.withholding import granted_variables
from goalward.errors import UserError
from goalward.system import capacity, sandbox
from goalward.system.environment import job_environment
from goalward.system.jobs import Jobs
from goalward.system.places import credentials
from goalward.system.repo import run_git
from goalward.system.settings import AgentSettings, Settings
from goalward.text import duration, shorten

LIVE_SECONDS = 180
LIVE_PROMPT = "Create the file ready.txt in the current folder, holding the one word: ready\n\nDo nothing else.\n"


class Note(Struct, frozen=True):
    subject: str
    state: Literal["ok", "warning", "problem"]  # a problem would stop a run
    text: str
    fix: str = ""


def named_in_roles(settings: Settings) -> list[str]:
    return [entry.partition(":")[0] for entries in settings.roles.values() for entry in entries]


class Examiner(Struct, frozen=True):
    root: Path
    settings: Settings
    jobs: Jobs
    scratch: Path
    sandboxed: bool

    async def notes(self, name: str, deadline: float, live: bool) -> list[Note]:
        """The first note says whether it can be called. A fault in an agent that no role names stops no run."""
        fault: Literal["problem", "warning"] = "problem" if name in named_in_roles(self.settings) else "warning"
        settings = self.settings.agents.get(name, AgentSettings())
        try:
            agents.require(name, self.settings)
        except UserError as error:
            return [Note(name, fault, error.cause, error.fix)]
        notes = [Note(name, "ok", f"{settings.protocol or 'text'} agent: {shorten(shlex.join(settings.command))}")]
        if name in agents.BUILT_IN and not settings.protocol:
            cli = Installation(name, settings, self.jobs, self.scratch, self.sandboxed)
            notes = await _describe(name, cli, fault, deadline)
        if live:
            notes[0] = await self._try(name, settings)
        if rest := capacity.rests().get(agents.capacity_key(name, settings)):
            until = time.strftime("%a %H:%M", time.localtime(rest[0]))
            fix = "Runs wait or use another agent. If the limit has been lifted: goalward doctor --live"
            notes.append(Note(name, "warning", f"resting until {until}: {shorten(rest[1])}", fix))
        return notes

    async def _try(self, name: str, settings: AgentSettings) -> Note:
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
        granted = granted_variables(self.root, chosen)
        request = Request(name, settings, "build", timeout=LIVE_SECONDS, has_fallback=True, granted=granted)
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


async def _describe(name: str, cli: Installation, fault: Literal["problem", "warning"], deadline: float) -> list[Note]:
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
