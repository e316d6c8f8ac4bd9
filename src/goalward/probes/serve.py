"""`--serve`: the workspace's own server, on a port that is shown to be its own."""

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
from goalward.probes.core import Failed, Probe
from goalward.probes.programs import Running, last_lines, started
from goalward.text import duration

LOOPBACK = ("localhost", "127.0.0.1", "::1")
# The addresses on which a server must listen to be the one that answers at each host.
BINDINGS = {"127.0.0.1": {"127.0.0.1", "::ffff:127.0.0.1", "0.0.0.0", "::"}, "::1": {"::1", "::"}}
USE_PORT = "Have the server listen on $PORT, and put the command in single quotes: --serve 'npm start'"


class Target(Struct, frozen=True):
    address: str
    serve: str | None = None
    ready: str | None = None
    ready_timeout: float = 60


@contextmanager
def reach(probe: Probe, target: Target, log: str = "server.log") -> Iterator[httpx.URL]:
    """The URL to examine, with its server running if there is one to start."""
    url = parse_url(target)
    if not target.serve:
        yield url
        return
    if url.host and url.host not in LOOPBACK:
        raise UserError(f"--serve starts a server here, but the URL is on {url.host}.", "Give a path, such as /health.")
    port = choose_port(url.port, target.serve)
    with started(["/bin/sh", "-c", target.serve], {"PORT": str(port)}) as server:
        earlier = len(probe.observations)
        try:
            yield await_server(server, url, port, target)
            if status := server.process.poll():
                raise Failed(f"The server exited with status {status} during the probe.")
        except Failed as error:
            error.cause += ending(server)
            raise
        finally:
            probe.save(log, server.output())
        if any(seen.ok is False for seen in probe.observations[earlier:]) and (text := ending(server)):
            probe.record(None, text.strip())


def ending(server: Running) -> str:
    return f"\nThe server's log ends:\n{output}" if (output := last_lines(server.output())) else ""


def parse_url(target: Target) -> httpx.URL:
    text = target.address.strip()
    if target.serve:
        text = re.sub(r":\$(PORT\b|\{PORT\})", "", text)
    if re.match(r"(localhost|127\.0\.0\.1|\[::1\])([:/]|$)", text):
        text = f"http://{text}"
    fix = "Give a URL that starts with http:// or https://, or a path together with --serve."
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise UserError(f"{text} is not a URL: {error}", fix) from None
    whole = url.scheme in ("http", "https") and url.host and "%" not in url.host and (url.port or 0) < 2**16
    if not whole and not (target.serve and not url.scheme and not url.host):
        raise UserError(f"{text} is not a web address.", fix)
    return url


def choose_port(fixed: int | None, command: str) -> int:
    given = os.environ.get("PORT", "")
    preferred = int(given) if given.isdecimal() and int(given) < 2**16 else 0
    if not fixed and preferred and re.search(rf"\b{preferred}\b", command):
        fixed = preferred  # the user's shell has already put it into the command
    if fixed:
        if answering(fixed):
            raise Failed(f"Another process already listens on port {fixed}.", USE_PORT)
        return fixed
    with socket.socket() as trial:
        try:
            trial.bind(("127.0.0.1", 0 if preferred and answering(preferred) else preferred))
        except OSError:
            trial.bind(("127.0.0.1", 0))
        return int(trial.getsockname()[1])


def answering(port: int) -> str | None:
    """The loopback host at which something accepts connections."""
    for host in BINDINGS:
        with suppress(OSError), socket.create_connection((host, port), timeout=1):
            return host
    return None


def listening(server: Running) -> set[tuple[str, int]]:
    addresses: set[tuple[str, int]] = set()
    for member in server.members():
        with suppress(psutil.Error):
            sockets = member.net_connections("tcp")
            addresses.update((one.laddr.ip, one.laddr.port) for one in sockets if one.status == psutil.CONN_LISTEN)
    return addresses


def await_server(server: Running, url: httpx.URL, port: int, target: Target) -> httpx.URL:
    deadline = time.monotonic() + target.ready_timeout
    late = f"The server was not ready within {duration(target.ready_timeout)}"
    while not (host := answering(port)):
        status = server.process.poll()
        if status or (status == 0 and not server.members()):
            raise Failed(f"The server exited with status {status} before it listened on port {port}.", USE_PORT)
        if time.monotonic() > deadline:
            if others := sorted({other for _, other in listening(server)}):
                raise Failed(f"{late}: it listens on port {others[0]}, and $PORT is {port}.", USE_PORT)
            raise Failed(f"{late}: nothing listens on port {port}.", f"Raise --ready-timeout if it is slow. {USE_PORT}")
        time.sleep(0.05)
    if not any(ip in BINDINGS[host] and own == port for ip, own in listening(server)):
        raise Failed(f"Port {port} belongs to a process that --serve did not start.", USE_PORT)
    # A certificate names its host; without one, the address that was just checked is the safest.
    root = httpx.URL(scheme=url.scheme or "http", host=url.host if url.scheme == "https" else host, port=port, path="/")
    while target.ready and not succeeds(root.join(target.ready)):
        if time.monotonic() > deadline or server.process.poll():
            raise Failed(f"{late}: {target.ready} did not answer with success.", "Check --ready and --ready-timeout.")
        time.sleep(0.1)
    return root.join(f"/{url.raw_path.decode().lstrip('/')}").copy_with(fragment=url.fragment or None)


def succeeds(url: httpx.URL) -> bool:
    with suppress(httpx.HTTPError), httpx.stream("GET", url, verify=httpx.create_ssl_context(), trust_env=False) as got:
        return got.is_success
    return False


def same_server(one: httpx.URL, other: httpx.URL) -> bool:
    same_host = one.host == other.host or (one.host in LOOPBACK and other.host in LOOPBACK)
    return same_host and (one.scheme, one.port) == (other.scheme, other.port)


def same_place(actual: httpx.URL, wanted: str) -> bool:
    """Whether a URL is the one wanted. A host, query or fragment counts only where the user wrote one."""
    url = parse_link(wanted)
    return (
        (not url.host or same_server(actual, url))
        and actual.path.strip("/") == url.path.strip("/")
        and (not url.query or actual.params == url.params)
        and (not url.fragment or actual.fragment == url.fragment)
    )


def parse_link(text: str) -> httpx.URL:
    try:
        return httpx.URL(text)
    except httpx.InvalidURL as error:
        raise UserError(f"{text} is not a URL: {error}", "Give a path, such as /items, or a whole URL.") from None
