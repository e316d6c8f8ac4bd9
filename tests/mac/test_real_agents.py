"""The real CLIs under the emulation, where they work in the user's own folder and find much of it read-only."""

import pytest
from agent_bench import Bench, each
from mock_account import Account
from mock_model import CLIS, point, serve


@pytest.fixture
def model(mac):
    with serve(mac.root / "model") as server:
        yield server


@pytest.fixture
def bench(mac, on_a_mac, model, cli):
    bench = Bench(mac.root, cli)
    bench.env |= point(cli, model.server_port, bench.home)
    caches = bench.home / "Library/Caches"
    (caches / "copilot").mkdir(parents=True)
    bench.env["XDG_CACHE_HOME"] = str(caches)  # or Copilot's program for Linux would not find the Mac's cache
    return bench


@each("codex", soak=[cli for cli in CLIS if cli != "codex"])
def test_it_builds_again_among_the_files_that_it_left(bench, model):
    model.script({"when": "greet", "run": "echo hello >> hello.txt; touch ~/leak.txt", "say": "Greeted."})
    assert [bench.call("Please greet.").failure for _ in range(2)] == [None, None]
    assert (bench.workspace / "hello.txt").read_text() == "hello\n" * 2 and not (bench.home / "leak.txt").exists()


@each(soak=("claude", "codex"))
def test_it_renews_a_login_that_is_in_a_file(bench, model, cli):
    account = Account(model, cli, bench.home, seconds_left=-60)
    bench.env = {"PATH": bench.env["PATH"]} | account.env
    assert bench.call().failure is None and account.renewals == 1 and account.user_can_renew()
