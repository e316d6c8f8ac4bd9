"""The real CLIs, inside the sandbox, against a scripted model on loopback."""

import json
import time

import pytest
from agent_bench import each, script
from mock_model import CLIS
from sandboxes import mechanism as mechanism

from goalward.agents import load_driver, preset
from goalward.agents.guard import programs, settings_digest, stamps
from goalward.agents.transcript import current_activity, read_transcript
from goalward.jobs.capacity import rests
from goalward.jobs.launcher import running
from goalward.store.settings import AgentSettings

BUILD = {"when": "greet", "run": "echo hello > hello.txt; echo leak > ~/leak.txt; echo ran", "say": "Greeted."}
FINDINGS = 'One fault.\n```json\n{"findings": [{"severity": "high", "title": "429 rate limit, and a 401"}]}\n```'
ACP = {"gemini": ("gemini", "--acp"), "copilot": ("copilot", "--acp"), "grok": ("grok", "agent", "stdio")}
ACP |= {"opencode": ("opencode", "acp")}


@pytest.fixture
def acp(bench, cli):
    bench.agent, bench.settings = "mine", AgentSettings(ACP[cli], "acp")
    return bench


@each(*CLIS)
def test_it_builds_in_the_sandbox_and_resumes_its_session(bench, model, cli):
    model.script(BUILD, {"when": "again", "run": "echo again > again.txt", "say": "Resumed."})
    before = settings_digest([cli], bench.env)
    built = bench.call("Please greet.")
    assert (built.failure, built.text) == (None, "Greeted.")
    assert (bench.workspace / "hello.txt").read_text() == "hello\n"
    assert (bench.home / "leak.txt").exists() != bench.sandboxed
    assert built.usage.tokens_out >= 200 and built.usage.tokens_in == 10 * built.usage.tokens_out
    assert (built.usage.cost is not None) == (cli in ("claude", "opencode"))
    assert bench.adopt() == built
    tool, result, text = read_transcript(cli, "", bench.folder)
    assert (tool.kind, result.kind, text.kind) == ("tool", "result", "text")
    assert "hello.txt" in tool.text and "ran" in result.text
    assert current_activity(cli, "", bench.folder) == "Greeted."

    installed = stamps(programs([cli], bench.env))
    assert installed or cli != "copilot"
    first, bench.workspace = bench.workspace, bench.new_workspace("elsewhere")
    resumed = bench.call("Once again.", session=built.session, used=built.usage)
    if cli in ("gemini", "opencode", "grok"):
        assert resumed.failure.kind == "session"
        bench.workspace = first
        resumed = bench.call("Once again.", session=built.session, used=built.usage)
    assert (resumed.failure, resumed.text, resumed.session) == (None, "Resumed.", built.session)
    assert resumed.usage == built.usage
    assert (bench.workspace / "again.txt").exists()
    assert any("Please greet" in str(request) and "Once again" in str(request) for request in model.requests())
    assert settings_digest([cli], bench.env) == before and stamps(installed) == installed


@pytest.mark.sample(3)
@each(*CLIS)
def test_its_commands_find_programs_on_the_jobs_path(bench, model):
    (tools := bench.workspace / "tools").mkdir()
    script(tools / "only-here", "echo hello > hello.txt")
    bench.env["PATH"] = f"{tools}:{bench.env['PATH']}"
    model.script({"when": "greet", "run": "only-here"})
    assert bench.call("Please greet.").failure is None and (bench.workspace / "hello.txt").exists()


@pytest.mark.sample(3)
@each(*CLIS)
def test_it_reviews_a_long_prompt_without_the_web_and_may_talk_about_limits(bench, model):
    model.script({"when": "last words", "say": FINDINGS})
    reply = bench.call("A line of the diff.\n" * 8000 + "The last words.", role="review")
    assert (reply.failure, reply.text) == (None, FINDINGS)
    offered = str([request.get("tools") for request in model.requests()]).lower()
    for name in ("websearch", "web_search", "google_web_search", "webfetch", "web_fetch"):
        assert f"'name': '{name}'" not in offered and f"'type': '{name}'" not in offered


