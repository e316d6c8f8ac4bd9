"""Real tools inside the sandbox. With the home folder under /tmp, Landlock leaves /tmp itself closed."""

import os
import sys
import tempfile
from pathlib import Path

import pytest
from mock_model import point, serve
from running_jobs import Bench

from goalward.jobs.places import caches, credentials
from goalward.jobs.sandbox import Access

AGENTS = {
    "claude": "claude -p --permission-mode acceptEdits --allowedTools Bash",
    "codex": "codex exec --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox",
}
PROJECTS = {
    "python3": (f"'{sys.executable}' -m pytest", {"test_a.py": "def test_a(tmp_path): (tmp_path / 'a').touch()"}),
    "npm": (
        "npm pack ./a && npm install --offline --no-audit ./a-1.0.0.tgz && node -e 'require(\"a\")'",
        {"package.json": "{}", "a/package.json": '{"name": "a", "version": "1.0.0"}', "a/index.js": ""},
    ),
    "go": ("go run .", {"go.mod": "module a", "a.go": "package main\nfunc main() {}"}),
    "cargo": ("cargo test --offline", {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"', "src/lib.rs": ""}),
}


@pytest.fixture(params=["/tmp", pytest.param("/var/tmp", marks=pytest.mark.soak)])
def bench(request):
    with tempfile.TemporaryDirectory(dir=request.param) as root, Bench(Path(root)) as bench:
        for name in ("home/.ssh", "tmp"):
            (bench.root / name).mkdir(parents=True)
        yield bench


def run(bench, command, env, *state):
    home, tmp = str(bench.root / "home"), str(bench.root / "tmp")
    env = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": tmp} | env
    access = Access((str(bench.work), tmp, *state, *caches(env)), credentials(home, env), guarded=(home,))
    assert bench.run(command, env=env, access=access).status == 0, bench.out + bench.err


@pytest.mark.parametrize("tool", [pytest.param(tool, marks=pytest.mark.needs(tool)) for tool in PROJECTS])
def test_a_project_builds_and_runs(bench, tool):
    command, files = PROJECTS[tool]
    for name, text in files.items():
        (bench.work / name).parent.mkdir(exist_ok=True)
        (bench.work / name).write_text(text)
    rustup = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
    run(bench, command, {"RUSTUP_HOME": rustup, "npm_config_update_notifier": "false", "GOTOOLCHAIN": "local"})


@pytest.mark.parametrize("agent", [pytest.param(agent, marks=pytest.mark.needs(agent)) for agent in AGENTS])
def test_an_agent_works_in_its_workspace_and_nowhere_else(bench, agent):
    home = bench.root / "home"
    with serve(bench.root, {"run": f"echo x > {home}/stray; echo hello > hello"}) as model:
        env = point(agent, model.server_port, home)
        (home / f".{agent}").mkdir(exist_ok=True)
        run(bench, f"echo greet | {AGENTS[agent]}", env, str(home / f".{agent}"))
    assert (bench.work / "hello").exists() and not (home / "stray").exists()
