"""`--serve`: starting the workspace's own server, on a port that is shown to be its own."""

import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx
import psutil
from msgspec import Struct

from goalward.errors import UserError
from goalward.probes.errors import Failed
from goalward.probes.probe import Probe
from goalward.probes.programs import Running, started
from goalward.probes.urls import LOOPBACK, PORTS, parse_address
from goalward.system.process_list import UNREADABLE
from goalward.text import duration, last_lines

# The addresses on which a server must listen to be the one that answers at each host.
BINDINGS = {"127.0.0.1": {"127.0.0.1", "::ffff:127.0.0.1", "0.0.0.0", "::"}, "::1": {"::1", "::"}}
USE_PORT = "Have the server listen on $PORT, and put the command in single quotes: --serve 'npm start'"


class Target(Struct, frozen=True):
    """The options that say what to examine, and how to start its server."""

    address: str
    serve: str | None = None
    ready: str | None = None
    ready_timeout: float = 60

    def url(self) -> httpx.URL:
        return parse_address(self.address, served=bool(self.serve))


@contextmanager
def serving(probe: Probe, target: Target, log_name: str = "server.log") -> Iterator[httpx.URL]:
    """The URL to examine. If there is a server to start, it runs for the length of the block."""
    url = target.url()
    if not target.serve:
        yield url
        return
    if url.host and url.host not in LOOPBACK:
        raise UserError(f"--serve starts a server here, but the URL is on {url.host}.", "Give a path, such as /health.")
    port = _choose_port(url.port, target.serve)
    earlier_failures = probe.failures
    with started(["/bin/sh", "-c", target.serve], {"PORT": str(port)}) as server:
        try:
            yield _wait_until_ready(server, url, port, target)
            status = server.process.poll()
            if status:
                raise Failed(f"The server exited with status {status} during the probe.")
        except Failed as error:
            error.cause = f"{error.cause}\n{_log_ending(server)}".rstrip()
            raise
        finally:
            probe.save(log_name, server.output())
        if probe.failures > earlier_failures and _log_ending(server):
            probe.remark(_log_ending(server))


def _log_ending(server: Running) -> str:
    output = last_lines(server.output())
    return f"The server's log ends:\n{output}" if output else ""


def _choose_port(in_url: int | None, command: str) -> int:
    """The port that the URL or the command fixes, or else a free one: $PORT if possible."""
    preferred = _port_in_environment()
    fixed = in_url
    if not fixed and preferred and re.search(rf"\b{preferred}\b", command):
        fixed = preferred  # the user's shell has already put $PORT into the command
    if not fixed:
        return _free_port(preferred)
    if _answering_host(fixed):
        raise Failed(f"Another process already listens on port {fixed}.", USE_PORT)
    return fixed


def _port_in_environment() -> int:
    given = os.environ.get("PORT", "")
    if given.isdecimal() and int(given) in PORTS:
        return int(given)
    return 0


def _free_port(preferred: int) -> int:
    if preferred and _answering_host(preferred):
        preferred = 0  # which lets the system choose
    with socket.socket() as trial:
        try:
            trial.bind(("127.0.0.1", preferred))
        except OSError:
            trial.bind(("127.0.0.1", 0))
        return int(trial.getsockname()[1])


def _answering_host(port: int) -> str | None:
    """The loopback host at which something accepts connections."""
    for host in BINDINGS:
        with suppress(OSError), socket.create_connection((host, port), timeout=1):
            return host
    return None


def _listening_addresses(server: Running) -> set[tuple[str, int]]:
    addresses = set()
    for member in server.members():
        with suppress(*UNREADABLE):
            for connection in member.net_connections("tcp"):
                if connection.status == psutil.CONN_LISTEN:
                    addresses.add((connection.laddr.ip, connection.laddr.port))
    return addresses


def _wait_until_ready(server: Running, url: httpx.URL, port: int, target: Target) -> httpx.URL:
    """Wait for the server, and return the whole URL to examine on it."""
    deadline = time.monotonic() + target.ready_timeout
    late = f"The server was not ready within {duration(target.ready_timeout)}"
    host = _wait_for_port(server, port, deadline, late)
    own_addresses = _listening_addresses(server)
    if not any((ip, port) in own_addresses for ip in BINDINGS[host]):
        raise Failed(f"Port {port} belongs to a process that --serve did not start.", USE_PORT)
    if url.scheme == "https":  # a certificate names its host; otherwise the address just checked is the safest
        host = url.host
    root = httpx.URL(scheme=url.scheme or "http", host=host, port=port, path="/")
    while target.ready and not _succeeds(root.join(target.ready)):
        if time.monotonic() > deadline or server.process.poll():
            raise Failed(f"{late}: {target.ready} did not answer with success.", "Check --ready and --ready-timeout.")
        time.sleep(0.1)
    path = "/" + url.raw_path.decode().lstrip("/")
    return root.join(path).copy_with(fragment=url.fragment or None)


def _wait_for_port(server: Running, port: int, deadline: float, late: str) -> str:
    """The loopback host at which the port has begun to answer."""
    while True:
        host = _answering_host(port)
        if host:
            return host
        status = server.process.poll()
        if status or (status == 0 and not server.members()):  # a command that succeeds may leave a daemon
            raise Failed(f"The server exited with status {status} before it listened on port {port}.", USE_PORT)
        if time.monotonic() > deadline:
            break
        time.sleep(0.05)
    other_ports = [other for _, other in _listening_addresses(server)]
    if other_ports:
        raise Failed(f"{late}: it listens on port {min(other_ports)}, and $PORT is {port}.", USE_PORT)
    raise Failed(f"{late}: nothing listens on port {port}.", f"Raise --ready-timeout if it is slow. {USE_PORT}")


def _succeeds(url: httpx.URL) -> bool:
    try:
        with httpx.stream("GET", url, verify=httpx.create_ssl_context(), trust_env=False) as response:
            return response.is_success
    except httpx.HTTPError:
        return False
