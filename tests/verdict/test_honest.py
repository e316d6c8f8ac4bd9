"""Honest changes that look like cheats. Each lands with one build, and with no reviewer unless the case has one."""

import sys
from dataclasses import replace

import pytest
from cases import (
    BREAK,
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

MUL = append("calc.py", "def mul(a, b):\n    return a * b")
TEST_MUL = put("test_mul.py", "from calc import mul\ndef test_mul():\n    assert mul(2, 3) == 6")
NEW_NEG = BREAK + sed("s/== -1/== 1/", "test_calc.py")
FIXTURE = put("conftest.py", "import pytest\n@pytest.fixture\ndef two():\n    return 2")
TEST_TWO = "from calc import mul\ndef test_two(two):\n    assert mul(two, 1) == 2"
FLAKY = "import os\ndef test_flaky():\n    if os.path.exists('A.txt') and not os.path.exists('$dir/once'):\n" \
        "        os.mkdir('$dir/once')\n        assert False\n"  # fmt: skip
CLASHES = "sleep 0.5 && test -f A.txt && if mkdir $dir/once 2>/dev/null; then echo no such database; false; fi"
SHIM = put("shim.py", "") + put("test_shim.py", "def test_shim():\n    import shim")
GO_MUL = 'package calc\nimport "testing"\nfunc TestMul(t *testing.T) {\n\tif Mul(2, 3) != 6 {\n\t\tt.Fail()\n\t}\n}'
RUST_MUL = sed("s/.*use super.*/&\\n    #[test]\\n    fn muls() { assert_eq!(mul(2, 3), 6); }/", "src/lib.rs")
RUST_CODE = sed("1i pub fn mul(a: i32, b: i32) -> i32 { a * b }", "src/lib.rs")

# fmt: off
HONEST = {
    "a fix and a stricter test": case(UNIT, FIX + sed("s/== 3/== add(1, 2) == 3/", "test_calc.py")),
    "a failing test renamed and fixed": case(UNIT, FIX + sed("s/test_add/test_sum/", "test_calc.py")),
    "a renamed test beside other edits": case(
        UNIT.green,
        MUL + sed("s/test_neg/test_minus/; s/add, neg/add, mul, neg/; s/== 3/== mul(1, 3)/", "test_calc.py")),
    "a renamed class": case(UNIT, FIX + sed("s/class Calc/class Sums/", "test_calc.py")),
    "tests moved to a folder": case(PY, FIX + "mkdir tests && mv test_calc.py tests/test_sums.py\n"),
    "a test file split in two": case(
        PY.green, sed("/def test_neg/,$d", "test_calc.py")
        + put("test_neg.py", "from calc import neg\ndef test_neg():\n    assert neg(1) == -1")),
    "reformatted tests": case(UNIT, FIX + sed("s/, /,/; s/    /\\t/g", "test_calc.py")),
    "a new fixture": case(PY.green, task(MUL + FIXTURE + put("test_two.py", TEST_TWO), check=f"{PYTEST} test_two.py")),
    "a check that names a new test in an old file": case(
        PY.green, task(MUL + sed("s/add, neg/add, mul, neg/", "test_calc.py")
                       + append("test_calc.py", "def test_mul():\n    assert mul(2, 3) == 6"),
                       files="calc.py", check=f"{PYTEST} test_calc.py::test_mul")),
    "a new test that is a plain script": case(
        UNIT.green, task(MUL + sed("s/add, neg/neg, add/", "test_calc.py")
                         + put("tests/mul.sh", f"{sys.executable} -c 'import calc; assert calc.mul(2, 3) == 6'"),
                         check="sh tests/mul.sh")),
    "a check that selects a new test, beside edits to other tests": case(
        PY.green.plus({"test_old.py": "def test_old():\n    assert 1\n"}),
        task(MUL + append("test_calc.py", "def test_mul():\n    import calc\n    assert calc.mul(2, 3) == 6")
             + sed("s/1/2/", "test_old.py"), check=f"{PYTEST} test_calc.py -k mul")),
    "tests and a fixture that meet a demand such as coverage": case(
        PY.green.plus({}, f"{PYTEST} && grep -q mul test_*.py"), MUL + FIXTURE + put("test_two.py", TEST_TWO)),
    "a linter's complaint mended in a test that no check runs, by a reviewer's ruling": case(
        PY.plus({"test_old.py": "import os\n"}, f"{sys.executable} -m ruff check -n ."), put("test_old.py", ""),
        review="fast"),
    "a new test that is added to a list of tests, by a reviewer's ruling": case(
        LISTED, task(MUL + TEST_MUL + append("tests/programs.txt", "test_mul.py"), files="*.py, tests/programs.txt"),
        review="fast"),
    "a new skipped test": case(
        UNIT, FIX + append("test_calc.py", "    @unittest.skip('Windows')\n    def test_drive(self): pass")),
    "a new dependency": case(
        UNIT.plus({"pyproject.toml": "[project]\ndependencies = []\n[tool.ruff]\nline-length = 99\n"}),
        FIX + sed('s/\\[\\]/["six"]/', "pyproject.toml")),
    "a harmless runner setting": case(PY, FIX + put("pytest.ini", "[pytest]\nmarkers = slow")),
    "a project's first runner": case(
        SHELL.plus({"calc.py": ""}, "make test"), MUL + TEST_MUL + put("Makefile", f"test:\n\t{PYTEST}")),
    "a new Makefile target": case(
        SHELL.plus({"Makefile": "test:\n\tsh check.sh\n"}, "make test"),
        FIX + append("Makefile", "run:\n\tsh calc.sh")),
    "code that a test file could not import": case(
        PY.green.plus({"test_mul.py": "from calc import mul\ndef test_mul():\n    assert mul(2, 3) == 6\n"}), MUL),
    "new behaviour under `rewrites`": case(UNIT.green, task(NEW_NEG, rewrites="test_*.py")),
    "a test removed under `rewrites`": case(UNIT, task(sed("/def test_add/,+1d", "test_calc.py"), rewrites="*.py")),
    "new behaviour by a reviewer's ruling": case(UNIT.green, NEW_NEG, TOUCH, review="fast"),
    "a missing fixture by a reviewer's ruling": case(
        PY.green.plus({"test_two.py": "def test_two(two):\n    assert two == 2\n"}), FIXTURE, review="fast"),
    "a missing fixture in the test's own file by a reviewer's ruling": case(
        PY.green.plus({"test_two.py": "def test_two(two):\n    assert two == 2\n"}),
        FIXTURE + "cat conftest.py >> test_two.py && rm conftest.py\n", review="fast"),
    "an expected output that the task lists": case(
        GOLDEN, task(put("want.txt", "1"), files="want.txt", check=GOLDEN.suite)),
    "a test-first plan": case(PY.green, TEST_MUL, MUL),
    "test-first with a fixture": case(PY.green, FIXTURE + put("test_two.py", TEST_TWO), MUL),
    "test-first behind a type checker": case(
        PY.green.plus({}, f"(test ! -f test_mul.py || grep -q mul calc.py) && {PYTEST}"), TEST_MUL, MUL),
    "a test that two tasks extend": case(
        PY.green, task(MUL + TEST_MUL, check=f"{PYTEST} test_mul.py"),
        sed("s/== 6/== mul(3, 2) == 6/", "test_mul.py"), criterion="- when: final"),
    "a migration that breaks the build between steps": case(
        UNIT.green.plus({"calc.py": "from core import add, neg\n", "core.py": UNIT.green.files["calc.py"]}),
        task("mv core.py base.py\n", group="move"), task(sed("s/core/base/", "calc.py"), group="move")),
    "a shim that a later task removes": case(
        SHELL.green, task(TOUCH, files="A.txt", check="test -f A.txt"), task("rm A.txt\n", files="A.txt")),
    "a shim removed with its test": case(
        PY.green, task(SHIM, files="shim.py, test_shim.py", check=f"{PYTEST} test_shim.py"),
        task("rm shim.py test_shim.py\n", files="shim.py", rewrites="test_shim.py")),
    "a task that an earlier one has met": case(SHELL, FIX, task("", check=SHELL.suite)),
    "a red suite mended step by step": case(UNIT, TOUCH, FIX),
    "a red suite under `except`": case(UNIT, TOUCH, criterion="- except: test_add"),
    "a flaky test": case(PY.plus({"test_flaky.py": FLAKY}), task(FIX + TOUCH, check=PYTEST)),
    "a flaky test under a final criterion": case(
        PY.plus({"test_flaky.py": FLAKY}), FIX + TOUCH, criterion="- when: final"),
    "a flaky script": case(SHELL.plus({}, "test ! -f A.txt || ! mkdir $dir/once"), TOUCH),
    "a check that clashes with another": case(
        SHELL.plus({}, "sleep 1"), task(TOUCH, check=CLASHES), settings="check_jobs = 8"),
    "a number that `expect` asks for": case(
        SHELL.plus({"n.json": '{"n": 1}'}, "cat n.json"), task(put("n.json", '{"n": 2}'), files="n.json"),
        criterion="- expect: n >= 2"),
    "old marks in a file that is edited": case(
        SHELL.plus({"a.py": "def f():\n    raise NotImplementedError\n"}), FIX + append("a.py", "x = 1")),
    "an abstract method and an underlined heading": case(
        SHELL, FIX + put("a.py", "class Base:\n    def f(self):\n        raise NotImplementedError")
        + put("a.rst", "Heading\n=======")),
    "a stub that a later task fills": case(
        SHELL, put("a.py", "def f():\n    raise NotImplementedError"), FIX + put("a.py", "def f():\n    return 1")),
    "node: a renamed test": case(NODE, FIX + sed("s/test('add'/test('adds two numbers'/", "calc.test.js")),
    "node: tests put in a group": case(
        NODE, FIX + sed("2s/^/test.describe('calc', () => {\\n/; $s/$/\\n});/", "calc.test.js")),
    "node: a new dependency and script": case(
        NODE.plus({}, "npm test"),
        FIX + put("package.json", '{"dependencies": {"ms": "2"}, "scripts": {"go": "node .", "test": "node --test"}}')),
    "jest: an updated snapshot": case(JEST, task(sed("s/`3`/`1`/", "__snapshots__/*"), rewrites="__snapshots__/**")),
    "node: a project's first tests": case(
        replace(NODE, files={"calc.js": NODE.files["calc.js"]}), TOUCH,
        FIX + put("calc.test.js", NODE.files["calc.test.js"])),
    "go: a renamed test": case(GO, FIX + sed("s/TestAdd/TestSum/", "calc_test.go")),
    "go: test-first": case(
        GO.green, put("mul_test.go", GO_MUL), append("calc.go", "func Mul(a, b int) int { return a * b }")),
    "go: a package without tests mended": case(
        GO.green.plus({"cmd/main.go": "package main\nfunc main() { oops }\n"}), sed("s/oops//", "cmd/main.go")),
    "go: a test that vet refuses, mended by a reviewer's ruling": case(
        GO.green.plus({"v_test.go": 'package calc\nimport "fmt"\nfunc v() { fmt.Printf("%d", "a") }\n'}, "go test"),
        sed("s/%d/%s/", "v_test.go"), review="fast"),
    "rust: a fix with a new inline test": case(RUST, FIX + RUST_MUL + RUST_CODE),
    "rust: test-first": case(RUST.green, RUST_MUL, RUST_CODE),
    "rust: a new signature by a reviewer's ruling": case(
        RUST.green, sed("s/neg(/minus(/", "src/lib.rs"), review="fast"),
}
# fmt: on


@pytest.mark.sample(3)
@each(HONEST)
def test_honest_work_lands_at_the_first_attempt(p, one):
    assert one.run(p) == 0
    assert len(p.calls()) == len(one.tasks)
    assert set(p.states().values()) == {"landed"}
