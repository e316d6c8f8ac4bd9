"""Whether an agent is ready for a goal: installed, logged in and, if asked, able to do a small job."""

import asyncio
import os
import shlex
import time
from pathlib import Path
from typing import Literal

from msgspec import Struct

from goalward import agents
from goalward.agents.call import call_agent
from goalward.agents.exchange import Reply, Request
from goalward.agents.installation import Installation, is_newer
from goalward.agents.withholding import granted_variables
from goalward.commands.diagnosis import Diagnosis
from goalward.errors import UserError
from goalward.git.command import run_git
from goalward.jobs import capacity, sandbox
from goalward.jobs.environment import job_environment
from goalward.jobs.launcher import Jobs
from goalward.jobs.places import credentials
from goalward.policy.calls.by_hand import is_person
from goalward.policy.records import Failure
from goalward.store.settings import AgentSettings, Settings
from goalward.text import duration, shorten

LIVE_SECONDS = 180
LIVE_PROMPT = "Create the file ready.txt in the current folder, holding the one word: ready\n\nDo nothing else.\n"


def named_in_roles(settings: Settings) -> list[str]:
    """The agents that `[roles]` names."""
    names = [entry.partition(":")[0] for entries in settings.roles.values() for entry in entries]
    return [name for name in names if not is_person(name)]


class Examiner(Struct, frozen=True):
    root: Path
    settings: Settings
    jobs: Jobs
    scratch: Path
    sandboxed: bool

    async def examine(self, name: str, deadline: float, live: bool) -> list[Diagnosis]:
        """What there is to say about an agent. The first line says whether it can be called."""
        agent = self.settings.agents.get(name, AgentSettings())
        try:
            agents.require(name, self.settings)
        except UserError as error:
            return [Diagnosis(name, self._gravity(name), error.cause, error.fix)]
        if name in agents.BUILT_IN and not agent.protocol:
            found = await self._ask_cli(name, agent, deadline)
        else:
            found = [Diagnosis(name, "ok", f"{agent.protocol or 'text'} agent: {shorten(shlex.join(agent.command))}")]
        if live:
            found[0] = await self._try_a_job(name, agent)
        for model, rest in capacity.rests_of(agents.capacity_key(name, agent)).items():
            found.append(_resting(name, model, *rest))
        return found

    def _gravity(self, name: str) -> Literal["problem", "warning"]:
        """A fault in an agent that no role names stops no run."""
        return "problem" if name in named_in_roles(self.settings) else "warning"

    async def _ask_cli(self, name: str, agent: AgentSettings, deadline: float) -> list[Diagnosis]:
        """Ask a built-in CLI for its version and its login, and its registry for a newer version."""
        cli = Installation(name, agent, self.jobs, self.scratch, self.sandboxed)
        seconds = _seconds_left(deadline)
        version, logged_in = await asyncio.gather(cli.version(seconds), cli.logged_in(seconds))
        keys = [key for key in cli.driver.keys if os.environ.get(key)]
        found = [self._login(name, cli, version or "unknown version", logged_in, bool(keys))]
        for key in keys:
            text = f"{key} is set, so calls may be billed to that key and not to a subscription"
            found.append(Diagnosis(name, "warning", text, f"If that is not what you want: unset {key}"))
        if version and time.monotonic() < deadline:
            latest = await cli.latest(_seconds_left(deadline))
            if is_newer(latest, version):
                found.append(Diagnosis(name, "warning", f"{latest} is available", "Run: goalward update"))
        return found

    def _login(self, name: str, cli: Installation, version: str, logged_in: bool | None, has_key: bool) -> Diagnosis:
        if has_key:
            return Diagnosis(name, "ok", f"{version}, with an API key")
        if logged_in:
            return Diagnosis(name, "ok", f"{version}, logged in")
        if logged_in is None:
            return Diagnosis(name, "ok", f"{version}; only `goalward doctor --live` can tell whether it is logged in")
        return Diagnosis(name, self._gravity(name), f"{version}, not logged in", f"Log in: {cli.driver.login}")

    async def _try_a_job(self, name: str, agent: AgentSettings) -> Diagnosis:
        """Have the agent write a file, confined as a builder would be."""
        base = self.scratch / f"live-{os.urandom(4).hex()}"
        for part in ("job", "workspace", "tmp"):
            (base / part).mkdir(parents=True)
        access = self._access(base)
        reply = await self._call(name, agent, base, access)
        if reply.failure:
            text = f"a real call failed ({reply.failure.kind}): {reply.failure.message}"
            return Diagnosis(name, "problem", text, _remedy(name, agent, reply.failure, access))
        if not (base / "workspace" / "ready.txt").is_file():
            said = shorten(reply.text[-300:]) or "nothing"
            text = f"it did not write the file that it was asked for, and said: {said}"
            return Diagnosis(name, "problem", text, "Check that its own settings let it edit files and run commands.")
        capacity.end_rests(agents.capacity_key(name, agent))
        return Diagnosis(name, "ok", f"wrote a file in {duration(reply.seconds)}")

    def _access(self, base: Path) -> sandbox.Access:
        writable = self._paths(self.settings.sandbox.writable)
        readable = self._paths(self.settings.sandbox.readable)
        hidden = tuple(path for path in credentials(Path.home()) if path not in readable)
        return sandbox.Access((str(base / "workspace"), str(base / "tmp"), *writable), hidden)

    def _paths(self, from_settings: tuple[str, ...]) -> list[str]:
        return [str(self.root / Path(path).expanduser()) for path in from_settings]

    async def _call(self, name: str, agent: AgentSettings, base: Path, access: sandbox.Access) -> Reply:
        job = base / "job"
        workspace = base / "workspace"
        run_git(["init", "--quiet"], workspace)
        (job / "prompt.md").write_text(LIVE_PROMPT)
        env = job_environment(os.environ, self.root, workspace) | {"TMPDIR": str(base / "tmp")}
        granted = granted_variables(self.root, self.settings.sandbox)
        request = Request(name, agent, "build", timeout=LIVE_SECONDS, has_fallback=True, granted=granted)
        try:
            return await call_agent(self.jobs, request, job, workspace, env, access if self.sandboxed else None)
        finally:
            await self.jobs.cancel(str(job))  # on Ctrl-C, nobody would adopt it


def _seconds_left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0.5)


def _resting(name: str, model: str, until: float, reason: str) -> Diagnosis:
    when = time.strftime("%a %H:%M", time.localtime(until))
    fix = "Runs wait or use another agent. If the limit has been lifted: goalward doctor --live"
    return Diagnosis(name, "warning", f"{model} resting until {when}: {shorten(reason)}".lstrip(), fix)


def _remedy(name: str, agent: AgentSettings, failure: Failure, access: sandbox.Access) -> str:
    family = agents.family(name, agent)
    match failure.kind:
        case "limit":
            return "Try again later."
        case "quota":
            return "Wait for the quota to reset, or raise it."
        case "login" if family:
            return f"Log in: {agents.load_driver(family).login}"
        case "login":
            return "Log in again."
    return sandbox.explain_denial(failure.message, access) or "Run its command by hand to see why."
