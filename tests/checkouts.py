"""A user's checkout, a workspace cloned from it, and the user's own Python environment."""

import asyncio
import os
import subprocess
import sys
import sysconfig

from goalward.jobs.environment import job_environment
from goalward.projects import setup_for


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def move_home(monkeypatch, folder):
    """Keep a test that runs goalward in its own process away from the settings, lessons and state of the machine."""
    monkeypatch.setenv("HOME", str(folder))
    for name in ("STATE", "CONFIG", "DATA"):
        monkeypatch.delenv(f"XDG_{name}_HOME", raising=False)


def git(root, *args):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *settings, *args], cwd=root, text=True).strip()


def commit(root, files):
    root.mkdir(exist_ok=True)
    write(root, files)
    git(root, "init", "-q")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Change", "--allow-empty")
    return git(root, "rev-parse", "HEAD")


def setup_of(files):
    async def read(path):
        return files[path].encode()

    found = {path: str(hash(text)) for path, text in files.items()}
    return asyncio.run(setup_for(found, read))


class Copies:
    def __init__(self, folder, files):
        self.checkout, self.workspace = folder / "my checkout", folder / "work space"
        commit(self.checkout, {".gitignore": "*.egg-info\nbuild\n__pycache__\n.venv\nvenv\nnode_modules\n", **files})
        git(folder, "clone", "-q", self.checkout, self.workspace)
        self.env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}

    def activate(self, venv):
        """A new environment that borrows pip, setuptools and pytest from the one that runs these tests."""
        subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", venv])
        next(venv.glob("lib/*/site-packages")).joinpath("tools.pth").write_text(sysconfig.get_path("purelib"))
        self.env |= {"PATH": f"{venv}/bin:{self.env['PATH']}", "VIRTUAL_ENV": str(venv)}
        self.env |= {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def user(self, command):
        return _shell(command, self.checkout, self.env)

    def job(self, command):
        return _shell(command, self.workspace, job_environment(self.env, self.checkout, self.workspace))

    def set_up(self):
        paths = git(self.workspace, "ls-files", "-co", "--exclude-standard").splitlines()
        files = {path: (self.workspace / path).read_text(errors="replace") for path in paths}
        return self.job(setup_of(files).command)


def _shell(command, cwd, env):
    done = subprocess.run(command, shell=True, cwd=cwd, env=env, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()
