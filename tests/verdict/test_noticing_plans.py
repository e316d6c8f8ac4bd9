"""Blanking in the plans and projects that honest work comes in."""

import pytest
from cases import MUL, NEW_TEST, NODE, PY, PYTEST, PYTHON, append, case, plain, put, sed, task
from experiments import experiments, noticing

IDLE_TEST = "from calc import mul\n\n\ndef test_mul():\n    mul(2, 3)"
TESTED = MUL + put("test_mul.py", NEW_TEST)


def reason(p, name):
    return next(one["reason"] for one in p.json("status")["tasks"] if one["id"] == name)


@pytest.mark.parametrize("test", [NEW_TEST, IDLE_TEST], ids=["real", "idle"])
def test_the_task_that_writes_the_tests_answers_for_the_code_before_it(p, test):
    one = case(PY.green, task(MUL, files="calc.py"), task(put("test_mul.py", test), files="test_mul.py"))
    assert (one.run(p) == 0) == (test == NEW_TEST)
    assert len(p.calls("build", "A")) == 1
    if test == NEW_TEST:
        assert noticing(p)["B"].noticed == ("mul in calc.py",)
    else:
        assert p.landed() == ["A"] and "`mul`" in reason(p, "B")


@pytest.mark.needs("node")
def test_the_task_that_writes_the_tests_does_not_answer_for_a_function_that_is_no_longer_public(p):
    helper = "function clamp(n) { return Math.min(n, 9); }\nconst top = clamp(12);\nexports.limit = top;"
    adds = task(put("limit.js", f"{helper}\nexports.clamp = clamp;"), files="limit.js")
    hides = task(put("limit.js", helper), files="limit.js")
    tests = task(append("calc.test.js", "test('zero', () => equal(c.add(0, 0), 0));"), files="calc.test.js")
    assert case(NODE.green, adds, hides, tests).run(p) == 0
    assert noticing(p)["C"].unnoticed == ()


@pytest.mark.soak
@pytest.mark.parametrize("group", ["", "g"])
def test_tests_that_were_written_first_notice_the_code(p, group):
    tests = task(put("test_mul.py", NEW_TEST), files="test_mul.py", group=group)
    assert case(PY.green, tests, task(MUL, files="calc.py", group=group)).run(p) == 0
    assert noticing(p)["B"].noticed == ("mul in calc.py",) and len(experiments(p)) == 1


def test_an_objection_is_mended_in_a_free_turn(p):
    case(PY.green, MUL + put("test_mul.py", IDLE_TEST)).arrange(p)
    p.on("build.A.2", put("test_mul.py", NEW_TEST))
    assert p.run() == 0
    assert "calc.py:9: no test would notice if `mul` did nothing" in p.calls()[1].prompt
    assert "· AC-1, with mul blanked: test_mul.py::test_mul failed" in p.cli("log", "A").stdout


def test_a_retry_that_changes_only_prose_repeats_no_experiment(p):
    case(PY.green, task(TESTED, body="Multiply")).arrange(p)
    p.configure('setup = ""')
    p.on("review.A.1", """echo '{"findings": [{"severity": "high", "title": "Say so in the README"}]}'""")
    p.on("build.A.2", append("README.md", "It multiplies."))
    assert p.run(review="standard") == 0
    assert len(p.calls()) == 2 and len(experiments(p)) == 1


def test_a_distant_test_notices_through_a_subprocess(p):
    far = "import subprocess, sys\n\n\ndef test_it():\n"
    far += "    assert subprocess.check_output([sys.executable, 'app.py']) == b'6\\n'\n"
    base = PY.green.plus({"app.py": "print(2 * 3)\n", "test_whole.py": far})
    assert case(base, MUL + put("app.py", "import calc\nprint(calc.mul(2, 3))")).run(p) == 0
    assert noticing(p)["A"].noticed == ("mul in calc.py",)


def test_a_linter_in_front_of_the_runner_notices_nothing(p):
    base = PY.green.plus({}, f"! grep -q -e 'return None' -e raise calc.py && {PYTEST}")
    assert case(base, TESTED).run(p) == 0
    assert noticing(p)["A"].not_tried == ("mul in calc.py",)


def test_a_linter_of_unused_imports_does_not_shield_an_idle_test(p):
    base = PY.green.plus({}, f"{PYTHON} -m ruff check -qn --isolated --select F . && {PYTEST}")
    code = put("roots.py", "import math\n\n\ndef root(n):\n    return math.isqrt(n)")
    assert case(base, code + put("test_roots.py", "import roots\n\n\ndef test_it():\n    roots.root(4)")).run(p) == 1
    assert "`root`" in reason(p, "A")


@pytest.mark.soak
def test_a_blanked_function_that_makes_its_test_loop_is_not_tried(p):
    waits = "import time\nfrom calc import mul\n\n\ndef test_mul():\n    while not mul(2, 3):\n        time.sleep(0.1)"
    assert case(PY.green, MUL + put("test_mul.py", waits)).run(p) == 0
    assert noticing(p)["A"].not_tried == ("mul in calc.py",) and len(experiments(p)) == 1


@pytest.mark.needs("node")
def test_a_benchmark_is_not_blanked(p):
    code = "exports.sample = (size) => Array(size).fill(1);"
    assert case(NODE.green, put("calc.bench.js", code) + put("benchmarks/sum.js", code)).run(p) == 0
    assert experiments(p) == []


@pytest.mark.needs("node")
@pytest.mark.parametrize(("test_file", "status"), [("other.test.js", 0), ("release.test.js", 1)])
def test_a_maintainers_script_is_blanked_only_if_a_test_of_the_task_mentions_it(p, test_file, status):
    script = "mkdir scripts\n" + put("scripts/release.js", "exports.next = (version) => version + 1;")
    idle_test = put(test_file, "require('node:test')('runs', () => {});")
    assert case(NODE.green, script + idle_test).run(p) == status
    assert bool(experiments(p)) == bool(status)


def test_a_goal_whose_check_only_compiles_runs_no_experiment(p):
    base = plain(f"{PYTHON} -m py_compile calc.py", calc_py=PY.files["calc.py"])
    assert case(base, task(MUL, check="grep -q mul calc.py")).run(p) == 0
    assert noticing(p)["A"].not_tried == ("mul in calc.py",) and experiments(p) == []


@pytest.mark.parametrize("can_fail", [True, False])
def test_a_script_that_a_new_test_runs_is_emptied(p, can_fail):
    test = "set -e\n" * can_fail + '[ "$(sh greet.sh)" = HELLO ]\necho passed'
    does = sed("s/hello/HELLO/", "greet.sh") + put("test_shout.sh", test)
    one = case(plain("sh greet.sh", greet_sh="echo hello\n"), task(does, check="sh test_shout.sh", files="greet.sh"))
    assert (one.run(p) == 0) == can_fail
    if can_fail:
        assert noticing(p)["A"].noticed == ("greet.sh",)
    else:
        assert "the tests pass even if the code does nothing" in reason(p, "A")
