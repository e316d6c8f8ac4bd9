"""The connection to one node, which is made again whenever that is possible, and the code that has gone over it."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Literal, TypeVar

from goalward.errors import UserError
from goalward.fleet import install, packs, server, wire
from goalward.fleet.link import Link
from goalward.fleet.nodes import Node
from goalward.fleet.share import Share, secret_of, token_of
from goalward.fleet.ssh import Unreachable
from goalward.system.digest import digest

if TYPE_CHECKING:
    from temporalio.client import Client

T = TypeVar("T")

_threads = ThreadPoolExecutor(64, "fleet")


async def _aside(work: Callable[..., T], *arguments: object) -> T:
    """For what may wait long, and so must not take the threads that git works in."""
    return await asyncio.get_running_loop().run_in_executor(_threads, work, *arguments)


class Connection(ABC):
    def __init__(self, node: Node, share: Share) -> None:
        self.node, self.share, self.token = node, share, token_of(share.folder)
        self.state: Literal["connecting", "up", "down"] = "connecting"
        self.since = time.monotonic()  # when it was last up
        self.trouble = UserError("it has not answered yet")
        self.agents: list[str] | None = None  # unknown until it answers
        self.jobs: set[str] = set()  # any other job on the node is a stray, and is fenced out
        self._there = wire.goal_folder(node.root, self.token)
        self._queue = f"goalward-{self.token}-{node.name}"
        self._key = digest(secret_of(share.folder) + node.root.encode()).encode()
        self._sent: deque[str] = deque(maxlen=32)
        self._sending = asyncio.Lock()
        self._link: Link | None = None
        self._client: Client | None = None
        self._keeper: asyncio.Task[None] | None = None

    @abstractmethod
    def abandon(self, job: str) -> None: ...

    def start(self) -> None:
        self._keeper = self._keeper or asyncio.create_task(self._keep())
        if self._keeper.done():
            self._keeper.result()

    async def ready(self) -> None:
        """Wait for the first try to connect, and raise what went wrong with it."""
        while self.state == "connecting":
            self.start()
            await asyncio.sleep(0.01)
        if self.state == "down":
            raise self.trouble

    @property
    def link(self) -> Link:
        if not self._link or self.state != "up":
            raise Unreachable(self.trouble.cause)
        return self._link

    async def _keep(self) -> None:
        cluster, delay = self.share.settings.fleet.temporal, 0.2
        while not self.node.removed:
            link = None
            try:
                address = await _aside(server.address, cluster)
                if not install.is_current(self.node):
                    self.node = await _aside(install.refresh, self.node)
                link = await Link.start(self.node, address)
                await self._open(link, address)
                ended, delay = asyncio.ensure_future(link.process.wait()), 0.2
                while not (ended.done() or self.node.removed) and address == await _aside(server.address, cluster):
                    await asyncio.wait([ended], timeout=1)
                raise await link.lost()
            except (UserError, OSError) as error:
                self._lose(error if isinstance(error, UserError) else UserError(str(error)))
            finally:
                if link:
                    await link.close()
            await asyncio.sleep(delay := min(delay * 2, 3))
        self._lose(UserError("it has been removed from the fleet"))

    def _lose(self, trouble: UserError) -> None:
        if self.state != "down" and not self.node.removed:
            self.share.note(f"The node {self.node.name} is away: {trouble.cause}")
        if self.state == "up":
            self.since = time.monotonic()
        self.state, self.trouble = "down", trouble

    async def _open(self, link: Link, address: str) -> None:
        from goalward.fleet import tickets

        share, node, greeting = self.share, self.node, self.share.greeting()
        self._client = await tickets.connect(address, share.settings.fleet)
        last = await link.ask(greeting, str)
        async with self._sending:
            self._sent = deque(filter(None, [last]), maxlen=32)
        tags = [line.split()[0].decode() for line in greeting.git_files["packed-refs"].splitlines()]
        await self._send(link, share.base, tags)
        for path in share.copies() if node.allow_copy else ():
            await link.put(share.git.repo.root / path, f"{wire.checkout(node.root, self.token)}/{path}")
        settings, namespace = share.settings_for(node.allow_copy), address.partition("/")[2]
        opening = wire.Open(
            share.base, settings, share.agent_files(), share.sandboxed, namespace, self._queue, self._key, [*self.jobs]
        )
        opened = await link.ask(opening, wire.Opened)
        if self.state == "down":
            share.note(f"The node {node.name} is back.")
        self._link, self.state, self.agents = link, "up", opened.agents
        for job in opened.strays:
            self.abandon(job)

    async def _send(self, link: Link, commit: str, also: list[str]) -> None:
        async with self._sending:
            if also or commit not in self._sent:
                plumbing = self.share.git.plumbing
                there = f"{self._there}/incoming.pack"
                with NamedTemporaryFile(dir=self.share.folder, suffix=".pack") as pack:
                    await asyncio.to_thread(packs.write, plumbing, [commit, *also], [*self._sent], Path(pack.name))
                    await link.put(Path(pack.name), there)
                await link.tell(wire.Unpack(there, commit))
                self._sent.append(commit)
