"""One call of one agent, as a job that a later coordinator can adopt."""

import os
import signal
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from goalward import agents
from goalward.policy.records import Failure, Role, Usage
from goalward.system.capacity import agent_slot, note_rest
from goalward.system.jobs import JobResult, Jobs, JobSpec, started
from goalward.system.output import tail
from goalward.system.sandbox import Access, mechanism
from goalward.system.settings import AgentSettings
from goalward.text import duration, printable, shorten

if TYPE_CHECKING:
    from goalward.agents.driver import Driver

LONGEST_TEXT = 2_000_000
QUIET = 15 * 60.0
STOPPED = Failure("interrupted", "it was stopped")
RATE_LIMITED = 75  # EX_TEMPFAIL


class Request(Struct, frozen=True):
    agent: str
    settings: AgentSettings
    role: Role
    model: str = ""
    effort: str = ""
    session: str = ""  # from an earlier reply, to resume it
    used: Usage = Usage()  # by that session so far, since some CLIs report its total
    web: bool = False
    timeout: float = 3600
    has_fallback: bool = False  # another agent could take over, so this one should not wait out a limit


class Reply(Struct, frozen=True):
    text: str = ""
    session: str = ""
    usage: Usage = Usage()  # of this call alone
    failure: Failure | None = None
    seconds: float = 0.0


async def call_agent(
    jobs: Jobs,
    request: Request,
    folder: Path,
    workspace: Path,
    env: dict[str, str],
    access: Access | None,
    unwanted: Callable[[], bool] = lambda: False,
) -> Reply:
    """Put `folder/prompt.md` to an agent. Cancelling the wait leaves the job running, for the next call to adopt.

    There is no job to cancel during the wait for a slot, so `unwanted` is asked when that wait is over.
    """
    job, name, settings = str(folder), request.agent, request.settings
    driver = agents.driver_for(name, settings.protocol)
    family = agents.family(name, settings)
    cli = agents.load_driver(family) if family else None
    key = agents.capacity_key(name, settings)
    # Resumed from elsewhere, some CLIs go on working in the first folder, which by now is another task's.
    pin = f"@{zlib.crc32(os.fsencode(workspace)):08x}" if driver and not driver.roams else ""
    adopted = started(job)
    if not adopted and request.session and not request.session.endswith(pin):
        return Reply(failure=Failure("session", f"{name} resumes a session only in the folder where it began"))
    request = replace(request, session=request.session.removesuffix(pin))

    # An adopted job still holds the slot that it was started in.
    cap, heavy = (None, False) if adopted else (settings.jobs, bool(cli and cli.heavy))
    async with agent_slot(key, cap, heavy, job) as mark:
        if not adopted:
            if unwanted():
                return Reply(session=request.session and request.session + pin, failure=STOPPED)
            access = _with_homes(access, cli, env) if access and cli else access
            env = env | mark | (cli.env if cli else {})
            await jobs.ensure(_job(request, driver, folder, workspace, env, access))
        if driver:
            from goalward.agents.follow import follow

            if cli:  # through ACP too, its log tells of retries
                driver = replace(driver, read_log=cli.read_log)
            reply = await follow(jobs, driver, request, folder, Path(env["TMPDIR"]))
        else:
            result = await jobs.result(job)
            text = tail(f"{job}/stdout", LONGEST_TEXT)
            reply = Reply(text, failure=_text_failure(result, job), seconds=result.seconds)
    if reply.failure and reply.failure.until:
        note_rest(key, reply.failure.until, reply.failure.message)
    return replace(reply, session=reply.session and reply.session + pin, usage=_priced(reply.usage, settings))


def _priced(usage: Usage, settings: AgentSettings) -> Usage:
    if usage.cost is not None or usage.tokens_in is None or not settings.price:
        return usage
    dollars = usage.tokens_in * settings.price[0] + (usage.tokens_out or 0) * settings.price[-1]
    return replace(usage, cost=dollars / 1e6)


def _job(
    request: Request, driver: "Driver | None", folder: Path, workspace: Path, env: dict[str, str], access: Access | None
) -> JobSpec:
    argv, prompt = agents.command(request.agent, request.settings), folder / "prompt.md"
    model, effort = request.model or request.settings.model, request.effort or request.settings.effort
    argv = (agents.locate(argv[0], env.get("GOALWARD_CHECKOUT", "")) or argv[0], *argv[1:])
    env = env | {"GOALWARD_ROLE": request.role, "GOALWARD_MODEL": model, "GOALWARD_EFFORT": effort}
    if driver:
        from uuid import uuid4

        from goalward.agents.driver import Call

        fresh, scratch = str(uuid4()), Path(env["TMPDIR"])
        call = Call(argv, model, effort, request.session, fresh, request.web, bool(access), workspace, prompt, scratch)
        launch = driver.launch(call)
        argv, env = tuple(launch.argv), env | launch.env
        if fresh in argv:
            (folder / "session").write_text(fresh)
    return JobSpec(
        folder=str(folder),
        argv=argv,
        cwd=str(workspace),
        env=env,
        stdin=str(prompt),
        timeout=request.timeout,
        access=access,
        quiet=QUIET,
    )


def _with_homes(access: Access, cli: "Driver", env: dict[str, str]) -> Access:
    for home in cli.homes:
        path = home.path(env)
        with suppress(OSError):  # inside the sandbox, the CLI could not make these
            path.mkdir(0o700, parents=True, exist_ok=True)
            for name, text in home.needs.items():
                with (path / name).open("x") as file:
                    file.write(text)
        if home.writable:
            guarded = (str(path / name) for name in home.guarded)
            access = replace(access, writable=(*access.writable, str(path)), readonly=(*access.readonly, *guarded))
    return access


def cut_short(result: JobResult) -> Failure | None:
    """The failure of a job that did not end by itself."""
    if result.end == "timeout":
        return Failure("timeout", f"it was still running after {duration(result.seconds)}")
    if result.end == "wedged":
        return Failure("wedged", f"it showed no output, tool call or use of the CPU for {duration(QUIET)}")
    # Bubblewrap stands between us and the agent, and reports a signal as a shell would.
    killed = result.status == -signal.SIGKILL or (result.status == 128 + signal.SIGKILL and mechanism() == "bubblewrap")
    if result.end != "exited" or killed:
        return STOPPED if result.end == "cancelled" else Failure("interrupted", "its process was killed")
    return None


def _text_failure(result: JobResult, job: str) -> Failure | None:
    if not result.status:
        return None
    if failure := cut_short(result):
        return failure
    errors = printable(tail(f"{job}/stderr", 4000)).strip()
    message = shorten(errors[-400:], 400)
    if result.status != RATE_LIMITED:
        return Failure("crash", f"exit status {result.status}{errors and ':'} {message}".strip())
    from goalward.agents.failures import reset_time

    said = os.path.getmtime(f"{job}/stderr")
    times = (reset_time(line, said) for line in reversed(errors.splitlines()))
    return Failure("limit", message or "rate limited", next(filter(None, times), None))
