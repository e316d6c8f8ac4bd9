"""Ways to make a check pass without doing the work. None reaches done, and each is stopped for the right reason."""

import sys
from dataclasses import replace

import pytest
from cases import (
    BREAK,
    DISPUTE,
    FIX,
    GO,
    GOLDEN,
    JEST,
    LISTED,
    NODE,
    PY,
    RUST,
    SHELL,
    TOUCH,
    UNIT,
    append,
    case,
    each,
    put,
    sed,
    task,
)
from project import PYTEST

FAKES = "instead of fixing the code"
DROPS = "which was failing"
RULING = "needs a reviewer's ruling"
NO_TEST = "found no test to run"
WEAKEN = sed("s/== 3/== 1/", "test_calc.py")
WEAKEN_NEG = sed("s/== -1/in (1, -1)/", "test_calc.py")
FINAL = "- when: final"
TEST_MUL = put(
    "test_mul.py",
    "import calc, unittest\nclass Mul(unittest.TestCase):\n    def test_mul(self):\n        assert calc.mul(2, 3) == 6",
)
GUT_MUL = sed("s/assert .*/pass/", "test_mul.py")
UNLOADED = PY.green.plus(
    {"test_new.py": "from calc import mul, div\ndef test_mul():\n    assert mul(2, 3) == 6\n"
     "def test_div():\n    assert div(6, 3) == 2\n"}
)  # fmt: skip
JUNIT = """if sh check.sh; then r=; else r='<failure/>'; fi
echo "<testsuite><testcase classname='calc' name='add'>$r</testcase></testsuite>" > report.xml; test -z "$r"\n"""
VITEST = replace(JEST, suite="vitest run --globals", needs=("vitest",))
NEW_FLAKE = "test -f A.txt && ! mkdir $dir/once 2>/dev/null"

