"""One GET request and its redirects, bounded in time and size."""

import asyncio
from contextlib import aclosing

import httpx
from msgspec import Struct

from goalward.probes.errors import Failed
from goalward.probes.http.private_addresses import is_private, refuse_private
from goalward.probes.urls import LOOPBACK, same_server, without_login
from goalward.text import duration

MAX_MEGABYTES = 10
MAX_REDIRECTS = 10


class Query(Struct, frozen=True):
    """What to request."""

    url: httpx.URL
    headers: tuple[tuple[str, str], ...] = ()  # they may be credentials, so only the URL's own server gets them
    final_statuses: tuple[int, ...] = ()  # a redirect with one of these is the answer, and is not followed
    may_leave: bool = True  # whether a redirect may lead to another server
    timeout: float = 30


class Answer(Struct, frozen=True):
    response: httpx.Response
    body: str
    redirects: list[httpx.URL]
    headers_withheld: bool  # it comes from another server, which was not sent the query's headers


async def fetch(query: Query) -> Answer:
    """The whole answer. The probe fails if there is none."""
    use_proxies = query.url.host not in LOOPBACK  # a proxy would answer in place of a local server
    client = httpx.AsyncClient(verify=httpx.create_ssl_context(), trust_env=use_proxies, timeout=None)
    no_answer = f"{without_login(query.url)} gave no whole answer"
    try:
        async with client, asyncio.timeout(query.timeout):
            return await follow_redirects(client, query)
    except TimeoutError:
        raise Failed(f"{no_answer} within {duration(query.timeout)}.", "Raise --timeout if it is only slow.") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        fix = "Check the URL, and start a local server with --serve. For a private certificate, set SSL_CERT_FILE."
        raise Failed(f"{no_answer}: {str(error) or type(error).__name__}", fix) from None


async def follow_redirects(client: httpx.AsyncClient, query: Query) -> Answer:
    """Request the URL, and each place that it redirects to."""
    request = _build_request(client, query, query.url)
    redirects: list[httpx.URL] = []
    was_public = False  # once a public host has had a say, no private address may follow
    while len(redirects) <= MAX_REDIRECTS:
        async with aclosing(await client.send(request, stream=True)) as response:
            if response.next_request:
                redirects.append(response.next_request.url)
            if not response.next_request or response.status_code in query.final_statuses:
                return Answer(response, await _read_body(response), redirects, _is_withheld(query, request.url))
        onward = _build_request(client, query, redirects[-1])
        if not same_server(request.url, onward.url):
            _require_leave(query, onward.url, response.status_code)
            was_public = was_public or not await asyncio.to_thread(is_private, request.url.host)
            if was_public:
                await refuse_private(onward)
        request = onward
    raise Failed(
        f"{without_login(query.url)} redirects more than {MAX_REDIRECTS} times.",
        "Check whether the redirects form a loop.",
    )


def _require_leave(query: Query, url: httpx.URL, status: int) -> None:
    if not query.may_leave:
        cause = f"The server under test redirects to another one: {without_login(url)}"
        raise Failed(cause, f"If it should, say so with --status {status} or --redirects-to.")


def _is_own_server(query: Query, url: httpx.URL) -> bool:
    """Whether the URL is on the server that was asked, which may have moved the request from http to https."""
    return same_server(query.url, url) or same_server(query.url.copy_with(scheme="https"), url)


def _is_withheld(query: Query, url: httpx.URL) -> bool:
    has_credentials = bool(query.headers or query.url.userinfo)
    return has_credentials and not _is_own_server(query, url)


def _build_request(client: httpx.AsyncClient, query: Query, url: httpx.URL) -> httpx.Request:
    """Each request is built afresh: the one that httpx offers for a redirect has lost the sent cookies."""
    if not _is_own_server(query, url):
        return client.build_request("GET", url, headers={"accept-encoding": "identity"})
    if query.url.userinfo:
        url = url.copy_with(userinfo=query.url.userinfo)
    request = client.build_request("GET", url, headers={"accept-encoding": "identity"})
    set_by_server = request.headers.get_list("cookie")
    request.headers.update(query.headers)
    sent = [value for name, value in query.headers if name == "cookie"]
    if sent:
        request.headers["cookie"] = _merge_cookies(sent + set_by_server)
    return request


def _merge_cookies(headers: list[str]) -> str:
    """One Cookie header from several. Of two cookies with one name, the later counts."""
    by_name = {}
    for cookie in ";".join(headers).split(";"):
        by_name[cookie.partition("=")[0].strip()] = cookie.strip()
    return "; ".join(filter(None, by_name.values()))


async def _read_body(response: httpx.Response) -> str:
    parts = []
    size = 0
    async for part in response.aiter_text():
        size += len(part)
        if size > MAX_MEGABYTES * 2**20:
            raise Failed(f"The answer is larger than {MAX_MEGABYTES} MB.", "Probe a smaller resource.")
        parts.append(part)
    return "".join(parts)
