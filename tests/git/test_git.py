import psutil
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from user_repo import User, home, sh, user  # noqa: F401

from goalward.git.command import GitError

# ruff: noqa: F811


@pytest.mark.parametrize("format", ["sha1", "sha256"])
def test_edits_and_commits_are_the_objects_that_git_would_make(home, format):
    user = User(home, f"--object-format={format}")
    old = user.commit("mkdir a gone; touch a/x a.b gone/y run; chmod +x run")
    new = user.commit("rm -r gone; echo hi > run; mkdir -p a-/é; echo 1 > a-/é/z")
    user.start()
    git, wait = user.git, user.wait
    tree = wait(git.edit(old, {"gone/y": None, "run": b"hi\n", "a-/é/z": b"1\n"}))
    assert tree == wait(git.tree_of(new))
    assert [(change.path, change.kind) for change in wait(git.changes(old, tree))] == [
        ("a-/é/z", "added"),
        ("gone/y", "deleted"),
        ("run", "modified"),
    ]
    assert wait(git.files(tree)) == ["a-/é/z", "a.b", "a/x", "run"]
    assert list(wait(git.find(tree, frozenset({"z", "x", "a"})))) == ["a-/é/z", "a/x"]
    assert [wait(git.read(tree, path)) for path in ("run", "a", "run/x")] == [b"hi\n", None, None]
    commit = wait(git.commit(tree, [old], "Subject\n\nGoalward-Task: T1", final=True))
    wait(git.update_ref("refs/heads/goalward/g", commit, ""))
    assert user.sh("git fsck --strict --no-dangling; git log -1 --format='%an %s' goalward/g") == "Test Subject"
    assert wait(git.trailers(old, commit)) == [(commit, {"Goalward-Task": "T1"})]
    assert wait(git.is_ancestor(old, commit)) and not wait(git.is_ancestor(new, commit))
    assert user.work(user.acquire(commit), 'test -z "$(git status -s)"; touch new') == ({"new": "added"}, ())
    user.close()


def test_an_edit_takes_modes_from_another_tree_and_refuses_names_that_git_would(user):
    old, new = user.commit("ln -s target link"), user.commit("rm link")
    user.start()
    assert user.wait(user.git.edit(new, {"link": b"target"}, like=old)) == user.wait(user.git.tree_of(old))
    for path in ("../x", ".GIT/config", "a//b"):
        with pytest.raises(GitError):
            user.wait(user.git.edit(new, {path: b""}))


def test_a_patch_is_bounded_and_runs_none_of_the_users_programs(user):
    old, new = user.commit(), user.commit("seq 100000 > '*'; touch other")
    user.sh("git config diff.external false")
    user.start()
    patch = user.wait(user.git.diff(old, new, ["*"], limit=500))
    assert "+1\n" in patch and "other" not in patch and len(patch) < 600


@pytest.mark.needs("ssh-keygen")
def test_final_commits_are_signed_if_the_users_are(user):
    base = user.commit()
    user.sh("ssh-keygen -q -t ed25519 -N '' -f ~/key; git config gpg.format ssh; git config user.signingKey ~/key")
    user.sh("git config commit.gpgSign true")
    user.start()
    for final in (True, False):
        commit = user.wait(user.git.commit(base, [base], "Subject", final=final))
        assert ("gpgsig" in user.sh(f"git cat-file -p {commit}")) == final


def test_a_ref_moves_only_from_the_expected_commit_and_no_hook_runs(user):
    one, two = user.commit(), user.commit("touch a")
    user.sh("mkdir -p .git/hooks; cd .git/hooks; printf '#!/bin/sh\\nexit 1' > reference-transaction; chmod +x ref*")
    user.start()
    user.wait(user.git.update_ref("refs/goalward/g/a", one, ""))
    for old in ("", two):
        with pytest.raises(GitError):
            user.wait(user.git.update_ref("refs/goalward/g/a", two, old))
    user.wait(user.git.update_ref("refs/goalward/g/a", two, one))
    assert user.sh("git rev-parse refs/goalward/g/a") == two


def test_a_ref_moves_although_packing_left_a_file_that_looks_unchanged(user):
    """Two collections in one second can do that, when the second one's file gets the inode of the first."""
    first, second, third = (user.commit(f"echo {n} > a") for n in range(3))
    user.start()
    git, wait = user.git, user.wait
    user.sh(f"git update-ref refs/goalward/a {first}; git pack-refs --all")
    wait(git.update_ref("refs/goalward/a", second, first))
    packed = git.repo.git_dir / "packed-refs"
    packed.write_text(packed.read_text().replace(first, second))
    (git.repo.git_dir / "refs/goalward/a").unlink()
    wait(git.update_ref("refs/goalward/a", third, second))
    assert user.sh("git rev-parse refs/goalward/a").strip() == third


def test_work_goes_on_after_a_collection_dead_children_and_a_stale_lock(user):
    tip = user.commit("echo 0 > a")
    user.start()
    git, wait = user.git, user.wait
    wait(git.update_ref("refs/goalward/a", tip))
    stale = "mkdir -p .git/refs/goalward; touch -t 200001010000 .git/refs/goalward/a.lock"
    for number, trouble in enumerate(["git gc -q --prune=now", "git pack-refs --all", None, stale]):
        if trouble:
            user.sh(trouble)
        else:
            for child in psutil.Process().children():
                if child.environ().get("GIT_DIR") == str(git.repo.git_dir):
                    child.kill()
        assert wait(git.read(tip, "a")).strip() == b"%d" % number
        new = wait(git.commit(wait(git.edit(tip, {"a": b"%d" % (number + 1)})), [tip], "Next"))
        wait(git.update_ref("refs/goalward/a", new, tip))
        tip = new
    assert user.sh("git fsck --no-dangling; git show refs/goalward/a:a") == "4"


