"""Several goals use one repository's workspaces, one after another and at once."""

import os
import time

import pytest
from user_repo import home, sh, user  # noqa: F401

from goalward.git.workspaces.pool import Pool, Sharing
from goalward.git.workspaces.trimming import LONGEST_IDLE, MOST_IDLE, remove_all, remove_used_by, trim
from goalward.git.workspaces.workspace import Tenant

# ruff: noqa: F811


class Runs:
    def __init__(self, user):
        self.user, self.shared, self.opened = user, user.folder / "shared", []

    def start(self, goal, reserved=(), basis=""):
        sharing = Sharing(self.shared, Tenant(goal, basis))
        self.opened.append(Pool(self.user.git, self.user.folder / goal, list(map(str, reserved)), sharing))
        return self.opened[-1]

    def acquire(self, pool, kind="agent", commit="HEAD", builds=False):
        return self.user.wait(pool.acquire(kind, commit, builds=builds))

    def whole(self, goal, count=1, kind="agent", basis=""):
        """A run that uses this many workspaces at once, and ends."""
        pool = self.start(goal, basis=basis)
        used = [self.acquire(pool, kind) for _ in range(count)]
        for workspace in used:
            pool.release(workspace)
        pool.close(())
        return used

    def crashed(self, goal):
        """The workspace with unsaved work that a run left."""
        pool = self.start(goal)
        workspace = self.acquire(pool)
        sh(workspace.path, f"touch work {workspace.tmp}/more")
        pool.close()
        return workspace

    def age(self):
        long_ago = time.time() - LONGEST_IDLE - 60
        for lease in self.shared.glob("leases/*"):
            os.utime(lease, (long_ago, long_ago))

    def names(self):
        return sorted(path.name for path in self.shared.glob("*-*"))


@pytest.fixture
def runs(user):
    user.commit("mkdir app; touch app/a; printf 'build/\\n*.log\\n' > .gitignore")
    user.start()
    runs = Runs(user)
    yield runs
    for pool in runs.opened:
        pool.close()
    remove_all(runs.shared)


def test_a_later_goal_gets_the_same_workspace_and_no_temporary_folder_stays(runs):
    (first,) = runs.whole("one")
    assert not first.tmp.exists()
    assert runs.whole("two")[0].path == first.path
    assert runs.whole("three", kind="check")[0].path != first.path


def test_goals_that_run_at_once_share_not_even_an_idle_workspace(runs):
    one, two = runs.start("one"), runs.start("two")
    first = runs.acquire(one)
    one.release(first)
    assert runs.acquire(two).path != first.path
    runs.age()
    two.close(())
    assert runs.acquire(one) is first and first.tmp.exists()


def test_a_crashed_goals_work_outlasts_other_goals_and_trimming(runs):
    left = runs.crashed("one")
    assert runs.whole("two")[0].path != left.path
    runs.age()
    trim(runs.shared)
    remove_used_by(runs.shared, "two")
    assert runs.names() == [left.path.name]
    adopted = runs.start("one", reserved=[left.path]).adopt(left.path)
    assert runs.user.work(adopted)[0] == {"work": "added"} and (adopted.tmp / "more").exists()


def test_a_goal_keeps_only_the_workspaces_that_its_journal_names(runs):
    left = runs.crashed("one")
    runs.start("one", reserved=[left.path]).close([str(left.path)])
    assert runs.whole("two")[0].path != left.path
    runs.start("one").close(())
    assert left.path in [workspace.path for workspace in runs.whole("two", 2)]


def test_a_workspace_that_has_passed_to_another_goal_is_not_adopted(runs):
    (first,) = runs.whole("one", kind="check")
    runs.whole("two", kind="check")
    assert runs.start("one", reserved=[first.path]).adopt(first.path, "HEAD").is_lost


def test_after_the_pool_was_removed_goals_still_keep_apart(runs):
    one = runs.start("one")
    one.release(runs.acquire(one))
    remove_all(runs.shared)
    assert runs.acquire(runs.start("two")).path != runs.acquire(one).path


def test_idle_workspaces_are_bounded_in_number_and_age(runs):
    runs.whole("one", kind="check")
    runs.whole("one", MOST_IDLE + 2)
    assert len(runs.names()) == MOST_IDLE + 1 == len(os.listdir(runs.shared / "state"))
    runs.age()
    (last,) = runs.whole("two")
    assert runs.names() == [last.path.name]


def test_clearing_a_goal_removes_what_it_had_last_even_with_work_in_it(runs):
    runs.whole("one", 2)
    left = runs.crashed("two")
    remove_used_by(runs.shared, "two")
    assert len(runs.names()) == 1 and not left.path.exists() and not left.tmp.exists()


@pytest.mark.parametrize(("basis", "is_kept"), [("same", True), ("other", False)])
def test_what_set_up_made_is_kept_only_on_the_same_basis(runs, basis, is_kept):
    pool = runs.start("one", basis="same")
    workspace = runs.acquire(pool)
    sh(workspace.path, "touch made.log")
    runs.user.wait(workspace.mark_prepared("key"))
    pool.close(())
    (later,) = runs.whole("two", basis=basis)
    assert (later.prepared == "key", (later.path / "made.log").exists()) == (is_kept, is_kept)


def test_a_build_folder_goes_to_the_next_builder_and_to_nobody_else(runs):
    user, pool = runs.user, runs.start("one")

    def job(script, builds):
        workspace = runs.acquire(pool, builds=builds)
        if builds:
            user.wait(workspace.give_builds())
        found = sh(workspace.path, "git status -s --ignored").splitlines()
        sh(workspace.path, script)
        pool.release(workspace)
        return found

    job("mkdir build app/build out; touch build/a.o app/build/b.o out/work notes.log", builds=True)
    assert job("mkdir build; touch build/reviewers", builds=False) == []
    assert job("test -f build/a.o -a ! -f build/reviewers", builds=True) == ["!! app/build/", "!! build/"]
    user.commit("echo /build/ > .gitignore")
    assert job(":", builds=True) == ["!! build/"]
