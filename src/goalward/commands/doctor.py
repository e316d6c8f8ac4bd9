"""`doctor`: whether this machine and this project are ready for a goal."""

import asyncio
import platform
import re
import shutil
import time
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

from goalward import agents
from goalward.commands.diagnosis import Diagnosis, with_jobs
from goalward.commands.doctor_agents import Examiner, named_in_roles
from goalward.commands.doctor_trial import try_checks
from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.hosts.installing import stale_installs
from goalward.jobs import capacity, sandbox
from goalward.jobs.access import has_fleet
from goalward.jobs.launcher import Jobs
from goalward.jobs.sandbox_trial import try_sandbox
from goalward.plan.model import Check, Criterion
from goalward.projects import propose_checks
from goalward.store import pools
from goalward.store.settings import AgentSettings, Settings
from goalward.store.settings_file import load_settings
from goalward.text import count, duration, shorten

BRIEFLY = 1.2  # seconds for all questions to programs; an answer that takes longer is left out
STALE_DAYS = 14
LOW_DISK = 2 << 30
ON_WINDOWS = r"/mnt/[a-z]/"


def examine(cwd: Path, live: bool) -> list[Diagnosis]:
    """Look at everything that a run needs. No agent is called, unless that is asked for with `live`."""
    found = with_jobs(partial(_examine, cwd, live))
    if any(one.state == "problem" and one.subject in ("git", "settings", "sandbox") for one in found):
        return found
    repo = Repo.find(cwd)
    settings = load_settings(repo.root)
    return [*found, *try_checks(repo, settings, _criteria(repo.root, settings))]


async def _examine(cwd: Path, live: bool, jobs: Jobs, scratch: Path) -> list[Diagnosis]:
    deadline = time.monotonic() + BRIEFLY
    repo_root, git = _git(cwd, live)
    root = repo_root or cwd
    settings, limits = _settings(root)
    confinement = await _sandbox(settings, jobs, scratch)
    examiner = Examiner(root, settings, jobs, scratch, sandboxed=confinement.state == "ok")
    names = list(dict.fromkeys([*named_in_roles(settings), *agents.installed(settings)]))
    by_agent = await asyncio.gather(*(examiner.examine(name, deadline, live) for name in names))
    return [
        git,
        limits,
        _checks(root, settings),
        confinement,
        *_agents(by_agent, settings),
        *_capacity(root, settings),
        *_old_workspaces(),
        *_orphaned_agents(),
        *_wsl(root, settings, names),
        *_stale_installs(repo_root),
    ]


def _git(cwd: Path, live: bool) -> tuple[Path | None, Diagnosis]:
    """The repository's root, if there is one, and whether we could commit in it."""
    root = None
    try:
        repo = Repo.find(cwd)
        root = repo.root
        repo.preflight(sign=live)  # a trial writes to the repository, and may wait long on a locked key
        return root, Diagnosis("git", "ok", f"{repo.git('version').split()[2]}, in {root}")
    except UserError as error:
        return root, Diagnosis("git", "problem", error.cause, error.fix)


def _settings(root: Path) -> tuple[Settings, Diagnosis]:
    """The settings, or the defaults if they cannot be read, and their limits."""
    try:
        settings = load_settings(root)
    except UserError as error:
        return Settings(), Diagnosis("settings", "problem", error.cause, error.fix)
    limits = settings.limits
    shown = [f"{count(limits.attempts, 'attempt')} a task", f"{duration(limits.agent_timeout)} a call"]
    shown.append(f"{duration(limits.time)} a goal" if limits.time else "no limit on time")
    shown.append(f"${limits.cost:.2f} a goal" if limits.cost else "no limit on cost")
    if limits.tokens:
        shown.append(f"{count(limits.tokens, 'token')} a goal")
    return settings, Diagnosis("settings", "ok", ", ".join(shown))


def _criteria(root: Path, settings: Settings) -> tuple[Criterion, ...]:
    """The settings' criteria that have a check, or else those that the project suggests."""
    own = tuple(criterion for criterion in settings.checks if criterion.check)
    if own or not shutil.which("git"):
        return own
    return tuple(Criterion(f"`{command}`", command, check=Check(command)) for command in propose_checks(root))


