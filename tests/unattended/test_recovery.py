"""Any process may die at any instant, and `goalward run` goes on."""

import os
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from interference import HALF_DONE, held, jobs_of, journal_of, kill_all, processes_of, reached, release
from project import alive, makes, wait_for


def test_a_live_agent_is_adopted_and_a_finished_one_is_believed(p):
    p.plan(["true"], A=makes("A") | held("A"), B=makes("B") | held("B"))
    run = p.start()
    reached(p, "A", "B")
    p.crash(run)
    release(p, "A")
    wait_for(lambda: not alive(p.calls(task="A")[0].pid))
    assert p.json("status")["state"] == "stopped"
    run = p.start("run")
    wait_for(lambda: p.landed() == ["A"])
    release(p, "B")
    assert run.wait(60) == 0
    assert p.landed() == ["A", "B"] and len(p.calls()) == 2


@pytest.mark.parametrize("victim", ["builder", "supervisor", "everything"])
def test_a_killed_builder_costs_no_attempt_and_its_work_is_carried_on(p, victim):
    p.configure(limits="attempts = 1")
    p.plan(["test -f A.txt"], A=makes("A") | {"does": "mv half.txt A.txt"})
    p.on("build.A.1", HALF_DONE)
    run = p.start()
    reached(p, "half")
    builder = p.calls()[0].pid
    if victim == "everything":
        kill_all(p, run)
        run = p.start("run")
    else:
        supervisor = int(next(jobs_of(p).glob("*-build-A/lock")).read_text().split()[0])
        os.kill(builder if victim == "builder" else supervisor, signal.SIGKILL)
    assert run.wait(60) == 0
    assert p.show("A.txt") == "half\n" and not alive(builder)
    assert p.json("status")["tasks"][0]["attempts"] == 1


@pytest.mark.parametrize("victim", ["check", "coordinator", "everything"])
def test_a_kill_during_a_check_is_blamed_on_nobody(p, victim):
    p.configure(limits="attempts = 1")
    wait = f"echo $$ >> {p.script}/at-check; until test -e {p.script}/go-check; do sleep 0.05; done"
    p.plan(["true"], A=makes("A") | {"check": f"test -f A.txt && {{ {wait}; }}"})
    run = p.start()
    reached(p, "check")
    if victim == "check":
        os.kill(int((p.script / "at-check").read_text()), signal.SIGKILL)
    else:
        p.crash(run) if victim == "coordinator" else kill_all(p, run)
        run = p.start("run")
    release(p, "check")
    assert run.wait(60) == 0 and p.landed() == ["A"] and len(p.calls()) == 1
    lost = 0 if victim == "coordinator" else 1
    assert len((p.script / "at-check").read_text().split()) == 3 + lost  # a new pass is run three times


def test_a_reviewer_outlives_the_coordinator(p):
    p.plan(["true"], A=makes("A"))
    p.on("review.A", held("review", """echo '{"findings": []}'""")["does"])
    run = p.start(*p.run_args(review="standard"))
    reached(p, "review")
    p.crash(run)
    release(p, "review")
    assert p.resume() == 0 and len(p.calls("review", "A")) == 1


@pytest.mark.parametrize("then", ["run", "stop"])
def test_a_closed_terminal_leaves_the_agents_at_work_until_the_user_is_back(p, then):
    p.plan(["true"], A=makes("A") | held("A"))
    run = p.start()
    reached(p, "A")
    os.killpg(run.pid, signal.SIGHUP)
    run.wait(60)
    if then == "stop":
        assert p.cli("stop").returncode == 0
        wait_for(lambda: not processes_of(p), 20)
    else:
        release(p, "A")
        assert p.resume() == 0
    assert len(p.calls()) == 1


def test_a_task_that_landed_just_before_the_crash_does_not_land_again(p):
    p.plan(["true"], A=makes("A"), B=makes("B", after="A"))
    assert p.run() == 0
    tip = p.git("rev-parse", "goalward/g")
    with journal_of(p) as journal:
        first = journal.execute("""SELECT min(number) FROM events WHERE CAST(event AS TEXT) LIKE '{"type":"Landed"%'""")
        journal.execute("DELETE FROM events WHERE number >= ?", first.fetchone())
        journal.execute("DELETE FROM snapshot")
    assert p.resume() == 0
    assert p.git("rev-parse", "goalward/g") == tip and p.states() == {"A": "landed", "B": "landed"}


