"""A port on a node's loopback that leads into the SSH tunnel to Temporal.

Temporal's client needs a port, but sshd is asked only for a socket, since it may open a port to everyone. The node's
other users can reach our port too. So it acts as an HTTP proxy, because the client can give a proxy a password.
"""

import asyncio
import hmac
import os
from base64 import b64encode
from contextlib import closing, suppress

from temporalio.service import HttpConnectProxyConfig

USER = "goalward"
LOGIN_SECONDS = 10


class Relay:
    """Passes connections that give its password on to the socket `tunnel`."""

    def __init__(self, tunnel: str) -> None:
        self._tunnel = tunnel
        self._password = os.urandom(16).hex()
        self._server: asyncio.Server | None = None

    async def start(self) -> HttpConnectProxyConfig:
        """Listen on a free port. Returns what Temporal's client needs to get through."""
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        _, port = self._server.sockets[0].getsockname()
        return HttpConnectProxyConfig(f"127.0.0.1:{port}", basic_auth=(USER, self._password))

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            request = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), LOGIN_SECONDS)
            if not self._has_password(request):
                return
            far_reader, far_writer = await asyncio.open_unix_connection(self._tunnel)
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

    def _has_password(self, request: bytes) -> bool:
        login = b64encode(f"{USER}:{self._password}".encode())
        return any(hmac.compare_digest(word, login) for word in request.split())


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()
    sink.close()