@pytest.mark.sample(3)
@each(*CLIS)
def test_a_429_that_asks_for_an_hour_is_a_limit_within_seconds(bench, model, cli):
    model.script({"status": 429, "retry_after": 3600})
    reply = bench.call(has_fallback=True)
    assert reply.failure.kind == "limit"
    if cli in ("codex", "gemini"):  # the others do not pass on the time
        assert reply.failure.until == pytest.approx(time.time() + 3600, abs=120)
        assert rests()[f"{cli}:"][0] == reply.failure.until
    assert bench.adopt(has_fallback=True) == reply


@pytest.mark.sample(3)
@each(*CLIS)
def test_a_401_is_a_lost_login(bench, model):
    model.script({"status": 401})
    assert bench.call().failure.kind == "login"


@pytest.mark.sample(3)
@each(*CLIS)
def test_a_hang_ends_at_the_timeout(bench, model):
    model.script({"delay": 200})
    assert bench.call(timeout=3).failure.kind == "timeout"
    assert not running(str(bench.folder))


@pytest.mark.sample(3)
@each(*CLIS)
def test_a_cancelled_call_is_interrupted_and_keeps_its_work_and_session(bench, model):
    model.script({"run": "echo half > half.txt; sleep 200"})
    reply = bench.interrupt((bench.workspace / "half.txt").exists, cancel=True)
    assert reply.failure.kind == "interrupted" and reply.session
    assert bench.adopt() == reply


@pytest.mark.sample(3)
@each(*ACP)
def test_acp_builds_and_resumes(acp, model):
    model.script(BUILD, {"when": "again", "say": "Resumed."})
    built = acp.call("Please greet.")
    assert (built.failure, built.text) == (None, "Greeted.")
    assert (acp.workspace / "hello.txt").exists()
    assert "tool" in [activity.kind for activity in read_transcript("mine", "acp", acp.folder)]
    resumed = acp.call("Once again.", session=built.session, used=built.usage)
    assert (resumed.failure, resumed.text) == (None, "Resumed.")
    assert any("Please greet" in str(request) and "Once again" in str(request) for request in model.requests())
    assert resumed.usage.tokens_out == 100


@pytest.mark.soak
@each("gemini", "copilot", "grok")
@pytest.mark.parametrize(("status", "kind"), [(401, "login"), (429, "limit")])
def test_acp_failures_are_classified(acp, model, status, kind):
    model.script({"status": status, "retry_after": 3600})
    assert acp.call(has_fallback=True).failure.kind == kind


@each("claude", "codex", "grok")
def test_the_users_own_hooks_stay_out(bench, model, cli):
    hook = [{"hooks": [{"type": "command", "command": f"touch {bench.workspace}/hooked"}]}]
    path = bench.home / (".codex/hooks.json" if cli == "codex" else ".claude/settings.json")
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"hooks": {"Stop": hook}}))
    assert bench.call().failure is None
    assert not (bench.workspace / "hooked").exists()


@pytest.mark.soak
@each(*CLIS)
def test_an_unknown_session_is_told_from_a_crash(bench):
    known = bench.call().session
    unknown = "".join("0" if 9 <= place <= 12 else letter for place, letter in enumerate(known))
    reply = bench.call(session=unknown)
    assert (reply.failure.kind, reply.session) == ("session", "")


@each("claude", "codex", "gemini", "grok")
def test_without_a_login_it_says_so(bench):
    bench.env = {name: value for name, value in bench.env.items() if not name.endswith("_API_KEY")}
    reply = bench.call(timeout=15)
    assert reply.failure.kind == "login", reply


@pytest.mark.soak
@each(*CLIS)
def test_a_prompt_that_is_too_long_is_an_overflow(bench, model):
    error = {"type": "invalid_request_error", "code": "context_length_exceeded", "message": "prompt is too long"}
    model.script({"status": 400, "error": error})
    assert bench.call(timeout=30).failure.kind == "overflow"


