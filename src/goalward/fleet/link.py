"""One SSH connection to a node: the worker is its command, and it carries the tunnel to Temporal."""

import asyncio
import os
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

import msgspec

from goalward.errors import UserError
from goalward.fleet import ssh, wire
from goalward.fleet.nodes import Node

T = TypeVar("T")
ANSWER_SECONDS = 60
BULK_SECONDS = 3600  # to unpack or check out a whole repository


class Link:
    def __init__(self, node: Node, process: Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.node, self.process, self._requests, self._answers = node, process, process.stdin, process.stdout
        self._errors = asyncio.create_task(_ending(process.stderr))
        self._turn = asyncio.Lock()
        self._marked = False

    @classmethod
    async def start(cls, node: Node, temporal: str) -> Self:
        tunnel = f"/tmp/goalward-{os.urandom(8).hex()}.sock"  # the path of a socket may have only about 100 bytes
        forward = f"-R{tunnel}:{temporal.partition('/')[0]}"
        argv = ssh.command(node.destination, ssh.module(node, "worker", tunnel), forward)
        # In a session of its own, so that after Ctrl-C we can still end the jobs and fetch their work.
        process = await asyncio.create_subprocess_exec(
            *argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, limit=wire.LONGEST_LINE, start_new_session=True
        )
        return cls(node, process)

    async def ask(self, request: wire.Request, kind: type[T]) -> T:
        """Raises Unreachable if the connection is lost, and UserError if the node cannot do it."""
        exchange = asyncio.ensure_future(self._exchange(request))
        line = await asyncio.shield(exchange)  # or the answer would be taken for that of the next request
        if not line.endswith(b"\n"):
            raise await self.lost()
        answer = wire.decode(line, wire.Answer)
        if answer.error:
            raise UserError(answer.error)
        return msgspec.convert(answer.value, kind)

    async def tell(self, request: wire.Request) -> None:
        await self.ask(request, type(None))

    async def put(self, file: Path, path: str) -> None:
        mode = 0o700 if os.access(file, os.X_OK) else 0o600
        with file.open("rb") as reader:
            while (data := reader.read(wire.CHUNK)) or not reader.tell():
                await self.tell(wire.Put(path, reader.tell() - len(data), data, mode))
                if not data:
                    break

    async def lost(self) -> ssh.Unreachable:
        await self.close()
        errors = self._errors.result() if self._errors.done() else b""
        return ssh.unreachable(self.node.destination, ssh.last_words(errors))

    async def close(self) -> None:
        self._requests.close()
        ending = [self._errors, asyncio.ensure_future(self.process.wait())]
        await asyncio.wait(ending, timeout=0.5)
        if self.process.returncode is None:
            self.process.kill()
            await asyncio.wait(ending, timeout=1)

    async def _exchange(self, request: wire.Request) -> bytes:
        seconds = BULK_SECONDS if isinstance(request, wire.Unpack | wire.Open) else ANSWER_SECONDS
        async with self._turn:
            with suppress(OSError):  # of which TimeoutError is one
                async with asyncio.timeout(seconds):
                    if self._requests.is_closing():
                        return b""
                    self._requests.write(wire.encode(request))
                    await self._requests.drain()
                    while not self._marked and (line := await self._answers.readline()):
                        self._marked = line.endswith(ssh.MARK)
                    return await self._answers.readline()
            self._requests.close()
            return b""


async def _ending(stream: asyncio.StreamReader) -> bytes:
    last = b""
    while data := await stream.read(4000):
        last = (last + data)[-4000:]
    return last
