"""With a slow suite, gates run the related tests, and a sweep runs the rest before anything lands."""

import time

import pytest
from project import PYTEST, makes, wait_for

from goalward.policy.checks.state import SLOW

FAR = """import importlib
import time


def test_far():
    time.sleep({seconds})
    with open({log!r}, "a") as log:
        log.write(".")
    assert importlib.import_module("m" + str(1)).far() == 1
"""
CODE = "def old():\n    return {number}\n\n\ndef far():\n    return 1\n"
TEST = "import m{number}\n\n\ndef test_old():\n    assert m{number}.old() == {number}\n"
SHARED = "import m2\n\nWANT = 2\n\n\ndef test_first():\n    assert m2.old()\n\n\n"
SHARED += "def test_second():\n    assert getattr(m2, 'f' + 'ar')() + 1 == WANT\n"


@pytest.fixture
def whole_runs(p):
    """Lays out a slow suite. Its slow test reaches `m1.far` without naming the module, and counts its own runs."""
    log = p.script / "far"
    files = {"test_zz.py": FAR.format(seconds=SLOW, log=str(log))}
    for number in range(10):
        files[f"m{number}.py"] = CODE.format(number=number)
        files[f"test_m{number}.py"] = TEST.format(number=number)
    p.commit(files | {"test_m2.py": SHARED})
    p.configure(limits="attempts = 1")
    return lambda: len(log.read_text())


def after_the_baseline(p, script):
    return f"until [ -e '{p.script}/baseline' ]; do sleep 0.1; done; {script}"


def has_baseline(p, name):
    time.sleep(0.5)  # since each look starts a process
    return "Proved" in p.cli("log", "--events", "-g", name).stdout


def start(p, name="g", **options):
    """Start a goal whose builders finish only once its suite is known to be slow."""
    known = p.script / "baseline"
    known.unlink(missing_ok=True)
    process = p.start(*[name if word == "g" else word for word in p.run_args(**options)])
    wait_for(lambda: has_baseline(p, name))
    known.touch()
    return process


def run(p, name="g", **options):
    return start(p, name, **options).wait()


def extends(p, number, after=""):
    function = f"printf '\\n\\ndef new():\\n    return 7\\n' >> m{number}.py"
    test = f"printf 'import m{number}\\n\\n\\ndef test_new():\\n    assert m{number}.new() == 7\\n'"
    does = after_the_baseline(p, f"{function}; {test} > test_new{number}.py")
    return {"files": f"m{number}.py, test_new{number}.py", "after": after, "does": does}


def edits(p, files, script, after=""):
    return {"files": files, "after": after, "does": after_the_baseline(p, script)}


def test_tasks_in_a_row_share_one_run_and_the_next_goal_starts_from_it(p, whole_runs):
    p.plan([PYTEST], T1=extends(p, 3), T2=extends(p, 4, after="T1"))
    assert run(p) == 0
    assert (p.landed(), whole_runs()) == (["T1", "T2"], 2)

    p.git("merge", "-q", "goalward/g")
    p.plan([PYTEST], T3=extends(p, 5))
    assert run(p, "next") == 0
    assert whole_runs() == 3


def test_neither_an_early_candidate_nor_a_slow_test_nearby_costs_a_run_of_that_test(p, whole_runs):
    p.commit({"test_m3.py": "import m3\n" + (p.repo / "test_zz.py").read_text() + TEST.format(number=3)})
    p.git("rm", "-q", "test_zz.py")
    p.git("commit", "-qm", "Move the slow test")
    first = {"files": "m3.py", "does": "echo 'LIMIT = 1' >> m3.py"}
    p.plan([PYTEST], T1=first, T2=edits(p, "m4.py", "echo 'LIMIT = 1' >> m4.py", after="T1"))
    assert run(p) == 0
    assert (p.landed(), whole_runs()) == (["T1", "T2"], 2)


@pytest.mark.soak
def test_a_question_about_ci_leaves_the_old_tests_to_the_sweep_which_still_runs_them(p, whole_runs):
    workflow = ".github/workflows/ci.yml"
    p.commit({workflow: "steps:\n- run: lint\n- run: pytest\n"})
    script = f"sed -i /lint/d {workflow}; sed -i '$s/1/2/' m2.py; sed -i 's/WANT = 2/WANT = 3/' test_m2.py"
    p.plan([PYTEST], T1=edits(p, f"m2.py, test_m2.py, {workflow}", script))
    run(p, review="standard")
    events = p.cli("log", "--events").stdout
    assert "test_second would now fail" in events.partition("Swept")[2]


