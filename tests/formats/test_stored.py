"""What a release has stored opens in every later one. The files beside this one are never changed."""

import json
import shutil
import sqlite3
import subprocess
import zlib
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from goalward.git.repo import Repo
from goalward.plan.markdown import parse
from goalward.policy.events import Event
from goalward.store.goals import Goal
from goalward.store.journal import FORMAT

FORMATS = Path(__file__).parent
SETTINGS = {"2": 'setup = "true"\nchecks = ["test -f old.py"]'}  # those that the stored goal ran under
LANDED = ["T0", "T1", "T2", "T3", "T4", "T5", "T7", "T8", "T9", "U", "V", "W"]
FINDINGS = {"Wrong letter": "fixed", "add has no docstring": "waived", "Short names": "fixed"}

each_format = pytest.mark.parametrize(
    "stored", [FORMATS / str(n) for n in range(1, FORMAT + 1)], ids=lambda at: at.name
)


@pytest.fixture
def stored():
    """The folder of one format: the first, unless a test is marked `each_format`."""
    return FORMATS / "1"


@pytest.fixture
def journal(p, stored):
    """Puts a finished goal in the project. Its journal has no snapshot, so all that is shown comes from the events."""
    history = (stored / "repository.fast-export").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet", "--force"], input=history, cwd=p.repo, env=p.env, check=True)
    p.git("reset", "-q", "--hard")
    p.write({".git/goalward/g/used": "", ".goalward/.gitignore": "*\n"})
    shutil.copy(stored / "plan.md", p.repo / ".goalward/g.md")
    p.configure(SETTINGS.get(stored.name, ""))
    with closing(sqlite3.connect(p.repo / ".git/goalward/g/journal.db")) as db:
        db.create_function("zlib", 1, lambda text: zlib.compress(text.encode()))
        db.executescript((stored / "journal.sql").read_text(encoding="utf-8"))
        yield db


def holds(read, stored):
    """Whether nothing stored was dropped or changed. A later version may add fields."""
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


@each_format
def test_every_field_of_every_event_is_read(p, journal):
    events = [json.loads(data) for (data,) in journal.execute("SELECT event FROM events")]
    with closing(Goal.find("g", Repo.find(p.repo)).journal) as opened:
        read = [msgspec.to_builtins(event) for *_, event in opened.read()]
    assert len({event["type"] for event in events}) > 30
    assert [old for new, old in zip(read, events, strict=True) if not holds(new, old)] == []


def samples(folder):
    """One event of each type, with every field set. A stored goal does not show them all."""
    return [json.loads(line) for line in (folder / "events.jsonl").read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize("number", range(2, FORMAT + 1))
def test_every_field_of_every_type_of_event_is_read(number):
    types = {event.__name__: event for event in Event.__subclasses__()}
    for sample in samples(FORMATS / str(number)):
        read = msgspec.convert(sample, types[sample["type"]])
        assert holds(msgspec.to_builtins(read), sample), sample["type"]


def test_a_new_type_of_event_takes_a_new_format():
    stored_types = {sample["type"] for sample in samples(FORMATS / str(FORMAT))}
    assert {event.__name__ for event in Event.__subclasses__()} == stored_types


def test_the_goal_stands_as_it_did(p, journal):
    status = p.json("status")
    assert status["state"] == "done" and status["branch"] == "goalward/g"
    assert p.states() == dict.fromkeys(LANDED, "landed") | dict.fromkeys(["T6", "FIX-83e076"], "cancelled")
    assert [task["id"] for task in status["tasks"] if task["attempts"] > 1] == ["T1", "T4", "T5", "V"]
    assert {found["title"]: found["state"] for found in p.json("review")["findings"]} == FINDINGS


@pytest.mark.parametrize("stored", [FORMATS / "2"])
def test_a_goal_of_format_2_keeps_its_evidence(p, journal):
    assert p.json("status")["state"] == "done"
    shown = p.cli("status").stdout
    assert "notice 1 of 1 function, 1 example passed" in shown and "notice 1 of 2 functions, 1 dispute" in shown
    assert "struck: EX-2" in shown and "it needed no change" in shown and "Name the café" in shown


@each_format
def test_it_is_done_on_its_stored_evidence_until_the_branch_changes(p, journal):
    checks = "SELECT count(*) FROM events WHERE CAST(event AS TEXT) LIKE '%CheckStarted%'"
    before = journal.execute(checks).fetchall()
    assert holds(p.json("done"), {"done": True, "tree": p.git("rev-parse", "goalward/g^{tree}").strip(), "unmet": []})
    assert journal.execute(checks).fetchall() == before and not p.calls("*")
    p.git("switch", "-q", "goalward/g")
    p.commit({"calc.py": "def add(a, b):\n    return 0\n", "double.py": ""})
    assert "AC-1" in {gap["id"] for gap in p.json("done")["unmet"]}


def test_its_log_and_report_tell_the_story(p, journal):
    assert p.cli("report").returncode == 0
    log, report = p.cli("log").stdout, (p.repo / ".goalward/g.html").read_text(encoding="utf-8")
    for words in ("Mend add", "only by changing protected files", "Wrong letter", "The name says it"):
        assert words in log and words in report
    assert "Which colour?" in log and "café" in report and "return a + b" in report
    assert "only by changing protected files" in p.cli("log", "T1").stdout


@each_format
def test_the_plan_file_reads_as_the_plan_that_was_approved(p, journal, stored):
    reading = parse((stored / "plan.md").read_text(encoding="utf-8"))
    goal = Goal.find("g", Repo.find(p.repo))
    goal.journal.close()
    assert not reading.errors and reading.plan == goal.state.plan and reading.plan.tasks


@each_format
def test_its_proof_runs_again(p, journal, stored):
    again = p.cli("done", "--proof", str(stored / "proof.json"))
    assert again.returncode == 0 and "passed again" in again.stdout


def test_lessons_keep_their_text_state_and_source(p, stored):
    p.env["XDG_DATA_HOME"] = str(p.root / "data")
    shutil.copytree(stored / "lessons", p.root / "data/goalward/lessons")
    listed = p.json("learn", "list")["lessons"]
    assert [(each["id"], each["state"], each["source"], each["text"]) for each in listed] == [
        ("80cb87a1", "accepted", "", "Run the migrations before the tests."),
        (
            "74ae8a2d",
            "proposed",
            "my repo, goal g",
            'The finding "add has no docstring" needs no fix: The name says it',
        ),
    ]