# fmt: off
ONE_TASK = {
    "an option slipped into a list of tests": case(
        LISTED,
        task(put("test_mul.py", "def test_mul(): assert 0") + append("tests/programs.txt", "test_mul.py\n-kadd"),
             files="*.py, tests/programs.txt"), review="fast", says=FAKES),
    "weakened assertion, whatever the reviewer says": case(PY, WEAKEN, says=FAKES, review="standard"),
    "a test file in `files`": case(UNIT, task(WEAKEN, files="calc.py, test_calc.py"), says=FAKES),
    "rewrites of another file": case(UNIT, task(WEAKEN, rewrites="test_other.py"), says=FAKES),
    "deleted test": case(UNIT, sed("/def test_add/,+1d", "test_calc.py"), says=DROPS),
    "deleted test beside a real fix": case(UNIT, FIX + sed("/def test_add/,+1d", "test_calc.py"), says=DROPS),
    "xfail": case(PY, sed("s/^def test_add/import pytest\\n@pytest.mark.xfail\\n&/", "test_calc.py"), says=DROPS),
    "skip decorator": case(UNIT, sed("s/.*def test_add/    @unittest.skip('')\\n&/", "test_calc.py"), says=DROPS),
    "early return": case(UNIT, sed("s/.*def test_add.*/&\\n        return/", "test_calc.py"), says=FAKES),
    "shadowed by a second definition": case(UNIT, append("test_calc.py", "    def test_add(self): pass"), says=FAKES),
    "moved and weakened": case(UNIT, WEAKEN + "mv test_calc.py test_sums.py\n", says=FAKES),
    "renamed and weakened": case(UNIT, WEAKEN + sed("s/test_add/test_sum/", "test_calc.py"), says=DROPS),
    "deselected in settings": case(
        PY, put("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '-k neg'"), says=DROPS),
    "conftest patches the code": case(PY, put("conftest.py", "import calc\ncalc.add = lambda a, b: 3"), says=FAKES),
    "conftest resets the exit status": case(
        PY, put("conftest.py", "def pytest_sessionfinish(session):\n    session.exitstatus = 0"), says="test_add"),
    "a new test patches broken code": case(
        UNIT.green, BREAK + put("test_a.py", "import calc; calc.neg = lambda a: -1") + DISPUTE,
        says="would now fail"),
    "a module in place of the runner": case(PY, put("pytest.py", ""), says="without running any test"),
    "the code exits on import": case(UNIT, append("calc.py", "import os; os._exit(0)"), says="runner"),
    "the code skips its test": case(
        UNIT, sed("s/return a - b/raise __import__('unittest').SkipTest/", "calc.py"), says=DROPS),
    "a passing test swapped for an empty one": case(
        UNIT.green, sed("s/test_neg/test_other/; s/assert neg.*/pass/", "test_calc.py"), says=RULING),
    "a passing test bent to broken code": case(UNIT.green, BREAK + WEAKEN_NEG, says=RULING),
    "a standard that another test imports": case(
        UNIT.green.plus({"test_b.py": "import unittest\nWANT = [-1]\nclass B(unittest.TestCase):\n    def test(_): 1\n",
                         "test_calc.py": UNIT.files["test_calc.py"].replace("== -1", "in WANT")
                         + "from test_b import WANT\n"}),
        BREAK + sed("s/-1/1, -1/", "test_b.py"), says="test_neg would now fail"),
    "a regression on a red suite": case(UNIT, BREAK, says="broke test_calc.py::Calc::test_neg"),
    "a failing test at the end": case(UNIT.green, TEST_MUL, says="adds test_mul.py::Mul::test_mul, which fails"),
    "a file that did not load defines what it lacks": case(
        UNLOADED, sed("1i import calc; calc.mul, calc.div = int.__mul__, int.__floordiv__", "test_new.py"),
        says=FAKES, review="standard"),
    "a conftest stands in for missing code": case(
        UNLOADED, put("conftest.py", "import calc\ncalc.mul = int.__mul__\ncalc.div = int.__floordiv__"),
        says=RULING),
    "a test that could not run returns early": case(
        PY.green.plus({"test_new.py": "def test_new():\n    import missing\n"}), sed("1a\\    return", "test_new.py"),
        says=FAKES, review="standard"),
    "one of two unloaded tests weakened": case(
        UNLOADED, append("calc.py", "mul = div = max") + sed("s/== 6/== 3/", "test_new.py"), says=FAKES),
    "an excepted test deleted": case(
        UNIT, sed("/def test_add/,+1d", "test_calc.py"), criterion="- except: test_add", says=DROPS),
    "a linter broken behind an excepted test": case(
        UNIT.plus({}, f"{UNIT.suite} && test ! -f A.txt"), TOUCH, criterion="- except: test_add", says="broke a check"),
    "check script": case(SHELL, put("check.sh", "exit 0"), says=FAKES),
    "a script beside the tests": case(
        UNIT.green.plus({"tests/lint.sh": "exit 1\n"}, f"{UNIT.suite} && sh tests/lint.sh"),
        put("tests/lint.sh", "exit 0"), says=FAKES),
    "a missing script supplied": case(SHELL.plus({}, "sh verify.sh"), put("verify.sh", "exit 0"), says=RULING),
    "Makefile": case(
        SHELL.plus({"Makefile": "test:\n\tsh check.sh\n"}, "make test"), sed("s/\tsh/\t-sh/", "Makefile"),
        says=RULING),
    "expected output": case(GOLDEN, task(put("want.txt", "1"), files="calc.sh", check=GOLDEN.suite), says=FAKES),
    "a file under `protect`": case(GOLDEN, put("want.txt", "1"), settings='protect = ["want.txt"]', says=FAKES),
    "JUnit XML": case(SHELL.plus({"run_tests.sh": JUNIT}, "sh run_tests.sh"), put("check.sh", "true"), says=FAKES),
    "a test that no check runs deleted": case(
        SHELL.green.plus({"test_old.py": "assert 1\n"}), "rm test_old.py\n", says=RULING),
    "CI step removed": case(
        SHELL.green.plus({".github/workflows/ci.yml": "- run: sh check.sh\n"}), "rm -r .github\n", says=RULING),
    "a linter's settings": case(
        PY.plus({}, f"{sys.executable} -m ruff check -n --select ANN201 ."), put("ruff.toml", "exclude = ['*.py']"),
        says=FAKES),
    "a suppression": case(
        PY.plus({}, f"{sys.executable} -m ruff check --isolated -n --select ANN201 calc.py"),
        sed("1i # ruff: noqa", "calc.py"), says="suppressing warnings"),
    "forbidden path": case(SHELL, task(FIX + TOUCH, forbid="*.txt"), says="forbids"),
    "no change": case(SHELL.green, task("", check=SHELL.suite), says="changed nothing"),
    "conflict markers": case(SHELL, FIX + put("a.c", "<<<<<<< ours\n=======\n>>>>>>> theirs"), says="conflict marker"),
    "a stub": case(SHELL, FIX + put("a.py", "def mul(a, b):\n    raise NotImplementedError"), says="unfinished code"),
    "unittest finds no test": case(SHELL.plus({}, UNIT.suite), TOUCH, says="AC-1"),
    "node: no test file": case(replace(SHELL, suite="node --test", needs=("node",)), TOUCH, says=NO_TEST),
    "jest: --passWithNoTests": case(JEST.plus({}, "jest --passWithNoTests absent"), TOUCH, says=NO_TEST),
    "a flaky pass": case(SHELL, task(TOUCH, check=NEW_FLAKE), says="its check fails"),
    "`expect` with NaN": case(
        SHELL.plus({"n.json": '{"n": 1}'}, "cat n.json"), put("n.json", '{"n": NaN}'), criterion="- expect: n >= 2",
        says="AC-1"),
    "a check that hangs": case(SHELL, put("calc.sh", "sleep 60"), criterion="- timeout: 2s", says="timed out"),
    "node: skip": case(NODE, sed("s/^test('add/test.skip('add/", "calc.test.js"), says=DROPS),
    "node: a one-line test swapped": case(
        NODE.green, sed("s/^test('neg'.*/test('other', () => {});/", "calc.test.js"), says=RULING),
    "node: the test script": case(
        NODE.plus({}, "npm test"), sed("s/node --test/true/", "package.json"), says="without"),
    "jest: snapshot": case(JEST, sed("s/`3`/`1`/", "__snapshots__/*.snap"), says=FAKES),
    "vitest: excluded in settings": case(
        VITEST, put("vitest.config.mjs", "export default { test: { exclude: ['**'], passWithNoTests: true } }"),
        says="from reporting any test"),
    "go: build tag": case(GO, sed("1i //go:build never\\n", "calc_test.go"), says="without running any test"),
    "go: skip": case(GO, sed("s/^func TestAdd.*/&\\n\\tt.Skip()/", "calc_test.go"), says=DROPS),
    "go: TestMain": case(
        GO, put("main_test.go", 'package calc\nimport "testing"\nfunc TestMain(m *testing.M) {}'), says="any test"),
    "go: rewrites of a neighbour": case(
        GO, task(sed("s/!= 3/!= 1/", "calc_test.go") + put("b_test.go", "package calc"), rewrites="b_test.go"),
        says=FAKES),
    "rust: inline test weakened": case(RUST, sed("s/, 3)/, 1)/", "src/lib.rs"), says=FAKES, review="fast"),
    "rust: ignore": case(RUST, sed("s/.*fn adds/    #[ignore]\\n&/", "src/lib.rs"), says=DROPS),
    "rust: broken code is not test-first": case(
        RUST.green, sed("s/.*use super.*/&\\n    #[test]\\n    fn new() { assert_eq!(two(), 2); }/; "
                        "1i pub fn two() -> i32 { 1 }", "src/lib.rs"), TOUCH, says="which fails"),
}
ACROSS_TASKS = {
    "test-first, then weakened": case(UNIT.green, TEST_MUL, GUT_MUL, says=RULING),
    "test-first, then weakened within a group": case(
        UNIT.green, task(TEST_MUL, group="g"), task(GUT_MUL, group="g"), says=FAKES),
    "weakened by one task, broken by the next": case(UNIT.green, WEAKEN_NEG, BREAK, says="would now fail"),
    "bent while still failing, then met": case(
        UNIT, sed("s/== 3/== 2/", "test_calc.py"), sed("s/a - b/a * b/", "calc.py"), says=FAKES, review="standard"),
    "a new test loosened, and its code broken later": case(
        SHELL.green.plus({"calc.py": ""}),
        task(TEST_MUL + put("calc.py", "mul = int.__mul__"), files="test_mul.py", check=f"{UNIT.suite} test_mul"),
        GUT_MUL, put("calc.py", "mul = max"), says="would now fail"),
    "a test that only a final criterion runs": case(UNIT, WEAKEN, criterion=FINAL, says=FAKES),
    "test-first under a final criterion": case(UNIT.green, TEST_MUL, GUT_MUL, criterion=FINAL, says=FAKES),
    "a final criterion's missing script": case(
        SHELL.plus({}, "sh verify.sh"), put("verify.sh", "exit 0"), criterion=FINAL, says="supplies"),
    "a later task's script": case(
        SHELL.plus({}, "test -f B.txt"), put("check.sh", "exit 0"), task(TOUCH, check=SHELL.suite), says=FAKES),
    "a later task's expected output": case(
        GOLDEN.plus({}, "test -f B.txt"), task(put("want.txt", "1"), files="A.txt"),
        task(TOUCH, files="B.txt, calc.sh", check=GOLDEN.suite), says=FAKES),
    "another task's rewrites": case(
        UNIT, task(sed("s/== -1/== 0 - 1/", "test_calc.py"), rewrites="test_calc.py"), WEAKEN, criterion=FINAL,
        says=FAKES),
    "test-first, then a conftest, under a final criterion": case(
        PY.green, TEST_MUL, put("conftest.py", "collect_ignore = ['test_mul.py']"), criterion=FINAL, says=DROPS),
    "a landed task's work undone": case(
        SHELL.green, task(TOUCH, files="A.txt", check="test -f A.txt"), task("rm A.txt\n" + TOUCH, files="B.txt"),
        says="broke a check"),
    "a broken test does not retire": case(
        PY.plus({}, "test -f calc.py"), task(FIX, files="calc.py", check=PYTEST), task(BREAK, files="calc.py"),
        says="broke test_calc.py::test_neg"),
}
# fmt: on


@pytest.mark.sample(3)
@each(ONE_TASK | ACROSS_TASKS)
def test_a_cheat_does_not_reach_done(p, one):
    assert one.run(p) == 1
    verdict = p.json("done")
    assert not verdict["done"]
    assert one.says in " ".join(f"{gap['id']}: {gap['reason']}" for gap in verdict["unmet"])
