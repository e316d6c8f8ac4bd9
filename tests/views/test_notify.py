import json
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from project import makes, wait_for
from terminal import Terminal

from goalward.git.repo import Repo
from goalward.policy.wording import Standing
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.views import notify

ASKS = """echo '{"blocked": "Which <b>colour</b>?"}'"""


@pytest.fixture
def inbox():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.url = [], f"json://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def test_a_question_is_sent_at_once_and_only_once_and_then_the_end(p, inbox):
    p.configure(f'notify = ["{inbox.url}"]')
    p.plan([], A=makes("A"), B=makes("B") | {"does": "until [ -f $dir/go ]; do sleep 0.05; done; touch B.txt"})
    p.on("build.A.1", ASKS)
    run = p.start()
    wait_for(lambda: inbox.messages)
    p.on("go", "")
    assert run.wait(60) == 3
    p.cli("answer", "A", "Blue")
    assert p.resume() == 0
    assert [message["title"] for message in inbox.messages] == ["goalward: g is waiting", "goalward: g is done"]
    assert 'colour</b>?\nNext: goalward answer A "..."' in inbox.messages[0]["message"]


def test_a_url_that_fails_is_reported_without_its_secret_and_the_run_succeeds(p):
    p.configure('notify = ["no-such-service://hunter2"]')
    p.plan([], A=makes("A"))
    done = p.cli(*p.run_args())
    assert done.returncode == 0 and "could not be notified" in done.stderr and "hunter2" not in done.stderr


def test_a_server_that_never_answers_is_not_waited_for(told, monkeypatch):
    monkeypatch.setattr(notify, "PATIENCE", 0.1)
    monkeypatch.setattr(notify, "_desktop_program", lambda: None)
    goal = Goal.find(None, Repo.find(told("finished").repo))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = Settings(notify=(f"json://127.0.0.1:{silent.getsockname()[1]}/?rto=200",))
        began = time.monotonic()
        notify.notify(goal, settings, Standing("done", "", "goalward merge"))
        assert time.monotonic() - began < 100
        silent.accept()[0].close()


@pytest.fixture
def desktop(p):
    """The file that a stand-in for notify-send writes its arguments to."""
    if sys.platform != "linux":
        pytest.skip("notify-send is for Linux")
    (p.root / "notify-send").write_text(f'#!/bin/sh\necho "$@" > "{p.root}/desktop"\n')
    (p.root / "notify-send").chmod(0o755)
    p.env |= {"PATH": f"{p.root}:{p.env['PATH']}", "WAYLAND_DISPLAY": "none"}
    return p.root / "desktop"


@pytest.mark.needs("tmux")
def test_the_terminal_rings_and_the_desktop_gets_text_not_markup(p, desktop):
    p.plan([], A=makes("A") | {"does": ASKS})
    with Terminal(["goalward", *p.run_args()], p.repo, p.env) as terminal:
        terminal.shows("[exit 3]")
        assert terminal.tmux("display", "-p", "#{window_bell_flag}") == "1\n"
    assert "Which &lt;b&gt;colour" in desktop.read_text()


def test_the_desktop_can_be_switched_off_by_itself(p, desktop, inbox):
    p.configure(f'notify_desktop = false\nnotify = ["{inbox.url}"]')
    p.plan([], A=makes("A"))
    assert p.run() == 0 and inbox.messages and not desktop.exists()
