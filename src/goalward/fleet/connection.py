"""The connection to one node, which is made again after every cut, and the code that has gone over it."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Literal, TypeVar

from goalward.errors import UserError
from goalward.fleet import install, messages, packs, temporal_server
from goalward.fleet.nodes import Node
from goalward.fleet.shared_goal import SharedGoal, secret_of, token_of
from goalward.fleet.ssh import Unreachable
from goalward.fleet.worker_channel import Channel
from goalward.system.digest import digest

if TYPE_CHECKING:
    from goalward.fleet.temporal_tickets import TaskQueue

T = TypeVar("T")
SHORTEST_PAUSE = 0.4  # seconds between two tries to connect
LONGEST_PAUSE = 3.0

_threads = ThreadPoolExecutor(64, "fleet")


async def _in_own_thread(work: Callable[..., T], *arguments: object) -> T:
    """Run something that may wait long, without taking the threads that git works in."""
    return await asyncio.get_running_loop().run_in_executor(_threads, work, *arguments)


class Connection(ABC):
    """Keeps a worker running on a node, from `start` until the node is removed.

    SSH says whether the node is there. Temporal's heartbeats cannot: they tell nothing of a node without jobs.
    """

    def __init__(self, node: Node, goal: SharedGoal) -> None:
        self.node = node
        self.goal = goal
        self.state: Literal["connecting", "up", "down"] = "connecting"
        self.last_up = time.monotonic()
        self.trouble = UserError("it has not answered yet")
        self.agents: list[str] | None = None  # unknown until it answers
        self.jobs: set[str] = set()  # any other job on the node is a stray, which is ended
        self._token = token_of(goal.folder)
        self._folder_there = messages.goal_folder(node.root, self._token)
        self._sent: deque[str] = deque(maxlen=32)  # the latest commits that the node has
        self._sending = asyncio.Lock()
        self._channel: Channel | None = None
        self._queue: TaskQueue | None = None
        self._keeper: asyncio.Task[None] | None = None
        self._pause = SHORTEST_PAUSE

    @abstractmethod
    def abandon(self, job: str) -> None:
        """End a job whose result no longer counts."""

    def start(self) -> None:
        """Begin to connect, unless that has begun."""
        if not self._keeper:
            self._keeper = asyncio.create_task(self._keep_connected())
        if self._keeper.done():
            self._keeper.result()  # raises what ended it

    async def ready(self) -> None:
        """Wait for the first try to connect, and raise what went wrong with it."""
        while self.state == "connecting":
            self.start()
            await asyncio.sleep(0.01)
        if self.state == "down":
            raise self.trouble

    @property
    def channel(self) -> Channel:
        """The channel to the worker. Raises Unreachable while there is none."""
        if not self._channel or self.state != "up":
            raise Unreachable(self.trouble.cause)
        return self._channel

    async def _keep_connected(self) -> None:
        while not self.node.removed:
            channel = None
            try:
                address = await self._temporal_address()
                if not install.is_current(self.node):
                    self.node = await _in_own_thread(install.refresh, self.node)
                channel = await Channel.start(self.node, address)
                await self._open(channel, address)
                await self._wait_while_usable(channel, address)
                self._mark_down(await channel.lost())
            except UserError as error:
                self._mark_down(error)
            except OSError as error:
                self._mark_down(UserError(str(error)))
            finally:
                if channel:
                    await channel.close()
            await asyncio.sleep(self._pause)
            self._pause = min(self._pause * 2, LONGEST_PAUSE)
        self._mark_down(UserError("it has been removed from the fleet"))

    async def _temporal_address(self) -> str:
        """Where Temporal is. Our own server is started again, on another port, if it has died."""
        return await _in_own_thread(temporal_server.address, self.goal.settings.fleet.temporal)

    async def _wait_while_usable(self, channel: Channel, address: str) -> None:
        """Wait until ssh ends, the node is removed, or Temporal is no longer where the tunnel leads."""
        ended = asyncio.ensure_future(channel.process.wait())
        while not ended.done() and not self.node.removed and address == await self._temporal_address():
            await asyncio.wait([ended], timeout=1)

    def _mark_down(self, trouble: UserError) -> None:
        if self.state != "down" and not self.node.removed:
            self.goal.note(f"The node {self.node.name} is away: {trouble.cause}")
        if self.state == "up":
            self.last_up = time.monotonic()
        self.state = "down"
        self.trouble = trouble

    async def _open(self, channel: Channel, address: str) -> None:
        """Give a new worker the goal, and have it take tickets."""
        from goalward.fleet import temporal_tickets  # needs the extra, which `_temporal_address` has looked for

        goal = self.goal
        client = await temporal_tickets.connect(address, goal.settings.fleet)
        key = digest(secret_of(goal.folder) + self.node.root.encode()).encode()
        self._queue = temporal_tickets.TaskQueue(client, f"goalward-{self._token}-{self.node.name}", key)
        await self._send_repository(channel)
        opening = messages.Open(
            base=goal.base,
            source_branch=goal.source_branch,
            settings=goal.settings_for(self.node),
            agent_files=goal.agent_files(),
            sandboxed=goal.sandboxed,
            namespace=address.partition("/")[2],
            queue=self._queue.name,
            key=key,
            wanted=list(self.jobs),
        )
        opened = await channel.ask(opening, messages.Opened)
        if self.state == "down":
            goal.note(f"The node {self.node.name} is back.")
        self.state = "up"
        self.agents = opened.agents
        self._channel = channel
        self._pause = SHORTEST_PAUSE
        for job in opened.strays:
            self.abandon(job)

    async def _send_repository(self, channel: Channel) -> None:
        """Send the goal's base with its history, the tags, and the `copy` files if the node may have them."""
        greeting = self.goal.greeting()
        last_sent = await channel.ask(greeting, str)
        async with self._sending:
            self._sent.clear()
            if last_sent:
                self._sent.append(last_sent)
        tags = [line.split()[0].decode() for line in greeting.git_files["packed-refs"].splitlines()]
        await self._send_commit(channel, self.goal.base, tags)
        if not self.node.allow_copy:
            return
        checkout = messages.checkout(self.node.root, self._token)
        for path in self.goal.copies():
            await channel.put(self.goal.git.repo.root / path, f"{checkout}/{path}")

    async def _send_commit(self, channel: Channel, commit: str, tags: Sequence[str] = ()) -> None:
        """Send the objects of a commit and of the tags, less those that the node is known to have."""
        async with self._sending:
            if commit in self._sent and not tags:
                return
            there = f"{self._folder_there}/incoming.pack"
            with NamedTemporaryFile(dir=self.goal.folder, suffix=".pack") as file:
                pack = Path(file.name)
                await asyncio.to_thread(packs.write, self.goal.git.plumbing, [commit, *tags], list(self._sent), pack)
                await channel.put(pack, there)
            await channel.tell(messages.Unpack(there, commit))
            self._sent.append(commit)