@pytest.mark.soak
def test_an_objection_costs_one_run_of_the_suite(p, whole_runs):
    untested = edits(p, "m3.py", "printf '\\n\\ndef new():\\n    return 7\\n' >> m3.py")
    p.plan([PYTEST], T1=untested, T2={"files": "b.txt", "after": "T1", "does": "sleep 600"})
    start(p)
    wait_for(lambda: p.states()["T1"] == "failed")
    assert "no test would notice if `new` did nothing" in p.json("status")["tasks"][0]["reason"]
    assert whole_runs() == 3  # the start, and two attempts


@pytest.mark.soak
def test_a_function_that_only_an_unrelated_test_notices_gets_no_objection(p, whole_runs):
    script = "sed -i '$s/1/new()/' m1.py; printf '\\n\\ndef new():\\n    return 3 - 2\\n' >> m1.py"
    p.plan([PYTEST], T1=edits(p, "m1.py", script))
    assert run(p) == 0
    assert "without the blank" in p.cli("log", "--events").stdout


@pytest.mark.soak
def test_a_related_test_refuses_without_the_whole_suite(p, whole_runs):
    p.plan([PYTEST], T1=edits(p, "m3.py", "sed -i 's/return 3/return 0/' m3.py"))
    assert run(p) != 0
    assert (p.landed(), whole_runs()) == ([], 1)
    assert "broke test_m3.py::test_old" in p.json("status")["tasks"][0]["reason"]


@pytest.mark.soak
def test_a_regression_that_only_the_sweep_finds_is_pinned_on_its_task(p, whole_runs):
    breaks_far = edits(p, "m1.py", "sed -i '$s/1/2/' m1.py", after="T0")
    p.plan([PYTEST], T0=extends(p, 3), T1=breaks_far, T2=extends(p, 4, after="T1"))
    assert run(p) != 0
    assert (p.landed(), p.states()["T1"]) == (["T0"], "failed")


@pytest.mark.soak
def test_a_test_that_is_weakened_from_outside_its_body_does_not_land(p, whole_runs):
    script = "sed -i '$s/1/2/' m2.py; sed -i 's/WANT = 2/WANT = 3/' test_m2.py"
    p.plan([PYTEST], T1=edits(p, "m2.py, test_m2.py", script))
    assert run(p) != 0
    assert p.landed() == []
    assert "test_second would now fail" in p.json("status")["tasks"][0]["reason"]


@pytest.mark.soak
def test_a_criterion_that_cannot_pass_yet_waits_for_the_last_task_that_covers_it(p):
    log = p.script / "probe"
    check = f"sleep {SLOW}; ls *.txt | xargs >> '{log}'; test -f b.txt"
    first = {"files": "a.txt", "covers": "AC-1", "does": after_the_baseline(p, "touch a.txt")}
    last = {"files": "c.txt", "covers": "AC-1", "after": "T1", "does": "touch c.txt"}
    p.plan(
        [check],
        T1=first,
        T2=last,
        T3={"files": "b.txt", "covers": "AC-1", "after": "T2", "does": "sleep 3; touch b.txt"},
    )
    assert run(p) == 0
    assert "a.txt" not in log.read_text().splitlines()


@pytest.fixture
def broken_since_the_last_goal(p, whole_runs):
    """A goal has ended on the user's tree, and then the machine has changed so that `test_m9.py` fails."""
    broken = p.script / "broken"
    p.commit({"test_m9.py": f"import os\n\n\ndef test_machine():\n    assert not os.path.exists({str(broken)!r})\n"})
    p.plan([PYTEST], T1=makes("a"))
    assert p.cli(*["last" if word == "g" else word for word in p.run_args()]).returncode == 0
    p.git("merge", "-q", "goalward/last")
    broken.touch()


@pytest.mark.soak
def test_the_last_goals_pass_is_no_verdict_for_a_goal_that_changes_nothing(p, broken_since_the_last_goal):
    p.plan([PYTEST], T2={"does": """echo '{"unchanged": "All is well"}'"""})
    done = p.cli(*p.run_args())
    assert done.returncode == 1 and "test_machine failed" in done.stdout


@pytest.mark.soak
def test_a_test_that_fails_since_the_last_goal_cannot_be_ruled_away(p, broken_since_the_last_goal):
    p.plan([PYTEST], T2={"does": "rm test_m9.py; touch b.txt"})
    done = p.cli(*p.run_args(review="standard"))
    assert done.returncode == 1 and "test_machine, which was failing" in done.stdout


@pytest.mark.soak
def test_the_audit_holds_the_end_to_a_test_that_the_goal_wrote_without_a_whole_run_there(p, whole_runs):
    loosens = edits(p, "test_new3.py", "sed -i 's/== 7/> 0/' test_new3.py", after="T1")
    breaks = edits(p, "m3.py", "sed -i 's/return 7/return 8/' m3.py", after="T2")
    p.plan([PYTEST], T1=extends(p, 3), T2=loosens, T3=breaks)
    assert run(p) != 0
    assert "test_new would now fail" in p.cli("review").stdout
    assert "AC-1, before" not in p.cli("log", "--events").stdout
