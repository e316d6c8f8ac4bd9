"""Routing, rate limits and budgets, with text agents."""

import re
import time

from interference import HALF_DONE, held, reached, release
from project import alive, makes, wait_for

BOTH = ("first", "second")
LIMITED = "echo 'rate limited, retry after %d s' >&2; exit 75"


def agents(p, role="build", task="*"):
    return [call.agent for call in p.calls(role, task)]


def test_roles_and_tasks_choose_their_agents_and_the_reviewer_is_not_the_builder(p):
    p.configure('[roles]\nbuild = ["second", "first"]\nreview = ["second", "first"]')
    p.plan(["true"], A=makes("A"), B=makes("B") | {"agent": "first"})
    assert p.run(agents=(), review="standard") == 0
    assert agents(p, task="A") + agents(p, "review", "A") == ["second", "first"]
    assert agents(p, task="B") + agents(p, "review", "B") == ["first", "second"]


def test_after_two_failed_attempts_the_task_goes_to_another_agent(p):
    p.plan(["true"], A=makes("A") | {"does": "if [ $name = second ]; then echo > A.txt; else echo $n > no.txt; fi"})
    assert p.run(agents=BOTH) == 0 and agents(p) == ["first", "first", "second"]


def test_one_shot_is_one_call_and_a_loop_goes_on_while_it_makes_progress(p):
    p.configure(limits="attempts = 2")
    p.plan(
        ["true"],
        A=makes("A") | {"mode": "one-shot", "does": "echo > no.txt"},
        B=makes("B") | {"mode": "loop", "does": "echo $n > step.txt; [ $n != 5 ] || echo > B.txt"},
        C=makes("C") | {"mode": "loop", "does": "echo > same.txt"},
        D=makes("D") | {"mode": "direct"},
    )
    assert p.run() == 3
    assert p.states() == {"A": "failed", "B": "landed", "C": "failed", "D": "pending"}
    assert [len(p.calls(task=task)) for task in "ABCD"] == [1, 5, 3, 0]


def test_a_limited_agent_hands_over_its_partial_work_and_rests_across_runs(p):
    p.configure(limits="attempts = 1")
    p.plan(["true"], A=makes("A") | held("A", "mv half.txt A.txt"), B=makes("B", after="A"))
    p.on("build.A.1", f"echo half > half.txt; {LIMITED % 600}")
    run = p.start(*p.run_args(agents=BOTH))
    reached(p, "A")
    p.crash(run)
    release(p, "A")
    assert p.resume() == 0 and p.show("A.txt") == "half\n" and agents(p) == ["first", "second", "second"]


def test_an_agent_that_one_goal_found_limited_is_not_called_by_another(p):
    p.plan(["true"], A=makes("A"))
    p.on("build.A.1", LIMITED % 600)
    assert p.run(agents=BOTH) == 0
    assert p.cli(*["h" if word == "g" else word for word in p.run_args(agents=BOTH)]).returncode == 0
    assert agents(p) == ["first", "second", "second"]


def test_a_limited_reviewer_is_waited_for_and_its_review_is_not_missing(p):
    p.plan(["true"], A=makes("A"))
    for call in (1, 2, 3):
        p.on(f"review.A.{call}", LIMITED % 0)
    assert p.run(review="standard") == 0 and len(p.calls()) == 1 and len(p.calls("review", "A")) == 4


def test_when_every_agent_rests_the_run_sleeps_and_says_until_when(p):
    p.plan(["true"], A=makes("A") | {"does": LIMITED % 3600})
    run = p.start(*p.run_args(agents=BOTH))
    wait_for(lambda: len(p.calls()) == 2 and re.search(r"until \d\d:\d\d", p.cli("status").stdout))
    assert p.json("status")["state"] == "running" and p.json("status")["tasks"][0]["attempts"] == 0
    assert p.cli("stop").returncode == 0 and run.wait(30) == 1 and len(p.calls()) == 2


def test_talk_of_rate_limits_in_a_call_that_succeeds_is_no_limit(p):
    p.plan(["true"], A=makes("A") | {"does": "echo '429 rate limited, retry after 600 s' >&2; echo > A.txt"})
    assert p.run(agents=BOTH) == 0 and agents(p) == ["first"]


def test_an_agent_that_keeps_crashing_is_passed_over_even_while_the_other_rests(p):
    p.configure(limits="attempts = 1")
    p.plan(["true"], **{name: {"check": f"test -f {name}.txt"} for name in "ABCD"})
    p.on("build.first", "exit 1")
    p.on("build.second", f"mkdir $dir/once && {{ {LIMITED % 2}; }}; echo > $task.txt")
    assert p.run(agents=BOTH, jobs=1) == 0 and agents(p).count("first") == 2


def test_an_agents_cap_holds_and_the_rest_goes_to_the_next(p):
    settings = p.repo / "goalward.toml"
    settings.write_text(settings.read_text().replace("[agents.first]", "[agents.first]\njobs = 1"))
    p.plan(["true"], **{name: makes(name) | held(name) for name in "ABC"})
    run = p.start(*p.run_args(agents=BOTH))
    reached(p, *"ABC")
    release(p, *"ABC")
    assert run.wait(60) == 0 and sorted(agents(p)) == ["first", "second", "second"]


def test_the_time_limit_stops_cleanly_holds_across_runs_and_can_be_raised(p):
    p.configure(limits='time = "4s"\nattempts = 1')
    p.plan(["true"], A=makes("A") | {"does": "mv half.txt A.txt"})
    p.on("build.A.1", HALF_DONE)
    stopped = p.cli(*p.run_args())
    assert stopped.returncode == 1 and "--time" in stopped.stdout and not alive(p.calls()[0].pid)
    assert p.resume() == 1 and len(p.calls()) == 1
    assert p.cli("run", "--time", "1h").returncode == 0 and p.show("A.txt") == "half\n"


def test_a_crash_in_a_quiet_stretch_does_not_reset_the_time_limit(p):
    p.configure(limits='time = "10s"')
    p.plan(["true"], A=makes("A") | {"does": HALF_DONE})
    run = p.start()
    reached(p, "half")
    time.sleep(3)
    p.crash(run)
    from goalward.git.repo import Repo
    from goalward.store.goals import Goal

    assert Goal.find("g", Repo.find(p.repo)).state.run.elapsed > 2


def test_the_time_limit_ends_a_run_that_sleeps(p):
    p.configure(limits='time = "2s"')
    p.plan(["true"], A=makes("A") | {"does": LIMITED % 3600})
    assert p.cli(*p.run_args(), timeout=60).returncode == 1


def test_an_unknown_cost_is_neither_zero_nor_a_reason_to_stop(p):
    p.configure(limits="cost = 0.01")
    p.plan(["true"], A=makes("A"), B=makes("B", after="A"))
    assert p.run() == 0 and "$0.00" not in p.cli("status").stdout
