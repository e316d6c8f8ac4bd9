"""The user goes on working in the repository during the run."""

import os
import shutil
import subprocess

import pytest
from interference import held, reached, release
from project import makes, wait_for

FAILS_ONCE = """#!/bin/sh
case $1 in commit-tree | merge-tree | update-index | write-tree) mkdir "{failed}/$1" 2>/dev/null && exit 128 ;; esac
exec {git} "$@"
"""


@pytest.fixture
def run(p):
    """A has landed, and B is being built."""
    p.commit({"mine.txt": "1\n"})
    p.plan(["true"], A=makes("A"), B=makes("B", after="A") | held("B"))
    run = p.start()
    reached(p, "B")
    wait_for(p.landed)
    return run


def test_amending_and_collecting_garbage_takes_nothing_from_the_goal(p, run):
    p.write({"mine.txt": "2\n"})
    p.git("commit", "-qam", "Rewritten", "--amend")
    p.git("reflog", "expire", "--expire=now", "--all")
    p.git("gc", "-q", "--prune=now")
    p.write({"mine.txt": "not committed\n"})
    release(p, "B")
    assert run.wait(60) == 0 and p.landed() == ["A", "B"]
    assert p.git("status", "--porcelain") == " M mine.txt\n" and not p.git("fsck", "--no-dangling")


def test_the_branch_does_not_move_while_it_is_checked_out(p, run):
    p.git("switch", "-q", "goalward/g")
    release(p, "B")
    assert run.wait(60) == 3 and "checked out" in p.cli("status").stdout
    assert p.landed() == ["A"] and not p.git("status", "--porcelain")
    p.git("switch", "-q", "main")
    assert p.resume() == 0 and p.landed() == ["A", "B"] and len(p.calls()) == 2


@pytest.mark.parametrize("how", ["commit", "rebase"])
def test_work_lands_on_top_of_what_the_user_put_on_the_branch(p, run, how):
    if how == "rebase":
        p.commit({"mine.txt": "2\n"})
        p.git("rebase", "-q", "main", "goalward/g")
    else:
        p.git("switch", "-q", "goalward/g")
        p.commit({"mine.txt": "2\n"})
    p.git("switch", "-q", "main")
    release(p, "B")
    assert run.wait(60) == 0 and p.landed() == ["A", "B"] and p.show("mine.txt") == "2\n"
    commits = [task["commit"] for task in p.json("status")["tasks"]]
    assert set(commits) <= set(p.git("rev-list", "goalward/g").split())


@pytest.mark.parametrize("change", [("-D", "goalward/g"), ("-f", "goalward/g", "main")])
def test_a_branch_that_was_deleted_or_wound_back_gets_its_tasks_again(p, run, change):
    p.git("branch", *change)
    p.on("build.A", "echo A > A.txt")
    release(p, "B")
    assert run.wait(60) == 0 and p.landed() == ["A", "B"]


def test_a_write_that_git_fails_once_is_made_again(p):
    """As when `git gc` removes an empty folder of objects just before git writes in it."""
    p.commit({"both.txt": "1\n2\n3\n4\n5\n6\n"})
    edit = "sed s/{}/$task/ both.txt > new; mv new both.txt"
    p.plan(["true"], A={"does": edit.format(1)}, B=held("B", edit.format(6)))
    failed = p.root / "failed"
    failed.mkdir()
    git = p.root / "failing/git"
    git.parent.mkdir()
    git.write_text(FAILS_ONCE.format(failed=failed, git=shutil.which("git")))
    git.chmod(0o755)
    p.env["PATH"] = f"{git.parent}{os.pathsep}{p.env['PATH']}"
    run = p.start()
    reached(p, "B")
    wait_for(lambda: p.landed() == ["A"])
    release(p, "B")
    assert run.wait(60) == 0 and len(p.calls()) == 2
    assert p.git("show", "goalward/g:both.txt").split() == ["A", "2", "3", "4", "5", "B"]
    assert sorted(os.listdir(failed)) == ["commit-tree", "merge-tree", "update-index", "write-tree"]


@pytest.mark.soak
def test_collecting_garbage_without_a_break_disturbs_nothing(p):
    p.plan(["true"], **{f"T{n}": makes(f"T{n}", after=f"T{n - 4}" if n > 3 else "") for n in range(16)})
    run = p.start()
    while run.poll() is None:
        subprocess.run(["git", "gc", "-q"], cwd=p.repo, env=p.env, capture_output=True)
    assert run.returncode == 0 and len(p.landed()) == len(p.calls()) == 16
