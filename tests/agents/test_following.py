"""What the real CLIs cannot be made to do on demand, from stand-ins that print their events."""

import json
import os
import sys
import time
import tracemalloc

import pytest
from agent_bench import Bench, script
from hypothesis import given
from hypothesis import strategies as st

from goalward import agents
from goalward.agents import output_reader
from goalward.agents.transcript import current_activity, read_transcript
from goalward.policy.records import Usage
from goalward.store.settings import AgentSettings

INIT = {"type": "system", "subtype": "init", "session_id": "s1"}
RESULT = {"type": "result", "is_error": False, "result": "Done.", "total_cost_usd": 0.5}
GEMINI_RETRY = "echo 'Attempt 1 failed with status 429. Retrying with backoff...' >&2"


def says(text, id="m1"):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 5}
    return {"type": "assistant", "message": {"id": id, "usage": usage, "content": [{"type": "text", "text": text}]}}


def retry(status, seconds):
    return {"type": "system", "subtype": "api_retry", "error_status": status, "retry_delay_ms": seconds * 1000}


@pytest.fixture
def stand_in(tmp_path):
    def make(*steps, name="claude"):
        lines = (step if isinstance(step, str) else f"cat <<'END'\n{json.dumps(step)}\nEND" for step in steps)
        return Bench(tmp_path, name, AgentSettings((script(tmp_path / "stand-in", "\n".join(lines)),)))

    return make


def test_a_cli_that_lingers_after_its_result_is_ended_and_has_succeeded(stand_in):
    bench = stand_in(INIT, RESULT, "sleep 1000")
    reply = bench.call()
    assert (reply.failure, reply.text, reply.session) == (None, "Done.", "s1")
    assert bench.adopt() == reply


def test_a_success_that_answers_being_stopped_is_not_believed(stand_in):
    bench = stand_in("finish() {", RESULT, "exit 0; }; trap finish TERM; touch up; sleep 1000 & wait")
    assert bench.interrupt((bench.workspace / "up").exists, cancel=True).failure.kind == "interrupted"


def test_unknown_broken_and_oversized_lines_are_survived(stand_in):
    odd = [{"type": "new"}, {"type": "assistant", "message": 7}, INIT | {"session_id": []}, "echo '[1]'; echo '{'"]
    huge = r"head -c 20000000 /dev/zero | tr '\0' '['; printf '\n\377\0\n'"
    reply = stand_in(INIT, *odd, huge, RESULT | {"result": "Cut \ud83d"}).call()
    assert (reply.failure, reply.text, reply.session) == (None, "Cut ?", "s1")


def test_a_long_transcript_is_never_held_in_memory(stand_in):
    bench = stand_in(INIT, f"yes '{json.dumps(says('word ' * 4000))}' | head -n 1500", RESULT)
    tracemalloc.start()
    try:
        assert bench.call().text == "Done."
        assert sum(1 for _ in read_transcript("claude", "", bench.folder)) == 1501
        assert current_activity("claude", "", bench.folder) == "Done."
        assert tracemalloc.get_traced_memory()[1] < (bench.folder / "stdout").stat().st_size / 3
    finally:
        tracemalloc.stop()


def test_a_killed_call_keeps_its_session_and_counts_each_message_once(stand_in):
    reply = stand_in(INIT, says("a"), says("b"), says("c", "m2"), "kill -9 $$").call()
    assert (reply.failure.kind, reply.session, reply.usage) == ("interrupted", "s1", Usage(200, 10, None, 180))


@pytest.mark.parametrize(("before", "cost"), [(0.2, 0.3), (0.9, 0.5), (None, 0.5)])
def test_a_sessions_total_is_not_counted_twice(stand_in, before, cost):
    assert stand_in(INIT, RESULT).call(session="s1", used=Usage(cost=before)).usage.cost == cost


@pytest.mark.parametrize("ending", ["exit 1", "echo 'Segmentation fault' >&2; exit 139"])
def test_the_models_words_never_make_a_crash_a_limit(stand_in, ending):
    assert stand_in(INIT, retry(429, 0.1), says("429: You've hit your limit"), ending).call().failure.kind == "crash"


