"""What all of a user's goals on one machine share: slots for agents and jobs, ports, and agents' cooldowns.

A slot is a file, held through the kernel's lock on it. A job outlives a killed coordinator but its lock does not, so
the file also carries a note, wiped on an orderly release, that leads the next taker to any survivor.
"""

import asyncio
import os
import socket
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from itertools import chain, count, filterfalse
from pathlib import Path
from urllib.parse import quote, unquote

import msgspec
from platformdirs import user_state_dir

from goalward.jobs.launcher import running
from goalward.system.locks import lock

AGENT_MARK = "GOALWARD_AGENT_LOCK"
AGENT_MEMORY = 1200 << 20  # the largest CLI, with its tools
USER_MEMORY = 2 << 30
STARTUP_CPU = 2.0  # seconds, for a heavy CLI
LONGEST_STAGGER = 30.0

_own_slots: set[int] = set()  # or each of many jobs would try the files of all the others


def machine_size() -> tuple[int, int]:
    """The cores and the bytes of memory that this process may use, which in a container is less than there is."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # an unlimited one reads "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, -(-quota // period))
    with suppress(OSError, ValueError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return cores, memory


def default_jobs() -> int:
    """Agents mostly wait for their model, so two share a core. Past eight, the vendors' limits decide."""
    cores, memory = machine_size()
    return max(1, min(2 * cores, (memory - USER_MEMORY) // AGENT_MEMORY, 8))


@contextmanager
def job_slot() -> Iterator[tuple[int, int]]:
    """A small number and a free port, both unique among running jobs. The job gets the number as GOALWARD_SLOT."""
    with _slot("job", filterfalse(_own_slots.__contains__, count(1)), "held", _job_survivor) as slot:
        _own_slots.add(slot)
        try:
            yield slot, _free_port(slot)
        finally:
            _own_slots.remove(slot)


@asynccontextmanager
async def agent_slot(name: str, cap: int | None, heavy: bool, folder: str = "") -> AsyncIterator[dict[str, str]]:
    """Wait until fewer than `cap` calls of this agent are running.

    `folder` is that of the job about to start. It yields variables for that job, by which `running_agents` knows it.
    """

    def survivor(slot: int, job: str) -> str:
        return job if running(job) else ""

    while True:
        with ExitStack() as held:
            may_start = lock(held.enter_context(_opened("use", name)), shared=True, wait=False)
            if may_start and cap:
                may_start = bool(held.enter_context(_slot(f"agent.{name}", range(1, cap + 1), folder, survivor)))
            if may_start:
                if heavy:
                    await asyncio.sleep(_startup_delay())
                yield {AGENT_MARK: _path("use", name)}
                return
        await asyncio.sleep(0.05)  # another process holds it, and a wait for the first of several locks has no call


@contextmanager
def agent_to_ourselves(name: str) -> Iterator[bool]:
    """Whether no coordinator is calling this agent. If none is, none can start to until the block ends."""
    with _opened("use", name) as file:
        yield lock(file, wait=False)


def running_agents() -> dict[str, int]:
    """A process of each agent that is running, whether or not its coordinator still is."""
    from goalward.system import process_list  # psutil is slow to import, and most runs never need it

    found: dict[str, int] = {}
    prefix = _path("use", "")
    for process, mark in process_list.ask_each(partial(process_list.variable, name=AGENT_MARK)):
        if mark.startswith(prefix):
            found.setdefault(unquote(mark.removeprefix(prefix)), process.pid)
    return found


def note_rest(name: str, until: float, reason: str) -> None:
    """Tell every goal to leave an agent alone, or with `agent:model` one of its models.

    A short rest does not cut a longer one.
    """
    resting_until, _ = rests().get(name, (time.time(), ""))
    if until > resting_until:
        with _opened("rest", name) as file:
            lock(file)
            _write(file, msgspec.json.encode((name, until, reason)).decode())


def end_rests(agent: str) -> None:
    """End the rests of an agent and of its models."""
    for name in rests():
        if _is_of(name, agent):
            Path(_path("rest", name)).unlink(missing_ok=True)


def rests_of(agent: str) -> dict[str, tuple[float, str]]:
    """The rests of an agent's models, by their names, and its own under an empty name."""
    return {name[len(agent) + 1 :]: rest for name, rest in rests().items() if _is_of(name, agent)}


def _is_of(name: str, agent: str) -> bool:
    return name == agent or name.startswith(f"{agent}:")


def rests() -> dict[str, tuple[float, str]]:
    """The agents that are resting now: until when, and why."""
    found = {}
    for path in Path(_path("rest", "")).glob("*"):
        with suppress(OSError, msgspec.DecodeError):  # it is being written
            name, until, reason = msgspec.json.decode(path.read_bytes(), type=tuple[str, float, str])
            if until > time.time():
                found[name] = until, reason
    return found


@contextmanager
def _slot(kind: str, numbers: Iterable[int], note: str, survivor: Callable[[int, str], str]) -> Iterator[int]:
    """Hold the first free slot, or yield 0. `survivor` turns a dead holder's note into that of its live job, if any."""
    for number in numbers:
        with _opened("slot", f"{kind}.{number}") as file:
            if not lock(file, wait=False):
                continue
            left = os.fsdecode(os.pread(file, 8192, 0))
            alive = left and survivor(number, left)
            if alive:
                _write(file, alive)
                continue
            _write(file, note)
            yield number  # an exception, such as a cancelled wait, may leave the job running, and so leaves the note
            os.ftruncate(file, 0)
            return
    yield 0


def _job_survivor(slot: int, note: str) -> str:
    """The pid of a process that still has this slot, or nothing. The note may name the one that was found last."""
    from goalward.system import process_list  # psutil is slow to import, and most runs never need it

    slot_of = partial(process_list.variable, name="GOALWARD_SLOT")
    found_last = [int(note)] if note.isdigit() else []
    for process, its_slot in chain(process_list.ask_each(slot_of, found_last), process_list.ask_each(slot_of)):
        if its_slot == str(slot):
            return str(process.pid)
    return ""


def _free_port(slot: int) -> int:
    """A port that no other slot has. The kernel may offer one twice until a job listens, so a table holds them."""
    with _opened("slot", "ports") as table:
        while True:
            with socket.socket() as probe:
                probe.bind(("", 0))
                port: int = probe.getsockname()[1]
            os.pwrite(table, b"%5d " % port, 6 * (slot - 1))
            if os.pread(table, 6 * 4096, 0).count(b"%5d " % port) == 1:  # having written first, no lock is needed
                return port


def _startup_delay() -> float:
    """Book the next turn to start a heavy CLI: several that start at once starve each other."""
    with _opened("slot", "startups") as file:
        lock(file)
        delay = 0.0
        with suppress(ValueError):
            delay = min(max(float(os.pread(file, 64, 0)) - time.time(), 0), LONGEST_STAGGER)
        _write(file, str(time.time() + delay + STARTUP_CPU / machine_size()[0]))
        return delay


def _path(kind: str, name: str) -> str:
    return f"{user_state_dir('goalward')}/capacity/{kind}/{quote(name, safe='')}"


@contextmanager
def _opened(kind: str, name: str) -> Iterator[int]:
    """One of the shared files, which is made if need be."""
    path = _path(kind, name)
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield file
    finally:
        os.close(file)


def _write(file: int, text: str) -> None:
    os.ftruncate(file, os.pwrite(file, os.fsencode(text), 0))
