"""One call of one agent, as a job that a later coordinator can adopt."""

import os
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from uuid import uuid4

from msgspec.structs import replace

from goalward import agents
from goalward.agents.driver import Driver, Invocation, Launch, text_of
from goalward.agents.exchange import LONGEST_TEXT, QUIET, STOPPED, Reply, Request, cut_short
from goalward.agents.failures import reset_time
from goalward.agents.homes import Housing, house, in_use, put
from goalward.agents.output_reader import follow
from goalward.agents.renewals import turn_to_renew, was_renewed_since
from goalward.agents.toolsets import toolset_for
from goalward.agents.withholding import withheld
from goalward.jobs.capacity import agent_slot, note_rest, rests
from goalward.jobs.launcher import JobResult, Jobs, JobSpec, started
from goalward.jobs.output import tail
from goalward.jobs.private_tmp import is_socket, with_private_tmp
from goalward.jobs.sandbox import Access
from goalward.policy.calls import prices
from goalward.policy.calls.health import is_false_start
from goalward.policy.records import Failure, Usage
from goalward.store.settings import AgentSettings
from goalward.text import printable, shorten

RATE_LIMITED = 75  # EX_TEMPFAIL
TIME_TO_START = 20  # seconds, in which even a slow program has read its arguments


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
    job = str(folder)
    settings = request.settings
    driver = _driver(request)
    cli = _cli(request)
    key = agents.capacity_key(request.agent, settings)
    pin = _session_pin(driver, workspace)
    adopted = started(job)
    if not adopted and request.session and not request.session.endswith(pin):
        return Reply(failure=Failure("session", f"{request.agent} resumes a session only in the folder where it began"))
    request = replace(request, session=request.session.removesuffix(pin))

    # An adopted job still holds the slot that it was started in.
    cap = None if adopted else settings.jobs
    heavy = not adopted and cli is not None and cli.heavy
    async with agent_slot(key, cap, heavy, job) as mark:
        if not adopted:
            async with turn_to_renew(cli, env, job):
                if unwanted():
                    return _pinned(Reply(session=request.session, failure=STOPPED), pin)
                await jobs.ensure(_job(request, folder, workspace, env | mark, access))
        reply = await _reply(jobs, driver, request, folder, Path(env["TMPDIR"]), _home(request, env, access))
    if reply.failure:
        share_rest(request, reply.failure)
        reply = replace(reply, failure=_allowing_for_a_race(reply.failure, cli, env, folder))
    return replace(_pinned(reply, pin), usage=_priced(reply.usage, settings))


def _allowing_for_a_race(failure: Failure, cli: Driver | None, env: dict[str, str], folder: Path) -> Failure:
    """Turn a refused login or a false start into a moment's outage, if the login was renewed during the call."""
    may_be_lost_race = failure.kind == "login" or is_false_start(failure)
    if not may_be_lost_race or not was_renewed_since(cli, env, os.path.getmtime(folder / "prompt.md")):
        return failure
    return Failure("outage", "its login was renewed by another process at the same moment", time.time())


def share_rest(request: Request, failure: Failure) -> None:
    """Tell every goal until when the agent rests, or only its model, if the failure names a time."""
    if failure.until:
        note_rest(_rest_key(request, failure.of_model), failure.until, failure.message)


def shared_rest(request: Request) -> Failure | None:
    """The limit that some goal has met, and that this call would meet too."""
    known = rests()
    for of_model in (False, True):
        rest = known.get(_rest_key(request, of_model))
        if rest:
            until, message = rest
            return Failure("limit", message, until, of_model=of_model)
    return None


def _rest_key(request: Request, of_model: bool) -> str:
    key = agents.capacity_key(request.agent, request.settings)
    if not of_model:
        return key
    return f"{key}:{request.model or request.settings.model}"


def _cli(request: Request) -> Driver | None:
    """The driver of the built-in CLI that is behind the agent, whichever protocol it speaks."""
    family = agents.family(request.agent, request.settings)
    return agents.load_driver(family) if family else None


def _home(request: Request, env: dict[str, str], access: Access | None) -> Path | None:
    """Where this call's CLI keeps its sessions."""
    cli = _cli(request)
    if not cli or not cli.homes:
        return None
    return in_use(cli.homes[0], request.role, access, env)


def _driver(request: Request) -> Driver | None:
    """What starts the agent and reads its output. A text agent has none."""
    driver = agents.driver_for(request.agent, request.settings.protocol)
    cli = _cli(request)
    if driver and cli:
        return replace(driver, read_log=cli.read_log)  # through ACP too, its log tells of retries
    return driver


def _session_pin(driver: Driver | None, workspace: Path) -> str:
    """The ending that ties a session's id to its workspace, if it needs one.

    Resumed from elsewhere, some CLIs go on working in the first folder, which by now is another task's.
    """
    if not driver or driver.roams:
        return ""
    return f"@{zlib.crc32(os.fsencode(workspace)):08x}"


def _pinned(reply: Reply, pin: str) -> Reply:
    return replace(reply, session=reply.session + pin) if reply.session else reply