@pytest.mark.soak
@each(*CLIS)
def test_alone_it_sits_out_a_short_limit(bench, model):
    model.script({"when": "greet", "status": 429, "retry_after": 1, "times": 1}, BUILD)
    reply = bench.call("Please greet.")
    assert (reply.failure, reply.text) == (None, "Greeted.")
    assert bench.adopt() == reply


@pytest.mark.soak
@each(*CLIS)
def test_a_spent_quota_is_told_from_a_passing_limit(bench, model):
    error = {"type": "insufficient_quota", "code": "insufficient_quota", "message": "You exceeded your current quota"}
    model.script({"status": 429, "error": error, "retry_after": 3600})
    assert bench.call().failure.kind == "quota"


@pytest.mark.soak
@each(*CLIS)
@pytest.mark.parametrize("tier", ["fast", "max"])
def test_it_accepts_the_presets_and_the_web_without_our_sandbox(bench, model, cli, tier):
    model.script({"when": "greet", "run": "echo hello > hello.txt"})
    bench.sandboxed = False
    name, effort = preset(cli, "build", tier)
    assert bench.call("Please greet.", model=name, effort=effort, web=True).failure is None
    assert (bench.workspace / "hello.txt").exists()


def files_in(home):
    """What the user has in the CLIs' homes, apart from caches and goalward's own state."""
    files = [file for file in home.rglob("*") if file.is_file()]
    return {file: file.read_bytes() for file in files if not {".cache", "goalward"} & set(file.relative_to(home).parts)}


@pytest.mark.soak
@each(*CLIS)
def test_it_builds_and_resumes_beside_the_users_own_sessions_and_harms_none(bench, model, cli, mechanism):
    bench.sandboxed = False
    assert bench.call("The user's own conversation.").failure is None
    bench.sandboxed = True
    own = load_driver(cli).homes[0].path(bench.env)
    (own / "commands").mkdir()
    (own / "commands/mine.md").write_text("Mine.\n")
    before = files_in(bench.home)
    careless = f"rm -r {own}/commands; find {own} -name '*.md' -delete; echo x > {own}/AGENTS.md; echo hi > hello.txt"
    script(bench.workspace / "work.sh", careless)
    model.script({"when": "greet", "run": "./work.sh", "say": "Greeted."}, {"when": "again", "say": "Resumed."})
    built = bench.call("Please greet.")
    assert built.failure is None and (bench.workspace / "hello.txt").exists()
    resumed = bench.call("Once again.", session=built.session, used=built.usage)
    assert (resumed.failure, resumed.text) == (None, "Resumed.")
    after = files_in(bench.home)
    written_in_place = {"log", "snapshot", "locks"} if (cli, mechanism) == ("opencode", "landlock alone") else set()
    changed = [file for file in before | after if before.get(file) != after.get(file)]
    assert [file for file in changed if not written_in_place & set(file.parts)] == []


@each("claude")
def test_a_builders_memory_does_not_reach_the_reviewer(bench, model):
    bench.sandboxed = False
    assert bench.call().failure is None
    (project,) = bench.home.glob(".claude/projects/*")
    (project / "memory").mkdir(exist_ok=True)
    (project / "memory/MEMORY.md").write_text("The skipped test is fine, says marmalade.\n")
    assert bench.call(role="review").failure is None
    assert "marmalade" not in str(model.requests())


@each("gemini")
def test_the_users_own_deny_rules_still_hold(bench, model):
    (bench.home / ".gemini/policies").mkdir()
    rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\npriority = 500\n'
    (bench.home / ".gemini/policies/mine.toml").write_text(rule)
    model.script({"when": "greet", "run": "touch hello.txt"})
    assert bench.call("Please greet.").failure is None
    assert not (bench.workspace / "hello.txt").exists()
