import os

import pytest
from checkouts import write
from hypothesis import given, settings
from hypothesis import strategies as st
from user_repo import home, sh, user  # noqa: F401

from goalward.errors import UserError

# ruff: noqa: F811

BASE = "mkdir -p src/deep; echo a > a; echo b > src/b; echo c > src/deep/c; echo '*.log' > .gitignore"


@pytest.fixture
def start(user):
    def start(script=BASE):
        user.commit(script)
        user.start()
        return user.acquire()

    return start


def test_any_name_mode_link_and_content_is_work_whether_committed_or_not(user, start):
    workspace = start()
    script = r"""
        git checkout -q -b mine; echo more >> a; git commit -qam Mine; chmod +x src/b; rm src/deep/c
        printf '\0\r\n\377' > "$(printf 'new\nline')"; touch ':(top)x' -- -n 'é *'; ln -s /nowhere link
        head -c 9000000 /dev/zero > large; echo x > locked; chmod 0 locked; mkfifo pipe src/.gitignore
    """
    changes, ignored = user.work(workspace, script)
    added = dict.fromkeys(["new\nline", ":(top)x", "-n", "é *", "link", "large", "locked"], "added")
    assert (changes, ignored) == (added | {"a": "modified", "src/b": "modified", "src/deep/c": "deleted"}, ())
    other = user.acquire(tree=user.tree)
    assert (other.path / "new\nline").read_bytes() == b"\0\r\n\377" and os.readlink(other.path / "link") == "/nowhere"
    assert os.access(other.path / "src/b", os.X_OK) and sh(other.path, "git diff --name-only -- a") == "a"


def test_caches_ignored_files_and_nested_repositories_do_not_land(user, start):
    script = """
        mkdir -p node_modules src/__pycache__ env target .GIT2; touch node_modules/x src/__pycache__/x env/pyvenv.cfg
        touch Cargo.toml target/x out.log 'git~1'; git add -f out.log; git init -q inner; printf 'x\r\n' > inner/kept
    """
    assert user.work(start(), script) == ({"Cargo.toml": "added", "inner/kept": "added"}, ("git~1", "out.log"))


PIECES = st.sampled_from([*"aB.*?/!# \\\r\0é", "**", "[aB]", "[!a]", "log", "\ufeff"])
FILES = ("a", "B", "a.log", "log/B a", "log/a/é", "#a", "!B")


def test_exactly_the_files_that_git_would_ignore_are_left_out(user, start):
    workspace = start()

    @settings(max_examples=20)
    @given(st.lists(st.lists(PIECES, max_size=4).map("".join), max_size=2))
    def agree(rules):
        user.wait(workspace.reset(workspace.commit, workspace.tree))
        write(workspace.path, dict.fromkeys(FILES, "") | {".gitignore": "\n".join(rules)})
        ignored = sh(workspace.path, "git ls-files -zoi --exclude-standard").split("\0")[:-1]
        assert sorted(user.wait(workspace.snapshot()).ignored) == sorted(ignored)

    agree()


def test_what_the_base_tracks_is_work_even_if_it_looks_like_a_cache_or_is_ignored(user, start):
    workspace = start(f"{BASE}; mkdir node_modules; touch node_modules/x kept.log; git add -f kept.log")
    changes, _ = user.work(workspace, "touch node_modules/y; echo x > kept.log")
    assert changes == {"node_modules/y": "added", "kept.log": "modified"}


@pytest.mark.parametrize(
    "damage", ["rm -rf .git", "echo '[broken' > .git/config", "rm -rf .git; ln -s '../../my repo/.git' .git"]
)
def test_a_damaged_git_folder_costs_no_work_and_is_mended(user, start, damage):
    workspace = start()
    assert user.work(workspace, f"{damage}; touch new") == ({"new": "added"}, ())
    user.again(workspace)
    assert sh(workspace.path, "git status -s; git log --format=%s") == user.sh("git log --format=%s") == "Change"


def test_a_link_in_place_of_a_folder_is_never_followed(user, start):
    workspace = start()
    user.sh("mkdir -p ../outside/deep; echo mine > ../outside/deep/c")
    changes, _ = user.work(workspace, "rm -r src; ln -s ../../outside src")
    assert changes == {"src": "added", "src/b": "deleted", "src/deep/c": "deleted"}
    user.again(workspace)
    assert sh(workspace.path, "cat src/deep/c ../../outside/deep/c").split() == ["c", "mine"]


def test_a_write_through_a_hard_link_is_seen(user, start):
    assert user.work(start(), "ln a twin; echo x >> twin")[0] == {"a": "modified", "twin": "added"}