def test_a_clean_exit_with_nothing_said_is_a_crash(stand_in):
    assert stand_in(INIT).call().failure.kind == "crash"


def test_a_refusal_in_plain_words_is_understood(stand_in):
    assert stand_in("echo 'Invalid API key · Please run /login'; exit 1").call().failure.kind == "login"


def test_a_spent_subscription_rests_until_the_time_in_its_event(stand_in):
    until = int(time.time()) + 9000
    event = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": until}}
    error = {"is_error": True, "api_error_status": 429, "result": "You've hit your 5-hour limit · resets 1am (UTC)"}
    failure = stand_in(INIT, event, RESULT | error, "exit 1").call().failure
    assert (failure.kind, failure.until) == ("quota", until)


@pytest.mark.parametrize(("wait", "has_fallback"), [(30, True), (600, False)])
def test_a_wait_that_is_too_long_is_not_sat_out(stand_in, wait, has_fallback):
    failure = stand_in(INIT, retry(429, wait), "sleep 1000").call(has_fallback=has_fallback).failure
    assert (failure.kind, failure.until) == ("limit", pytest.approx(time.time() + wait, abs=20))


@pytest.mark.parametrize("event", [retry(429, 0.1), retry(500, 0.1)])
def test_a_short_limit_or_outage_is_left_to_the_cli(stand_in, monkeypatch, event):
    monkeypatch.setattr(output_reader, "HASTE", 0.2)
    assert stand_in(INIT, event, "sleep 1", RESULT).call(has_fallback=True).failure is None


def test_an_outage_that_goes_on_is_not_sat_out_and_names_no_time(stand_in):
    failure = stand_in(INIT, retry(500, 600), "sleep 1000").call().failure
    assert (failure.kind, failure.until) == ("outage", None)


def test_a_call_whose_time_runs_out_while_it_retries_has_met_an_outage(stand_in):
    assert stand_in(INIT, retry(502, 0.1), "sleep 1000").call(timeout=2).failure.kind == "outage"


def test_a_result_with_commands_in_the_background_is_not_the_last_word(stand_in):
    tasks = {"type": "system", "subtype": "background_tasks_changed"}
    waits = (tasks | {"tasks": [{"task_id": "a"}]}, RESULT | {"result": "Waiting."}, tasks | {"tasks": []})
    reply = stand_in(INIT, *waits, "sleep 3", RESULT, "sleep 1000").call()
    assert (reply.failure, reply.text) == (None, "Done.")


@pytest.mark.parametrize(("steps", "idle"), [((), True), ((says("Looking."),), False)])
def test_a_crash_tells_whether_the_model_had_done_anything(stand_in, steps, idle):
    assert stand_in(INIT, *steps, "exit 1").call().failure.idle == idle


@pytest.mark.parametrize(("last", "kind"), [("Segmentation fault", "crash"), ("Connection error.", "outage")])
def test_a_tools_lost_connection_does_not_make_a_later_crash_an_outage(stand_in, last, kind):
    ending = f"echo 'MCP server: connection refused' >&2; echo '{last}' >&2; exit 1"
    assert stand_in(INIT, says("Looking."), ending).call().failure.kind == kind


def test_a_silent_sleep_is_ended_even_with_no_other_agent(stand_in, monkeypatch):
    monkeypatch.setattr(output_reader, "PATIENCE", 0.5)
    assert stand_in(GEMINI_RETRY, "sleep 1000", name="gemini").call().failure.kind == "limit"


def test_a_retry_that_is_long_over_does_not_end_an_adopted_call(stand_in):
    tool, result = {"type": "tool_use", "tool_name": "shell"}, {"type": "result", "status": "success"}
    wait = "touch up; until [ -e go ]; do sleep 0.05; done; sleep 1"
    bench = stand_in(GEMINI_RETRY, "sleep 0.1", tool, wait, result, name="gemini")
    bench.interrupt((bench.workspace / "up").exists, cancel=False)
    os.utime(bench.folder / "stderr", (time.time() - 600,) * 2)
    (bench.workspace / "go").touch()
    assert bench.adopt(has_fallback=True).failure is None


