"""Three nodes, each in a network namespace, and everything that can go wrong with them."""

import pytest
from project import alive, makes, wait_for

from goalward.jobs.capacity import default_jobs

ONE_TOO_MANY = default_jobs() + 1  # for this machine, so that one task goes to a node
BUILDS = (
    'echo "$NODE" > $task.txt; echo $task > "$dir/on.$NODE"; '
    'until test -f "$dir/go" -o -f "$dir/go.$NODE"; do sleep 0.1; done'
)


def tasks(count):
    return {f"T{number}": makes(f"T{number}") | {"does": BUILDS} for number in range(1, count + 1)}


def task_on(p, name):
    file = p.script / f"on.{name}"
    wait_for(lambda: file.exists() and file.read_text())
    return file.read_text().strip()


def late_work(p, task):
    refs = p.git("for-each-ref", "--format=%(refname)", "refs/goalward/g/attempts").split()
    return [p.git("show", f"{ref}:{task}.txt") for ref in refs if ref.endswith(f"build-{task}")]


@pytest.mark.soak
def test_every_task_lands_once_while_a_node_dies_one_is_cut_off_and_the_coordinator_restarts(p, network):
    sound, dying, distant = (network.add(name, "-j", "1") for name in ("n1", "n2", "n3"))
    p.configure('fleet.patience = "4s"')
    last = {"after": "T1, T2, T3, T4", "does": 'until test -f "$dir/end"; do sleep 0.1; done; echo > T5.txt'}
    p.plan(["test -f T1.txt"], **tasks(4), T5=makes("T5") | last)
    run = p.start(*p.run_args(jobs=3), "--node=n1", "--node=n2", "--node=n3")
    kept, lost, fenced = (task_on(p, node.name) for node in (sound, dying, distant))

    dying.power_off()
    distant.cut()
    p.crash(run)
    run = p.start("run")
    (p.script / "go.n1").touch()
    wait_for(lambda: len(p.landed()) == 4, 120)
    assert {p.show(f"{task}.txt") for task in (kept, lost, fenced)} == {"n1\n"}
    assert [len(p.calls(task=task)) for task in (kept, lost, fenced)] == [1, 2, 2]

    distant.mend()
    dying.boot()
    wait_for(lambda: "n3\n" in late_work(p, fenced) and "n2\n" in late_work(p, lost), 90)
    assert not alive(p.calls(task=fenced)[0].pid)
    (p.script / "end").touch()
    assert run.wait(90) == 0
    assert sorted(p.landed()) == ["T1", "T2", "T3", "T4", "T5"] and p.show(f"{fenced}.txt") == "n1\n"


def test_after_a_short_cut_the_job_is_adopted_although_another_machine_could_take_it(p, network):
    node = network.add("n1", "-j", "1")
    p.plan(["true"], **tasks(ONE_TOO_MANY))
    run = p.start(*p.run_args(jobs=ONE_TOO_MANY))
    task = task_on(p, "n1")
    node.cut()
    (p.script / "go").touch()
    wait_for(lambda: b"n1 is away" in b"".join(file.read_bytes() for file in p.repo.glob(".git/goalward/g/journal*")))
    node.mend()
    assert run.wait(90) == 0
    assert p.show(f"{task}.txt") == "n1\n" and len(p.calls()) == ONE_TOO_MANY and not node.files("goals/*/orders/*")


@pytest.mark.soak
def test_work_that_a_node_still_holds_when_the_goal_is_done_is_fetched_before_the_node_is_removed(p, network):
    node = network.add("n1", "-j", "1")
    p.configure('fleet.patience = "1s"')
    p.plan(["true"], **tasks(ONE_TOO_MANY))
    run = p.start(*p.run_args(jobs=ONE_TOO_MANY))
    task = task_on(p, "n1")
    node.cut()
    (p.script / "go").touch()
    assert run.wait(90) == 0
    node.mend()
    assert p.cli("fleet", "remove", "n1").returncode == 0
    assert "n1\n" in late_work(p, task) and not node.files("*")


@pytest.mark.soak
def test_a_stop_during_a_cut_leaves_the_job_for_the_next_run(p, network):
    node = network.add("n1")
    p.plan(["true"], **tasks(1))
    p.on("build.T1.2", "test -f T1.txt")
    run = p.start(*p.run_args(), "--node=n1")
    task_on(p, "n1")
    node.cut()
    p.cli("stop")
    assert run.wait(60) == 1
    node.mend()
    (p.script / "go").touch()
    assert p.resume() == 0 and p.show("T1.txt") == "n1\n"
