"""`probe http`: one request, bounded in time and size, and what its answer must hold."""

import asyncio
import ipaddress
import json
import re
import socket
from contextlib import aclosing
from typing import Any

import httpx
from msgspec import Struct

from goalward.errors import UserError
from goalward.plan.conditions import Condition, look_up, parse_expect
from goalward.probes.core import Failed, Probe
from goalward.probes.serve import LOOPBACK, Target, reach, same_place, same_server
from goalward.text import duration, shorten

MAX_MEGABYTES = 10
MAX_REDIRECTS = 10
PRIVATE_HEADERS = ("set-cookie", "authorization")


class Options(Target, frozen=True):
    status: tuple[int, ...] = ()
    header: tuple[str, ...] = ()
    contains: tuple[str, ...] = ()
    not_contains: tuple[str, ...] = ()
    expect: tuple[str, ...] = ()
    redirects_to: str | None = None
    commit: bool = False
    send_header: tuple[str, ...] = ()
    timeout: float = 30


class Answer(Struct, frozen=True):
    response: httpx.Response
    body: str
    redirects: list[httpx.URL]


def examine(probe: Probe, options: Options) -> None:
    try:
        conditions = [pair for text in options.expect for pair in parse_expect(text)]
    except ValueError as error:
        raise UserError(f"--expect: {error}") from None
    commit = probe.committed().commit if options.commit else None
    with reach(probe, options) as url:
        answer = asyncio.run(fetch(url, options, stay=bool(options.serve) and not options.redirects_to))
        judge(probe, answer, options, conditions, commit)


def judge(
    probe: Probe, answer: Answer, options: Options, conditions: list[tuple[str, Condition]], commit: str | None
) -> None:
    response, body = answer.response, answer.body
    headers = "".join(f"{k}: {'[masked]' if k in PRIVATE_HEADERS else v}\n" for k, v in response.headers.multi_items())
    probe.save("response.txt", f"{response.http_version} {response.status_code}\n{headers}\n{body}")
    for hop in answer.redirects:
        probe.record(None, f"redirected to {shown(hop)}")

    status = response.status_code
    probe.facts.update(url=shown(response.url), status=status, seconds=round(response.elapsed.total_seconds(), 3))
    probe.expect(
        status in options.status if options.status else response.is_success,
        f"status {status}",
        f"status {status}, not {' or '.join(map(str, options.status)) or '2xx'}",
    )
    for name, text in map(split_header, options.header):
        value = response.headers.get(name)
        instead = "is missing" if value is None else f"lacks {text!r}"
        probe.expect(value is not None and text in value, f"header {name}: {text}", f"header {name} {instead}")
    for text in options.contains:
        probe.expect(text in body, f"contains {text!r}", f"does not contain {text!r}")
    for text in options.not_contains:
        probe.expect(text not in body, f"does not contain {text!r}", f"contains {text!r}")
    try:
        value = json.loads(body.removeprefix("\ufeff")) if conditions else None
        for path, condition in conditions:
            objection = condition.objection(look_up(value, path), path)
            probe.expect(not objection, f"{path} {condition.text}", objection)
    except (ValueError, RecursionError):
        probe.record(False, "the body is not JSON")
    if place := options.redirects_to:
        arrived = bool(answer.redirects) and same_place(answer.redirects[-1], place)
        probe.expect(arrived, f"redirects to {place}", f"does not redirect to {place}")
    if commit:
        named = any(commit.startswith(word) for word in re.findall("[0-9a-f]{7,}", f"{headers}\n{body}".lower()))
        probe.expect(named, f"serves commit {commit[:12]}", f"no header or text names commit {commit[:12]}")
    if body and any(seen.ok is False for seen in probe.observations):
        probe.record(None, f"the body is: {shorten(probe.mask.text(body), 500)}")


