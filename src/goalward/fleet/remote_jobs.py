"""One node, as a goal's coordinator sees it: jobs are sent there, followed, and released or given up."""

import asyncio
import os
import re
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from goalward.engine.machine import CallOrder, CheckOrder
from goalward.errors import UserError
from goalward.fleet import messages, packs
from goalward.fleet.connection import Connection
from goalward.fleet.nodes import Node
from goalward.fleet.shared_goal import SharedGoal
from goalward.fleet.ssh import Unreachable
from goalward.fleet.worker_channel import Channel
from goalward.system.disk import remove

POLL = 0.5  # seconds between two looks at a job's output; its end is heard of at once
CLOSING_SECONDS = 20
JOB_FILES = ("stdout", "stderr", "artifacts", messages.PACK)

Tickets = dict[tuple[str, object], asyncio.Task[None]]  # by action, and by the task queue that each was handed to


class Remote(Connection):
    """The jobs of one goal on one node."""

    def __init__(self, node: Node, goal: SharedGoal) -> None:
        super().__init__(node, goal)
        self.cleanups: dict[str, asyncio.Task[None]] = {}  # by job, while it is being released or abandoned

    async def close(self, leave: bool = False) -> None:
        """Finish cleaning up, and disconnect. With `leave`, the node removes the goal's workspaces."""
        deadline = time.monotonic() + CLOSING_SECONDS
        while self.cleanups and self.state == "up" and time.monotonic() < deadline:
            await asyncio.wait(self.cleanups.values(), timeout=0.1)
        if leave and self.state == "up":
            with suppress(UserError):
                await self.channel.tell(messages.Leave())
        tasks = list(self.cleanups.values())
        if self._keeper:
            tasks.append(self._keeper)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    # Sending a job

    async def submit(self, order: CallOrder | CheckOrder) -> None:
        """Put all that a job needs on the node. Nothing starts until `follow` hands in its ticket."""
        channel = self.channel
        commit = order.commit
        if order.tree != await self.goal.git.tree_of(commit):
            commit = await self.goal.git.commit(order.tree, [commit], order.job)
        await self._send_commit(channel, commit)
        if isinstance(order, CallOrder):
            await channel.tell(messages.Submit(call=await self._send_prompt(channel, order)))
        else:
            await channel.tell(messages.Submit(check=_without_passwords(order)))
        if channel is not self.channel:  # a new worker has dropped the order
            raise Unreachable(self.trouble.cause)
        self.jobs.add(order.job)

    async def _send_prompt(self, channel: Channel, order: CallOrder) -> CallOrder:
        """Send the prompt, with the notes and artifacts that it names. Returns the order with the node's paths."""
        prompt = (self.goal.job_folder(order.job) / "prompt.md").read_bytes()
        given = f"{self._folder_there}/orders/{order.job}/given"
        for number, top in enumerate(map(Path, order.readable)):
            there = f"{given}/{number}/{top.name}"
            for file in (top, *top.rglob("*")):
                if file.is_file() and os.fsencode(file) in prompt:
                    await channel.put(file, there + str(file).removeprefix(str(top)))
            prompt = prompt.replace(os.fsencode(top), os.fsencode(there))
        await channel.tell(messages.Put(f"{self._folder_there}/jobs/{order.job}/prompt.md", 0, prompt, 0o600))
        return replace(order, readable=(given,))

    # Following it

    async def follow(
        self, job: str, unwanted: Callable[[], bool], give_up: Callable[[], bool]
    ) -> messages.Ended | None:
        """Have a job run, and copy its files here until it ends. It is cancelled as soon as it is `unwanted`.

        `give_up` is asked while the node is away. If it says yes, there is no result.
        """
        tickets: Tickets = {}
        try:
            while self.state == "up" or not give_up():
                self.start()
                if unwanted():
                    self._ensure_ticket(tickets, "cancel", job)
                self._ensure_ticket(tickets, "run", job)
                waiting = [ticket for ticket in tickets.values() if not ticket.done()]
                await asyncio.wait(waiting, timeout=POLL, return_when=asyncio.FIRST_COMPLETED)
                with suppress(Unreachable):
                    ended = await self._fetch_output(job)
                    if ended:
                        await self._take_result(job, ended)
                        return ended
            return None
        finally:
            for ticket in tickets.values():
                ticket.cancel()

    def _ensure_ticket(self, tickets: Tickets, action: str, job: str) -> None:
        """Hand in a ticket, unless one is still open on the present connection.

        Temporal retries a ticket whose worker dies. But it may have been started again and lost it, and any local
        process can end one. So only the job's report, which comes through SSH, shows that no other ticket is needed.
        """
        key = (action, self._queue)
        earlier = tickets.get(key)
        if earlier and not earlier.done():
            return
        if earlier and not earlier.cancelled():
            earlier.result()  # raises if Temporal refused it
        tickets[key] = asyncio.create_task(self._hand_in(action, job, pause=POLL if earlier else 0))

    async def _hand_in(self, action: str, job: str, pause: float) -> None:
        await asyncio.sleep(pause)
        if self._queue and self.state == "up":
            await self._queue.hand_in(action, job)

    async def _fetch_output(self, job: str) -> messages.Ended | None:
        """Bring our copy of a job's files up to date. Returns how it ended, if it has."""
        folder = self.goal.job_folder(job)
        while True:
            output = await self.channel.ask(messages.Fetch(job, _sizes_in(folder)), messages.JobOutput)
            for name, data in output.chunks.items():
                _append(folder, name, data)
            if not output.more:
                return output.ended

    async def _take_result(self, job: str, ended: messages.Ended) -> None:
        """Put a builder's work into the repository, and remove the files of a check that left nothing to keep."""
        git = self.goal.git
        folder = self.goal.job_folder(job)
        if (folder / messages.PACK).exists():
            await asyncio.to_thread(packs.read, git.plumbing, folder / messages.PACK)
        if ended.snapshot:
            for commit in ended.snapshot.set_aside:
                await asyncio.to_thread(git.keep_aside, commit)
        if ended.check and not (ended.check.outcome and ended.check.outcome.job):
            remove(str(folder))

    # Letting it go

    def release(self, job: str) -> None:
        """Have the node remove a job whose result we have."""
        self._clean_up(job, self._release)

    def abandon(self, job: str) -> None:
        """End a job whose result no longer counts, now or when the node is back, and keep a builder's work."""
        self._clean_up(job, self._salvage)

    def _clean_up(self, job: str, work: Callable[[str], Coroutine[Any, Any, None]]) -> None:
        """Do this in the background. If it fails, the node lists the job as a stray on the next connection."""
        self.jobs.discard(job)
        if job in self.cleanups:
            return

        def forget(task: asyncio.Task[None]) -> None:
            del self.cleanups[job]
            if not task.cancelled():
                task.exception()  # or asyncio would print it

        self.cleanups[job] = asyncio.create_task(work(job))
        self.cleanups[job].add_done_callback(forget)

    async def _release(self, job: str) -> None:
        await self.channel.tell(messages.Release(job))

    async def _salvage(self, job: str) -> None:
        ended = await self.follow(job, unwanted=lambda: True, give_up=lambda: False)
        if not ended:
            return
        if ended.snapshot:
            await self._keep_late_work(job, ended.commit, ended.snapshot.tree)
        await self._release(job)

    async def _keep_late_work(self, job: str, parent: str, tree: str) -> None:
        git = self.goal.git
        if tree == await git.tree_of(parent):
            return
        ref = f"refs/goalward/{self.goal.name}/attempts/{job}"
        kept = git.plumbing.info(f"{ref}^{{tree}}")
        if kept and kept[0] == tree:  # a coordinator died between keeping it and releasing it
            return
        await git.update_ref(ref, await git.commit(tree, [parent], f"Attempt {job}"))
        self.goal.note(f"Work that came too late from the node {self.node.name} is kept: git show {ref}")


def _without_passwords(order: CheckOrder) -> CheckOrder:
    """The order without the logins in its environment's URLs, such as that of a git remote."""
    env = {name: re.sub("//[^/]*@", "//", value) for name, value in order.env.items()}
    return replace(order, env=env)


def _sizes_in(folder: Path) -> dict[str, int]:
    files = filter(Path.is_file, folder.rglob("*"))
    return {str(file.relative_to(folder)): file.stat().st_size for file in files}


def _append(folder: Path, name: str, data: bytes) -> None:
    """Add what a node sent to one of a job's files."""
    parts = Path(name).parts
    if ".." in parts or parts[0] not in JOB_FILES:
        raise UserError(f"it sent a file that no job has: {name!r}")
    path = folder / name
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with open(path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(data)
