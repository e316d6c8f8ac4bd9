"""`run --all`: several goals in one process, under one set of limits."""

import json
import signal

import pytest
from planners import replies, task
from project import PYTEST, alive, makes, wait_for

from goalward.git.repo import Repo
from goalward.policy import events as on
from goalward.policy.records import Call, Choice, Usage
from goalward.store.goals import Goal

ALL = ("run", "--all", "--agent", "first", "--review", "off")
ALONE = 'mkdir "$dir/busy" && sleep 0.2 && rmdir "$dir/busy" && echo x > "$task.txt"'
HELD = 'while [ ! -e "$dir/go" ]; do sleep 0.05; done; echo x > "$task.txt"'


def goal(p, name, does="", approve=True, **fields):
    """A goal of one task, which has its name in capitals."""
    task = name.upper()
    p.plan(
        [fields.get("check", f"test -f {task}.txt")], **{task: makes(task) | fields | ({"does": does} if does else {})}
    )
    assert p.cli("plan", "new", "--from", str(p.plan_file), "-g", name).returncode == 0
    if approve:
        Goal(Repo.find(p.repo), name).record(on.Approved())


def states(listing):
    return {row["goal"]: row["state"] for row in listing["goals"]}


def test_goals_share_the_builders_and_none_holds_up_another(p):
    p.configure(limits="attempts = 1")
    goal(p, "asks", """echo '{"blocked": "Which colour?"}'""")
    goal(p, "fails", "echo x > other.txt")
    for name in ("one", "two", "damaged"):
        goal(p, name, ALONE)
    goal(p, "draft", approve=False)
    for file in (p.repo / ".git/goalward/damaged").glob("journal.db*"):
        file.write_bytes(b"not a database" * 100)

    run = p.cli(*ALL, "-j", "1", "--yes", "--json")
    ended = json.loads(run.stdout)
    assert run.returncode == 3 and "one: ONE" in run.stderr
    assert states(ended) == {"asks": "waiting", "fails": "stopped", "one": "done", "two": "done", "draft": "waiting"}
    assert ended["needs_you"] == ["damaged", "asks", "fails", "draft"]
    assert sorted(call.task for call in p.calls()) == ["ASKS", "FAILS", "ONE", "TWO"]
    shown = p.cli("status", "--all").stdout
    for command in ('answer ASKS "..." -g asks', "task retry FAILS -g fails", "merge -g two", "clear -g damaged"):
        assert f"goalward {command}" in shown


def test_a_killed_night_goes_on_with_its_jobs_and_its_flags(p):
    for name in "ab":  # either may get the builder first
        goal(p, name, f'mkdir "$dir/busy" && {{ {HELD}; }} && rmdir "$dir/busy"')
    run = p.start(*ALL, "-j", "1")
    wait_for(p.calls)
    assert p.cli(*ALL).returncode == 2
    p.crash(run)
    assert "under the same limits: goalward run --all" in p.cli("status", "--all").stdout
    again = p.start("run")
    wait_for(lambda: set(states(p.json("status", "--all")).values()) == {"running"})
    (p.script / "go").touch()
    assert again.wait(120) == 0
    assert len(p.calls()) == 2 and not list(p.repo.glob(".git/goalward/.nights/*"))


def test_a_goal_that_waits_for_its_turn_says_so_and_takes_a_change(p):
    p.on("build", HELD)
    for name in "abc":
        goal(p, name, HELD)
    run = p.start(*ALL, "-j", "1")
    wait_for(lambda: "1 running, 2 waiting for their turn" in p.cli("status", "--all").stdout and p.calls())
    replies(p, [task("D")])
    assert p.cli("revise", "Write D too", "--yes").returncode == 2  # it does not guess which goal is meant
    assert p.cli("revise", "-g", "c", "Write D too", "--yes").returncode == 0 and len(p.calls()) == 1
    (p.script / "go").touch()
    assert run.wait(120) == 0 and sorted(call.task for call in p.calls()) == list("ABCD")


@pytest.mark.sample(1)
@pytest.mark.parametrize(("ending", "status"), [("stop", 1), ("interrupt", 130)])
def test_a_night_is_ended_as_one_run(p, ending, status):
    for name in "abc":
        goal(p, name, HELD)
    run = p.start(*ALL, "-j", "1")
    wait_for(p.calls)
    if ending == "stop":
        assert p.json("stop")["goals"] == ["a", "b", "c"]
    else:
        run.send_signal(signal.SIGINT)
    assert run.wait(120) == status
    assert not any(alive(call.pid) for call in p.calls())
    assert set(states(p.json("status", "--all")).values()) == {"stopped"}


@pytest.mark.soak
def test_the_cost_limit_is_for_all_goals_from_when_they_joined(p):
    for name in "ab":
        goal(p, name, HELD)
    spend(p, "a", 100)
    run = p.start(*ALL, "-j", "1", "--cost", "5")
    wait_for(p.calls)
    spend(p, "a", 5)
    (p.script / "go").touch()
    assert run.wait(120) == 1
    assert p.cli("run").returncode == 1 and len(p.calls()) == 1
    assert p.cli("run", "--cost", "6").returncode == 0