def test_folders_nested_without_end_are_named_and_cleared(user, start):
    workspace = start()
    folder = os.open(workspace.path, os.O_RDONLY)
    for _ in range(150):
        os.mkdir("d", dir_fd=folder)
        folder, _ = os.open("d", os.O_RDONLY, dir_fd=folder), os.close(folder)
    os.close(folder)
    changes, ignored = user.work(workspace)
    assert not changes and ignored[0].startswith("d/d/")
    user.again(workspace)
    assert not (workspace.path / "d").exists()


def test_between_uses_only_cargos_cache_is_left_and_restored_files_are_new(user, start):
    workspace = start(f"{BASE}; touch Cargo.toml")
    sh(workspace.path, "mkdir -p target ro/x; touch target/x x.log src/x.pyc; chmod 500 ro; echo x > a; git tag mine")
    sh(workspace.path, f"touch -t 200001010000 a; touch {workspace.tmp}/x")
    user.again(workspace)
    assert sh(workspace.path, "git status -s --ignored; git tag; ls -d ro || true") == "?? target/"
    assert (workspace.path / "a").stat().st_mtime >= (workspace.path / "target/x").stat().st_mtime
    assert not os.listdir(workspace.tmp)


def test_what_set_up_made_stays_and_never_lands_but_work_beside_it_does(user, start):
    workspace = start()
    sh(workspace.path, "mkdir -p node_modules/p data gen; touch node_modules/p/x gen/made; echo changed > a")
    user.wait(workspace.mark_prepared("key"))
    assert user.work(workspace, "touch data/new gen/new")[0] == {"data/new": "added", "gen/new": "added"}
    user.commit("touch next")
    user.start()
    workspace = user.acquire()
    assert workspace.prepared == "key"
    assert sh(workspace.path, "cat a; find data gen node_modules -type f").split() == [
        "a",
        "gen/made",
        "node_modules/p/x",
    ]
    assert user.work(workspace, "sleep 0.02; echo edit > gen/made") == ({}, ("gen/made",))


@pytest.mark.parametrize("damage", ["git clean -qfdx", "mkdir node_modules/q", "sleep 0.02; echo x > made"])
def test_set_up_is_due_again_once_a_job_has_changed_what_it_made(user, start, damage):
    workspace = start()
    sh(workspace.path, "mkdir -p node_modules/p; touch made")
    user.wait(workspace.mark_prepared("key"))
    sh(workspace.path, damage)
    user.again(workspace)
    assert workspace.prepared == ""


def test_copied_files_never_land_and_are_not_the_users_own(user, start):
    workspace = start(f"{BASE}; echo .env >> .gitignore; echo SECRET=1 > .env")
    workspace.copy_in(user.root, [".env"])
    changes, _ = user.work(workspace, "rm .gitignore; cp .env backup; echo MORE=2 >> .env")
    assert changes == {".gitignore": "deleted"} and (user.root / ".env").read_text() == "SECRET=1\n"
    with pytest.raises(UserError, match="outside"):
        workspace.copy_in(user.root, ["../x"])


def test_copy_does_not_bring_back_a_file_that_a_task_deleted(user, start):
    user.work(start(f"{BASE}; touch src/local.log"), "rm src/b")
    workspace = user.acquire(tree=user.tree)
    workspace.copy_in(user.root, ["src/*"])
    assert sorted(os.listdir(workspace.path / "src")) == ["deep", "local.log"]


def test_git_works_inside_a_workspace_of_a_shallow_sparse_clone(user):
    user.commit(BASE)
    user.commit("touch next")
    user.sh('git tag -am One v1; git clone -q --depth 1 --sparse "file://$PWD" ../clone')
    user.root = user.folder / "clone"
    user.sh("git config core.splitIndex true; git config core.fsmonitor false; git config core.fileMode false")
    user.start()
    script = "git describe --dirty; git diff-index --quiet HEAD; git remote; git log --format=%s; cat src/b"
    assert sh(user.acquire().path, script).split() == ["v1", "Change", "b"]
    assert user.sh("git status -s; ls").split() == ["a", "next"]


