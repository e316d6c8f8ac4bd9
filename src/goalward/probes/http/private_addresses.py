"""Keeping a public host from redirecting the probe into the user's own network."""

import asyncio
import ipaddress
import socket
from typing import Any

import httpx

from goalward.probes.errors import Failed


def is_private(host: str) -> bool:
    """Whether the host is known to have private addresses only."""
    return publicity(host) == {False}


async def refuse_private(request: httpx.Request) -> None:
    """Fail if the request's host has a private address, now or when the connection is made."""
    host = request.url.raw_host.decode()
    cause = f"A public host redirects to {host}, a private address, which is refused."
    refusal = Failed(cause, "Fix the redirect, or probe that address itself.")
    is_direct = False

    async def inspect_connection(event: str, info: dict[str, Any]) -> None:
        """The name may have another address by now, so the connection is looked at before anything is sent."""
        nonlocal is_direct
        if event.endswith("connect_tcp.started"):
            is_direct = info["host"] == host  # a proxy may well be private
        elif event.endswith("connect_tcp.complete") and is_direct:
            connection = info["return_value"]
            if is_private(connection.get_extra_info("server_addr")[0]):
                await connection.aclose()
                raise refusal

    if False in await asyncio.to_thread(publicity, host):
        raise refusal
    request.extensions = {"trace": inspect_connection}


def publicity(host: str) -> set[bool]:
    """For each address of the host, whether it is public. A host that only a proxy can resolve has none."""
    try:
        found = socket.getaddrinfo(host, None)
    except (OSError, UnicodeError):
        return set()
    return {_is_public(str(socket_address[0])) for *_, socket_address in found}


def _is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped.is_global
    return address.is_global