def test_a_tree_that_no_commit_holds_yet_survives_a_collection(user):
    base = user.commit("mkdir d; seq 9 > d/a")
    user.start()
    git, wait = user.git, user.wait
    text = wait(git.read(base, "d/a"))
    sides = [wait(git.edit(base, {"d/a": new})) for new in (b"0\n" + text, text + b"10\n")]
    tree = wait(git.combine(base, *sides)).tree
    user.sh("git gc -q --prune=now")
    assert user.sh(f"git show {tree}:d/a") == user.sh("seq 0 10")
    user.stop()
    assert user.sh("git for-each-ref refs/goalward") == ""


def test_a_missing_object_is_noticed_and_never_reaches_a_branch(user):
    base = user.commit()
    user.sh("git branch goalward/g")
    user.start()
    git, wait = user.git, user.wait
    commit = wait(git.commit(wait(git.edit(base, {"a": b"lost"})), [base], "Next"))
    blob = wait(git.changes(base, commit))[0].new
    user.sh(f"rm -f .git/objects/{blob[:2]}/{blob[2:]}")
    steps = [git.blob(blob), git.changes(base, "1" * 40), git.update_ref("refs/heads/goalward/g", commit, base)]
    for step in [*steps, user.pool.acquire("check", commit)]:
        with pytest.raises(GitError):
            wait(step)
    assert user.sh("git rev-parse goalward/g") == base


def test_a_running_git_that_gives_no_answer_is_given_up_on(user, monkeypatch):
    monkeypatch.setattr("goalward.git.batch.USUAL_SECONDS", 0.2)
    user.sh("mkfifo pipe")
    user.start()
    with pytest.raises(GitError, match="no answer"):
        user.git.plumbing.hash_file(user.root / "pipe")


TEXTS = [b"".join(b"%d %d\n" % (kind, line) for line in range(20)) for kind in range(3)]
EDITS = st.dictionaries(
    st.sampled_from(["a", "b", "d", "d/x", "d/y", "d/z", "e", "e/x", "e/y", "a/x", "f/s/x", "f/s/y", "f/t/x", "f/x"]),
    st.sampled_from([None, None, *TEXTS, TEXTS[0] + b"end\n"]),
    max_size=4,
)


def test_combining_gives_the_answer_of_gits_own_merge(user):
    user.commit()
    user.start()
    git, wait = user.git, user.wait
    base = wait(git.edit("", {"a": TEXTS[0], "d/x": TEXTS[1], "d/y": TEXTS[2], "f/s/x": TEXTS[0] + b"end\n"}))

    @settings(max_examples=80)
    @given(EDITS, EDITS)
    @example({"d/x": None, "d/y": None, "e/x": TEXTS[1], "e/y": TEXTS[2]}, {"d/z": b"new"})
    @example({"a": None, "b": TEXTS[0]}, {"a": TEXTS[0] + b"end\n"})
    @example({"e": b"file"}, {"e/x": b"folder"})
    def agree(mine, other):
        ours, theirs = wait(git.edit(base, mine)), wait(git.edit(base, other))
        combined, merged = wait(git.combine(base, ours, theirs)), git.merger.by_git(base, ours, theirs)
        assert bool(combined.conflicts) == bool(merged.conflicts)
        assert combined.conflicts or combined.tree == merged.tree

    agree()


def test_a_conflict_names_the_file_and_leaves_markers_unless_attributes_settle_it(user):
    sides = [user.commit(f"echo {word} | tee a > log") for word in ("base", "ours", "theirs")]
    user.commit("echo 'log merge=union' > .gitattributes")
    user.start()
    combined = user.wait(user.git.combine(*sides))
    assert combined.conflicts == ("a",) and b"<<<<<<<" in user.wait(user.git.read(combined.tree, "a"))
    assert user.wait(user.git.read(combined.tree, "log")) == b"ours\ntheirs\n"


# Around "/", which ends a folder's name when git sorts.
NAMES = st.builds("{}{}".format, st.integers(0, 150), st.sampled_from(["", ".c", "-", "0", "é"]))
PATHS = st.builds("{}{}".format, NAMES, st.sampled_from(["", "", "/x"]))


def test_versions_of_a_large_folder_are_the_trees_and_indexes_that_git_would_make(user):
    head = user.commit("for n in $(seq 0 150); do touch $n.c $n-; done")
    user.start()
    git, wait = user.git, user.wait

    @settings(max_examples=6)
    @given(st.lists(st.lists(st.tuples(PATHS, st.sampled_from([None, b"", b"1"])), max_size=90), max_size=3))
    def agree(rounds):
        commit, files = head, dict.fromkeys(wait(git.files(head)), b"")
        for edits in rounds:
            earlier, tree = dict(files), commit
            for path, content in edits:
                tree, top = wait(git.edit(tree, {path: content})), path.partition("/")[0]
                for gone in (path, f"{path}/x", *([top] if content is not None else [])):
                    files.pop(gone, None)
                files |= {} if content is None else {path: content}
            differing = sorted({path for path, _ in earlier.items() ^ files.items()})
            assert [change.path for change in wait(git.changes(commit, tree))] == differing
            workspace = user.acquire(commit := wait(git.commit(tree, [commit], "Next")))
            assert sh(workspace.path, "git diff-files --quiet; git write-tree") == wait(git.tree_of(commit))
            assert sh(workspace.path, "git ls-files -z").split("\0")[:-1] == sorted(files)
            user.pool.release(workspace)

    agree()
