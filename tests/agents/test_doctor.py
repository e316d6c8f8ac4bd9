"""`doctor` and `update`, with stand-ins for every CLI and for npm."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import time

import pytest
from agent_bench import Bench, coordinate, script
from click.testing import CliRunner

from goalward import agents
from goalward.agents.installation import Installation
from goalward.cli import goalward
from goalward.commands import doctor
from goalward.errors import UserError
from goalward.jobs import capacity
from goalward.store import pools
from goalward.store.settings import AgentSettings

PROGRAMS = ("git", "sh", "cat", "sleep", "touch", "true", "bwrap", "sandbox-exec")


class Machine:
    def __init__(self, root):
        self.root, self.bin, self.home, self.project = root, root / "bin", root / "home", root / "project"

    def install(self, name, **answers):
        """A CLI at version 1.0.0 that is logged in and can update itself, unless `answers` say otherwise."""
        version = self.root / f"{name}.version"
        version.write_text("1.0.0 (Stand-in)")
        answers = {"version": f"cat {version}", "status": "true", "update": f"echo 1.10.0 > {version}"} | answers
        cases = "--version) {version};; *status) {status};; update) {update};; *) touch up; sleep 100;;"
        return script(self.bin / name, f'case "$*" in {cases.format(**answers)} esac')

    def configure(self, text):
        (self.project / "goalward.toml").write_text(text)

    def run(self, *arguments):
        result = CliRunner().invoke(goalward, [*arguments, "--json"], standalone_mode=False, catch_exceptions=False)
        self.notes = json.loads(result.stdout)["notes"]
        assert all(note["fix"] for note in self.notes if note["state"] != "ok")
        return result.return_value

    def about(self, subject):
        return " | ".join(f"{n['state']}: {n['text']} {n['fix']}" for n in self.notes if n["subject"] == subject)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = Machine(tmp_path)
    for folder in (machine.bin, machine.home, machine.project):
        folder.mkdir()
    for found in filter(None, map(shutil.which, PROGRAMS)):
        (machine.bin / os.path.basename(found)).symlink_to(found)
    (machine.home / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.com\n")
    subprocess.run(["git", "init", "-q", machine.project], check=True)
    monkeypatch.chdir(machine.project)
    monkeypatch.setenv("PATH", str(machine.bin))
    monkeypatch.setattr(doctor, "BRIEFLY", 60)
    for name in [name for name in os.environ if name.endswith(("_API_KEY", "_HOME", "_CONFIG_DIR"))]:
        monkeypatch.delenv(name)
    return machine


def test_a_ready_machine_is_reported_and_left_exactly_as_it_was(machine):
    machine.install("claude", status="touch ~/.claude.json; true")
    machine.configure('checks = ["true"]\n[limits]\ncost = 50')
    subprocess.run(["git", "config", "commit.gpgsign", "true"], check=True)
    before = set(machine.root.rglob("*"))
    assert machine.run("doctor") == 0
    assert set(machine.root.rglob("*")) == before
    assert "ok: 1.0.0, logged in" in machine.about("claude") and "$50.00" in machine.about("settings")


def test_every_problem_is_reported_at_once_with_its_fix(machine):
    shutil.rmtree(machine.project / ".git")
    machine.configure("jbos = 2")
    assert machine.run("doctor") == 1
    assert "git init" in machine.about("git") and "jobs" in machine.about("settings")
    assert "npm install" in machine.about("agents") and "goalward.toml" in machine.about("checks")


def test_a_logged_out_agent_is_a_problem_only_if_it_is_needed(machine):
    machine.install("claude", status="exit 1")
    assert machine.run("doctor") == 1
    machine.install("codex")
    assert machine.run("doctor") == 0
    machine.configure('[roles]\nreview = ["claude:opus"]')
    assert machine.run("doctor") == 1
    assert "claude auth login" in machine.about("claude")


def test_keys_newer_versions_and_rests_are_warnings(machine, monkeypatch):
    machine.install("claude")
    script(machine.bin / "npm", '[ "$1 $2" = "view @anthropic-ai/claude-code" ] && echo 1.0.10')
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-secret-value")
    capacity.note_rest("claude", time.time() + 600, "weekly limit")
    assert machine.run("doctor") == 0
    for words in ("unset ANTHROPIC_API_KEY", "1.0.10 is available", "weekly limit"):
        assert words in machine.about("claude")
    assert "a-secret-value" not in str(machine.notes)


def test_the_program_of_a_nested_packages_check_is_looked_for(machine):
    checks = ["(cd ./web && pnpm test)", "(cd './my api' && flake8)", "(cd ./a && true)", "CI=1 true", "./check.sh"]
    machine.configure(f"checks = {json.dumps(checks)}")
    for folder in ("web", "my api", "a"):
        (machine.project / folder).mkdir()
        (machine.project / folder / "file").touch()
    subprocess.run("git add . && git commit -qm first", shell=True, check=True)
    assert machine.run("doctor") == 1
    assert re.findall(r"(\w+) is not installed", machine.about("checks")) == ["pnpm", "flake8"]


def test_workspaces_that_are_long_unused_are_pointed_out(machine):
    old, new = (pools.places()[0] / name for name in ("0000aaaa", "0000bbbb"))
    for pool in (old, new):
        pool.mkdir(parents=True)
    os.utime(old, (0, 0))
    machine.run("doctor")
    assert str(old) in machine.about("leftovers") and str(new) not in machine.about("leftovers")


def test_a_cli_that_hangs_does_not_hold_the_doctor_up(machine, monkeypatch):
    monkeypatch.setattr(doctor, "BRIEFLY", 0.2)
    machine.install("claude", version="sleep 1000", status="sleep 1000")
    assert machine.run("doctor") == 0
    assert "unknown version" in machine.about("claude")


def test_live_believes_only_the_file_and_ends_a_rest(machine):
    agents_ = {"good": "echo ready > ready.txt", "idle": "echo Done.", "busy": "exit 75"}
    machine.configure("".join(f'[agents.{name}]\ncommand = ["sh", "-c", "{body}"]\n' for name, body in agents_.items()))
    capacity.note_rest(agents.capacity_key("good", AgentSettings(("sh", "-c", agents_["good"]))), time.time() + 600, "")
    assert machine.run("doctor", "--live") == 1
    assert "ok: wrote a file" in machine.about("good") and capacity.rests() == {}
    assert "did not write" in machine.about("idle") and "(limit)" in machine.about("busy")


@pytest.mark.needs("claude", "codex")
@pytest.mark.parametrize(
    ("name", "file", "login"),
    [
        ("claude", ".claude/.credentials.json", {"claudeAiOauth": {"accessToken": "x", "scopes": ["user:inference"]}}),
        ("codex", ".codex/auth.json", {"OPENAI_API_KEY": "dummy-key"}),
    ],
)
def test_real_clis_tell_their_version_and_login_without_writing(tmp_path, monkeypatch, model, name, file, login):
    for variable in [variable for variable in os.environ if variable not in ("HOME", "PATH")]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{model.server_port}")
    path, scratch = tmp_path / "home" / file, tmp_path / "scratch"
    path.parent.mkdir(parents=True)
    scratch.mkdir()

    def ask(jobs):
        cli = Installation(name, AgentSettings(), jobs, scratch, sandboxed=True)
        return asyncio.gather(cli.version(60), cli.logged_in(60))

    version, logged_in = coordinate(ask)
    assert version[0].isdigit() and logged_in is False
    path.write_text(json.dumps(login))
    assert coordinate(ask) == [version, True]
    assert list(path.parent.iterdir()) == [path]


def test_update_runs_each_updater_and_goes_on_after_a_failure(machine):
    machine.install("claude", update="echo 'no space left' >&2; exit 1")
    machine.install("codex")
    machine.install("gemini")
    assert machine.run("update") == 1
    assert "no space left" in machine.about("claude") and "1.0.0 → 1.10.0" in machine.about("codex")
    assert "npm install -g @google/gemini-cli@latest" in machine.about("gemini")
    assert "to upgrade it" in machine.about("goalward")


def test_update_refuses_an_agent_that_it_does_not_know_how_to_update(machine):
    machine.configure('[agents.mine]\ncommand = ["true"]')
    with pytest.raises(UserError, match="not a built-in"):
        machine.run("update", "mine")


def test_an_agent_that_outlived_its_coordinator_is_reported_and_not_updated(machine):
    machine.install("claude")
    bench = Bench(machine.root, "claude")
    bench.interrupt((bench.workspace / "up").exists, cancel=False)
    try:
        machine.run("update")
        assert "a goal is using it" in machine.about("claude")
        machine.run("doctor")
        assert "goalward stop" in machine.about("leftovers")
    finally:
        coordinate(lambda jobs: jobs.cancel(str(bench.folder)))
    machine.run("update")
    assert "1.0.0 → 1.10.0" in machine.about("claude")


def test_a_cli_that_the_user_has_open_is_not_updated(machine):
    with subprocess.Popen([machine.install("claude", status="read line"), "status"], stdin=subprocess.PIPE) as session:
        machine.run("update")
    assert f"process {session.pid} is using it" in machine.about("claude")


def test_a_call_waits_for_an_update_to_end():
    async def work(_):
        async def call():
            async with capacity.agent_slot("claude", None, heavy=False):
                with capacity.agent_to_ourselves("claude") as free:
                    return free

        with capacity.agent_to_ourselves("claude"):
            _, waiting = await asyncio.wait([asyncio.create_task(call())], timeout=0.2)
        return await waiting.pop()

    assert coordinate(work) is False
