"""One node, as a goal's coordinator sees it: jobs are sent there, followed, and released or given up."""

import asyncio
import os
import re
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from goalward.engine.machine import CallOrder, CheckOrder
from goalward.errors import UserError
from goalward.fleet import packs, wire
from goalward.fleet.connection import Connection
from goalward.fleet.link import Link
from goalward.fleet.nodes import Node
from goalward.fleet.share import Share
from goalward.fleet.ssh import Unreachable
from goalward.system.disk import remove

if TYPE_CHECKING:
    from temporalio.client import Client

POLL = 0.5  # seconds between two looks at a job's output; its end is heard of at once


class Remote(Connection):
    def __init__(self, node: Node, share: Share) -> None:
        super().__init__(node, share)
        self.chores: set[asyncio.Task[None]] = set()

    async def close(self, leave: bool = False) -> None:
        deadline = time.monotonic() + 20
        while self.chores and self.state == "up" and time.monotonic() < deadline:
            await asyncio.wait(self.chores, timeout=0.1)
        if leave and self.state == "up":
            with suppress(UserError):
                await self.link.tell(wire.Leave())
        tasks = [*self.chores, *filter(None, [self._keeper])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def submit(self, order: CallOrder | CheckOrder) -> None:
        """Put all that a job needs on the node. Nothing starts until `follow` hands in its ticket."""
        link, git, commit = self.link, self.share.git, order.commit
        if order.tree != await git.tree_of(commit):
            commit = await git.commit(order.tree, [commit], order.job)
        await self._send(link, commit, [])
        if isinstance(order, CallOrder):
            await link.tell(wire.Submit(call=await self._brief(link, order)))
        else:
            env = {name: re.sub("//[^/]*@", "//", value) for name, value in order.env.items()}  # a remote's password
            await link.tell(wire.Submit(check=replace(order, env=env)))
        if link is not self.link:  # a new worker has dropped the order
            raise Unreachable(self.trouble.cause)
        self.jobs.add(order.job)

    async def _brief(self, link: Link, order: CallOrder) -> CallOrder:
        """Send the prompt, with the notes and artifacts that it names."""
        prompt = (self.share.job_folder(order.job) / "prompt.md").read_bytes()
        given = f"{self._there}/orders/{order.job}/given"
        for number, top in enumerate(map(Path, order.readable)):
            there = f"{given}/{number}/{top.name}"
            for file in (top, *top.rglob("*")):
                if file.is_file() and os.fsencode(file) in prompt:
                    await link.put(file, there + str(file).removeprefix(str(top)))
            prompt = prompt.replace(os.fsencode(top), os.fsencode(there))
        await link.tell(wire.Put(f"{self._there}/jobs/{order.job}/prompt.md", 0, prompt, 0o600))
        return replace(order, readable=(given,))

    async def follow(self, job: str, unwanted: Callable[[], bool], give_up: Callable[[], bool]) -> wire.Ended | None:
        """Mirror a job's files until it ends. `give_up` is asked while the node is away; then there is no result."""
        tickets: dict[tuple[str, Client | None], asyncio.Task[None]] = {}  # a new connection needs new ones
        try:
            while self.state == "up" or not give_up():
                self.start()
                for action in ("cancel", "run") if unwanted() else ("run",):
                    ticket = tickets.get(key := (action, self._client))
                    if ticket and ticket.done() and not ticket.cancelled():
                        ticket.result()
                    if not ticket or ticket.done():
                        tickets[key] = asyncio.create_task(self._hand_in(action, job, pause=POLL if ticket else 0))
                waiting = [ticket for ticket in tickets.values() if not ticket.done()]
                await asyncio.wait(waiting, timeout=POLL, return_when=asyncio.FIRST_COMPLETED)
                with suppress(Unreachable):
                    if ended := await self._pull(job):
                        return ended
            return None
        finally:
            for ticket in tickets.values():
                ticket.cancel()

    async def _hand_in(self, action: str, job: str, pause: float) -> None:
        from goalward.fleet import tickets

        await asyncio.sleep(pause)
        if self._client and self.state == "up":
            await tickets.hand_in(self._client, self._queue, self._key, action, job)

    async def _pull(self, job: str) -> wire.Ended | None:
        folder = self.share.job_folder(job)
        while True:
            sizes = {str(file.relative_to(folder)): file.stat().st_size for file in folder.rglob("*") if file.is_file()}
            progress = await self.link.ask(wire.Pull(job, sizes), wire.Progress)
            for name, data in progress.chunks.items():
                if ".." in Path(name).parts or Path(name).parts[0] not in ("stdout", "stderr", "artifacts", wire.PACK):
                    raise UserError(f"it sent a file that no job has: {name!r}")
                (folder / name).parent.mkdir(0o700, parents=True, exist_ok=True)
                with open(folder / name, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                    file.write(data)
            if not progress.more:
                break
        if (ended := progress.ended) and (folder / wire.PACK).exists():
            await asyncio.to_thread(packs.read, self.share.git.plumbing, folder / wire.PACK)
        if ended and ended.check and not (ended.check.outcome and ended.check.outcome.job):
            remove(str(folder))
        return ended

    def release(self, job: str) -> None:
        self.jobs.discard(job)
        self._later(job, self._release(job))

    def abandon(self, job: str) -> None:
        """End a job whose result no longer counts, now or when the node is back, and keep a builder's work."""
        self.jobs.discard(job)
        self._later(job, self._salvage(job))

    async def _release(self, job: str) -> None:
        await self.link.tell(wire.Release(job))

    async def _salvage(self, job: str) -> None:
        share, git = self.share, self.share.git
        if not (ended := await self.follow(job, unwanted=lambda: True, give_up=lambda: False)):
            return
        snapshot, ref = ended.call and ended.call.snapshot, f"refs/goalward/{share.name}/attempts/{job}"
        kept = git.plumbing.info(f"{ref}^{{tree}}")  # a coordinator may have died between keeping it and releasing it
        if snapshot and snapshot.tree not in (await git.tree_of(ended.commit), kept and kept[0]):
            await git.update_ref(ref, await git.commit(snapshot.tree, [ended.commit], f"Attempt {job}"))
            share.note(f"Work that came too late from the node {self.node.name} is kept: git show {ref}")
        await self._release(job)

    def _later(self, job: str, work: Coroutine[Any, Any, None]) -> None:
        """What fails here is tried again on the next connection, when the node lists the job as a stray."""
        if any(chore.get_name() == job for chore in self.chores):
            return work.close()
        self.chores.add(chore := asyncio.create_task(work, name=job))
        chore.add_done_callback(lambda _: chore.cancelled() or chore.exception())
        return chore.add_done_callback(self.chores.discard)
