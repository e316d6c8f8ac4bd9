"""What counts as a builder's work when the builder has run git."""

import re

import pytest
from user_repo import home, sh, user  # noqa: F401

# ruff: noqa: F811

NEW = {"new": "added"}
BOTH = {"a": "modified", "new": "added"}
COMMIT = "git add -A; git commit -qm Mine"
WORK = "echo more >> a; touch new"
ON_A_BRANCH = f"git switch -qc mine; {WORK}; {COMMIT}; git switch -qd HEAD~"


@pytest.fixture
def workspace(user):
    """At the fourth of the user's commits. `v1` is the first, and `fix` is on a line that branches from it."""
    user.commit("mkdir src lib; seq 20 > a; touch src/s lib/l; echo old > old")
    user.sh("git tag v1; git switch -qc release; touch hotfix; git add -A; git commit -qm Fix; git tag fix")
    user.sh("git switch -q main")
    user.commit("sed 1s/1/landed/ a > b; mv b a; rm old")
    user.commit("echo '*.log' > .gitignore")
    user.commit("echo landed > landed; echo also > also")
    user.start()
    return user.acquire()


ELSEWHERE = [
    "git checkout -q v1",
    "git checkout -q fix",
    "git switch -qc mine v1",
    "git reset -q --hard HEAD~3",
    "git reset -q v1; git checkout -q .",
    "git bisect start HEAD v1",
    "git rebase -q --exec false v1 || true",
    "git rebase -q --onto v1 HEAD~",
    "git switch -q --orphan empty",
]
HIDING = [
    "git sparse-checkout set src",
    "git sparse-checkout set --sparse-index src",
    "git sparse-checkout set --no-cone /new",
    "git checkout -q v1; git sparse-checkout set src",
    "git update-index --skip-worktree landed; rm landed",
    "git update-index --assume-unchanged landed; rm landed",
]


@pytest.mark.parametrize("then", [":", "git add new; git commit -qm Mine"])
@pytest.mark.parametrize("script", ELSEWHERE + HIDING)
def test_landed_work_is_not_undone_by_where_a_builder_ends(user, workspace, script, then):
    assert user.work(workspace, f"{script}; touch new; {then}")[0] == NEW


def test_an_edit_to_an_older_version_is_carried_over_under_todays_ignore_rules(user, workspace):
    changes, _ = user.work(workspace, "git checkout -q v1; echo more >> a; rm lib/l; touch out.log")
    assert changes == {"a": "modified", "lib/l": "deleted"} and "git revert" in user.notes
    assert user.sh(f"git show {user.tree}:a | sed -n '1p;$p'").split() == ["landed", "more"]


def test_an_edit_that_conflicts_with_landed_work_loses_neither_side(user, workspace):
    user.work(workspace, "git checkout -q v1; sed 1s/1/mine/ a > b; mv b a")
    assert re.match(r"<{7}.*\nlanded\n={7}\nmine\n", user.sh(f"git show {user.tree}:a"))


@pytest.mark.parametrize(
    "script",
    [
        "rm landed also",
        "git revert --no-edit HEAD",
        "git restore --source HEAD~ .",
        "git rm -q landed also; git commit -q --amend --allow-empty -m Mine",
        "git rm -q landed also; git sparse-checkout set src",
        "git checkout -q v1; git checkout -q -; rm landed also",
        "rm -rf .git landed also; git init -q; git add -A; git commit -qm Mine",
    ],
)
def test_a_deliberate_revert_lands(user, workspace, script):
    assert user.work(workspace, script) == ({"landed": "deleted", "also": "deleted"}, ())


@pytest.mark.parametrize(
    "script", ["git reset -q --soft HEAD~", "git checkout -q --orphan mine", "git commit -q --amend -m Mine"]
)
def test_moving_head_without_the_files_changes_nothing(user, workspace, script):
    assert user.work(workspace, f"{script}; echo mine > landed")[0] == {"landed": "modified"}
    assert user.sh(f"git show {user.tree}:landed") == "mine" and not user.notes


def test_an_earlier_attempts_work_stays(user, workspace):
    user.work(workspace, "touch earlier")
    continued = user.acquire(tree=user.tree)
    assert user.work(continued, "git checkout -q v1; touch new")[0] == NEW