@pytest.mark.parametrize(("status", "flag"), [(0, "--sandbox workspace-write"), (1, "--dangerously-bypass")])
def test_without_our_sandbox_codex_keeps_its_own_if_that_works(stand_in, status, flag):
    bench = stand_in(f'[ "$1" = sandbox ] && exit {status}; echo "$*" > flags', name="codex")
    bench.sandboxed = False
    bench.call()
    assert flag in (bench.workspace / "flags").read_text()


def test_cursor_is_read_as_its_documentation_says(stand_in):
    tool = {"type": "tool_call", "subtype": "started", "tool_call": {"readToolCall": {"args": {"path": "a.py"}}}}
    prompt = 'for last; do :; done; file=${last#* in }; cp "${file%%. Read*}" seen'
    bench = stand_in(prompt, INIT, tool, says("Done."), RESULT, name="cursor")
    bench.prepare("The brief.")
    (bench.scratch / "prompt.md").symlink_to(bench.home / "planted")
    reply = bench.adopt()
    assert not (bench.home / "planted").exists()
    assert (reply.failure, reply.text, (bench.workspace / "seen").read_text()) == (None, "Done.", "The brief.")
    assert [activity.text for activity in read_transcript("cursor", "", bench.folder)] == ["read a.py", "Done."]


ACP_AGENT = """
import json, os, sys
def send(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
def say(**update): send(method="session/update", params={"sessionId": "s", "update": update})
for line in sys.stdin:
    request, result = json.loads(line), {"sessionId": "s", "stopReason": "end_turn"}
    if request["method"] == "session/prompt":
        exec(request["params"]["prompt"][0]["text"])
        say(sessionUpdate="from_the_future", data="x" * 200000)
        for kind in ("execute", "fetch"):
            options = [{"kind": name, "optionId": name} for name in ("allow_always", "allow_once", "reject_once")]
            send(id=kind, method="session/request_permission", params={"toolCall": {"kind": kind}, "options": options})
            choice = json.loads(input())["result"]["outcome"]["optionId"]
            say(sessionUpdate="agent_message_chunk", content={"type": "text", "text": choice + " "})
    send(id=request["id"], result=result)
"""


@pytest.fixture
def acp(tmp_path):
    return Bench(tmp_path, "mine", AgentSettings((sys.executable, "-c", ACP_AGENT), "acp"))


@pytest.mark.parametrize(("web", "answers"), [(False, "allow_once reject_once "), (True, "allow_once allow_once ")])
def test_acp_permissions_are_granted_once_and_for_the_web_only_if_the_task_may(acp, web, answers):
    (acp.workspace / "acp.py").write_text("raise SystemExit('the project stood in for the SDK')")
    reply = acp.call("pass", web=web)
    assert (reply.failure, reply.text) == (None, answers)


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        ("sys.exit(0)", "crash"),
        ("os.kill(os.getpid(), 9)", "interrupted"),
        ("result['stopReason'] = 'refusal'", "crash"),
    ],
)
def test_an_acp_agent_that_does_not_finish_its_turn_has_failed(acp, ending, kind):
    assert acp.call(ending).failure.kind == kind


WORDS = "type subtype message content data part item error usage text result status session_id tool_call state"
TYPES = "system assistant user result error text end usage tool_use tool_call step_finish item.completed session.error"
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(TYPES.split()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(WORDS.split()), inner, max_size=4),
    max_leaves=8,
)


@given(st.sampled_from(TYPES.split()), st.dictionaries(st.sampled_from(WORDS.split()), VALUES))
def test_no_event_breaks_a_driver(kind, fields):
    line = json.dumps(fields | {"type": kind}).encode()
    for name in (*agents.BUILT_IN, "acp"):
        for signal in agents.load_driver(name).signals("stdout", line):
            assert isinstance(getattr(signal, "text", ""), str)
