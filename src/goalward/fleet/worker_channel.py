"""One SSH connection to a node. The worker is its command, and it carries the tunnel to Temporal."""

import asyncio
import os
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

import msgspec

from goalward.errors import UserError
from goalward.fleet import messages, ssh
from goalward.fleet.nodes import Node

T = TypeVar("T")
ANSWER_SECONDS = 60
BULK_SECONDS = 3600  # to unpack or check out a whole repository


class Channel:
    """Sends requests to a worker, one at a time. Once it is lost, it stays lost."""

    def __init__(self, node: Node, process: Process) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.node = node
        self.process = process
        self._requests = process.stdin
        self._responses = process.stdout
        self._errors = asyncio.create_task(_last_bytes(process.stderr))
        self._turn = asyncio.Lock()
        self._has_seen_mark = False

    @classmethod
    async def start(cls, node: Node, temporal: str) -> Self:
        """Start a worker on the node, with a tunnel to Temporal's HOST:PORT/NAMESPACE."""
        tunnel = f"/tmp/goalward-{os.urandom(8).hex()}.sock"  # the path of a socket may have only about 100 bytes
        forward = f"-R{tunnel}:{temporal.partition('/')[0]}"
        argv = ssh.command(node.destination, ssh.module(node, "worker", tunnel), forward)
        # In a session of its own, so that after Ctrl-C we can still end the jobs and fetch their work.
        process = await asyncio.create_subprocess_exec(
            *argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, limit=messages.LONGEST_LINE, start_new_session=True
        )
        return cls(node, process)

    async def ask(self, request: messages.Request, kind: type[T]) -> T:
        """The worker's answer. Raises Unreachable if the connection is lost, and UserError if the node cannot do it."""
        exchange = asyncio.ensure_future(self._exchange(request))
        line = await asyncio.shield(exchange)  # or the answer would be taken for that of the next request
        if not line.endswith(b"\n"):
            raise await self.lost()
        response = messages.decode(line, messages.Response)
        if response.error:
            raise UserError(response.error)
        return msgspec.convert(response.value, kind)

    async def tell(self, request: messages.Request) -> None:
        await self.ask(request, type(None))

    async def put(self, file: Path, path: str) -> None:
        """Copy a file to `path` on the node."""
        mode = 0o700 if os.access(file, os.X_OK) else 0o600
        with file.open("rb") as reader:
            await self.tell(messages.Put(path, 0, reader.read(messages.CHUNK), mode))  # even if it is empty
            while data := reader.read(messages.CHUNK):
                await self.tell(messages.Put(path, reader.tell() - len(data), data, mode))

    async def lost(self) -> ssh.Unreachable:
        """Close the channel, and return an error with what ssh or the worker said last."""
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

    async def _exchange(self, request: messages.Request) -> bytes:
        """Send a request and read the response's line. That is incomplete if the connection is lost."""
        seconds = BULK_SECONDS if isinstance(request, messages.Unpack | messages.Open) else ANSWER_SECONDS
        async with self._turn:
            if self._requests.is_closing():
                return b""
            with suppress(OSError):  # of which TimeoutError is one
                async with asyncio.timeout(seconds):
                    self._requests.write(messages.encode(request))
                    await self._requests.drain()
                    await self._skip_to_mark()
                    return await self._responses.readline()
            self._requests.close()
            return b""

    async def _skip_to_mark(self) -> None:
        """Pass over what the node's shell printed before the worker started."""
        while not self._has_seen_mark:
            line = await self._responses.readline()
            if not line:
                return
            self._has_seen_mark = line.endswith(ssh.MARK)


async def _last_bytes(stream: asyncio.StreamReader) -> bytes:
    last = b""
    while data := await stream.read(4000):
        last = (last + data)[-4000:]
    return last
