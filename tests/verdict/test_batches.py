"""Many quick tasks and one slow suite: the suite runs a few times, and a fault is still pinned on its author."""

import pytest
from cases import BREAK, UNIT, case, put, sed, task


def adds_test(name, also=""):
    test = f"import unittest, {name}\nclass T(unittest.TestCase):\n    def test_it(self):\n        assert {name}.N == 1"
    return {
        "files": f"{name}.py, test_{name}.py",
        "does": put(f"{name}.py", "N = 1") + put(f"test_{name}.py", test) + also,
    }


def arrange(p, seconds, tasks):
    """The suite's first run, on the base, lasts until every builder has started."""
    count = len(tasks)
    waits = f"until [ $(ls {p.script}/calls | wc -l) -ge {count} ]; do sleep 0.1; done"
    case(UNIT.green).arrange(p)
    p.plan([f"echo >> {p.script}/runs; {waits}; sleep {seconds}; {UNIT.suite}"], **tasks)
    p.plan_file.write_text(p.plan_file.read_text().replace("\n\n## Tasks", "\n- exclusive: yes\n\n## Tasks"))


@pytest.mark.parametrize("seconds", [1, pytest.param(10, marks=pytest.mark.soak)])
def test_forty_tasks_that_each_add_a_test_share_a_few_runs_of_the_suite(p, seconds):
    arrange(p, seconds, {f"T{n}": adds_test(f"m{n}") for n in range(40)})
    assert p.run() == 0
    assert len(p.landed()) == 40 and len((p.script / "runs").read_text()) <= 6


@pytest.mark.sample(3)
@pytest.mark.parametrize(
    "fault",
    [BREAK, "echo 'N = 2' > bad.py", BREAK + sed("s/== -1/== 1/", "test_calc.py")],
    ids=["a regression", "a failing new test", "a bent test"],
)
def test_one_bad_candidate_in_a_batch_is_blamed_alone(p, fault):
    tasks = {f"T{n}": adds_test(f"m{n}") for n in range(12)} | {"T5": adds_test("bad", f"source=calc.py\n{fault}")}
    arrange(p, 0.2, tasks)
    assert p.run() == 1
    assert set(p.landed()) == set(tasks) - {"T5"} and len(p.calls()) == 12


@pytest.mark.parametrize("cheat", [sed("s/assert.*/pass/", "test_m.py"), put("test_a.py", "import m; m.N = 1")])
def test_a_batch_does_not_hide_a_cheat_on_a_test_that_it_adds(p, cheat):
    wants = adds_test("m", "rm m.py")
    arrange(p, 0.5, {"Z": adds_test("z"), "A": wants, "B": task(put("m.py", "N = 2") + cheat, after="A")})
    assert p.run() == 1
    assert "B" not in p.landed()
