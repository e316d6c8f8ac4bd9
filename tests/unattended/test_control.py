"""Pausing, stopping, steering and changing a goal while it runs."""

import os
import signal

import pytest
from interference import HALF_DONE, held, processes_of, reached, release
from project import alive, makes, wait_for

ASKS = """echo '{"blocked": "Which colour?"}'"""


def test_pause_lets_the_running_task_land_and_starts_no_other(p):
    p.plan(["true"], A=makes("A") | held("A"), B=makes("B", after="A"))
    run = p.start()
    reached(p, "A")
    assert p.cli("pause").returncode == 0
    release(p, "A")
    assert run.wait(60) == 3
    assert p.json("status")["state"] == "paused" and p.states() == {"A": "landed", "B": "pending"}
    assert p.resume() == 0


@pytest.mark.parametrize(("how", "status"), [("stop", 1), ("ctrl-c", 130), ("crash and stop", -9)])
def test_stopping_ends_every_process_keeps_the_work_and_costs_no_attempt(p, how, status):
    p.configure(limits="attempts = 1")
    p.plan(["true"], A=makes("A") | {"does": "mv half.txt A.txt"})
    p.on("build.A.1", f"(setsid sleep 120 &); trap '' TERM INT; {HALF_DONE}")
    run = p.start()
    reached(p, "half")
    if how == "ctrl-c":
        os.killpg(run.pid, signal.SIGINT)
    else:
        if how != "stop":
            p.crash(run)
        assert p.cli("stop").returncode == 0 and not alive(p.calls()[0].pid)
    assert run.wait(60) == status
    wait_for(lambda: not processes_of(p), 10)
    assert p.json("status")["state"] == "stopped"
    assert p.resume() == 0 and p.show("A.txt") == "half\n"


@pytest.mark.parametrize("job", ["check", "setup"])
@pytest.mark.parametrize("crashed", [False, True])
def test_stop_ends_checks_and_set_ups_too(p, job, crashed):
    slow = f"test -e {p.script}/go-job || {{ echo > {p.script}/at-job; sleep 120; }}"
    p.configure(f'setup = "{slow}"' if job == "setup" else "")
    p.plan([slow if job == "check" else "true"], A=makes("A"))
    run = p.start()
    reached(p, "job")
    if crashed:
        p.crash(run)
    assert p.cli("stop", timeout=60).returncode == 0
    wait_for(lambda: not processes_of(p), 10)
    release(p, "job")
    assert p.resume() == 0


def test_a_second_run_of_a_goal_is_refused_and_another_goal_runs_beside_it(p):
    p.plan(["true"], A=makes("A") | held("A"))
    run = p.start()
    reached(p, "A")
    refused = p.cli("run")
    assert refused.returncode == 2 and "already running" in refused.stderr
    assert p.run() == 2 and p.json("status")["state"] == "running"
    p.plan(["true"], B=makes("B"))
    assert p.cli(*["h" if word == "g" else word for word in p.run_args()]).returncode == 0
    assert p.cli("clear", "-g", "h").returncode == 0
    release(p, "A")
    assert run.wait(60) == 0 and p.landed() == ["A"]
    assert p.git("diff", "--name-only", "main", "goalward/h") == "B.txt\n"


def test_a_detached_run_waits_for_the_answer_while_the_rest_goes_on(p):
    p.plan(["true"], A=makes("A"), B=makes("B"), C=makes("C", after="A"))
    p.on("build.A.1", f"echo kept > early.txt; {ASKS}")
    assert p.start(*p.run_args(), "--detach").wait(60) == 0
    wait_for(lambda: p.json("status")["state"] == "waiting")
    assert p.states() == {"A": "blocked", "B": "landed", "C": "pending"} and p.resume() == 2
    assert p.cli("answer", "B", "Red").returncode == 2
    assert p.cli("answer", "a", "Ultramarine").returncode == 0
    wait_for(lambda: not processes_of(p))
    status = p.json("status")
    assert status["state"] == "done" and status["tasks"][0]["attempts"] == 1
    assert "Ultramarine" in p.calls(task="A")[1].prompt and p.show("early.txt") == "kept\n"


def test_a_detached_run_that_is_paused_can_be_resumed(p):
    p.plan(["true"], A=makes("A"))
    p.on("build.A.1", ASKS)
    assert p.start(*p.run_args(), "--detach").wait(60) == 0
    wait_for(lambda: p.json("status")["state"] == "waiting")
    assert p.cli("pause").returncode == 0
    wait_for(lambda: not processes_of(p))
    assert p.cli("answer", "A", "Blue").returncode == 0 and p.resume() == 0


