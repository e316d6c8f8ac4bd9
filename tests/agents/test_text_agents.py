import os
import time

import pytest
from agent_bench import Bench, coordinate, script

from goalward import agents
from goalward.agents.transcript import Activity, current_activity, read_transcript
from goalward.errors import UserError
from goalward.jobs.capacity import rests
from goalward.jobs.launcher import running
from goalward.policy.records import Usage
from goalward.store.settings import AgentSettings, Settings


@pytest.fixture
def agent(tmp_path):
    return lambda body, **settings: Bench(tmp_path, "mine", AgentSettings(("sh", "-c", body), **settings))


def test_it_gets_the_prompt_role_and_model_in_its_workspace(agent):
    bench = agent('cat; echo " $GOALWARD_ROLE $GOALWARD_MODEL"; touch made; echo note >&2', model="big")
    reply = bench.call("Héllo", role="review")
    assert (reply.text, reply.failure, reply.session, reply.usage) == ("Héllo review big\n", None, "", Usage())
    assert (bench.workspace / "made").exists()
    said = [Activity("text", "Héllo review big"), Activity("error", "note")]
    assert list(read_transcript("mine", "", bench.folder)) == said
    assert current_activity("mine", "", bench.folder) == "Héllo review big"


def test_of_a_huge_output_the_end_is_kept(agent):
    reply = agent(r"head -c 9000000 /dev/zero; printf '\377{}'").call()
    assert reply.text.endswith("\ufffd{}") and len(reply.text) <= 2_000_000


@pytest.mark.parametrize("words", ["retry after 600 s", "Busy. Retry after 600s.", "retry after 600.0 seconds"])
def test_exit_75_is_a_limit_counted_from_when_it_was_said(agent, words):
    bench = agent(f"echo '{words}' >&2; exit 75")
    failure = bench.call().failure
    assert (failure.kind, failure.until) == ("limit", pytest.approx(time.time() + 600, abs=30))
    assert rests() == {agents.capacity_key("mine", bench.settings): (failure.until, words)}
    os.utime(bench.folder / "stderr", (1000, 1000))
    assert bench.adopt().failure.until == 1600


def test_exit_75_without_a_time_leaves_the_rest_to_the_engine(agent):
    failure = agent("exit 75").call().failure
    assert (failure.kind, failure.until, rests()) == ("limit", None, {})


@pytest.mark.parametrize(("ending", "kind"), [("exit 0", None), ("exit 1", "crash"), ("kill -9 $$", "interrupted")])
def test_no_other_ending_is_a_limit_whatever_was_printed(agent, ending, kind):
    failure = agent(f"echo '429 rate limit, retry after 600 s' | tee /dev/stderr; {ending}").call().failure
    assert (failure and failure.kind, rests()) == (kind, {})


def test_a_later_coordinator_adopts_the_call_even_at_the_agents_cap(agent):
    bench = agent("echo started >> log; until [ -e go ]; do sleep 0.05; done; echo done", jobs=1)
    bench.interrupt((bench.workspace / "log").exists, cancel=False)
    assert running(str(bench.folder))
    (bench.workspace / "go").touch()
    assert bench.adopt().text == "done\n"
    assert (bench.workspace / "log").read_text() == "started\n"


def test_a_job_cancelled_by_another_coordinator_was_interrupted(agent):
    bench = agent("touch up; sleep 100")
    bench.interrupt((bench.workspace / "up").exists, cancel=False)
    coordinate(lambda jobs: jobs.cancel(str(bench.folder)))
    assert bench.adopt().failure.kind == "interrupted"


def test_a_call_that_is_no_longer_wanted_when_its_turn_comes_never_starts(agent):
    bench = agent("touch up")
    assert bench.call(unwanted=lambda: True).failure.kind == "interrupted"
    assert not (bench.workspace / "up").exists()


@pytest.mark.parametrize("program", ["./bin/reviewer", "reviewer"])
def test_a_builder_cannot_replace_an_agents_program(tmp_path, monkeypatch, program):
    bench = Bench(tmp_path, "mine", AgentSettings((program,)))
    script(tmp_path / "checkout/bin/reviewer", "echo real")
    script(bench.workspace / "bin/reviewer", "echo fake")
    monkeypatch.setenv("PATH", f"{tmp_path}/checkout/bin:{os.environ['PATH']}")
    bench.env |= {"PATH": f"{bench.workspace}/bin:{os.environ['PATH']}", "GOALWARD_CHECKOUT": f"{tmp_path}/checkout"}
    assert bench.call().text == "real\n"


def test_installed_agents_are_those_defined_and_then_those_on_path(tmp_path, monkeypatch):
    for program in ("codex", "cursor-agent"):
        script(tmp_path / program, "")
    monkeypatch.setenv("PATH", str(tmp_path))
    settings = Settings(agents={"claude": AgentSettings(model="opus"), "mine": AgentSettings(("gone",))})
    assert agents.installed(settings) == ["mine", "codex", "cursor"]
    agents.require("codex", settings)
    for name, fix in [("claude", "npm install -g @anthropic-ai"), ("mine", "Correct its command"), ("clod", "claude")]:
        with pytest.raises(UserError) as refusal:
            agents.require(name, settings)
        assert name in refusal.value.cause and fix in refusal.value.fix


def test_fast_does_not_hurry_plans_and_reviews():
    assert agents.preset("claude", "build", "fast") == ("sonnet", "low")
    assert agents.preset("claude", "review", "fast") == ("sonnet", "")
    assert agents.preset("claude", "build", "default") == agents.preset("mine", "build", "max") == ("", "")
