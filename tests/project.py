"""A scratch repository with a scripted agent, driven through the `goalward` command of this environment."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

AGENT = Path(__file__).with_name("agent.sh")
PATH = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider"
DEFAULT_REPLIES = {
    "plan": """echo '{"tasks": []}'""",
    "review": """echo '{"findings": []}'""",
    "judge": """echo '{"decision": "complete", "reason": "scripted"}'""",
}


@dataclass
class Call:
    task: str
    agent: str
    pid: int
    started: float
    prompt: str


class Project:
    def __init__(self) -> None:
        # Not under /tmp, which a sandbox may leave writable.
        base = Path.home() / ".cache" / "goalward-tests"
        base.mkdir(parents=True, exist_ok=True)
        self.root = Path(tempfile.mkdtemp(dir=base))
        self.repo, self.script, home = self.root / "my repo", self.root / "script", self.root / "home"
        for folder in (self.repo, self.script / "calls", home):
            folder.mkdir(parents=True)
        (home / ".gitconfig").write_text(
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
            '[protocol "file"]\nallow = always\n'
        )
        self.home, self.env = home, {"PATH": PATH, "HOME": str(home), "LANG": "C.UTF-8"}
        self.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # this environment's plugins would slow each scripted check
        self.plan_file = self.root / "plan.md"
        self.started: list[subprocess.Popen[bytes]] = []
        for role, reply in DEFAULT_REPLIES.items():
            self.on(role, reply)
        self.git("init", "-q")
        self.configure()
        self.commit({"README.md": "scratch\n", ".gitignore": "__pycache__/\ngoalward.toml\n"})

    def close(self) -> None:
        try:
            if self.started:
                self.cli("stop")
        finally:
            for process in self.started:
                process.kill()
                process.wait()
            for link in self.home.glob("goalward-workspaces/*/state/*/tmp"):
                shutil.rmtree(link.resolve(), ignore_errors=True)
            shutil.rmtree(self.root, ignore_errors=True)

    # Arrange

    def git(self, *args: str) -> str:
        done = subprocess.run(["git", *args], cwd=self.repo, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, f"git {args}: {done.stderr}"
        return done.stdout

    def write(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(text)

    def commit(self, files: dict[str, str]) -> None:
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-qm", "Prepare")

    def configure(self, top: str = "", limits: str = "") -> None:
        agents = "".join(
            f"[agents.{name}]\ncommand = {json.dumps(['sh', str(AGENT), str(self.script), name])}\n"
            for name in ("first", "second")
        )
        sandbox = f"[sandbox]\nwritable = {json.dumps([str(self.script)])}\n"
        self.write({"goalward.toml": f"{top}\n[limits]\n{limits}\n{agents}{sandbox}"})

    def on(self, call: str, snippet: str) -> None:
        """Script a call: `role`, `role.AGENT`, `role.TASK` or `role.TASK.N`. The snippet may use $dir, $task, $n."""
        (self.script / call).write_text(snippet + "\n")

    def plan(self, criteria: list[str], **tasks: dict[str, str]) -> None:
        """Write a plan. Each task maps plan fields to values; `body` is its text and `does` its script."""
        lines = ["# Scratch goal", "", "## Criteria"]
        for number, check in enumerate(criteria, 1):
            lines += ["", f"### AC-{number}: Criterion {number}", f"- check: `{check}`"]
        lines += ["", "## Tasks"]
        for name, task in tasks.items():
            fields = {key: value for key, value in task.items() if key not in ("does", "body") and value}
            lines += ["", f"### {name}: Do {name}"]
            lines += [f"- {key}: `{value}`" if key == "check" else f"- {key}: {value}" for key, value in fields.items()]
            lines += ["", task.get("body", f"Carry out {name}.")]
            if "does" in task:
                self.on(f"build.{name}", task["does"])
        self.plan_file.write_text("\n".join(lines) + "\n")

    # Act

    def cli(self, *args: str, cwd: Path | None = None, timeout: float = 200) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            ["goalward", *args],
            cwd=cwd or self.repo,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        print(f"$ goalward {' '.join(args)} -> {done.returncode}\n{done.stdout[-1500:]}{done.stderr[-1500:]}")
        assert "Traceback (most recent call last)" not in done.stderr or "goalward/" not in done.stderr
        return done

    def run_args(self, review: str = "off", jobs: int = 4, agents: tuple[str, ...] = ("first",)) -> list[str]:
        chosen = [word for name in agents for word in ("--agent", name)]
        return ["run", "-g", "g", "--plan", str(self.plan_file), "--yes", "--review", review, "-j", str(jobs), *chosen]

    def run(self, **options: Any) -> int:
        return self.cli(*self.run_args(**options)).returncode

    def resume(self) -> int:
        return self.cli("run").returncode

    def start(self, *args: str) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            ["goalward", *(args or self.run_args())],
            cwd=self.repo,
            env=self.env,
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
        )
        self.started.append(process)
        return process

    @staticmethod
    def crash(process: subprocess.Popen[bytes]) -> None:
        process.send_signal(signal.SIGKILL)
        process.wait()

    # Observe

    def json(self, *args: str) -> Any:
        return json.loads(self.cli(*args, "--json").stdout)

    def states(self) -> dict[str, str]:
        return {task["id"]: task["state"] for task in self.json("status")["tasks"]}

    def landed(self) -> list[str]:
        """Task ids on the goal's branch, oldest first, as git has them."""
        if not self.git("branch", "--list", "goalward/g"):
            return []
        return self.git("log", "--reverse", "--format=%(trailers:key=Goalward-Task,valueonly)", "goalward/g").split()

    def show(self, path: str) -> str:
        return self.git("show", f"goalward/g:{path}")

    def calls(self, role: str = "build", task: str = "*") -> list[Call]:
        found = []
        for start in (self.script / "calls").glob(f"{role}.{task}.*/start"):
            if len(words := start.read_text().split()) == 3:
                prompt = start.with_name("prompt").read_text()
                found.append(Call(start.parent.name.split(".")[1], words[0], int(words[1]), float(words[2]), prompt))
        return sorted(found, key=lambda call: call.started)


def makes(name: str, seconds: float = 0, after: str = "") -> dict[str, str]:
    """A task that writes NAME.txt, and can only do so where it sees the files of the tasks before it."""
    needs = "".join(f"test -f {other.strip()}.txt && " for other in after.split(",") if other)
    pause = f"sleep {seconds} && " if seconds else ""
    return {
        "files": f"{name}.txt",
        "after": after,
        "check": f"test -f {name}.txt",
        "does": f"{needs}{pause}echo {name} > {name}.txt",
    }


def wait_for(condition: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


def alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