def test_attempts_are_counted_across_resumes(p):
    p.configure(limits="attempts = 2")
    p.plan(["true"], A=makes("A") | {"does": "echo $n > wrong.txt"})
    p.on("build.A.2", held("A", "echo 2 > wrong.txt")["does"])
    run = p.start()
    reached(p, "A")
    p.crash(run)
    release(p, "A")
    assert [p.resume(), p.resume()] == [1, 1] and len(p.calls()) == 2
    p.on("build.A.3", "echo A > A.txt")
    assert p.cli("run", "--attempts", "3").returncode == 0


def test_a_journal_of_a_newer_format_is_refused_and_left_alone(p):
    p.plan(["true"], A=makes("A"))
    assert p.run() == 0
    with journal_of(p) as journal:
        journal.execute("PRAGMA user_version = 99")
    for command in ("run", "stop", "clear"):
        refused = p.cli(command)
        assert refused.returncode == 2 and "newer goalward" in refused.stderr and "Upgrade" in refused.stderr
    assert jobs_of(p).exists()


def test_a_damaged_journal_is_named_and_can_be_cleared_with_its_agents(p):
    p.plan(["true"], A=makes("A"), B=makes("B", after="A") | held("B"))
    run = p.start()
    reached(p, "B")
    wait_for(p.landed)
    p.crash(run)
    for file in jobs_of(p).parent.glob("journal.db*"):
        file.write_bytes(b"not a database" * 500)
    refused = p.cli("run")
    assert refused.returncode == 2 and "goalward clear" in refused.stderr
    assert p.cli("clear").returncode == 0 and not alive(p.calls(task="B")[0].pid)
    release(p, "B")
    assert p.run() == 0 and p.landed() == ["A", "B"] and len(p.calls(task="A")) == 1


def test_events_that_could_not_be_stored_are_forgotten(p):
    from goalward.errors import UserError
    from goalward.git.repo import Repo
    from goalward.policy.events import Paused, Ticked
    from goalward.store.goals import Goal

    def pause_and_fail():
        yield Paused()
        raise sqlite3.OperationalError("database or disk is full")

    goal = Goal(Repo.find(p.repo), "g")
    with pytest.raises(UserError, match="disk is full"):
        goal.record_all(pause_and_fail)
    goal.record(Ticked())
    assert not goal.state.run.paused and goal.number == 1


# Everything is moved to a small disk that only this process tree can see. The first builder fills it.
ON_A_SMALL_DISK = """
set -e; root=$1; shift
cp -a "$root/$SMALL" "$root/kept"; mount -t tmpfs -o size=24m tmpfs "$root/$SMALL"; cp -a "$root/kept/." "$root/$SMALL"
mkdir "$root/$SMALL/spare"; cd "$root/my repo"
goalward "$@" && exit 9; echo "status $?"
rm "$root/$SMALL/spare/filler"
goalward run; git log --format=%s goalward/g; git show goalward/g:A.txt
"""


@pytest.mark.linux
@pytest.mark.needs("unshare")
@pytest.mark.parametrize("small", ["my repo", "home"])
def test_a_full_disk_stops_the_run_and_loses_nothing(p, small):
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "tmpfs", p.home], capture_output=True).returncode:
        pytest.skip("this system allows no mount namespace")
    spare = p.root / small / "spare"
    p.commit({".gitignore": "goalward.toml\nspare/\n"})
    settings = p.repo / "goalward.toml"
    p.configure(limits="attempts = 1")
    settings.write_text(settings.read_text().replace("writable = [", f'writable = ["{spare}", '))
    p.plan(["true"], A=makes("A") | {"does": "cp half.txt A.txt"}, B=makes("B", after="A"))
    fill = f"cat /dev/zero > '{spare}/filler'"
    p.on("build.A.1", f"echo half > half.txt; {fill}; echo whole > more.txt && cp half.txt A.txt")
    command = ["unshare", "-rm", "sh", "-c", ON_A_SMALL_DISK, "sh", p.root, *p.run_args()]
    done = subprocess.run(command, env=p.env | {"SMALL": small}, capture_output=True, text=True, timeout=120)
    said = done.stdout + done.stderr
    assert done.returncode == 0 and "status 1" in said and "Traceback" not in said, said
    assert "full" in said or "No space" in said
    assert done.stdout.endswith("Do B\nDo A\nPrepare\nPrepare\nhalf\n")


def test_a_reader_that_goes_away_does_not_end_the_run(p):
    p.plan(["true"], A=makes("A"), B=makes("B", after="A") | held("B"))
    goalward = Path(sys.executable).with_name("goalward")
    with subprocess.Popen([goalward, *p.run_args()], cwd=p.repo, env=p.env, stdout=subprocess.PIPE) as run:
        reached(p, "B")
        run.stdout.close()
        release(p, "B")
    assert p.landed() == ["A", "B"]
