"""A user's repository, with goalward's git and a pool of workspaces beside it."""

import asyncio
import os
import subprocess

import pytest

from goalward.git.client import Git
from goalward.git.repo import Repo
from goalward.git.workspaces.pool import Pool
from goalward.git.workspaces.trimming import remove_all


def sh(folder, script):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return os.fsdecode(done.stdout).strip()


class User:
    def __init__(self, folder, init=""):
        self.folder, self.root = folder, folder / "my repo"
        self.root.mkdir()
        self.sh(f"git init -q -b main {init}")
        self.runner, self.git, self.pool = asyncio.Runner(), None, None
        self.wait = self.runner.run

    def sh(self, script):
        return sh(self.root, script)

    def commit(self, script=":"):
        return self.sh(f"{script}\ngit add -A; git commit -q --allow-empty -m Change; git rev-parse HEAD")

    def start(self, reserved=()):
        """A new coordinator, which knows only what the last one left on disk."""
        self.stop()
        self.git = Git(Repo.find(self.root), namespace="refs/goalward/g")
        self.pool = Pool(self.git, self.folder / "pool", reserved)

    def stop(self):
        if self.git:
            self.pool.close()
            self.git.close()

    def close(self):
        self.stop()
        self.runner.close()
        remove_all(self.folder / "pool")

    def acquire(self, commit="HEAD", tree=None, kind="agent"):
        return self.wait(self.pool.acquire(kind, commit, tree))

    def again(self, workspace, commit="HEAD"):
        self.pool.release(workspace)
        assert self.acquire(commit) is workspace

    def work(self, workspace, script=":"):
        """What a snapshot holds after the script, as the kind of change by path, and what it leaves out."""
        sh(workspace.path, script)
        snapshot = self.wait(workspace.snapshot())
        self.tree = snapshot.tree
        self.notes = " ".join(snapshot.notes)
        changes = self.wait(self.git.changes(workspace.tree, snapshot.tree))
        return {change.path: change.kind for change in changes}, snapshot.ignored


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_CONFIG"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    (tmp_path / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    return tmp_path


@pytest.fixture
def user(home):
    user = User(home)
    yield user
    user.close()
