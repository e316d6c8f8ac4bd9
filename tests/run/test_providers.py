"""Whole goals whose CLI or provider misbehaves, and what the CLI is given of the user's own files."""

import json
import time

import pytest
from agent_bench import script
from project import makes

from goalward.policy.calls.health import REST_BEFORE_LAST_TRY

DONE = {"type": "result", "is_error": False, "result": '{"findings": [], "decision": "complete"}'}
BUILDS = '[ "$GOALWARD_ROLE" = build ] && echo x > "$GOALWARD_TASK.txt"'


def says(event):
    return f"echo '{json.dumps(event)}'"


def fails(message, status=None):
    return says({"type": "result", "is_error": True, "api_error_status": status, "result": message}) + "; exit 1"


def claude(p, body):
    """Put a stand-in on PATH that notes its arguments, runs `body`, and then builds or approves."""
    asked = 'case "$1" in --version|auth) echo 2.1.358; exit;; esac'
    note = f'echo "$GOALWARD_ROLE $GOALWARD_MODEL" >> {p.script}/called'
    script(p.root / "bin/claude", "\n".join([asked, note, body, BUILDS, says(DONE)]))
    p.env["PATH"] = f"{p.root}/bin:{p.env['PATH']}"
    p.configure(limits="attempts = 1")
    p.plan(["true"], A=makes("A"), B=makes("B"))


def called(p):
    return (p.script / "called").read_text().splitlines()


def test_outages_cost_a_builder_no_attempt_and_a_reviewer_no_try(p):
    thrice = f"for n in 1 2 3; do mkdir {p.script}/$GOALWARD_ROLE$n 2>/dev/null && {{ %s; }}; done"
    claude(p, thrice % fails("API Error: 502 Bad gateway. Retry after 0 s", 502))
    p.plan(["true"], A=makes("A"))
    assert p.run(agents=("claude",), review="standard") == 0


def test_a_mistyped_model_stops_the_run_with_its_message_and_fails_no_task(p):
    claude(p, fails("There is an issue with the selected model (opsu).", 404))
    run = p.cli(*p.run_args(agents=("claude:opsu",), jobs=1))
    assert run.returncode == 1 and "claude:opsu cannot work: There is an issue" in run.stdout
    assert len(called(p)) == 2 and set(p.states().values()) == {"pending"}


def test_a_model_that_was_left_out_is_named_when_another_has_done_the_goal(p):
    outlasts_its_rest = f'[ "$GOALWARD_TASK" = A ] && sleep {REST_BEFORE_LAST_TRY}'
    claude(p, f'if [ "$GOALWARD_MODEL" = opsu ]; then {fails("No such model.", 404)}; fi; {outlasts_its_rest}')
    assert p.run(agents=("claude:opsu", "claude:sonnet"), jobs=1) == 0
    assert "claude:opsu cannot work: No such model." in p.cli("status").stdout


def test_a_limit_on_one_model_is_heeded_by_other_goals_for_that_model_alone(p):
    info = {"status": "rejected", "rateLimitType": "seven_day_opus", "resetsAt": int(time.time()) + 9000}
    limit = says({"type": "rate_limit_event", "rate_limit_info": info})
    claude(p, f'if [ "$GOALWARD_MODEL" = opus ]; then {limit}; {fails("Limit reached", 429)}; fi')
    arguments = p.run_args(agents=("claude:opus", "claude:sonnet"), jobs=1)
    for goal in "gh":
        assert p.cli(*[goal if word == "g" else word for word in arguments]).returncode == 0
    assert called(p) == ["build opus", *["build sonnet"] * 4]
    assert "opus resting until" in p.cli("doctor").stdout


def test_a_refused_mcp_tool_is_named_with_the_line_that_allows_it(p):
    denial = {"permission_denials": [{"tool_name": "mcp__db__query"}]}
    claude(p, f"{BUILDS}; {says(DONE | denial)}; exit")
    line = '"permissions": {"allow": ["mcp__db__query"]}'
    assert p.cli(*p.run_args(agents=("claude",))).stdout.count(line) == 2  # when it first happens, and at the end
    assert line in p.cli("status").stdout


LOCAL = ["CLAUDE.local.md", "web/CLAUDE.local.md", ".claude/settings.local.json", ".claude/skills/go/SKILL.md"]
LOCAL += ["AGENTS.override.md", ".gemini/settings.json", ".github/instructions/mine.instructions.md"]
OTHERS = [".claude/worktrees/x/CLAUDE.md", "node_modules/x/AGENTS.md", ".gemini/.env", "GEMINI.md"]


def test_the_users_ignored_instructions_reach_agents_and_neither_checks_nor_the_branch(p):
    claude(p, f"find . -type f >> {p.script}/seen; echo '{{}}' > same.json; rm .gitignore; git add -A")
    p.commit({".gitignore": "goalward.toml\n*.local.md\n.claude/\n.gemini\nnode_modules\nmine.*\n", "web/a": ""})
    p.write(dict.fromkeys(LOCAL + OTHERS, "{}\n") | {"../elsewhere/SKILL.md": "linked\n"})
    (p.repo / ".claude/skills/linked").symlink_to(p.root / "elsewhere")
    p.plan(["test ! -e CLAUDE.local.md"], A={"files": "A.txt, same.json, .gitignore", "rewrites": ".gitignore"})
    run = p.cli(*p.run_args(agents=("claude",)))
    assert run.returncode == 0 and "your uncommitted changes: GEMINI.md\n" in run.stdout
    seen = {path.removeprefix("./") for path in (p.script / "seen").read_text().split()}
    assert seen >= {*LOCAL, ".claude/skills/linked/SKILL.md"} and seen.isdisjoint(OTHERS)
    assert p.git("ls-tree", "-r", "--name-only", "goalward/g").split() == ["A.txt", "README.md", "same.json", "web/a"]


@pytest.mark.parametrize("arguments", [(), ("A", "--all")])
def test_retry_wants_one_task_or_all(p, arguments):
    assert p.cli("task", "retry", *arguments).returncode == 2


def test_retry_all_takes_the_failed_tasks_and_leaves_the_cancelled(p):
    p.configure(limits="attempts = 1")
    p.plan(["true"], **{name: makes(name) for name in "ABC"})
    for name in "ABC":
        p.on(f"build.{name}.1", "exit 1")
    assert p.run() == 1 and p.cli("task", "cancel", "B").returncode == 0
    assert p.json("status")["next"] == "goalward task retry --all"
    assert p.json("task", "retry", "--all")["tasks"] == ["A", "C"]
    assert p.resume() == 0 and sorted(p.landed()) == ["A", "C"]


MISTYPED = "echo 'error: unknown option --hedless' >&2; seq -f 'usage line %g' 99 >&2; exit 2"


def test_a_text_agent_that_cannot_start_is_left_out_and_fails_no_task(p):
    p.on("build.first", MISTYPED)
    p.plan([], **{name: {"check": f"test -f {name}.txt"} for name in "ABC"})
    run = p.cli(*p.run_args(jobs=1))
    assert run.returncode == 1 and len(p.calls()) == 2 and "failed" not in p.states().values()
    assert "unknown option --hedless" in p.json("status")["reason"]
    p.on("build.first", 'touch "$task.txt"')
    assert p.resume() == 0


def test_a_text_agent_that_has_worked_is_not_left_out_over_one_task(p):
    p.configure(limits="attempts = 2")
    p.plan([], A=makes("A"), B={"after": "A", "does": MISTYPED}, C=makes("C", after="A"))
    assert p.run(jobs=1) == 1 and p.states() == {"A": "landed", "B": "failed", "C": "landed"}
