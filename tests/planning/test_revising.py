"""`goalward revise`, at each stage of a goal."""

import json

import pytest
from planners import draft, replies, task
from project import PYTEST, makes, wait_for
from terminal import Terminal

MORE = "Write B as well"
HOLD = 'while [ ! -f "$dir/go" ]; do sleep 0.05; done'


def finished(p, review="off"):
    p.plan(["grep -qx A A.txt"], A=makes("A"))
    assert p.run(review=review) == 0


def test_a_finished_goal_takes_a_change_once_and_everyone_hears_of_it(p):
    p.configure(limits="rounds = 1")
    finished(p, review="standard")
    refused = p.cli("run", "-g", "g", MORE)
    assert refused.returncode == 2 and 'goalward revise -g g "..."' in refused.stderr
    replies(p, [task("B")])

    asked = p.cli("revise", MORE)
    assert asked.returncode == 3 and "test -f B.txt" in asked.stdout and "test -f A.txt" not in asked.stdout
    assert p.json("done")["done"] is False and p.cli("merge").returncode == 1
    assert p.cli("revise", MORE, "--yes").returncode == 0
    assert p.cli("revise", MORE, "--yes").returncode == 0

    (planner,) = p.calls("plan")
    assert all(said in planner.prompt for said in (MORE, "grep -qx A A.txt", "A [landed]"))
    assert MORE in p.calls("build", "B")[0].prompt and MORE in p.calls("review")[-1].prompt
    assert p.landed() == ["A", "B"]


def test_yes_drops_only_a_criterion_that_the_user_names(p):
    finished(p)
    plan = (p.repo / ".goalward/g.md").read_text()
    reply = {"tasks": [task("B", files=["A.txt"], check="grep -qx B A.txt")], "drop": ["AC-1"]}
    replies(p, reply, reply)
    p.on("build.B", "echo B > A.txt")

    asked = p.cli("revise", "Put B in the file", "--yes")
    assert asked.returncode == 3 and "DROPPED" in asked.stdout and "grep -qx A A.txt" in asked.stdout
    assert p.cli("run", "--yes").returncode == 3
    assert p.json("revise", "--cancel")["state"] == "done"
    assert (p.repo / ".goalward/g.md").read_text() == plan

    p.configure('checks = ["grep -qx A A.txt"]')  # as after a merge, and it must not bring the criterion back
    assert p.cli("revise", "Put B in the file, and forget AC-1.", "--yes").returncode == 0
    assert p.show("A.txt") == "B\n" and "forget AC-1" in p.calls("judge")[-1].prompt


def test_a_running_goal_drops_what_is_needless_and_outlives_the_command(p):
    p.plan(["test -f A.txt"], A=makes("A") | {"does": f"{HOLD}; echo A > A.txt"}, C=makes("C", after="A"))
    replies(p, {"tasks": [task("B")], "drop": ["C"]})
    running = p.start()
    wait_for(lambda: p.calls("build", "A"))
    asked = p.cli("revise", "Write B, and not C", "--yes")
    assert asked.returncode == 0 and "Tasks that are dropped\n  C" in asked.stdout
    (p.script / "go").touch()
    assert running.wait() == 0
    assert sorted(p.landed()) == ["A", "B"] and len(p.calls("build")) == 2


@pytest.mark.sample(3)
@pytest.mark.parametrize("how", ["merge", "squash", "squash and edit"])
def test_a_merged_goal_goes_on_from_the_users_branch(p, how):
    finished(p)
    if how == "merge":
        assert p.cli("merge").returncode == 0
    else:
        p.git("merge", "--squash", "goalward/g")
        p.git("commit", "-qm", "Squashed")
    p.commit({"mine.txt": "mine\n", "A.txt": "A\nmine\n" if "edit" in how else "A\n"})
    mine = p.git("rev-parse", "HEAD")
    replies(p, [task("B")])
    p.on("plan.-.1", 'test -f mine.txt && cat "$dir/plan.-.1.json"')
    p.on("build.B", "cp mine.txt B.txt")

    assert p.cli("revise", MORE, "--yes").returncode == 0
    assert p.cli("report").returncode == 0 and p.cli("merge").returncode == 0
    assert p.git("rev-parse", "HEAD^") == mine and (p.repo / "B.txt").read_text() == "mine\n"
    assert len(p.calls("build", "A")) == 1


def test_a_test_that_the_goal_wrote_is_rewritten_at_the_first_attempt(p):
    writes = "echo 'X = {0}' > a.py; printf 'import a\\ndef test_x():\\n    assert a.X == {0}\\n' > test_a.py"
    p.plan([PYTEST], A={"files": "a.py, test_a.py", "does": writes.format(1)})
    assert p.run() == 0
    replies(p, [task("B", files=["a.py", "test_a.py"], check="grep -q 2 a.py")])
    p.on("build.B", writes.format(2))
    asked = p.cli("revise", "Make it two", "--yes")
    assert asked.returncode == 0 and "rewrites protected files: test_a.py" in asked.stdout
    assert len(p.calls("build", "B")) == 1


