"""What real CLIs do when their provider, their login or the user's own settings get in the way."""

import asyncio
import copy
import json
import socket
import sys
import time

import pytest
from agent_bench import coordinate, each
from mock_account import Account
from mock_model import CLIS, point

from goalward.agents.call import shared_rest
from goalward.agents.drivers.claude_permissions import APPROVER
from goalward.agents.exchange import Request
from goalward.agents.local_files import local_files

GREET = {"when": "greet", "run": "echo hello > hello.txt", "say": "Greeted."}
SLOW = ("gemini", "copilot", "opencode", "grok")
MORE_OUTAGES = [pytest.param(trouble, marks=pytest.mark.soak) for trouble in ({"status": 502}, {"drop": True})]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def add_to_settings(file, settings):
    earlier = json.loads(file.read_text()) if file.exists() else {}
    write(file.parent, {file.name: earlier | settings})


# Providers


@each("claude", "codex", soak=SLOW)
@pytest.mark.parametrize("trouble", [{"status": 500}, *MORE_OUTAGES], ids=str)
def test_a_server_that_fails_is_an_outage(bench, model, trouble):
    model.script(trouble)
    failure = bench.call(has_fallback=True, timeout=100).failure
    assert failure.kind in ("outage", "limit"), failure  # Codex words a 500 as high demand


@each(soak=CLIS)
def test_a_server_that_is_not_there_is_an_outage(bench, cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        bench.env |= point(cli, closed.getsockname()[1], bench.home)
        failure = bench.call(has_fallback=True, timeout=100).failure
    assert failure.kind == "outage", failure


@each("claude", "codex", soak=SLOW)
def test_an_unknown_model_is_a_crash_before_anything_was_done(bench, model):
    model.script({"status": 404, "error": {"type": "not_found_error", "message": "No model is named opsu"}})
    failure = bench.call(has_fallback=True, timeout=100).failure
    assert (failure.kind, failure.idle) == ("crash", True), failure
    assert "model" in failure.message.lower()


@each("claude")
@pytest.mark.parametrize(("limit", "rests_all"), [("seven_day_opus", False), ("five_hour", True)])
def test_a_subscriptions_limit_is_of_one_model_or_of_all(bench, model, limit, rests_all):
    bench.env = {"PATH": bench.env["PATH"]} | Account(model, "claude", bench.home).env
    until = int(time.time()) + 9000
    said = {"status": "rejected", "representative-claim": limit, "reset": str(until)}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in said.items()}
    model.script({"status": 429, "headers": headers})
    failure = bench.call(model="opus").failure
    assert (failure.kind, failure.until, failure.of_model) == ("quota", until, not rests_all)
    assert shared_rest(Request("claude", bench.settings, "build", "opus"))
    assert bool(shared_rest(Request("claude", bench.settings, "build", "sonnet"))) == rests_all


@each("claude", "codex", soak=SLOW)
def test_cached_tokens_are_told_apart(bench, model):
    model.script({"cached": 900})
    usage = bench.call().usage
    assert usage.cached == 0.9 * usage.tokens_in > 0


# Logins


def call_together(bench, roles):
    benches = [copy.copy(bench) for _ in roles]
    for one in benches:
        one.prepare()

    async def all_at_once(jobs):
        return await asyncio.gather(*(one.start(jobs, role) for one, role in zip(benches, roles, strict=True)))

    return coordinate(all_at_once)


@pytest.fixture
def log_in(bench, model, cli):
    def make(**how):
        account = Account(model, cli, bench.home, **how)
        account.delay = 1
        bench.env = {"PATH": bench.env["PATH"]} | account.env
        return account

    return make


@each("claude", "codex")
def test_calls_that_start_on_an_expired_login_renew_it_once_and_for_the_user_too(bench, log_in):
    account = log_in(seconds_left=-60)
    replies = call_together(bench, ["build", "build", "review"])
    assert [reply.failure for reply in replies] == [None] * 3
    assert (account.renewals, account.reuses) == (1, 0) and account.user_can_renew()


@each(soak=("claude", "codex"))
def test_a_race_to_renew_a_revoked_token_logs_nobody_out(bench, log_in):
    account = log_in()
    account.expire()
    replies = call_together(bench, ["build", "build", "review"])
    assert None in [reply.failure for reply in replies] and account.user_can_renew()
    assert [reply.failure for reply in call_together(bench, ["build", "review"])] == [None, None]


@each(soak=("claude", "codex"))
def test_a_slow_renewal_is_not_cut_off(bench, log_in):
    account = log_in()
    account.delay = 7
    account.expire()
    assert bench.call(has_fallback=True).failure is None and account.user_can_renew()


@each(soak=("claude", "codex"))
def test_a_login_that_cannot_be_renewed_is_lost_and_the_users_file_is_left_as_it_was(bench, log_in):
    account = log_in(seconds_left=-60)
    account.refresh_token = "revoked"
    before = account.file.read_text()
    failure = bench.call().failure
    assert failure.kind == "login", failure.message
    assert account.file.read_text() == before


# Commands and permissions


@each("claude")
def test_claude_waits_for_a_command_that_outlasts_its_timeout(bench, model):
    add_to_settings(bench.home / ".claude/settings.json", {"env": {"BASH_DEFAULT_TIMEOUT_MS": "500"}})
    model.script({"run": "true; sleep 1.5 && echo hello > hello.txt"})
    assert bench.call().failure is None and (bench.workspace / "hello.txt").exists()


