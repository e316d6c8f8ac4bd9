"""The process that serves one coordinator on a node, for as long as its SSH connection lasts. Jobs outlive it."""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

from goalward.errors import UserError
from goalward.fleet import messages, packs, temporal_tickets
from goalward.fleet.node_folder import ROOT, discard_goal, end_worker
from goalward.fleet.node_jobs import NodeJobs
from goalward.fleet.temporal_relay import Relay
from goalward.git.client import Git
from goalward.git.command import run_git
from goalward.git.repo import Repo
from goalward.system import locks
from goalward.system.digest import digest
from goalward.system.disk import content, store


class Worker:
    """Answers a coordinator's requests. `Greet` comes first, and `Open` before any request about a job."""

    # Set by `Greet`
    _origin: messages.Origin
    _git: Git
    _lock: IO[bytes]
    # Set by `Open`
    _jobs: NodeJobs
    _polling: asyncio.Task[None]

    def __init__(self, tunnel: str) -> None:
        self._tunnel = tunnel
        self._relay = Relay(tunnel)

    async def answer(self, request: messages.Request) -> object:
        match request:
            case messages.Greet():
                return self._greet(request)
            case messages.Put():
                _write_chunk(request)
            case messages.Unpack(path, commit):
                await asyncio.to_thread(packs.read, self._git.plumbing, Path(path))
                store(self._git.repo.git_dir / "sent", commit.encode())
            case messages.Open():
                return await self._open(request)
            case messages.Submit():
                self._jobs.submit(request)
            case messages.Fetch(job, sizes):
                return self._jobs.new_output(job, sizes)
            case messages.Release(job):
                self._jobs.release(job)
            case messages.Leave() if not self._jobs.names():
                discard_goal(self._origin.token)
        return None

    def _greet(self, greeting: messages.Greet) -> str:
        """Become the goal's worker. Returns the last commit that the node was sent."""
        self._origin = greeting.origin
        folder = Path(messages.goal_folder(str(ROOT), self._origin.token))
        store(folder / "origin", messages.encode(self._origin))
        end_worker(folder)  # after a cut, it does not know that its coordinator is gone
        self._lock = (folder / "lock").open("wb", buffering=0)
        locks.lock(self._lock.fileno())
        self._lock.write(f"{os.getpid()} {self._tunnel}".encode())
        repo = _prepare_repository(greeting)
        self._git = Git(repo)
        return content(f"{repo.git_dir}/sent").decode()

    async def _open(self, opening: messages.Open) -> messages.Opened:
        await asyncio.to_thread(_check_out_base, self._git, opening.base)
        self._jobs = NodeJobs(ROOT, self._origin, self._git, opening)
        opened = await self._jobs.open()
        await self._take_tickets(opening)
        return opened

    async def _take_tickets(self, opening: messages.Open) -> None:
        """Poll the node's task queue from now on."""
        proxy = await self._relay.start()
        address = f"{proxy.target_host}/{opening.namespace}"
        client = await temporal_tickets.connect(address, opening.settings.fleet, proxy)
        actions = {"run": self._jobs.run, "cancel": self._jobs.cancel}
        self._polling = asyncio.create_task(temporal_tickets.worker(client, opening.queue, opening.key, actions).run())
        self._polling.add_done_callback(lambda task: self.end(f"Temporal turned the worker away: {task.exception()}"))

    def end(self, complaint: str = "") -> None:
        """Exit at once. An orderly end would cancel the checks, which the next worker can adopt."""
        with suppress(OSError):
            os.unlink(self._tunnel)
            print(complaint, file=sys.stderr, flush=True)
        os._exit(1 if complaint else 0)


def _write_chunk(chunk: messages.Put) -> None:
    os.makedirs(os.path.dirname(chunk.path), exist_ok=True)
    with open(chunk.path, "ab" if chunk.offset else "wb") as file:
        file.write(chunk.data)
    os.chmod(chunk.path, chunk.mode)


def _prepare_repository(greeting: messages.Greet) -> Repo:
    """The node's copy of the repository, which all its goals share. It is made if need be."""
    origin = greeting.origin
    repo = Repo(Path(messages.checkout(str(ROOT), origin.token)), ROOT / "repositories" / digest(origin.git_dir))
    repo.root.mkdir(parents=True, exist_ok=True)
    if not (repo.git_dir / "sent").exists():
        options = ("-q", "--bare", "--template=", f"--object-format={greeting.algorithm}")
        run_git(["init", *options, str(repo.git_dir)], ROOT)
    for name, data in greeting.git_files.items():
        if data:
            store(repo.git_dir / name, data)
        else:
            (repo.git_dir / name).unlink(missing_ok=True)
    return repo


def _check_out_base(git: Git, base: str) -> None:
    """Write the goal's base into the node's checkout, unless an earlier worker has."""
    root = git.repo.root
    index = root.with_name(f"index-{base}")
    if index.exists():
        return
    index.with_suffix(".lock").unlink(missing_ok=True)
    env = git.plumbing.env | {"GIT_WORK_TREE": str(root), "GIT_INDEX_FILE": str(index)}
    run_git(["read-tree", "--reset", "-u", base], root, env=env)


async def _respond(worker: Worker, line: bytes) -> messages.Response:
    try:
        request = messages.decode(line, cast(Any, messages.Request))
        return messages.Response(await worker.answer(request))
    except (UserError, OSError) as error:
        return messages.Response(error=str(error))


async def serve(tunnel: str) -> None:
    """Answer each line of standard input with one of standard output, until the connection ends."""
    worker = Worker(tunnel)
    loop = asyncio.get_running_loop()
    requests = asyncio.StreamReader(messages.LONGEST_LINE)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(requests), sys.stdin)
    responses, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # so that nothing else can print into a response
    loop.add_signal_handler(signal.SIGTERM, worker.end)
    with suppress(OSError):
        while (line := await requests.readline()).endswith(b"\n"):
            responses.write(messages.encode(await _respond(worker, line)))
    worker.end()


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1]))