@pytest.mark.soak
def test_a_crash_while_the_change_is_planned_loses_and_repeats_nothing(p):
    finished(p)
    replies(p, [task("B")])
    p.on("plan.-.1", f'{HOLD}; cat "$dir/plan.-.1.json"')
    revising = p.start("revise", MORE, "--yes")
    wait_for(lambda: p.calls("plan"))
    p.crash(revising)
    assert "not planned yet" in p.cli("status").stdout
    (p.script / "go").touch()
    assert p.resume() == 0
    assert p.landed() == ["A", "B"] and len(p.calls("plan")) == 1


@pytest.mark.soak
def test_a_planner_that_plans_nothing_leaves_the_goal_undone(p):
    finished(p)
    asked = p.cli("revise", MORE, "--yes")
    assert asked.returncode == 1 and "it changes nothing" in asked.stdout
    assert p.json("revise", "--cancel")["state"] == "done"
    assert [p.cli("revise", *words).returncode for words in ([], [" "], ["--cancel"])] == [2, 2, 2]


@pytest.mark.soak
def test_a_draft_is_revised_before_its_first_approval(p):
    replies(p, [task("A")], [task("B")], [task("C")])
    assert draft(p).returncode == 0
    assert p.cli("revise", MORE).returncode == 3
    assert p.json("revise", "--cancel")["state"] == "waiting"
    assert p.cli("revise", "Write C as well", "--yes").returncode == 0
    assert sorted(p.landed()) == ["A", "C"]


@pytest.mark.soak
@pytest.mark.needs("tmux")
def test_the_user_declines_a_change_and_approves_another(p):
    finished(p)
    replies(p, [task("B")], [task("C")])
    for answer in ("no", "yes"):
        with Terminal(["goalward", "revise", MORE], p.repo, p.env, rows=80) as terminal:
            terminal.shows("Make this change?")
            terminal.type(answer)
            print(terminal.shows("[exit 0]"))
    assert p.landed() == ["A", "C"]


@pytest.mark.soak
def test_a_change_to_a_running_goal_waits_for_approval_and_holds_back_what_it_drops(p):
    p.plan(["test -f A.txt"], A=makes("A") | {"does": f"{HOLD}; echo A > A.txt"}, C=makes("C", after="A"))
    replies(p, {"tasks": [task("B")], "drop": ["C"]})
    running = p.start()
    wait_for(lambda: p.calls("build", "A"))
    assert p.cli("revise", "Write B, and not C").returncode == 3
    (p.script / "go").touch()
    assert running.wait() == 3 and p.landed() == ["A"]
    assert p.cli("revise", "--cancel").returncode == 0 and p.resume() == 0
    assert p.landed() == ["A", "C"]


@pytest.mark.soak
def test_a_host_plans_the_change(p):
    finished(p)
    assert p.cli("revise", MORE, "--agent", "host").returncode == 3
    taken = p.json("task", "take")
    assert p.cli("plan", "approve").returncode == 2
    assert p.cli("task", "submit", taken["id"], "--reply", json.dumps({"tasks": [task("B")]})).returncode == 0
    assert MORE in taken["prompt"] and "Write B" in p.cli("plan", "approve").stdout
    assert p.states() == {"A": "landed", "B": "pending"}


@pytest.mark.soak
@pytest.mark.needs("gh")
def test_an_open_pull_request_gets_the_change_only_when_asked(p, github):
    finished(p)
    url = p.json("pr")["url"]
    pushed = p.git("ls-remote", "origin", "goalward/g")
    replies(p, [task("B")])
    asked = p.cli("revise", MORE, "--yes")
    assert asked.returncode == 0 and p.git("ls-remote", "origin", "goalward/g") == pushed
    assert p.json("pr")["url"] == url
    assert p.git("rev-parse", "goalward/g").strip() in p.git("ls-remote", "origin", "goalward/g")


@pytest.mark.soak
def test_a_merge_that_was_only_fetched_is_gone_on_from(p):
    finished(p)
    squashed = p.git("commit-tree", "goalward/g^{tree}", "-p", "main", "-m", "Squashed").strip()
    p.git("update-ref", "refs/remotes/origin/main", squashed)
    p.git("branch", "-D", "goalward/g")
    replies(p, [task("B")])
    assert p.cli("revise", MORE, "--yes").returncode == 0 and p.cli("merge").returncode == 0
    assert p.git("rev-parse", "main^").strip() == squashed
