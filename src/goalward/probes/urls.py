"""Reading and comparing the URLs that the http and browser probes are given."""

import re

import httpx

from goalward.errors import UserError

LOOPBACK = ("localhost", "127.0.0.1", "::1")
PORTS = range(2**16)


def parse_address(text: str, served: bool) -> httpx.URL:
    """The URL to examine. If the probe starts the server, a bare path will do."""
    text = text.strip()
    if served:
        text = re.sub(r":\$(PORT\b|\{PORT\})", "", text)
    if re.match(r"(localhost|127\.0\.0\.1|\[::1\])([:/]|$)", text):
        text = f"http://{text}"
    fix = "Give a URL that starts with http:// or https://, or a path together with --serve."
    url = parse_link(text, fix)
    is_path = not url.scheme and not url.host
    if not (_is_web_address(url) or (served and is_path)):
        raise UserError(f"{text} is not a web address.", fix)
    return url


def _is_web_address(url: httpx.URL) -> bool:
    has_host = bool(url.host) and "%" not in url.host  # httpx escapes a stray character, and does not refuse it
    return url.scheme in ("http", "https") and has_host and (url.port or 0) in PORTS


def parse_link(text: str, fix: str = "Give a path, such as /items, or a whole URL.") -> httpx.URL:
    try:
        return httpx.URL(text)
    except httpx.InvalidURL as error:
        raise UserError(f"{text} is not a URL: {error}", fix) from None


def same_server(one: httpx.URL, other: httpx.URL) -> bool:
    same_host = one.host == other.host or (one.host in LOOPBACK and other.host in LOOPBACK)
    return same_host and one.scheme == other.scheme and one.port == other.port


def same_place(actual: httpx.URL, wanted: str) -> bool:
    """Whether a URL is the one wanted. A host, query or fragment counts only where the user wrote one."""
    url = parse_link(wanted)
    return (
        (not url.host or same_server(actual, url))
        and actual.path.strip("/") == url.path.strip("/")
        and (not url.query or actual.params == url.params)
        and (not url.fragment or actual.fragment == url.fragment)
    )


def without_login(url: httpx.URL) -> str:
    """The URL as it may be shown."""
    return str(url.copy_with(userinfo=b""))