@pytest.mark.parametrize(
    "script",
    [
        ON_A_BRANCH,
        f"{ON_A_BRANCH}; git pack-refs --all",
        f"{WORK}; git stash -q",
        f"{WORK}; git stash -qu",
        f"{WORK}; {COMMIT}; git checkout -q HEAD~",
        f"{WORK}; {COMMIT}; git checkout -q v1",
        f"{WORK}; {COMMIT}; git bisect start HEAD v1",
        f"echo more >> a; {COMMIT}; touch new; {COMMIT}; git rebase -q --exec false HEAD~2 || true",
        f"echo more >> a; {COMMIT}; touch new; {COMMIT}; git checkout -q HEAD~",
        "echo more >> a; git stash -q; git checkout -q v1; sleep 0.05; touch new",
        f"{WORK}; {COMMIT}; git sparse-checkout set --no-cone /src",
    ],
)
def test_work_that_was_put_aside_or_hidden_is_brought_back(user, workspace, script):
    assert user.work(workspace, script) == (BOTH, ())
    assert user.sh(f"git show {user.tree}:a") == user.sh("cat a; echo more")


@pytest.mark.parametrize("script", [ON_A_BRANCH, "echo more >> a; git stash -q"])
def test_work_that_was_given_up_for_other_work_stays_out_but_is_kept(user, workspace, script):
    assert user.work(workspace, f"{script}; sleep 0.05; touch other") == ({"other": "added"}, ())
    user.sh("git gc -q --prune=now")
    assert "+more" in user.sh(re.search(r"git show \w+", user.notes)[0])


@pytest.mark.parametrize(
    "script",
    [
        "git branch backup",
        f"touch junk; {COMMIT}; git reset -q --hard HEAD~",
        f"touch junk new; {COMMIT}; git branch backup; sleep 0.05; git rm -q junk; git commit -q --amend -m Mine",
    ],
)
def test_work_that_was_thrown_away_stays_out(user, workspace, script):
    assert user.work(workspace, f"touch new; {script}; test -f new || touch new")[0] == NEW


COPIES = [
    "git worktree add -q -b helper sub/copy",
    "git worktree add -q --detach sub/copy v1",
    "git clone -q . sub/copy",
    'git clone -q --depth 1 "file://$PWD" sub/copy',
    'git clone -q ~/"my repo" sub/copy',
    "cp -R . ~/copy; mkdir sub; mv ~/copy sub",
]


@pytest.mark.parametrize("script", [*COPIES, "git clone -q --bare . copy.git", "git clone -q --no-checkout . copy"])
def test_a_second_checkout_is_not_committed(user, workspace, script):
    assert user.work(workspace, f"{script}; touch new") == (NEW, ())
    assert not user.notes


@pytest.mark.parametrize("then", [":", COMMIT, f"{COMMIT}; echo again >> a"])
@pytest.mark.parametrize("script", COPIES)
def test_work_that_was_done_in_a_second_checkout_lands(user, workspace, script, then):
    assert user.work(workspace, f"{script}; cd sub/copy; {WORK}; {then}")[0] == BOTH
    assert user.sh(f"git show {user.tree}:a").startswith("landed\n2\n")


def test_work_in_an_ignored_or_a_temporary_worktree_lands(user, workspace):
    first = "git worktree add -q --detach x.log; touch x.log/new"
    second = f"git worktree add -q --detach {workspace.tmp}/w; echo more >> {workspace.tmp}/w/a"
    assert user.work(workspace, f"{first}; {second}")[0] == BOTH


def test_beside_other_work_a_copys_commits_land_and_its_experiments_are_only_kept(user, workspace):
    helper = f"git worktree add -q -b helper helper; (cd helper; echo more >> a; {COMMIT})"
    assert user.work(workspace, f"{helper}; git clone -q . trial; touch trial/junk new")[0] == BOTH
    assert "junk" in user.sh(re.search(r"git show \w+", user.notes)[0])


@pytest.mark.parametrize("then", [":", COMMIT])
def test_a_new_project_that_ran_git_init_is_ordinary_work(user, workspace, then):
    assert user.work(workspace, f"git init -q app; cd app; touch main.c; {then}") == ({"app/main.c": "added"}, ())
