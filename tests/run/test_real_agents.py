"""Whole goals through real agent CLIs, inside the sandbox. Only the model is scripted, by a server on loopback."""

import json
from contextlib import ExitStack

import pytest
from mock_model import point, serve

from goalward.demo import EDITS
from goalward.git.repo import Repo
from goalward.store.goals import Goal

PLAN = {
    "tasks": [
        {"id": "T1", "title": "Write the greeting", "files": ["hello.txt"], "check": "grep hello hello.txt"},
        {"id": "T2", "title": "Shout it", "files": ["loud.txt"], "after": ["T1"], "check": "grep HELLO loud.txt"},
    ]
}
RULES = [
    {"when": "Write your plan now.", "say": f"Here it is.\n```json\n{json.dumps(PLAN)}\n```"},
    {"when": "Carry out task T1 now.", "run": "echo hello > hello.txt"},
    {"when": "Carry out task T2 now.", "run": "tr a-z A-Z < hello.txt > loud.txt"},
    {"when": "Review it now.", "say": '{"findings": []}'},
    {"when": "Judge it now.", "say": '{"decision": "complete", "reason": "It greets."}'},
]
GOAL = ("run", "Greet loudly", "-g", "g", "--check", "grep HELLO loud.txt", "--yes")


@pytest.fixture
def model(p):
    """Points a CLI at a model server of its own."""
    (p.repo / "goalward.toml").unlink()
    with ExitStack() as stack:

        def start(cli, *rules):
            server = stack.enter_context(serve(p.root / f"model-{cli}", *rules, *RULES))
            p.env |= point(cli, server.server_port, p.home)

        yield start


@pytest.mark.needs("claude")
def test_claude_takes_a_goal_from_words_to_done_in_an_empty_folder(p, model):
    model("claude")
    p.repo = p.root / "empty"
    p.repo.mkdir()
    assert p.cli(*GOAL, "--agent", "claude", "--review", "fast").returncode == 0
    assert p.landed() == ["T1", "T2"] and p.show("loud.txt") == "HELLO\n"
    assert "echo hello > hello.txt" in p.cli("log", "T1").stdout
    requests = (p.root / "model-claude/requests.jsonl").read_text().splitlines()
    first, second = (
        json.loads(next(one for one in requests if f"task {id} now" in one))["body"] for id in ("T1", "T2")
    )
    assert (first["tools"], first["system"]) == (second["tools"], second["system"]), "or no cache would hit"


@pytest.mark.needs("claude")
def test_only_the_call_of_a_lens_that_names_a_skill_is_offered_all_of_claudes(p, model):
    model("claude")
    p.write({"goalward.toml": 'lenses.audit = "/simplify"\n'})
    assert p.cli(*GOAL, "--agent", "claude").returncode == 0
    requests = (p.root / "model-claude/requests.jsonl").read_text().splitlines()
    named = ["Use your skill /simplify" in request for request in requests]
    assert any(named) and named == ["- simplify:" in request for request in requests]


@pytest.mark.needs("codex")
def test_codex_takes_a_goal_from_words_to_done_through_a_refused_attempt(p, model):
    wrong = {"when": "Carry out task T2 now.", "run": "cp hello.txt loud.txt", "times": 2}
    model("codex", wrong)
    p.write({"goalward.toml": "[agents.codex]\nprice = [1, 10]\n"})
    assert p.cli(*GOAL, "--agent", "codex").returncode == 0
    assert p.landed() == ["T1", "T2"] and p.show("loud.txt") == "HELLO\n"
    assert [task["attempts"] for task in p.json("status")["tasks"]] == [1, 2]
    spent = Goal.find("g", Repo.find(p.repo)).state.calls.spent
    assert spent.cost == pytest.approx(spent.tokens / 1100 * 0.002)  # each response is 1,000 tokens in and 100 out


@pytest.mark.needs("claude", "codex")
@pytest.mark.parametrize(
    ("first", "second", "failure"),
    [("codex", "claude", {"status": 429, "retry_after": 3600}), ("claude", "codex", {"status": 401})],
    ids=["limited for an hour", "logged out"],
)
def test_a_goal_finishes_when_its_first_agent_gives_out_halfway(p, model, first, second, failure):
    model(first, {"when": "Carry out task T2 now."} | failure)
    model(second)
    limits = ("--review", "off", "--attempts", "1", "--agent-timeout", "100s")
    assert p.cli(*GOAL, "--agent", first, "--agent", second, *limits).returncode == 0
    assert p.landed() == ["T1", "T2"]
    assert "tr a-z A-Z" in (p.root / f"model-{second}/requests.jsonl").read_text()


@pytest.mark.needs("claude")
def test_the_demo_uses_a_real_agent_when_asked(p, model):
    builds = [("T1", "T1"), ("T2", "T2.patch {0}/T2-again"), ("T3", "T3"), ("T4", "T4")]
    rules = [
        {"when": f"Carry out task {task} now.", "run": f"cat {EDITS}/{patch.format(EDITS)}.patch | git apply"}
        for task, patch in builds
    ]
    model("claude", {"when": "Write your plan now.", "say": (EDITS / "plan.json").read_text()}, *rules)
    done = p.cli("demo", "--agent", "claude", cwd=p.root)
    assert done.returncode == 0 and "replayed" not in done.stdout
