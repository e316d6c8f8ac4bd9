import asyncio
import itertools
import socket
import time

import httpx
import pytest

from goalward.errors import UserError
from goalward.probes.errors import Failed
from goalward.probes.http import private_addresses
from goalward.probes.http.fetch import Query, fetch, follow_redirects
from goalward.probes.server import Target


def drip():
    while True:
        time.sleep(0.05)
        yield "x"


@pytest.fixture
def site(listen):
    def answer(request):
        return {
            "/": (200, {"X-Mode": "live", "Set-Cookie": "id=s3ssion"}, '{"db": {"up": true}, "users": 3}'),
            "/list": (200, {}, '[{"name": "Ada"}]'),
            "/html": (200, {}, '<p>error</p> {"users": 3}'),
            "/broken": (500, {}, "it broke"),
            "/old": (302, {"Location": "/"}, ""),
            "/loop": (302, {"Location": "/loop"}, ""),
            "/cut": (200, {"Content-Length": "100"}, "ok"),
            "/slow": (200, {}, drip()),
            "/huge": (200, {}, itertools.repeat("x" * 2**16)),
            "/echo": (201, {}, f"key {request.headers['X-Key']}"),
        }[request.path]

    return listen(answer)


@pytest.mark.parametrize(
    ("path", "args"),
    [
        ("/", ["--header", "x-mode: live", "--contains", "db", "--not-contains", "x"]),
        ("/", ["--expect", "db.up = true, users >= 2"]),
        ("/list", ["--expect", "0.name = Ada"]),
        ("/broken", ["--status", "500"]),
        ("/old", ["--redirects-to", "/", "--contains", "users"]),
        ("/old", ["--status", "302", "--redirects-to", "/"]),
        ("/echo", ["--send-header", "X-Key: k", "--contains", "key k"]),
    ],
)
def test_an_answer_that_holds_everything_asked_passes(probe, site, path, args):
    outcome = probe("http", site + path, *args, HTTP_PROXY=site + "/broken")
    assert (outcome.status, outcome.faults) == (0, [])
    assert "s3ssion" not in outcome.files["response.txt"].read_text()


def test_every_unmet_expectation_is_listed(probe, site):
    wrong = "--status 201 --header X-Mode:test --header Etag --contains Ada --not-contains db --expect users>3"
    outcome = probe("http", site, *wrong.split(), "--redirects-to", "/")
    assert outcome.status == 1 and len(outcome.faults) == 7


@pytest.mark.parametrize(
    ("path", "args", "cause"),
    [
        ("/broken", [], "it broke"),
        ("/html", ["--expect", "users = 3"], "not JSON"),
        ("/loop", [], "more than 10 times"),
        ("/cut", ["--contains", "ok"], "no whole answer"),
        ("/slow", ["--timeout", "0.5s"], "within 0.5s"),
        ("/huge", [], "larger than 10 MB"),
    ],
)
def test_a_wrong_partial_or_endless_answer_fails(probe, site, path, args, cause):
    outcome = probe("http", site + path, *args)
    assert outcome.status == 1 and cause in outcome.text


@pytest.mark.parametrize("args", [["--expect", "users >>"], ["--send-header", "X: a\r\nY: b"], ["--commit"]])
def test_bad_usage_is_refused(probe, site, args):
    assert probe("http", site, *args).status == 2


def test_an_empty_condition_is_bad_usage(probe, site):
    assert probe.run("goalward", "probe", "http", site, "--contains", "").returncode == 2


@pytest.mark.needs("openssl")
def test_a_preview_must_be_trusted_and_serve_this_commit(probe, listen, certificate):
    deployed = probe.commit({"a": "1"})
    url = listen(lambda _: (200, {"X-Revision": deployed[:8]}, "hello"), certificate)
    assert "CERTIFICATE" in probe("http", url).faults[0]
    assert probe("http", url, "--commit", SSL_CERT_FILE=str(certificate)).status == 0
    probe.commit({"a": "2"})
    assert "names commit" in probe("http", url, "--commit", SSL_CERT_FILE=str(certificate)).faults[0]


