"""The real CLIs with goalward installed. Only the model is scripted, by a server on loopback."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from mock_model import TOKENS_IN, TOKENS_OUT, point, serve
from project import makes, wait_for

from goalward.git.repo import Repo
from goalward.store.goals import Goal

ROOT = Path(__file__).parents[2]
IN_THE_SKILL = "Nobody reviews or judges their"
SENT_BACK = "The goal is not done"
WORKSPACE = f"""{sys.executable} -c 'import json, sys; print(json.load(sys.stdin)["workspace"])'"""
WORK = f'touch "$(goalward task take T1 --json | {WORKSPACE})/T1.txt" && goalward task submit T1'
RULES = [{"when": SENT_BACK, "run": WORK, "say": "It has landed."}, {"say": "I think that will do."}]
HEADLESS = {
    "claude": ["claude", "-p", "/goalward resume", "--allowedTools", "Bash"],
    "codex": ["codex", "exec", "--dangerously-bypass-approvals-and-sandbox", "$goalward resume"],
    "gemini": ["gemini", "-m", "flash", "--approval-mode", "yolo", "-p", "/goalward resume"],
}


@pytest.fixture
def model(p):
    """Opens a goal with one task, and points a CLI at a model that stops before doing it."""
    p.plan(["true"], T1=makes("T1"))
    p.cli("plan", "new", "-g", "g", "--from", str(p.plan_file), "--review", "off", "--agent", "host")
    p.cli("plan", "approve")
    (p.home / ".profile").write_text(f"PATH='{p.env['PATH']}'\n")  # Codex runs commands in a login shell
    with ExitStack() as stack:

        def start(cli):
            server = stack.enter_context(serve(p.root / "model", *RULES))
            p.env |= point(cli, server.server_port, p.home) | {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
            p.env |= {"HTTPS_PROXY": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
            return server

        yield start


def call(p, *command, typed=""):
    done = subprocess.run(command, cwd=p.repo, env=p.env, input=typed, capture_output=True, text=True, timeout=200)
    print(done.stdout[-2000:], done.stderr[-2000:])
    assert done.returncode == 0
    return done.stdout


def assert_kept_going(p, server):
    asked = [json.dumps(body) for body in server.requests()]
    assert any(IN_THE_SKILL in body and "Goal g: Scratch goal" in body and SENT_BACK not in body for body in asked)
    assert p.landed() == ["T1"] and p.cli("done").returncode == 0
    trail = p.cli("log", "--events").stdout
    assert trail.count("sent back") == 1 and "let go: the goal is done" in trail and "task take T1" in trail


def each(*names):
    return pytest.mark.parametrize("cli", [pytest.param(name, marks=pytest.mark.needs(name)) for name in names])


@pytest.mark.sample(3)
@each("claude", "codex", "gemini")
@pytest.mark.parametrize("scope", [(), pytest.param(("--project",), marks=pytest.mark.soak)], ids=["user", "project"])
def test_a_host_loads_the_skill_is_sent_back_and_stops_once_the_goal_is_done(p, model, cli, scope):
    server = model(cli)
    assert p.cli("install", cli, "--trust", *scope).returncode == 0
    call(p, *HEADLESS[cli])
    assert_kept_going(p, server)
    if not (cli == "gemini" and scope):  # which first asks the user about a project's agents
        assert "Judges whether a goalward goal is met" in json.dumps(server.requests())


@pytest.mark.sample(3)
@each("claude", "codex", "gemini")
def test_a_fork_of_the_conversation_builds_a_task_and_sees_no_hidden_check(p, model, cli):
    server = model(cli)
    plan = p.repo / ".goalward/g.md"
    hidden = '### AC-2: Hidden\n- check: `test -f "T1.txt" # unseen`\n- hidden: yes\n\n'
    plan.write_text(plan.read_text().replace("## Tasks", f"{hidden}## Tasks"))
    assert "No conversation with an agent" in p.cli("task", "fork", "T1").stderr
    server.script(
        {"when": "You are a fork", "run": "touch T1.txt"},
        {"when": SENT_BACK, "run": "goalward task fork T1 && goalward pause"},
        {"run": "echo zebra$((6 * 7)); goalward plan approve"},
    )
    p.cli("install", cli, "--trust")
    call(p, *HEADLESS[cli])
    assert "unseen" in json.dumps(server.requests())
    asked_before = len(server.requests())

    assert p.resume() == 0 and p.landed() == ["T1"]
    asked = json.dumps(server.requests()[asked_before:])
    assert "zebra42" in asked and "unseen" not in asked and not (p.repo / "T1.txt").exists()
    assert not any(b"You are a fork" in file.read_bytes() for file in (p.home / f".{cli}").rglob("*.jsonl"))
    assert Goal.find("g", Repo.find(p.repo)).state.tasks["T1"].spent.tokens <= 3 * (TOKENS_IN + TOKENS_OUT)


@pytest.mark.soak
@pytest.mark.needs("opencode")
def test_opencode_loads_the_skill_and_its_plugin_sends_the_session_back(p, model):
    """Through a server, as in its terminal interface: `opencode run` alone exits as soon as the session is idle."""
    server, log = model("opencode"), p.root / "serve.log"
    p.cli("install", "opencode")
    with log.open("w") as output:
        serving = subprocess.Popen(["opencode", "serve", "--port", "0"], cwd=p.repo, env=p.env, stdout=output)
    p.started.append(serving)
    wait_for(lambda: "http://" in log.read_text())
    address = next(word for word in log.read_text().split() if word.startswith("http://"))
    call(p, "opencode", "run", "--attach", address, "--dir", str(p.repo), "--command", "goalward", "resume")
    wait_for(lambda: "let go" in p.cli("log", "--events").stdout)
    assert_kept_going(p, server)
    assert "Judges whether a goalward goal is met" in json.dumps(server.requests())


@pytest.mark.needs("codex")
def test_codex_trusts_our_hooks_only_when_asked_and_no_others(p, model):
    model("codex")
    theirs = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}
    (p.home / ".codex/hooks.json").write_text(json.dumps(theirs))
    config = p.home / ".codex/config.toml"
    before = config.read_text()
    assert "--trust" in p.cli("install", "codex").stdout and config.read_text() == before
    p.cli("install", "codex", "--trust")
    trusted = config.read_text()
    assert "stop:1:0" in trusted and ":stop:0:0" not in trusted and "mock" in trusted
    assert p.cli("install", "codex", "--trust").returncode == 0 and config.read_text() == trusted


@pytest.mark.sample(3)
@each("claude", "codex", "gemini")
def test_the_repository_works_as_a_plugin(p, model, cli):
    server, command = model(cli), HEADLESS[cli]
    if cli == "gemini":
        call(p, "gemini", "extensions", "install", str(ROOT / "plugins/gemini"), "--consent", typed="y\n")
    elif cli == "claude":
        call(p, "claude", "plugin", "marketplace", "add", str(ROOT))
        call(p, "claude", "plugin", "install", "goalward@goalward")
    else:
        config = p.home / ".codex/config.toml"
        config.write_text(config.read_text().replace("features.plugins = false", ""))
        call(p, "codex", "plugin", "marketplace", "add", str(ROOT))
        call(p, "codex", "plugin", "add", "goalward@goalward")
        command = [*command[:-1], "--dangerously-bypass-hook-trust", "$goalward:goalward resume"]
    call(p, *command)
    assert_kept_going(p, server)