def _checks(root: Path, settings: Settings) -> Diagnosis:
    criteria = _criteria(root, settings)
    if not criteria:
        return Diagnosis("checks", "warning", "none are set or found", 'Add checks = ["COMMAND"] to goalward.toml.')
    source = "from the settings" if criteria[0] in settings.checks else "found in the project"
    commands = "; ".join(criterion.check.command for criterion in criteria if criterion.check)
    return Diagnosis("checks", "ok", f"{shorten(commands, 200)} ({source})")


async def _sandbox(settings: Settings, jobs: Jobs, scratch: Path) -> Diagnosis:
    if not settings.sandbox.enabled:
        fix = "Remove enabled = false from [sandbox]."
        return Diagnosis("sandbox", "warning", "off: agents can write anywhere", fix)
    fault = await try_sandbox(jobs, str(scratch))
    if fault:
        return Diagnosis("sandbox", "problem", fault, "Install bubblewrap, or set enabled = false under [sandbox].")
    return Diagnosis("sandbox", "ok", str(sandbox.mechanism()))


def _agents(by_agent: list[list[Diagnosis]], settings: Settings) -> Iterator[Diagnosis]:
    """What was found of each agent and each node, and a complaint if no agent is ready."""
    for found in by_agent:
        yield from found
    if has_fleet():
        from goalward.commands import fleet_status  # an extra

        yield from fleet_status.diagnose(settings)
    if not any(found[0].state == "ok" for found in by_agent):
        ways = ", or ".join(agents.load_driver(name).install for name in agents.BUILT_IN[:2])
        fix = f"Fix one of the agents above, or install one: {ways}" if by_agent else f"Install one: {ways}"
        yield Diagnosis("agents", "warning" if has_fleet() else "problem", "no agent is ready here", fix)


def _capacity(root: Path, settings: Settings) -> Iterator[Diagnosis]:
    cores, memory = capacity.machine_size()
    builders = settings.jobs or capacity.default_jobs()
    size = f"{count(cores, 'core')}, {memory / 2**30:.0f} GB, {count(builders, 'builder')} at once"
    caps = [f"{name} at most {agent.jobs}" for name, agent in settings.agents.items() if agent.jobs]
    yield Diagnosis("capacity", "ok", ", ".join([size, *caps]))
    free = shutil.disk_usage(root).free
    if free < LOW_DISK:
        fix = "Free some space: `goalward clear` deletes a goal that you no longer need, with its workspaces."
        yield Diagnosis("capacity", "warning", f"only {free >> 20} MB of disk is free", fix)


def _old_workspaces() -> Iterator[Diagnosis]:
    for pool in chain.from_iterable(place.glob("[!.]*/") for place in pools.places()):
        if [path.name for path in pool.glob("*")] == [pools.OWNER]:  # a goal that had none of its own
            continue
        last_used = max(path.lstat().st_mtime for path in (pool, *pool.glob("state/*")))
        days = int(time.time() - last_used) // 86400
        if days >= STALE_DAYS:
            fix = "In that goal's repository, run `goalward clear`. If the repository is gone, delete the folder."
            yield Diagnosis("leftovers", "warning", f"the workspaces in {pool} were last used {days} days ago", fix)


def _orphaned_agents() -> Iterator[Diagnosis]:
    for name, pid in capacity.running_agents().items():
        with capacity.agent_to_ourselves(name) as no_run_uses_it:
            if no_run_uses_it:
                text = f"{name} (process {pid}) is working for a run that has ended"
                fix = "In its repository, `goalward run` takes it up again and `goalward stop` ends it."
                yield Diagnosis("leftovers", "warning", text, fix)


def _wsl(root: Path, settings: Settings, names: list[str]) -> Iterator[Diagnosis]:
    if "microsoft" not in platform.release().lower():
        return
    if re.match(ON_WINDOWS, str(root)):
        yield Diagnosis(
            "WSL",
            "warning",
            "the project is on a Windows drive, which is slow",
            "Clone it into your home folder in WSL.",
        )
    for name in names:
        command = agents.command(name, settings.agents.get(name, AgentSettings()))
        program = agents.locate(command[0])
        if program and re.match(ON_WINDOWS, program):
            yield Diagnosis("WSL", "warning", f"{name} is the Windows program {program}", "Install it inside WSL.")


def _stale_installs(repo_root: Path | None) -> Iterator[Diagnosis]:
    for install in stale_installs(repo_root):
        yield Diagnosis(
            install.host.name, "warning", f"the install in {install.folder} is out of date", f"Run: {install.command}"
        )