@pytest.fixture
def redirect(monkeypatch):
    """Follows one redirect with made-up names and a made-up transport: nothing is looked up or connected to."""
    names = {"shop.example": ["8.8.8.8"], "cdn.example": ["1.1.1.1"], "both.example": ["1.1.1.1", "10.0.0.1"]}
    numeric = socket.getaddrinfo

    def resolve(host, port):
        return [found for one in names.get(host, [host]) for found in numeric(one, port, flags=socket.AI_NUMERICHOST)]

    def go(start, host, stay=False, scheme="http"):
        def answer(request):
            go.requests.append(request)
            return httpx.Response(
                302, headers={"Location": f"{scheme}://{host}/next"} if request.url.path == "/" else {}
            )

        client = httpx.AsyncClient(transport=httpx.MockTransport(answer))
        query = Query(httpx.URL(f"http://{start}/"), (("x-key", "k"),), may_leave=not stay)
        asyncio.run(follow_redirects(client, query))

    go.requests = []
    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return go


@pytest.mark.parametrize(
    "host",
    ["127.0.0.1", "10.1.2.3", "169.254.0.9", "100.64.0.1", "[::1]", "[::ffff:10.0.0.1]", "2130706433", "both.example"],
)
def test_a_public_url_may_not_redirect_to_a_private_address(redirect, host):
    with pytest.raises(Failed, match="private address"):
        redirect("shop.example", host)
    assert len(redirect.requests) == 1


def test_a_name_that_has_turned_private_since_it_was_looked_up_is_sent_nothing(listen, monkeypatch):
    """Both servers are the test's own, and only the look-up of their name is made to say "public"."""
    asked = []
    inner = listen(lambda request: asked.append(request) or (200, {}, "private")).replace("127.0.0.1", "localhost")
    outer = listen(lambda _: (302, {"Location": inner}, "")).replace("127.0.0.1", "localhost")
    monkeypatch.setattr(private_addresses, "publicity", lambda host: {host == "localhost"})
    with pytest.raises(Failed, match="private address"):
        asyncio.run(fetch(Query(httpx.URL(outer))))
    assert not asked


@pytest.mark.parametrize(("start", "host"), [("shop.example", "cdn.example"), ("10.0.0.1", "10.0.0.2")])
def test_other_redirects_are_followed_without_the_headers_that_were_sent(redirect, start, host):
    redirect(start, host)
    assert [request.headers.get("X-Key") for request in redirect.requests] == ["k", None]


def test_sent_headers_follow_the_same_host_to_https(redirect):
    redirect("shop.example", "shop.example", scheme="https")
    assert [request.headers.get("X-Key") for request in redirect.requests] == ["k", "k"]


def test_sent_cookies_follow_a_redirect_and_join_those_that_the_server_sets(probe, listen):
    def answer(request):
        if request.path == "/account":
            return 301, {"Location": "/account/", "Set-Cookie": "theme=dark"}, ""
        return 200, {}, f"cookies: {request.headers['Cookie']}."

    sent = ["--send-header", "Cookie: session=1", "--send-header", "Cookie: theme=light; lang=en"]
    outcome = probe("http", listen(answer) + "/account", *sent, "--contains", "session=1; theme=dark; lang=en.")
    assert (outcome.status, outcome.faults) == (0, [])


def test_the_login_page_of_another_server_does_not_pass_for_a_request_with_credentials(probe, listen):
    login = listen(lambda request: (200, {}, f"Please log in, {request.headers['Cookie']}"))
    args = ["http", listen(lambda _: (302, {"Location": login}, "")), "--send-header", "Cookie: session=1"]
    assert "without the sent headers" in probe(*args, "--not-contains", "4242").faults[0]
    assert probe(*args, "--redirects-to", login, "--not-contains", "session").status == 0


def test_a_served_app_may_not_hand_the_probe_to_another_server(redirect):
    with pytest.raises(Failed, match="another one"):
        redirect("127.0.0.1:8000", "127.0.0.1:3000", stay=True)


def test_a_host_with_a_stray_character_is_bad_usage_and_no_failed_check():
    with pytest.raises(UserError, match="not a web address") as refusal:
        Target("http://exa mple/").url()
    assert refusal.value.status == 2