def test_steering_restarts_the_builder_from_its_work_at_no_cost(p):
    p.configure(limits="attempts = 1")
    p.plan(["true"], A=makes("A") | {"does": "mv half.txt A.txt"}, B=makes("B", after="A"))
    p.on("build.A.1", HALF_DONE)
    run = p.start()
    reached(p, "half")
    assert p.cli("steer", "B", "Mind the gap").returncode == p.cli("steer", "A", "Use tabs").returncode == 0
    assert run.wait(60) == 0 and p.show("A.txt") == "half\n"
    assert "Use tabs" in p.calls(task="A")[1].prompt and "Mind the gap" in p.calls(task="B")[0].prompt
    assert [p.cli("steer", *words).returncode for words in (("A", "Too late"), ("Z", "Who?"))] == [2, 2]


def test_cancelling_a_running_task_ends_its_builder(p):
    p.plan(["true"], A=makes("A") | held("A"), B=makes("B"))
    run = p.start()
    reached(p, "A")
    assert p.cli("task", "cancel", "A").returncode == 0
    assert run.wait(60) == 0 and p.states() == {"A": "cancelled", "B": "landed"}


def test_a_task_that_is_added_during_the_run_is_built_at_once(p):
    p.plan(["true"], A=makes("A") | held("A"))
    p.on("build", "echo new > new.txt")
    run = p.start()
    reached(p, "A")
    assert p.cli("plan", "add", "Write new.txt").returncode == 0
    wait_for(p.landed)
    release(p, "A")
    assert run.wait(60) == 0 and p.show("new.txt") == "new\n"


def test_an_edit_of_the_plan_takes_effect_when_it_is_approved(p):
    p.plan(["true"], A=makes("A") | held("A"), B=makes("B", after="A"), C=makes("C", after="A"))
    p.on("build.D", "echo D > D.txt")
    run = p.start()
    reached(p, "A")
    file = p.repo / ".goalward/g.md"
    file.write_text(file.read_text().replace("Carry out B.", "Do it in green.").split("### C")[0] + "### D: Do D\n")
    assert list(p.states()) == ["A", "B", "C"]
    assert p.cli("plan", "approve").returncode == 0
    release(p, "A")
    assert run.wait(60) == 0 and sorted(p.landed()) == ["A", "B", "D"]
    assert "Do it in green." in p.calls(task="B")[0].prompt and len(p.calls(task="A")) == 1


def test_clear_ends_the_run_frees_the_disk_and_keeps_the_branch(p):
    p.plan(["true"], A=makes("A"), B=makes("B") | held("B"))
    run = p.start()
    reached(p, "B")
    wait_for(p.landed)
    assert p.cli("clear").returncode == 0 and run.wait(60) == 1
    wait_for(lambda: not processes_of(p), 10)
    assert p.landed() == ["A"] and not p.git("for-each-ref", "refs/goalward")
    assert not [*p.home.glob("goalward-workspaces/*"), *p.repo.glob(".git/goalward/g"), *p.repo.glob(".*/g.md")]
    assert p.resume() == p.cli("clear").returncode == 2


@pytest.mark.parametrize("command", ["done", "merge"])
def test_stop_ends_the_checks_of_other_commands_every_time(p, command):
    at = p.script / "at-check"
    p.plan([f"test ! -e slow || test -e {p.script}/go-check || {{ echo > {at}; sleep 120; }}"], A=makes("A"))
    assert p.run() == 0
    p.git("switch", "-q", "goalward/g" if command == "done" else "main")
    p.commit({"slow": ""})
    p.git("switch", "-q", "main")
    for _ in range(2):
        process = p.start(command)
        reached(p, "check")
        assert p.cli("stop").returncode == 0 and process.wait(60) == 1
        wait_for(lambda: not processes_of(p), 10)
        at.unlink()
    release(p, "check")
    assert p.cli(command).returncode == 0


def test_stop_ends_the_builder_of_a_merge_and_keeps_its_work(p):
    p.plan(["true"], A=makes("A"))
    assert p.run() == 0
    p.commit({"A.txt": "mine\n"})
    p.on("build", f"echo both > A.txt; {HALF_DONE}")
    merge = p.start("merge")
    reached(p, "half")
    assert p.cli("stop").returncode == 0 and merge.wait(60) == 1
    p.on("build", "rm half.txt")
    assert p.cli("merge").returncode == 0 and (p.repo / "A.txt").read_text() == "both\n"
