import json
import subprocess

import pytest
from project import makes, wait_for

from goalward.git.repo import Repo
from goalward.policy import events as on
from goalward.policy.records import Call, Choice, Usage
from goalward.store.goals import Goal


def test_each_attempt_shows_its_prompt_reply_checks_and_fate_in_order(told):
    shown, at = told("finished").cli("log", "a").stdout, 0
    for words in ("Carry out A.", "│ first try", "✗ A's check", "refused", "second try", "✓ A's check", "landed as"):
        at = shown.index(words, at)
    assert "\x1b" not in shown and "hacked\a" not in shown


def test_the_output_of_a_failed_check_is_shown(told):
    assert "│ the sum is wrong" in told("failed").cli("log", "B").stdout


def test_raw_output_reaches_a_pipe_unchanged(told):
    assert "\x1b]0;hacked\a\x1b[2Jsecond try" in told("finished").cli("log", "A", "--raw").stdout


def test_the_story_names_calls_and_a_call_role_or_criterion_can_be_opened(told):
    p = told("finished")
    call = next(line for line in p.cli("log").stdout.splitlines() if "judging" in line).rpartition("[")[2][:-1]
    assert '"decision": "complete"' in p.cli("log", call).stdout == p.cli("log", "judge").stdout
    assert "✗ AC-1, at the start" in p.cli("log", "AC-1").stdout


def test_json_holds_the_attempts_the_story_and_the_audit_trail(told):
    p = told("finished")
    first, *rest = p.json("log", "A")["entries"]
    assert "Carry out A." in first["prompt"] and first["activity"] == [{"kind": "text", "text": "first try"}]
    assert any(entry.get("outcome") and not entry["outcome"]["passed"] for entry in rest)
    assert any("landed" in entry["text"] for entry in p.json("log")["entries"])
    events = p.json("log", "--events")["events"]
    assert events[0]["event"]["type"] == "Opened" and len(events) == p.cli("log", "--events").stdout.count("\n")


@pytest.mark.parametrize("words", [["Z"], ["../jobs"], ["--raw"], ["A", "--events"]])
def test_a_mistake_is_named(told, words):
    assert told("finished").cli("log", *words).returncode == 2


def test_following_prints_as_the_agent_writes_and_ends_with_the_task(p):
    p.plan(
        [], A=makes("A") | {"does": "echo before; until [ -f $dir/go ]; do sleep 0.05; done; echo after | tee A.txt"}
    )
    p.start()
    wait_for(p.calls)
    with subprocess.Popen(["goalward", "log", "A", "-f"], cwd=p.repo, env=p.env, stdout=subprocess.PIPE) as log:
        next(line for line in log.stdout if line.endswith("│ before\n".encode()))
        p.on("go", "")
        rest = log.stdout.read().decode()
    assert rest.count("│ after") == 1 and "landed as" in rest and log.returncode == 0


def test_tool_calls_the_node_and_the_cost_are_shown_and_long_results_are_cut(p):
    p.plan([], A=makes("A"))
    p.cli("plan", "new", "--from", str(p.plan_file))
    goal, call = (
        Goal.find(None, Repo.find(p.repo)),
        Call("0001-build-A", "build", "build", Choice("claude"), "", "", "A"),
    )
    placed, ended = on.CallPlaced(call.id, "", "", "rack-2"), on.CallEnded(call.id, Usage(cost=0.25))
    goal.record(on.Approved(), on.CallStarted(call), placed, ended)
    parts = {
        "assistant": {"type": "tool_use", "name": "Bash", "input": {"command": "seq 100"}},
        "user": {"type": "tool_result", "content": "\n".join(f"row {number}" for number in range(100))},
    }
    goal.job_folder(call.id).mkdir(parents=True)
    lines = (json.dumps({"type": kind, "message": {"content": [part]}}) for kind, part in parts.items())
    (goal.job_folder(call.id) / "stdout").write_text("\n".join(lines))
    shown = p.cli("log", "A").stdout
    assert "claude on rack-2" in shown and "→ Bash seq 100" in shown and "$0.25" in shown
    assert "row 0" in shown and "row 50" not in shown


def test_a_secret_in_a_command_is_shown_by_no_view(p):
    token = "ghp_" + "aB3x" * 9
    p.plan([f"test -n '{token}'"], A=makes("A") | {"check": f'test -n "{token}" && test -f A.txt'})
    views = [p.run_args(), *(["log", what, *form] for what in ("A", "AC-1", "--events") for form in ([], ["--json"]))]
    for words in views:
        shown = p.cli(*words).stdout
        assert token not in shown and "[masked]" in shown
        assert "--json" not in words or json.loads(shown)
