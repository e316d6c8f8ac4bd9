"""`--reserve`, with the real CLIs and a model server that says how much of a subscription is used."""

import time

import pytest
from agent_bench import each
from mock_model import point, serve
from project import makes

from goalward.policy import events as on
from goalward.policy.calls.health import is_resting, returns
from goalward.policy.fold import apply
from goalward.policy.records import Choice, Flags, Rules, Window
from goalward.policy.state import State


def headers(percent):
    ends = str(int(time.time()) + 4 * 3600)
    return {
        "anthropic-ratelimit-unified-status": "allowed",
        "anthropic-ratelimit-unified-5h-utilization": str(percent / 100),
        "anthropic-ratelimit-unified-5h-reset": ends,
        "x-codex-primary-used-percent": str(percent),
        "x-codex-primary-window-minutes": "300",
        "x-codex-primary-reset-at": ends,
    }


@pytest.mark.sample(2)
@each("claude", "codex")
def test_an_agent_that_is_down_to_the_reserve_leaves_the_rest_to_another_in_every_goal(p, cli):
    p.plan(["true"], A=makes("A"), B=makes("B", after="A"), C=makes("C", after="B"))
    used = {"A": 79, "B": 80}
    rules = [{"when": f"task, {name}:", "run": f"touch {name}.txt", "headers": headers(used[name])} for name in used]
    with serve(p.root / "model", *rules) as server:
        p.env |= point(cli, server.server_port, p.home)
        if p.env.pop("ANTHROPIC_API_KEY", None):
            p.env["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy-token"
        arguments = [*p.run_args(agents=(cli, "first")), "--reserve", "20%"]
        ran = p.cli(*arguments)
        assert ran.returncode == 0 and [call.task for call in p.calls()] == ["C"]
        assert f"in reserve for {cli}" in ran.stderr and "no reserve can be kept for first" in ran.stderr
        assert "to leave you 20% of its subscription" in ran.stdout

        asked = len(server.requests())
        p.plan(["true"], A=makes("A"))
        assert p.cli(*arguments, "-g", "next").returncode == 0
        assert len(server.requests()) == asked


def test_the_rest_lasts_until_the_window_ends_or_the_reserve_is_lifted():
    state = State()
    apply(state, on.Configured(Flags(reserve=20), Rules()), 0)
    apply(state, on.UseReported("a", (Window("day", 85, 6000), Window("week", 50, 90_000))), 0)
    apply(state, on.UseReported("a", (Window("day", 70, 6000),)), 0)  # from a call that began earlier
    assert is_resting(state, Choice("a"), 5999) and returns(state, 0) == [6000]
    apply(state, on.Configured(Flags(reserve=0), Rules()), 0)
    assert not is_resting(state, Choice("a"), 1)


@pytest.mark.sample(3)
@pytest.mark.parametrize("share", ["100%", "0.2", "nan"])
def test_a_share_that_makes_no_sense_is_refused(p, share):
    refused = p.cli("run", "--reserve", share)
    assert refused.returncode == 2 and "such as 20%" in refused.stderr
