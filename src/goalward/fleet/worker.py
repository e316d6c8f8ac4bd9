"""The process that serves one coordinator on a node, for as long as its SSH connection lasts. Jobs outlive it."""

import asyncio
import hmac
import os
import signal
import sys
from base64 import b64encode
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, cast

from temporalio.service import HttpConnectProxyConfig

from goalward.errors import UserError
from goalward.fleet import packs, tickets, wire
from goalward.fleet.host import ROOT, discard_goal, end_worker
from goalward.fleet.site import Site
from goalward.git.client import Git
from goalward.git.command import run_git
from goalward.git.repo import Repo
from goalward.system import locks
from goalward.system.digest import digest
from goalward.system.disk import content, store


class Worker:
    origin: wire.Origin
    git: Git
    site: Site

    def __init__(self, tunnel: str) -> None:
        self.tunnel, self._password = tunnel, os.urandom(16).hex()
        self._held: list[object] = []

    async def answer(self, request: wire.Request) -> object:
        match request:
            case wire.Greet():
                return self._greet(request)
            case wire.Put(path, offset, data, mode):
                os.makedirs(os.path.dirname(path), exist_ok=True)
                with open(path, "ab" if offset else "wb") as file:
                    file.write(data)
                os.chmod(path, mode)
            case wire.Unpack(path, commit):
                await asyncio.to_thread(packs.read, self.git.plumbing, Path(path))
                store(self.git.repo.git_dir / "sent", commit.encode())
            case wire.Open():
                return await self._open(request)
            case wire.Submit():
                self.site.submit(request)
            case wire.Pull(job, sizes):
                return self.site.pull(job, sizes)
            case wire.Release(job):
                self.site.release(job)
            case wire.Leave() if not os.listdir(self.site.orders):
                discard_goal(self.origin.token)
        return None

    def _greet(self, greeting: wire.Greet) -> str:
        origin = self.origin = greeting.origin
        folder = Path(wire.goal_folder(str(ROOT), origin.token))
        store(folder / "origin", wire.encode(origin))
        end_worker(folder)  # after a cut, it does not know that its coordinator is gone
        self._held.append(lock := (folder / "lock").open("wb", buffering=0))
        locks.lock(lock.fileno())
        lock.write(f"{os.getpid()} {self.tunnel}".encode())
        repo = Repo(Path(wire.checkout(str(ROOT), origin.token)), ROOT / "repositories" / digest(origin.git_dir))
        repo.root.mkdir(parents=True, exist_ok=True)
        if not (repo.git_dir / "sent").exists():
            options = ("-q", "--bare", "--template=", f"--object-format={greeting.algorithm}")
            run_git(["init", *options, str(repo.git_dir)], ROOT)
        for name, data in greeting.git_files.items():
            store(repo.git_dir / name, data) if data else (repo.git_dir / name).unlink(missing_ok=True)
        self.git = Git(repo)
        return content(f"{repo.git_dir}/sent").decode()

    async def _open(self, opening: wire.Open) -> wire.Opened:
        repo = self.git.repo
        index = repo.root.with_name(f"index-{opening.base}")
        if not index.exists():
            index.with_suffix(".lock").unlink(missing_ok=True)
            env = self.git.plumbing.env | {"GIT_WORK_TREE": str(repo.root), "GIT_INDEX_FILE": str(index)}
            await asyncio.to_thread(run_git, ["read-tree", "--reset", "-u", opening.base], repo.root, env=env)
        site = self.site = Site(ROOT, self.origin, self.git, opening)
        opened = await site.open()
        relay = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        address = f"127.0.0.1:{relay.sockets[0].getsockname()[1]}"
        proxy = HttpConnectProxyConfig(address, basic_auth=("goalward", self._password))
        client = await tickets.connect(f"{address}/{opening.namespace}", opening.settings.fleet, proxy)
        worker = tickets.worker(client, opening.queue, opening.key, {"run": site.run, "cancel": site.cancel})
        polling = asyncio.create_task(worker.run())
        polling.add_done_callback(lambda _: self.end(f"Temporal turned the worker away: {polling.exception()}"))
        self._held += relay, polling
        return opened

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Temporal's client needs a port. sshd is asked only for a socket, since it may open a port to everyone.

        The node's other users can reach the port too, so it poses as a proxy, which may ask for a password.
        """

        async def pour(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
            with suppress(OSError):
                while data := await source.read(1 << 16):
                    sink.write(data)
                    await sink.drain()
            sink.close()

        with closing(writer), suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            request = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 10)
            login = b64encode(f"goalward:{self._password}".encode())
            if any(hmac.compare_digest(word, login) for word in request.split()):
                far_reader, far_writer = await asyncio.open_unix_connection(self.tunnel)
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                await asyncio.gather(pour(reader, far_writer), pour(far_reader, writer))

    def end(self, complaint: str = "") -> None:
        """At once, because an orderly end would cancel the checks, which the next worker can adopt."""
        with suppress(OSError):
            os.unlink(self.tunnel)
            print(complaint, file=sys.stderr, flush=True)
        os._exit(bool(complaint))


async def serve(tunnel: str) -> None:
    worker, loop = Worker(tunnel), asyncio.get_running_loop()
    requests = asyncio.StreamReader(wire.LONGEST_LINE)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(requests), sys.stdin)
    transport, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # so that nothing else can print into an answer
    loop.add_signal_handler(signal.SIGTERM, worker.end)
    with suppress(OSError):
        while (line := await requests.readline()).endswith(b"\n"):
            try:
                answer = wire.Answer(await worker.answer(wire.decode(line, cast(Any, wire.Request))))
            except (UserError, OSError) as error:
                answer = wire.Answer(error=str(error))
            transport.write(wire.encode(answer))
    worker.end()


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1]))
