"""A merge that is cut off while git writes the user's files is finished by the next one."""

import os
import signal

import pytest
from project import alive, makes, wait_for

CHANGES = "rm gone.txt; mkdir -p dir; for f in a b dir/c m z; do echo new $f > $f.txt; done"


@pytest.fixture
def writing(p):
    """A `merge` whose git has written some files, and waits in a filter for m.txt, as it does with Git LFS."""
    p.commit({".gitattributes": "m.txt filter=slow\n", "a.txt": "old\n", "m.txt": "old\n", "gone.txt": "old\n"})
    p.plan(["test -f z.txt"], T1=makes("z") | {"files": "", "does": CHANGES})
    assert p.run() == 0
    p.write({"README.md": "my own edit\n"})
    wait = f"until test -e {p.script}/go; do sleep 0.05; done"
    p.git("config", "filter.slow.smudge", f"ps -o pgid= -p $$ > {p.script}/git; {wait}; cat")
    process = p.start("merge")
    wait_for(lambda: (p.script / "git").exists() and (p.script / "git").read_text())
    yield process
    (p.script / "go").touch()


def cut_off(p, process, number, git_too=False):
    git = int((p.script / "git").read_text())
    os.killpg(process.pid, number)
    if git_too:
        os.killpg(git, signal.SIGKILL)
    process.wait()
    if git_too or number == signal.SIGINT:
        wait_for(lambda: not alive(git))
    (p.script / "go").touch()


def assert_merged(p):
    assert p.cli("merge").returncode == 0
    assert p.git("rev-parse", "HEAD") == p.git("rev-parse", "goalward/g")
    assert p.git("status", "--porcelain") == " M README.md\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_the_next_merge_finishes_the_job(p, writing, number):
    cut_off(p, writing, number)
    assert_merged(p)


def test_so_it_does_when_git_was_killed_in_mid_write_and_left_its_lock(p, writing):
    cut_off(p, writing, signal.SIGKILL, git_too=True)
    p.write({"m.txt": ""})
    assert (p.repo / ".git/index.lock").exists()
    assert_merged(p)


@pytest.mark.parametrize("edits", [{"a.txt": "new a\nand mine\n", "b.txt": "new"}, {"z.txt": "mine\n"}])
def test_what_the_user_wrote_meanwhile_is_never_overwritten(p, writing, edits):
    cut_off(p, writing, signal.SIGINT)
    p.write(edits)
    refused = p.cli("merge")
    assert refused.returncode == 1 and f"not committed: {', '.join(edits)}\n" in refused.stderr
    assert {name: (p.repo / name).read_text() for name in edits} == edits
    assert {line[3:] for line in p.git("status", "--porcelain").splitlines()} == {"README.md", *edits}


def test_a_commit_made_meanwhile_is_merged_with(p, writing):
    cut_off(p, writing, signal.SIGINT)
    p.git("commit", "-qm", "Mine", "README.md")
    assert p.cli("merge").returncode == 0 and not p.git("status", "--porcelain")
    assert p.git("show", "HEAD:README.md") == "my own edit\n" and (p.repo / "dir/c.txt").exists()


def test_links_modes_renames_and_files_that_become_folders_are_taken_back_too(p):
    p.commit({".gitattributes": "z.txt filter=slow\n", "file": "1\n", "folder/in": "2\n", "tool": "3\n", "é *": "4\n"})
    does = "rm -r file folder; mkdir file; echo 5 | tee file/in folder z.txt; chmod +x tool; ln -s tool link; mv é* new"
    p.plan(["test -f z.txt"], T1=makes("z") | {"files": "", "does": does})
    assert p.run() == 0
    p.git("config", "filter.slow.smudge", "kill -9 $PPID")
    assert p.cli("merge").returncode == 1 and not p.git("status", "--porcelain")
    p.git("config", "filter.slow.smudge", "cat")
    assert p.cli("merge").returncode == 0 and not p.git("status", "--porcelain")
