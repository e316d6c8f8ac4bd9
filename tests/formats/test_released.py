"""Goals that a release left in any state go on in today's code. The release itself is taken from git's history."""

import json
import os
import subprocess
import sysconfig
import venv
from contextlib import contextmanager
from pathlib import Path

import pytest
from project import PYTEST, makes, wait_for

RELEASES = {"0.1.0": "0e68f13"}
ROOT = Path(__file__).parents[2]
FINDING = {"severity": "high", "file": "A.txt", "title": "Too short", "detail": "Add a line."}
HALF = 'echo half > half.txt; touch "$dir/up"'
GOES_ON = "test -f half.txt && echo B > B.txt"


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    """The folder with the release's `goalward` command, which uses the packages of this environment."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASES[request.param], "src"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this copy of the project lacks its history")
    subprocess.run(["tar", "x"], cwd=folder, input=archive.stdout, check=True)
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "release.pth").write_text(f"{folder / 'src'}\n{sysconfig.get_path('purelib')}\n")
    (folder / "command").mkdir()
    command = folder / "command/goalward"
    command.write_text(f"#!{folder}/bin/python\nfrom goalward.__main__ import main\nmain()\n")
    command.chmod(0o755)
    assert request.param in subprocess.check_output([command, "--version"], text=True)
    return command.parent


@pytest.fixture
def released(p, release):
    """Inside this block, `goalward` is the release."""

    @contextmanager
    def block():
        path = p.env["PATH"]
        p.env["PATH"] = f"{release}{os.pathsep}{path}"
        yield
        p.env["PATH"] = path

    return block


def plan_two_tasks(p):
    p.plan(["test -f A.txt && test -f B.txt"], A=makes("A"), B=makes("B", after="A"))


def test_a_done_goal_stays_done_and_merges(p, released):
    p.configure('setup = "echo ready > mode.local"\ncopy = [".env"]\nchecks = ["test -f mode.local"]')
    p.commit(
        {".gitignore": "__pycache__/\ngoalward.toml\n*.local\n.env\n", "calc.py": "", "test_old.py": "def test(): 0"}
    )
    p.write({".env": "MODE=test\n"})
    adds = "echo 'ONE = 1' > calc.py; echo 'def test(): assert __import__(\"calc\").ONE == 1' > test_new.py"
    p.plan([PYTEST], A={"files": "calc.py, test_new.py", "does": adds})
    with released():
        assert p.run(review="standard") == 0
    calls = len(p.calls("*"))
    assert p.json("status")["state"] == "done"
    assert p.json("done")["done"] and p.resume() == 0
    assert p.cli("merge").returncode == 0 and (p.repo / "test_new.py").exists()
    assert len(p.calls("*")) == calls


def test_a_stopped_goal_goes_on_from_its_work(p, released):
    plan_two_tasks(p)
    p.on("build.B.1", f"{HALF}; sleep 100")
    p.on("build.B", GOES_ON)
    with released():
        run = p.start()
        wait_for((p.script / "up").exists)
        assert p.cli("stop").returncode == 0 and run.wait(60) == 1
    assert p.json("status")["state"] == "stopped"
    assert p.resume() == 0 and p.landed() == ["A", "B"]


@pytest.mark.parametrize("builder", ["still at work", "has ended"])
def test_a_crashed_goal_keeps_what_its_builder_wrote(p, released, builder):
    plan_two_tasks(p)
    p.on("build.B", f'{HALF}; until test -f "$dir/go"; do sleep 0.05; done; {GOES_ON}; touch "$dir/over"')
    with released():
        run = p.start()
        wait_for((p.script / "up").exists)
        p.crash(run)
    if builder == "has ended":
        (p.script / "go").touch()
        wait_for((p.script / "over").exists)
    resumed = p.start("run")
    wait_for(lambda: resumed.poll() is not None or p.json("status")["state"] == "running")
    (p.script / "go").touch()
    assert resumed.wait(60) == 0 and p.landed() == ["A", "B"]
    assert p.show("half.txt") == "half\n" and len(p.calls(task="B")) == 1


def test_a_goal_that_crashed_at_its_gate_goes_on(p, released):
    waits = f"if test -f A.txt; then touch {p.script}/up; until test -f {p.script}/go; do sleep 0.05; done; fi"
    p.plan([waits], A=makes("A"))
    with released():
        run = p.start()
        wait_for((p.script / "up").exists)
        p.crash(run)
    (p.script / "go").touch()
    assert p.resume() == 0 and p.landed() == ["A"] and len(p.calls()) == 1


def test_a_question_can_still_be_answered(p, released):
    plan_two_tasks(p)
    p.on("build.B.1", f"""{HALF}; echo '{{"blocked": "Which letter?"}}'""")
    p.on("build.B", GOES_ON)
    with released():
        assert p.run() == 3
    assert p.json("status")["state"] == "waiting" and "Which letter?" in p.cli("status").stdout
    assert p.cli("answer", "B", "The second").returncode == 0
    assert p.resume() == 0 and "The second" in p.calls(task="B")[1].prompt


def test_a_waiver_still_holds(p, released):
    p.configure(limits="attempts = 1")
    p.plan(["test -f A.txt"], A=makes("A"))
    p.on("review", f"echo '{json.dumps({'findings': [FINDING]})}'")
    with released():
        assert p.run(review="standard") == 1
        (finding,) = p.json("review")["findings"]
        assert p.cli("waive", finding["id"], "--reason", "It is meant to be").returncode == 0
    assert p.resume() == 0 and p.landed() == ["A"] and len(p.calls()) == 1
    assert [(each["id"], each["state"]) for each in p.json("review")["findings"]] == [(finding["id"], "waived")]


def test_the_release_asks_for_an_upgrade_once_its_goal_has_gone_on(p, released):
    plan_two_tasks(p)
    p.on("build.B.1", """echo '{"blocked": "Which letter?"}'""")
    with released():
        assert p.run() == 3
    assert p.json("status")["state"] == "waiting"
    with released():
        assert p.json("status")["state"] == "waiting"
    assert p.cli("answer", "B", "The second").returncode == 0
    with released():
        assert "newer goalward" in p.cli("status").stderr
