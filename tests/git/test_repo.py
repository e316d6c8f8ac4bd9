import pytest
from user_repo import home, sh, user  # noqa: F401

from goalward.errors import UserError
from goalward.git import repo as module
from goalward.git.command import GitError
from goalward.git.repo import Repo

# ruff: noqa: F811


def test_it_is_found_from_a_subfolder_and_a_linked_worktree_whatever_the_environment_says(user, monkeypatch):
    user.commit("mkdir sub; touch sub/a")
    user.sh("git worktree add -q ../linked")
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    assert Repo.find(user.root / "sub") == Repo(user.root, user.root / ".git")
    assert Repo.find(user.folder / "linked") == Repo(user.folder / "linked", user.root / ".git")


def test_only_an_empty_folder_gets_a_new_repository(home):
    sh(home, "mkdir new; touch new/goalward.toml new/plan.md")
    for options in ({}, {"create": True}):
        with pytest.raises(UserError, match="git init"):
            Repo.find(home / "new", **options)
    assert Repo.find(home / "new", create=True, besides="plan.md").root == home / "new"


def test_refs_resolve_and_failures_carry_gits_reason(user):
    commit, repo = user.commit("touch a"), Repo.find(user.root)
    assert repo.resolve("main") == (commit, user.sh("git rev-parse 'HEAD^{tree}'"))
    assert repo.resolve("no such") is None and repo.branch() == "main"
    user.sh("git checkout -q --detach")
    assert repo.branch() is None
    with pytest.raises(GitError, match="nothing") as error:
        repo.git("log", "nothing")
    assert error.value.status == 1


def test_uncommitted_changes_are_listed_without_writing_the_index(user):
    user.commit("touch a b")
    user.sh("echo x > a; touch -t 200001010000 b; touch 'né w'")
    index = (user.root / ".git/index").read_bytes()
    assert Repo.find(user.root).uncommitted() == ["a", "né w"]
    assert (user.root / ".git/index").read_bytes() == index


def test_a_branch_is_checked_out_in_any_worktree_even_during_a_rebase(user):
    user.commit("touch a")
    user.commit("touch b")
    user.sh("git branch idle; git worktree add -q -b goalward/g ../linked")
    repo, linked = Repo.find(user.root), user.folder / "linked"
    assert [repo.checked_out(name) for name in ("main", "idle", "goalward/g")] == [user.root, None, linked]
    sh(linked, "git rebase -q --exec false HEAD~ || true; ! git symbolic-ref -q HEAD")
    assert repo.checked_out("goalward/g") == linked
    user.sh("rm -rf ../linked")
    assert repo.checked_out("goalward/g") is None


def test_before_the_first_commit_a_goal_starts_from_an_empty_one_on_no_branch(user):
    commit, tree = Repo.find(user.root).start_commit()
    assert user.sh(f"git cat-file -t {commit}; git ls-tree {tree}; git for-each-ref") == "commit"


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("git config --global --unset user.email; git config user.useConfigOnly true", "identity"),
        ("echo '*.bin filter=lfs' > .gitattributes; git add .gitattributes", "LFS"),
        ("git config commit.gpgSign true; git config gpg.program false", "could not sign"),
    ],
)
def test_what_would_fail_during_a_run_is_refused_before_it(user, script, reason):
    Repo.find(user.root).preflight()
    user.sh(script)
    with pytest.raises(UserError, match=reason) as error:
        Repo.find(user.root).preflight()
    assert error.value.status == 2 and error.value.fix


def test_a_signer_that_waits_is_given_up_on(user, monkeypatch):
    monkeypatch.setattr(module, "SIGNING_SECONDS", 0.5)
    user.sh("printf '#!/bin/sh\\nsleep 600' > ../ask; chmod +x ../ask")
    user.sh("git config commit.gpgSign true; git config gpg.program ~/ask")
    with pytest.raises(UserError, match="no answer"):
        Repo.find(user.root).preflight()
