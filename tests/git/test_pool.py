import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from user_repo import home, sh, user  # noqa: F401

from goalward.errors import UserError
from goalward.git.workspaces.pool import Pool
from goalward.git.workspaces.trimming import remove_all

# ruff: noqa: F811


def test_workspaces_are_reused_and_checks_never_share_with_agents(user):
    one, two = user.commit("touch a"), user.commit("touch b")
    user.start()
    first, second = user.acquire(one), user.acquire(two)
    user.pool.release(first)
    user.pool.release(second)
    assert user.acquire(kind="check") not in (first, second)
    assert user.acquire(one) is first and user.acquire(one) is second


# Releases before this one kept an index of another name, which could be that of an older tree.
@pytest.mark.parametrize("damage", [":", "echo cut short > tree.index", "mv tree.index index"])
def test_a_reserved_workspace_is_left_alone_and_its_work_is_adopted(user, damage):
    user.commit("touch a")
    user.start()
    busy = user.acquire()
    sh(busy.path, f"echo x > a; touch new {busy.tmp}/mine")
    user.commit("touch later")
    user.start(reserved=[str(busy.path)])
    assert user.acquire().path != busy.path
    adopted = user.pool.adopt(busy.path)
    sh(adopted._state, damage)
    assert user.work(adopted)[0] == {"a": "modified", "new": "added"} and (adopted.tmp / "mine").exists()


@pytest.mark.parametrize(
    "damage",
    [
        "for s in state/*; do touch $s/tree.index.lock; echo x > $s/tree.index; done",
        "for s in state/*; do : > $s/base; echo '{' > $s/extras; rmdir $(readlink $s/tmp); done",
        "for s in state/*; do echo 1234 5678 > $s/base; done",
        "rm -rf agent-1/* agent-1/.git",
        "rm -rf agent-1; ln -s '../my repo' agent-1",
    ],
)
def test_a_workspace_is_reused_whatever_state_it_was_left_in(user, damage):
    user.commit("echo a > a")
    user.start()
    path = user.acquire().path
    sh(path, f"echo x > a; touch stray; cd ..; {damage}")
    user.start()
    assert user.acquire().path == path and not path.is_symlink()
    assert sh(path, "git status -s; cat a") == "a" == user.sh("git status -s; cat a")


def test_a_cancelled_acquire_cannot_disturb_the_next_job(user):
    one, two = user.commit("echo 1 > a"), user.commit("echo 2 > a")
    user.start()

    async def scenario():
        first = asyncio.create_task(user.pool.acquire("agent", one))
        await asyncio.sleep(0)
        first.cancel()
        await asyncio.wait([first])
        return await user.pool.acquire("agent", two)

    workspace = user.wait(scenario())
    user.pool.close()
    assert workspace.path.name == "agent-1" and (workspace.path / "a").read_text() == "2\n"


def test_a_persons_workspace_is_adopted_by_another_process_and_overwrites_nothing(user):
    head = user.commit("touch a")
    user.start()
    with pytest.raises(UserError, match="not empty"):
        user.wait(user.pool.fresh(user.root, head))
    path = user.wait(user.pool.fresh(user.folder / "by hand", head)).path
    user.start()
    assert user.work(user.pool.adopt(path), "touch new")[0] == {"new": "added"}


def test_removing_a_pool_frees_read_only_and_temporary_folders(user):
    user.commit()
    user.start()
    workspace = user.acquire()
    sh(workspace.path, "mkdir -p ro/x; chmod 0 ro")
    remove_all(user.pool.folder)
    assert not user.pool.folder.exists() and not workspace.tmp.exists()


PATHS = st.sampled_from(["a", "b", "d", "d/x", "d/e", "d/e/y", "n", "n/z", "d/k.log", "d/node_modules", "made"])
STEPS = st.builds(
    str.format,
    st.sampled_from(
        [
            *("echo {2} > {0}", "echo {2} >> {0}", "rm -rf {0}", "mv {0} {1}", "chmod u+x {0}"),
            "cp -R {0} copy && mv copy {1}",  # how far `cp` gets into itself depends on the order of inodes
            *("mkdir -p {0}", "rm -rf {0}; mkdir -p {0}; echo {2} > {0}/x", "rm -rf {0}; ln -s nowhere/x {0}"),
            *(
                "git add -A; git commit -qm x",
                "git rm -rq {0}",
                "echo x > .gitignore",
                "echo '* eol=crlf' > .gitattributes",
            ),
        ]
    ),
    PATHS,
    PATHS,
    st.integers(0, 3),
)
JOBS = st.lists(st.tuples(st.lists(STEPS, min_size=1, max_size=5), st.integers(0, 3)), min_size=2, max_size=4)
CONTENT = "find . -name .git -prune -o -type f -exec cksum {} + -o -print | sort; git status -s; git ls-files -s"


@pytest.mark.parametrize("examples", [15, pytest.param(400, marks=pytest.mark.soak)])
def test_a_reused_workspace_is_like_a_new_one_and_gives_the_same_snapshot(user, examples):
    head = user.commit("mkdir -p d/e; echo 0 | tee a d/x > d/e/y; echo '*.log' > .gitignore")
    user.start()

    @settings(max_examples=examples)
    @given(JOBS)
    def agree(jobs):
        commits = [head]
        for steps, choice in jobs:
            commit = commits[-1 - choice % len(commits)]
            new_pool = Pool(user.git, user.folder / "new")
            reused = user.acquire(commit)
            new = user.wait(new_pool.acquire("agent", commit))
            try:
                assert sh(reused.path, CONTENT) == sh(new.path, CONTENT)
                assert user.wait(reused.snapshot()).tree == reused.tree
                for workspace in (reused, new):
                    sh(workspace.path, "set +e\n" + "\n".join(steps) + "\n:")
                snapshot = user.wait(reused.snapshot())
                assert snapshot == user.wait(new.snapshot())
            finally:
                user.pool.release(reused)
                new_pool.close()
                remove_all(new_pool.folder)
            commits.append(user.wait(user.git.commit(snapshot.tree, [commit], "Next")))

    agree()
