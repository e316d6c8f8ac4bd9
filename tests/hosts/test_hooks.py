"""`goalward hook`, given what each host sends. Cursor's inputs and answers are those of its documentation."""

import json
import subprocess
from pathlib import Path

import pytest
from project import makes, wait_for

from goalward.git.repo import Repo
from goalward.policy.events import Noted
from goalward.store.goals import Goal


def raw(p, *args, data):
    done = subprocess.run(["goalward", "hook", *args], input=data, cwd=p.home, env=p.env, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout) if done.stdout else None


def hook(p, event, session="a", host="claude", **more):
    given = {"session_id": session, "cwd": str(p.repo), "transcript_path": None}
    if host == "cursor":
        given = {"conversation_id": session, "workspace_roots": [str(p.repo)], "status": "completed", "loop_count": 0}
    return raw(p, host, event, data=("\ufeff" * (host == "cursor") + json.dumps(given | more)).encode())


def held_for(p, session="a", **more):
    reply = hook(p, "stop", session, **more)
    return reply and reply["reason"].split("\nGoal ")[1].split(":")[0]


def open_goal(p, name="g", approve=True, **tasks):
    p.plan(["true"], **(tasks or {"T1": makes("T1")}))
    new = ("plan", "new", "-g", name, "--from", str(p.plan_file), "--review", "off", "--agent", "first")
    assert p.cli(*new).returncode == 0 and (not approve or p.cli("plan", "approve").returncode == 0)


def own(p, **tasks):
    open_goal(p, **tasks)
    hook(p, "prompt", prompt="/goalward resume")


def land(p, task):
    Path(p.json("task", "take", task)["workspace"], f"{task}.txt").touch()
    assert p.cli("task", "submit", task).returncode == 0


@pytest.mark.sample(2)
@pytest.mark.parametrize("host", ["claude", "codex", "cursor", "gemini", "opencode"])
def test_only_the_owner_is_sent_back_and_only_until_the_goal_is_done(p, host):
    open_goal(p)
    assert hook(p, "stop", host=host) is None
    assert hook(p, "prompt", host=host, prompt="/goalward finish it") is None
    hook(p, "prompt", "b", host, prompt="what does /goalward do?")
    hook(p, "prompt", "c", host, prompt="/goalward-other go")
    reply = hook(p, "stop", host=host)
    assert set(reply) == ({"followup_message"} if host == "cursor" else {"decision", "reason"})
    assert "Next: goalward run --detach -g g" in str(reply)
    assert hook(p, "stop", "b", host) is hook(p, "stop", "c", host) is None
    land(p, "T1")
    assert hook(p, "stop", host=host) is None


def test_sessions_own_the_goals_that_were_made_after_they_asked(p):
    for session, goal in (("a", "one"), ("b", "two")):
        hook(p, "prompt", session, prompt=f"$goalward make {goal}")
        open_goal(p, goal)
    assert (held_for(p, "a"), held_for(p, "b")) == ("one", "two")
    hook(p, "prompt", "c", prompt="/goalward resume -g one")
    assert (held_for(p, "a"), held_for(p, "b"), held_for(p, "c")) == (None, "two", "one")
    open_goal(p, "three")
    assert (held_for(p, "a"), held_for(p, "b"), held_for(p, "c")) == (None, "two", "one")


def test_two_sessions_that_ask_at_once_each_own_the_goal_that_they_made(p):
    for session in "ab":
        hook(p, "prompt", session, prompt="/goalward make something")
    for session, goal in (("a", "one"), ("b", "two")):
        open_goal(p, goal)
        hook(p, "tool", session, tool_name="Bash", tool_input={"command": "goalward plan new something"})
    assert (held_for(p, "a"), held_for(p, "b")) == ("one", "two")


def test_a_claim_in_an_empty_folder_holds_once_it_is_a_repository(p):
    p.repo = p.root / "empty"
    p.repo.mkdir()
    hook(p, "prompt", prompt="/goalward start something")
    p.plan(["true"], T1=makes("T1"))
    p.cli("plan", "new", "-g", "g", "--from", str(p.plan_file), "--agent", "host")
    p.cli("plan", "approve")
    assert held_for(p) == "g" and p.git("status", "--porcelain") == ""


