"""A goal goes on after its repository has moved, or its workspaces are gone, with whatever work still exists."""

import shutil
from pathlib import Path

import pytest
from project import alive, makes, wait_for

WAITS = "touch $dir/half.reached; until test -f $dir/half.go; do sleep 0.05; done"


def start_in_mid_task(p):
    """The builder has written a file, and waits. A later one finishes that work if it finds it."""
    p.configure(limits="attempts = 1")
    p.plan(["test -f A.txt"], A=makes("A") | {"does": "test -f A.txt || mv half.txt A.txt || echo anew > A.txt"})
    p.on("build.A.1", f"echo half > half.txt; echo $TMPDIR > $dir/tmp; {WAITS}; mv half.txt A.txt")
    run = p.start()
    wait_for((p.script / "half.reached").exists)
    return run


def let_builder_end(p):
    (p.script / "half.go").touch()
    wait_for(lambda: not alive(p.calls()[0].pid))


def pool(p):
    (found,) = Path(p.env["HOME"]).rglob("goalward-workspaces/repo*")
    return found


def move(p):
    p.repo = p.repo.rename(p.root / "moved")


MISHAPS = {
    "repository moved": (move, "half\n"),
    "all workspaces": (lambda p: shutil.rmtree(pool(p)), "anew\n"),
    "one workspace": (lambda p: shutil.rmtree(pool(p) / "agent-1"), "anew\n"),
    "their records": (lambda p: shutil.rmtree(pool(p) / "state"), "half\n"),
    "temporary folder": (lambda p: shutil.rmtree((p.script / "tmp").read_text().strip()), "half\n"),
}


@pytest.mark.sample(3)
@pytest.mark.parametrize("mishap", MISHAPS)
@pytest.mark.parametrize("when", ["after a crash", "under a live builder", "during the run"])
def test_the_goal_goes_on_and_no_attempt_is_spent(p, mishap, when):
    happen, expected = MISHAPS[mishap]
    run = start_in_mid_task(p)
    if when != "during the run":
        p.crash(run)
    if when == "after a crash":
        let_builder_end(p)
    happen(p)
    let_builder_end(p)
    if run.wait(60):
        assert when != "during the run" or mishap == "repository moved"
        assert p.resume() == 0
    assert p.show("A.txt") == expected
    assert not (p.root / "my repo").exists() or mishap != "repository moved"


def test_a_check_whose_workspace_is_gone_runs_again(p):
    waits = f"test ! -f A.txt || {{ dir={p.script}; {WAITS}; }}"
    p.configure(limits="attempts = 1")
    p.plan([waits], A=makes("A"))
    run = p.start()
    wait_for((p.script / "half.reached").exists)
    p.crash(run)
    shutil.rmtree(pool(p))
    (p.script / "half.go").touch()
    assert p.resume() == 0 and len(p.calls()) == 1


def test_a_copy_of_the_repository_leaves_the_originals_workspaces_alone(p):
    p.crash(start_in_mid_task(p))
    let_builder_end(p)
    copy = shutil.copytree(p.repo, p.root / "copy", ignore=shutil.ignore_patterns("wake"))
    assert p.cli("run", cwd=copy).returncode == 0
    assert p.cli("clear", cwd=copy).returncode == 0
    assert p.resume() == 0 and p.show("A.txt") == "half\n"


def test_work_by_hand_is_handed_in_after_a_move(p):
    p.plan(["test -f A.txt"], A=makes("A") | {"mode": "direct"})
    assert p.run() == 3
    workspace = Path(p.json("task", "take", "A")["workspace"])
    (workspace / "A.txt").write_text("mine\n")
    move(p)
    assert p.cli("task", "submit", "A").returncode == 0
    assert p.show("A.txt") == "mine\n"