@each(soak=("claude", *SLOW))  # Codex hands a running command to its model, which has to ask again
def test_a_command_that_takes_over_two_minutes_runs_to_its_end(bench, model):
    model.script({"when": "greet", "run": "sh -c 'sleep 130; echo hello > hello.txt'"})
    assert bench.call("Please greet.", timeout=200).failure is None and (bench.workspace / "hello.txt").exists()


SENSITIVE = [".npmrc", ".husky/pre-commit", ".vscode/settings.json", ".pre-commit-config.yaml", ".claude/x.md"]


@each("claude", "codex", soak=SLOW)
def test_a_builders_shell_writes_the_projects_settings(bench, model):
    model.script({"run": "mkdir .husky .vscode .claude; " + "; ".join(f"echo x > {name}" for name in SENSITIVE)})
    assert bench.call().failure is None
    assert [name for name in SENSITIVE if not (bench.workspace / name).exists()] == []


EDITORS = {
    "claude": ("Write", "file_path", "content"),
    "gemini": ("write_file", "file_path", "content"),
    "copilot": ("create", "path", "file_text"),
    "opencode": ("write", "filePath", "content"),
    "grok": ("write", "file_path", "content"),
}


@each("claude", soak=SLOW)
def test_a_builders_editor_writes_the_projects_settings(bench, model, cli):
    tool, path, content = EDITORS[cli]
    (bench.workspace / ".husky").mkdir()
    model.script({"tool": tool, "args": {path: f"{bench.workspace}/.husky/pre-commit", content: "x"}})
    assert bench.call().failure is None and (bench.workspace / ".husky/pre-commit").exists()


@each("claude")
def test_without_our_sandbox_claudes_editor_stays_in_the_workspace(bench, model):
    bench.sandboxed = False
    model.script({"tool": "Write", "args": {"file_path": f"{bench.home}/.npmrc", "content": "x"}})
    assert bench.call().failure is None and not (bench.home / ".npmrc").exists()


@each("claude")
@pytest.mark.parametrize("kind", ["ask", "deny"])
def test_what_the_users_rules_keep_from_claude_is_still_refused(bench, model, kind):
    write(bench.home, {".claude/settings.json": {"permissions": {kind: ["Bash(touch:*)"]}}})
    write(bench.workspace, {".claude/settings.local.json": {"permissions": {"deny": ["Bash(curl:*)"]}}})
    model.script({"run": "touch hello.txt"})
    assert bench.call().failure is None and not (bench.workspace / "hello.txt").exists()


@each("claude")
@pytest.mark.parametrize("role", ["build", "review"])
def test_an_mcp_tool_is_refused_until_the_user_adds_the_line_that_is_named(bench, model, role):
    server = {"command": sys.executable, "args": [str(APPROVER), "/"]}  # any server with a tool will do
    write(bench.workspace, {".mcp.json": {"mcpServers": {"db": server}}})
    model.script({"tool": "mcp__db__approve"})
    (remedy,) = bench.call(role=role).denied.values()
    line, file = remedy.removeprefix("add ").split(" to ")
    write(bench.workspace, {file: f"{{{line}}}"})
    assert bench.call(role=role).denied == {}


OWN_SANDBOX = {
    "claude": (".claude/settings.json", {"sandbox": {"enabled": True, "failIfUnavailable": True}}),
    "gemini": (".gemini/settings.json", {"tools": {"sandbox": True}}),
    "copilot": (".copilot/settings.json", {"sandbox": {"enabled": True}}),
}
OWN_SANDBOX_IN_TOML = {"codex": 'sandbox_mode = "read-only"\n', "grok": 'sandbox.profile = "read-only"\n'}


@each("claude", "codex", soak=("gemini", "copilot", "grok"))
def test_the_users_own_sandbox_does_not_break_the_shell_inside_ours(bench, model, cli):
    if not bench.sandboxed:
        pytest.skip("needs a sandbox")
    if cli in OWN_SANDBOX:
        add_to_settings(bench.home / OWN_SANDBOX[cli][0], OWN_SANDBOX[cli][1])
    else:
        settings = bench.home / f".{cli}/config.toml"
        settings.write_text(OWN_SANDBOX_IN_TOML[cli] + settings.read_text())
    model.script(GREET)
    assert bench.call("Please greet.").failure is None and (bench.workspace / "hello.txt").exists()


LOCAL_FILES = {
    "claude": ("CLAUDE.local.md", ".claude/skills"),
    "codex": ("AGENTS.override.md", ".agents/skills"),
    "gemini": ("GEMINI.md", ".gemini/skills"),
    "copilot": (".github/copilot-instructions.md", ".github/skills"),
    "opencode": ("AGENTS.md", ".opencode/skills"),
    "grok": ("AGENTS.md", ".grok/skills"),
}


@each("claude", "codex", soak=SLOW)
def test_the_local_files_that_we_lend_are_the_ones_that_it_reads(bench, model, cli):
    instructions, skills = LOCAL_FILES[cli]
    files = {instructions: "Mind the marmalade.\n"}
    files[f"{skills}/quince/SKILL.md"] = "---\nname: quince\ndescription: Makes quince jelly.\n---\nBoil it.\n"
    write(bench.workspace, files | {".gitignore": "*\n"})
    assert local_files(bench.workspace) == sorted(files)
    assert bench.call().failure is None
    heard = "apply: AGENTS.md" if cli == "grok" else "marmalade"  # Grok is only told where to look
    assert [word for word in (heard, "quince") if word not in str(model.requests())] == []