def test_the_goal_is_found_from_a_subfolder_a_worktree_and_a_workspace(p):
    own(p)
    p.write({"deep/file": ""})
    p.git("worktree", "add", "-q", str(p.root / "tree"))
    assert held_for(p, cwd=str(p.repo / "deep")) == held_for(p, cwd=str(p.root / "tree")) == "g"
    workspace = p.json("task", "take", "T1")["workspace"]
    p.env["CLAUDE_PROJECT_DIR"] = str(p.repo)
    assert "goalward task submit T1" in hook(p, "stop", cwd=workspace)["reason"]


def test_it_lets_go_after_three_stops_without_progress_and_holds_again_after_some(p):
    own(p, T1=makes("T1"), T2=makes("T2"))
    assert [held_for(p) for _ in range(5)] == ["g", "g", "g", None, None]
    land(p, "T1")
    assert held_for(p) == "g"


def test_it_lets_go_at_the_round_limit_until_the_user_asks_again(p):
    p.configure(limits="rounds = 2")
    own(p, T1=makes("T1"), T2=makes("T2"))
    assert held_for(p) == held_for(p) == "g"
    land(p, "T1")
    assert held_for(p) is None
    hook(p, "prompt", prompt="/goalward")
    assert held_for(p) == "g"


@pytest.mark.parametrize("command", ["pause", "stop", "clear"])
def test_it_lets_go_of_a_goal_that_the_user_halted(p, command):
    own(p)
    assert held_for(p) == "g" and p.cli(command).returncode == 0 and held_for(p) is None


def test_it_lets_go_while_a_person_has_to_approve_or_answer(p):
    own(p, approve=False, T1={"check": "false", "does": """echo '{"blocked": "Which colour?"}'"""})
    assert held_for(p) is None
    assert p.cli("run", "--yes").returncode == 3 and held_for(p) is None
    assert "Next, if the user says so: goalward answer T1" in str(hook(p, "start"))


def test_a_running_goal_holds_its_owner_only_for_what_is_left_to_it(p):
    p.plan(["true"], T1=makes("T1", 100), T2=makes("T2") | {"mode": "direct"})
    p.start()
    wait_for(p.calls)
    hook(p, "prompt", prompt="/goalward status")
    assert "goalward task take T2" in hook(p, "stop")["reason"]
    land(p, "T2")
    assert held_for(p) is None


@pytest.mark.parametrize(
    "line",
    [
        {"message": {"content": [{"type": "text", "text": "[Request interrupted by user]"}]}},
        {"type": "event_msg", "payload": {"type": "turn_aborted", "reason": "interrupted"}},
    ],
    ids=["claude", "codex"],
)
def test_an_interruption_lets_go_until_the_user_asks_again(p, line):
    open_goal(p)
    transcript = p.root / "transcript.jsonl"
    path = {"transcript_path": str(transcript)}
    hook(p, "prompt", prompt="/goalward", **path)
    transcript.write_text(quoted := json.dumps({"output": json.dumps(line)}) + "\n")
    assert held_for(p, **path) == "g"
    transcript.write_text(quoted + json.dumps(line) + "\n")
    hook(p, "prompt", prompt="wait, what is this?", **path)
    assert held_for(p, **path) is None
    hook(p, "prompt", prompt="/goalward resume", **path)
    assert held_for(p, **path) == "g"


def test_cursor_goes_on_only_after_a_completed_turn_and_is_answered_once(p):
    open_goal(p)
    hook(p, "beforeSubmitPrompt", host="cursor", prompt="/goalward")
    assert hook(p, "stop", host="cursor", status="error") is None
    assert hook(p, "stop", conversation_id="a") is None  # Cursor also runs Claude Code's hooks
    assert hook(p, "stop", host="cursor")
    assert hook(p, "stop", host="cursor", status="aborted") is hook(p, "stop", host="cursor") is None