def split_header(text: str) -> tuple[str, str]:
    if not (match := re.fullmatch(r"\s*([\w-]+)\s*(?:[:=]([ -~]*))?", text, re.ASCII)):
        raise UserError("A header is not one line of plain ASCII with a name.", "Write it as 'Name: value'.")
    return match[1].lower(), (match[2] or "").strip()


def shown(url: httpx.URL) -> str:
    return str(url.copy_with(userinfo=b""))


async def fetch(url: httpx.URL, options: Options, stay: bool) -> Answer:
    # A proxy from the environment would answer in place of a local server.
    client = httpx.AsyncClient(verify=httpx.create_ssl_context(), trust_env=url.host not in LOOPBACK, timeout=None)
    try:
        async with client, asyncio.timeout(options.timeout):
            return await follow(client, url, options, stay)
    except TimeoutError:
        cause = f"{shown(url)} gave no whole answer within {duration(options.timeout)}."
        raise Failed(cause, "Raise --timeout if it is only slow.") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        fix = "Check the URL, and start a local server with --serve. SSL_CERT_FILE names a private authority."
        raise Failed(f"{shown(url)} gave no whole answer: {str(error) or type(error).__name__}", fix) from None


async def follow(client: httpx.AsyncClient, url: httpx.URL, options: Options, stay: bool) -> Answer:
    sent = dict(map(split_header, options.send_header))
    request = client.build_request("GET", url, headers={"accept-encoding": "identity"} | sent)
    redirects: list[httpx.URL] = []
    was_public = False
    while len(redirects) <= MAX_REDIRECTS:
        async with aclosing(await client.send(request, stream=True)) as response:
            onward = response.next_request
            if onward:
                redirects.append(onward.url)
            if not onward or response.status_code in options.status:
                return Answer(response, await read_body(response), redirects)
        if not same_server(request.url, onward.url):
            if stay:
                cause = f"The server under test redirects to another one: {shown(onward.url)}"
                raise Failed(cause, f"If it should, say so with --status {response.status_code} or --redirects-to.")
            # Only hosts that are all private themselves may send the probe to a private address.
            was_public = was_public or await asyncio.to_thread(publicity, request.url.host) != {False}
            if was_public:
                await refuse_private(onward)
            for name in sent:  # they may be credentials
                onward.headers.pop(name, None)
        request = onward
    raise Failed(f"{shown(url)} redirects more than {MAX_REDIRECTS} times.", "Look for a loop.")


async def read_body(response: httpx.Response) -> str:
    parts = []
    size = 0
    async for part in response.aiter_text():
        if (size := size + len(part)) > MAX_MEGABYTES * 2**20:
            raise Failed(f"The answer is larger than {MAX_MEGABYTES} MB.", "Probe a smaller resource.")
        parts.append(part)
    return "".join(parts)


async def refuse_private(request: httpx.Request) -> None:
    host, is_direct = request.url.raw_host.decode(), False
    cause = f"A public host redirects to {host}, a private address, which is refused."
    refusal = Failed(cause, "Fix the redirect, or probe that address itself.")

    async def watch(event: str, info: dict[str, Any]) -> None:
        """The name may have another address by now, so the connection is looked at before anything is sent."""
        nonlocal is_direct
        if event.endswith("connect_tcp.started"):
            is_direct = info["host"] == host  # a proxy may well be private
        elif event.endswith("connect_tcp.complete") and is_direct:
            connection = info["return_value"]
            if False in publicity(connection.get_extra_info("server_addr")[0]):
                await connection.aclose()
                raise refusal

    if False in await asyncio.to_thread(publicity, host):
        raise refusal
    request.extensions = {"trace": watch}


def publicity(host: str) -> set[bool]:
    """For each address of the host, whether it is public. A host that only a proxy can resolve has none."""
    try:
        addresses = [ipaddress.ip_address(found[4][0]) for found in socket.getaddrinfo(host, None)]
    except (OSError, UnicodeError):
        return set()
    return {(getattr(address, "ipv4_mapped", None) or address).is_global for address in addresses}