def spend(p, name, dollars):
    """Record a call that cost this much, since scripted agents report no use."""
    call = Call(f"paid-{dollars}", "plan", "errand", Choice("first"), "", "")
    Goal(Repo.find(p.repo), name).tell(on.CallStarted(call), on.CallEnded(call.id, Usage(cost=dollars)))


@pytest.mark.soak
def test_the_time_limit_is_for_all_goals_and_counts_across_resumes(p):
    for name in "abc":
        goal(p, name, HELD)
    assert p.cli(*ALL, "-j", "1", "--time", "1s").returncode == 1
    calls = len(p.calls())
    again = p.json("run", "--all")
    assert {row["next"] for row in again["goals"]} == {"goalward run --all --time DURATION"}
    assert len(p.calls()) == calls
    (p.script / "go").touch()
    assert p.cli("run", "--all", "--time", "1h").returncode == 0


def test_the_morning_names_the_order_and_the_conflicts(p):
    p.commit({"shared.txt": "old\n", "yours.txt": "old\n"})
    for name, file in {"left": "shared.txt", "right": "shared.txt", "stale": "yours.txt", "free": "free.txt"}.items():
        goal(p, name, f"echo {name} > {file}", files=file, check=f"grep -q {name} {file}")
    assert p.cli(*ALL).returncode == 0
    p.commit({"yours.txt": "new\n"})
    assert p.json("status", "--all")["merge_order"] == [
        {"goal": "free", "conflicts": [], "conflicts_with_goals": {}},
        {"goal": "left", "conflicts": [], "conflicts_with_goals": {"right": ["shared.txt"]}},
        {"goal": "right", "conflicts": [], "conflicts_with_goals": {"left": ["shared.txt"]}},
        {"goal": "stale", "conflicts": ["yours.txt"], "conflicts_with_goals": {}},
    ]
    assert p.cli("merge", "-g", "left").returncode == 0
    shown = p.cli("status", "--all").stdout
    assert "It conflicts with your branch in shared.txt." in shown and "merge -g left" not in shown


@pytest.mark.soak
def test_a_detached_night_merges_what_is_done_and_waits_for_answers(p):
    goal(p, "a")
    goal(p, "b")
    p.on("build.A.1", """echo '{"blocked": "Which colour?"}'""")
    try:
        assert p.cli(*ALL, "--detach", "--merge").returncode == 0
        wait_for((p.repo / "B.txt").exists)
        assert p.cli("answer", "A", "Red.", "-g", "a").returncode == 0
        wait_for((p.repo / "A.txt").exists)
        wait_for(lambda: not list(p.repo.glob(".git/goalward/.nights/*")))
    finally:
        p.cli("stop", "--all")


@pytest.mark.soak
def test_a_night_outlives_its_terminal_until_the_user_is_back(p):
    for name in "ab":
        goal(p, name, HELD)
    run = p.start(*ALL, "-j", "1")
    wait_for(p.calls)
    run.send_signal(signal.SIGHUP)
    run.wait(60)
    wait_for(lambda: set(states(p.json("status", "--all")).values()) == {"running"})
    back = p.start("run", "--all")
    wait_for(lambda: not list(p.repo.glob(".git/goalward/.nights/*/hung-up.pid")))
    (p.script / "go").touch()
    assert back.wait(120) == 0 and len(p.calls()) == 2


@pytest.mark.soak
def test_a_goal_that_runs_by_itself_is_left_to_that_run(p):
    goal(p, "a", HELD)
    goal(p, "b")
    own = p.start("run", "-g", "a", "--agent", "first", "--review", "off")
    wait_for(p.calls)
    run = p.cli(*ALL)
    assert run.returncode == 1 and "The goal a is already running" in run.stdout and "b is done" in run.stdout
    (p.script / "go").touch()
    assert own.wait(120) == 0


@pytest.mark.soak
def test_a_rate_limit_is_met_once(p):
    for name in "abc":
        goal(p, name, '[ "$name" = first ] && exit 75; echo x > "$task.txt"')
    assert p.cli(*ALL, "--agent", "second", "-j", "1").returncode == 0
    assert [call.agent for call in p.calls()] == ["first", "second", "second", "second"]


@pytest.mark.soak
def test_a_slow_suite_runs_at_the_start_only_for_the_first_goals(p):
    p.commit({"test_slow.py": "import time\n\n\ndef test_slow():\n    time.sleep(4.2)\n"})
    for name in "abc":
        p.plan([PYTEST], A=makes("A"))
        assert p.cli("plan", "new", "--from", str(p.plan_file), "-g", name).returncode == 0
        assert p.cli("plan", "approve", "-g", name).returncode == 0
    assert p.cli(*ALL, "-j", "1").returncode == 0
    (result,) = Goal(Repo.find(p.repo), "c").state.checks.baseline.results.values()
    assert result.outcome.is_borrowed


@pytest.mark.soak
def test_thirty_goals_use_few_workspaces(p):
    for number in range(30):
        goal(p, f"g{number}")
    assert p.cli(*ALL, "-j", "3", timeout=900).returncode == 0
    assert len(p.calls()) == 30
    assert len(p.json("status", "--all")["merge_order"]) == 30
    assert len(list(p.home.glob("goalward-workspaces/*/agent-*"))) <= 5
