"""A run stops for what the machine lacks, and for nothing that a builder does or is meant to do."""

import json
import os
import pty
import subprocess
import tomllib

import pytest
from project import PYTEST, makes


def install(p, name, script="exit 0"):
    folder = p.root / "tools"
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    p.env["PATH"] = f"{folder}:{p.env['PATH']}"


def test_a_tasks_missing_program_stops_the_run_before_any_call_and_the_run_goes_on_once_it_is_there(p):
    p.plan(["true"], A=makes("A") | {"check": "absent-linter A.txt"})
    done = p.cli(*p.run_args())
    assert done.returncode == 2 and not p.calls()
    assert "the check of A cannot run: absent-linter is not installed" in done.stdout
    install(p, "absent-linter", 'test -f "$1"')
    assert p.resume() == 0 and p.json("status")["tasks"][0]["attempts"] == 1


def test_in_a_terminal_the_line_that_allows_a_write_is_written_and_the_run_goes_on(p):
    p.configure("# keep me\nsetup = 'mkdir -p ~/.local/share/tool/envs/1'")
    (p.home / ".local/share").mkdir(parents=True)
    p.plan(["true"], A=makes("A"))
    said = p.cli(*p.run_args()).stdout
    assert f'writable = ["{p.script}", "~/.local/share/tool"]' in said and not p.calls()
    assert "~/.local/share/tool" in p.cli("doctor").stdout

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    streams = {"stdin": terminal, "stderr": terminal, "stdout": subprocess.DEVNULL}
    status = subprocess.call(["goalward", "run"], cwd=p.repo, env=p.env, timeout=200, **streams)
    os.close(keyboard)
    os.close(terminal)
    settings = (p.repo / "goalward.toml").read_text()
    assert status == 0 and len(p.calls()) == 1 and settings.startswith("# keep me\n")
    assert tomllib.loads(settings)["sandbox"]["writable"] == [str(p.script), "~/.local/share/tool"]


def test_a_lack_that_shows_only_at_the_gate_costs_no_attempt_and_the_work_is_kept(p):
    p.commit({"check.sh": "absent-linter A.txt\n"})
    p.configure(limits="attempts = 1")
    p.plan(["true"], A=makes("A") | {"check": "sh check.sh"})
    assert p.run() == 1 and not p.calls("plan")
    assert "absent-linter is not installed" in p.json("status")["reason"]
    install(p, "absent-linter", 'test -f "$1"')
    assert p.resume() == 0 and len(p.calls()) == 1


@pytest.mark.sample(3)
@pytest.mark.parametrize("first", ["absent-tool", "mkdir ~/.absent", "echo 'sh: 1: absent: not found'; exit 127"])
def test_a_builder_that_calls_what_is_missing_is_only_refused(p, first):
    p.commit({"tool.sh": "false\n"})
    p.plan(["test -f README.md"], A={"files": "tool.sh", "check": "sh tool.sh", "does": "echo true > tool.sh"})
    p.on("build.A.1", f'echo "{first}" > tool.sh')
    assert p.run() == 0 and len(p.calls()) == 2


@pytest.mark.sample(3)
@pytest.mark.parametrize("files", ["bin/greet", "bin/", ""])
def test_a_program_that_a_task_makes_is_not_missing(p, files):
    p.env["PATH"] += f":{p.repo}/bin"
    does = "mkdir bin; printf '#!/bin/sh\\necho hi\\n' > bin/greet; chmod +x bin/greet"
    p.plan(["greet"], A={"files": files, "check": "greet", "does": does})
    assert p.run() == 0


@pytest.mark.soak
def test_a_failing_test_that_speaks_of_a_missing_command_is_the_builders_to_fix(p):
    test = "def test_it():\n    assert open('A.txt').read() == 'A\\n', 'sh: 1: absent: not found, status 127'\n"
    p.commit({"test_it.py": test, "A.txt": ""})
    p.plan([PYTEST], A=makes("A") | {"check": PYTEST})
    p.on("build.A.1", "echo wrong > A.txt")
    assert p.run() == 0


@pytest.mark.sample(2)
@pytest.mark.parametrize("check", ["! absent-grep TODO .", 'test -z "$(absent-grep -l TODO .)"', "absent-grep a | cat"])
def test_no_check_passes_for_want_of_its_program(p, check):
    p.plan([check], A=makes("A"))
    done = p.cli(*p.run_args())
    assert done.returncode == 2 and "absent-grep is not installed" in done.stdout and not p.calls()


def test_a_program_that_a_script_does_without_stops_no_run(p):
    p.commit({"check.sh": "absent-banner\n./app\n"})
    p.plan(["sh check.sh", "absent-grep a || test -f app"], A={"files": "app", "does": "echo : > app; chmod +x app"})
    assert p.run() == 0


def test_no_planner_is_paid_while_the_users_check_lacks_its_toolchain(p):
    done = p.cli("run", "Add a flag", "--check", "PATH=/absent cargo test", "--yes", "--agent", "first")
    assert "cargo is not installed" in done.stdout
    assert done.returncode == 2 and not p.calls("plan")


def test_doctor_names_each_missing_program(p):
    p.configure(f"checks = {json.dumps(['absent-one', 'true', '(cd . && absent-two -q)'])}")
    done = p.cli("doctor")
    assert done.returncode == 1
    assert "absent-one is not installed" in done.stdout and "absent-two is not installed" in done.stdout