async def _reply(
    jobs: Jobs, driver: Driver | None, request: Request, folder: Path, scratch: Path, home: Path | None
) -> Reply:
    """Wait for the job, and read what the agent said."""
    if driver:
        return await follow(jobs, driver, request, folder, scratch, home)
    result = await jobs.result(str(folder))
    text = tail(folder / "stdout", LONGEST_TEXT)
    failure = _text_failure(result, str(folder))
    has_error = failure is not None and failure.kind == "crash" and bool(tail(folder / "stderr", 100).strip())
    failed_early = has_error and result.seconds < TIME_TO_START
    return Reply(text, failure=failure, seconds=result.seconds, failed_early=failed_early)


def _priced(usage: Usage, settings: AgentSettings) -> Usage:
    """The usage with a cost, worked out from the user's prices where the agent reports none."""
    if usage.cost is not None or usage.tokens_in is None or not settings.price:
        return usage
    return replace(usage, cost=prices.dollars(usage, settings.price[0], settings.price[-1], settings.cached_price))


def _job(request: Request, folder: Path, workspace: Path, env: dict[str, str], access: Access | None) -> JobSpec:
    """The job that makes the call, without the credentials and the files that an agent has no need of."""
    invocation = _invocation(request, folder, workspace, env, sandboxed=access is not None)
    launch = _launch(request, invocation, folder)
    job_env = invocation.env | launch.env
    confined = None
    logins: list[tuple[str, str, str]] = []
    if access:
        taken = [value for name, value in env.items() if name not in job_env]
        housing = _confine(request, invocation, replace(access, sockets=(*access.sockets, *filter(is_socket, taken))))
        confined = housing.access
        job_env |= housing.env
        logins = housing.logins
    if launch.files and (home := _home(request, env, access)):
        put(home, launch.files)
    return JobSpec(
        folder=str(folder),
        argv=tuple(launch.argv),
        cwd=str(workspace),
        env=job_env,
        stdin=launch.stdin or str(invocation.prompt),
        timeout=request.timeout,
        access=confined,
        quiet=QUIET,
        logins=tuple(logins),
    )


def _invocation(request: Request, folder: Path, workspace: Path, env: dict[str, str], sandboxed: bool) -> Invocation:
    program, *arguments = agents.command(request.agent, request.settings)
    program = agents.locate(program, env.get("GOALWARD_CHECKOUT", "")) or program
    model = request.model or request.settings.model
    effort = request.effort or request.settings.effort
    env = _agents_variables(request, env, model)
    env |= {"GOALWARD_ROLE": request.role, "GOALWARD_MODEL": model, "GOALWARD_EFFORT": effort}
    return Invocation(
        command=(program, *arguments),
        model=model,
        effort=effort,
        resume=request.session,
        fresh=str(uuid4()),
        web=request.web,
        builds=request.role == "build",
        toolset=toolset_for(request, _cli(request), workspace, env),
        timeout=request.timeout,
        sandboxed=sandboxed,
        workspace=workspace,
        prompt=folder / "prompt.md",
        scratch=Path(env["TMPDIR"]),
        env=env,
        goal=request.goal,
        fork=Path(request.fork).read_bytes() if request.fork else b"",
    )


def _agents_variables(request: Request, env: dict[str, str], model: str) -> dict[str, str]:
    """The job's variables, less the credentials that the agent was not granted and does not log in with."""
    granted = list(request.granted)
    added = {"TMPPREFIX": f"{env['TMPDIR']}/zsh"}  # zsh ignores TMPDIR, and /tmp may be closed
    cli = _cli(request)
    if cli:
        granted += cli.login_variables(env, model)
        added |= cli.env
    taken = withheld(env, granted)
    return {name: value for name, value in env.items() if name not in taken} | added


def _launch(request: Request, invocation: Invocation, folder: Path) -> Launch:
    """How the job starts the agent."""
    driver = _driver(request)
    if not driver:
        return Launch(list(invocation.command))
    launch = driver.launch(invocation)
    if invocation.fresh in launch.argv and not invocation.fork:
        (folder / "session").write_text(invocation.fresh)
    return launch


def _confine(request: Request, invocation: Invocation, access: Access) -> Housing:
    """Give the agent its own homes and its own /tmp."""
    cli = _cli(request)
    homes = cli.homes if cli else ()
    housing = house(homes, request.role, access, invocation.env)
    # The variables that name its homes must not make the user's own writable, should those lie in /tmp.
    moved = {home.variable for home in homes} & invocation.env.keys()
    env = {name: value for name, value in invocation.env.items() if name not in moved}
    words = text_of(invocation.prompt) if request.trusted_text is None else request.trusted_text
    mentioned = [*invocation.command, words, *(invocation.env[name] for name in moved)]
    housing.access = with_private_tmp(housing.access, env, mentioned)
    return housing


def _text_failure(result: JobResult, job: str) -> Failure | None:
    """Why the call of a text agent failed, if it did."""
    if not result.status:
        return None
    failure = cut_short(result)
    if failure:
        return failure
    errors = printable(tail(f"{job}/stderr", 4000)).strip()
    # An error may come before a page of usage, or after it.
    message = shorten(errors if len(errors) <= 400 else f"{errors[:195]} … {errors[-195:]}", 400)
    if result.status == RATE_LIMITED:
        return Failure("limit", message or "rate limited", _last_reset_time(errors, os.path.getmtime(f"{job}/stderr")))
    if errors:
        return Failure("crash", f"exit status {result.status}: {message}")
    return Failure("crash", f"exit status {result.status}")


def _last_reset_time(errors: str, said_at: float) -> float | None:
    for line in reversed(errors.splitlines()):
        until = reset_time(line, said_at)
        if until:
            return until
    return None