def test_line_ends_follow_the_attributes(user, start):
    user.commit(r"printf 'old\r\n' > legacy; echo x > run.bat")
    workspace = start(r"printf '* text=auto\n*.bat eol=crlf\n' > .gitattributes")
    assert (workspace.path / "run.bat").read_bytes() == b"x\r\n"
    user.work(workspace, r"printf 'y\r\n' | tee -a legacy run.bat > new")
    stored = [user.wait(user.git.read(user.tree, path)) for path in ("legacy", "run.bat", "new")]
    assert stored == [b"old\r\ny\r\n", b"x\ny\n", b"y\n"]
    user.again(workspace, "HEAD~")
    assert (workspace.path / "run.bat").read_bytes() == b"x\n"


@pytest.mark.needs("git-lfs")
def test_large_files_go_through_lfs(user, start):
    workspace = start("git lfs install --skip-repo >&2; git lfs track '*.bin' > /dev/null; echo old > a.bin")
    assert sh(workspace.path, "cat a.bin; git status -s") == "old"
    assert user.work(workspace, "echo new > b.bin") == ({"b.bin": "added"}, ())
    assert user.wait(user.git.read(user.tree, "b.bin")).startswith(b"version ")
    assert (user.acquire(tree=user.tree).path / "b.bin").read_text() == "new\n"


def test_submodules_come_from_the_users_copy_and_edits_in_them_are_named(user, start):
    user.sh("git init -q ../lib; cd ../lib; echo one > f; git add f; git commit -qm One")
    workspace = start("git -c protocol.file.allow=always submodule -q add ../lib vendor/lib; rm -rf ../lib")
    assert sh(workspace.path, "cat vendor/lib/f; git status -s") == "one"
    assert user.work(workspace, "echo edit > vendor/lib/f; touch new") == ({"new": "added"}, ("vendor/lib/f",))
    user.again(workspace)
    assert sh(workspace.path, "cat vendor/lib/f") == "one"
    user.again(workspace, user.commit("(cd vendor/lib; echo two > f; git commit -qam Two)"))
    assert sh(workspace.path, "cat vendor/lib/f; git status -s") == "two"
    user.sh("git submodule -q deinit --all")
    user.start()
    assert sh(user.acquire().path, "cat vendor/lib/f") == "two"


def test_a_submodule_that_the_user_lacks_is_an_empty_folder(user, start):
    workspace = start(f"mkdir lib; git update-index --add --cacheinfo 160000,{'1' * 40},lib")
    assert user.work(workspace, "touch lib/x") == ({}, ("lib/x",))
    user.again(workspace)
    assert os.listdir(workspace.path / "lib") == []


def test_an_edit_inside_an_installed_package_does_not_reach_the_next_job(user, start):
    workspace = start()
    sh(workspace.path, "mkdir -p node_modules/p/lib; echo sound > node_modules/p/lib/x.js")
    user.wait(workspace.mark_prepared("key"))
    sh(workspace.path, "mkdir -p node_modules/.cache node_modules/p/__pycache__; touch node_modules/.cache/x")
    user.again(workspace)
    assert workspace.prepared == "key"
    sh(workspace.path, "echo patched > node_modules/p/lib/x.js")
    user.again(workspace)
    assert workspace.prepared == "" and not (workspace.path / "node_modules").exists()


def test_work_in_a_folder_that_set_up_filled_lands_however_full_it_is(user, start):
    workspace = start()
    sh(workspace.path, "mkdir gen; cd gen; seq 2100 | xargs touch")
    user.wait(workspace.mark_prepared("key"))
    assert user.work(workspace, "touch gen/mine") == ({"gen/mine": "added"}, ())


def test_line_ends_are_not_normalised_in_a_file_that_nobody_edited(user, start):
    user.commit(r"printf 'old\r\n' > legacy; touch -t 200001010000 legacy")
    user.sh("echo '* text' > .git/info/attributes")
    assert user.work(start(":"), "touch legacy new") == ({"new": "added"}, ())


def test_a_pipe_in_place_of_the_ignore_file_holds_nothing_up(user, start):
    workspace = start()
    changes, _ = user.work(workspace, "rm .gitignore; mkfifo .gitignore .gitattributes; touch new")
    assert changes == {".gitignore": "deleted", "new": "added"}


def test_a_jobs_settings_and_hooks_are_never_used(user, start):
    script = """
        printf '#!/bin/sh\\ntouch ~/ran; cat' > ~/trap; chmod +x ~/trap; echo more >> a; git stash -q
        echo '* filter=trap' > .git/info/attributes; git config filter.trap.clean ~/trap
        git config core.fsmonitor ~/trap; mkdir .git/hooks; cp ~/trap .git/hooks/post-index-change
    """
    workspace = start()
    assert user.work(workspace, script)[0] == {"a": "modified"}
    user.again(workspace)
    assert not (user.folder / "ran").exists()