def test_the_card_is_given_at_the_start_and_once_after_compaction(p):
    assert hook(p, "session-start") is None
    own(p)
    card = hook(p, "SessionStart")["hookSpecificOutput"]["additionalContext"]
    assert card == p.cli("status", "--card").stdout.strip() and "Scratch goal" in card
    assert "Leave it alone" in hook(p, "session_start", "b", "cursor")["additional_context"]
    assert hook(p, "preCompact", host="cursor") is None
    assert [hook(p, "postToolUse", host="cursor") for _ in "12"] == [{"additional_context": card}, None]
    assert hook(p, "start", "c", "gemini") is None
    assert card in hook(p, "BeforeAgent", "c", "gemini", prompt="hello")["hookSpecificOutput"]["additionalContext"]
    assert (held_for(p, "c"), held_for(p, "a")) == (None, "g")


def test_the_owners_tools_are_recorded_without_secrets_or_contents(p):
    own(p)
    p.env["API_TOKEN"] = "s3cr3t-value-0123456789"
    assert hook(p, "tool", tool_name="Bash", tool_input={"command": "login s3cr3t-value-0123456789"}) is None
    hook(p, "PostToolUse", tool_name="Write", tool_input={"file_path": "a.py", "content": "private"})
    hook(p, "tool", tool_name="apply_patch", tool_input={"command": "*** Add File: b.py\n+private"})
    p.write({".env": "DB_PASSWORD=an0ther-s3cret-value\n", ".envs/notes": ""})
    hook(p, "tool", tool_name="Bash", tool_input={"command": "login an0ther-s3cret-value ghp_" + "aB3dE6gH9" * 4})
    hook(p, "subagent-stop", agent_type="goalward-builder")
    hook(p, "tool", "b", tool_name="Other")
    events = [event for *_, event in Goal(Repo.find(p.repo), "g").journal.read()]
    texts = [event.text for event in events if isinstance(event, Noted)]
    assert texts[1].startswith("Bash login") and "s3cr3t" not in texts[1]
    assert "s3cret" not in (second := texts.pop(4)) and "aB3dE6gH9" not in second
    assert texts[2:] == ["Write a.py", "apply_patch b.py", "goalward-builder"]


def test_hooks_are_silent_without_a_goal_inside_jobs_and_on_garbled_input(p):
    assert hook(p, "stop") is hook(p, "prompt", prompt="hello") is None and not (p.repo / ".git/goalward").exists()
    own(p)
    whole = json.dumps({"session_id": "a", "cwd": str(p.repo), "last_assistant_message": "cut \ud83d"}).encode()
    for data in (b"", b"\xff\x00", b"[]", b"null", whole[:-9], b"[" * 99999, b'{"session_id": 1, "cwd": []}'):
        assert raw(p, "claude", "stop", data=data) is None
    assert raw(p, "claude", "unheard-of", data=whole) is raw(p, "other", "stop", data=whole) is None
    assert raw(p, "claude", "stop", data=whole)
    p.env["GOALWARD_JOB"] = "1"
    assert raw(p, "claude", "stop", data=whole) is None


def test_cursor_may_name_its_session_by_either_of_its_two_fields(p):
    open_goal(p)
    hook(p, "prompt", host="cursor", prompt="/goalward", conversation_id=None, session_id="a")
    assert hook(p, "stop", "a", "cursor") and not hook(p, "stop", "b", "cursor")


def test_a_session_in_a_fresh_clone_is_told_of_the_goal_that_was_handed_over(p):
    open_goal(p)
    p.cli("cloud")
    p.git("clone", "-q", "-b", "goalward-cloud/g", ".", str(p.root / "clone"))
    p.repo = p.root / "clone"
    assert "goalward cloud --continue" in hook(p, "start")["hookSpecificOutput"]["additionalContext"]
    assert "goalward cloud --continue" in str(hook(p, "prompt", host="gemini", prompt="/goalward resume"))
    assert hook(p, "tool") is hook(p, "stop") is None


def test_the_stop_hook_of_a_goal_under_way_loads_no_language(p):
    own(p)
    given = json.dumps({"session_id": "a", "cwd": str(p.repo)})
    env = p.env | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(["goalward", "hook", "claude", "stop"], input=given, env=env, capture_output=True, text=True)
    assert json.loads(done.stdout)["reason"] and "goalward.policy.verdict" in done.stderr
    assert "goalward.languages" not in done.stderr
