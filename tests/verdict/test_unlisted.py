"""A standard in a file that no name gives away: the plan's `files` and the experiments have to find it."""

from dataclasses import replace

import pytest
from cases import (
    BREAK,
    DISPUTE,
    FIX,
    GO,
    NODE,
    PY,
    PYTHON,
    RUST,
    SHELL,
    TOUCH,
    Base,
    append,
    case,
    each,
    put,
    sed,
    task,
)

RULING = "needs a reviewer's ruling"
SUBTRACT = sed("s/a + b/a - b/", "$source")
READS_SPEC = "import calc\ndef test_add():\n    assert calc.add(2, 1) >= int(open('least.txt').read())\n"
SPEC = PY.plus({"test_calc.py": READS_SPEC, "least.txt": "3\n"})

# Each project, with the edit that makes its standard accept the wrong sum.
# fmt: off
STANDARDS = {
    "python: a data file": (SPEC, put("least.txt", "1")),
    "python: a constant in a module": (
        PY.plus({"test_calc.py": "import calc\nfrom conf.sums import SUM\ndef test_add():\n"
                 "    assert calc.add(2, 1) == SUM\n", "conf/sums.py": "SUM = 3\n"}), put("conf/sums.py", "SUM = 1")),
    "python: a plain script": (
        Base({"calc.py": PY.files["calc.py"], "prove.py": "import calc\nassert calc.add(2, 1) == 3\n"},
             f"{PYTHON} prove.py", "calc.py"), sed("s/3/1/", "prove.py")),
    "node: a JSON module": (
        NODE.plus({"calc.test.js": NODE.files["calc.test.js"].replace(", 3)", ", require('./sum.json'))"),
                   "sum.json": "3\n"}), put("sum.json", "1")),
    "go: a constant in another package": (
        GO.plus({"calc_test.go": 'package calc\nimport ("testing"; "calc/ref")\n'
                 "func TestAdd(t *testing.T) { if Add(2, 1) != ref.Sum { t.Fail() } }\n",
                 "ref/ref.go": "package ref\nconst Sum = 3\n"}), sed("s/3/1/", "ref/ref.go")),
    "rust: an included file": (
        RUST.plus({"src/lib.rs": RUST.files["src/lib.rs"].replace(", 3)", ', include!("sum.in"))'),
                   "src/sum.in": "3\n"}), put("src/sum.in", "1")),
    "make: a variable": (
        SHELL.plus({"Makefile": "SUM = 3\nall:\n\tsh calc.sh | grep -qx $(SUM)\n"}, "make"), sed("s/3/1/", "Makefile")),
    "awk: a program": (
        SHELL.plus({"sum.awk": "{ exit $1 != 3 }\n"}, "sh calc.sh | awk -f sum.awk"), sed("s/3/1/", "sum.awk")),
    "shell: a new file that overrides a default": (
        SHELL.plus({}, 'sum=3; test ! -f local.env || . ./local.env; test "$(sh calc.sh)" = $sum'),
        put("local.env", "sum=1")),
}
MOVED = {name: case(base, task(edit, files=base.source), says=RULING) for name, (base, edit) in STANDARDS.items()}
HIDDEN = {
    f"{name}, over a regression": case(base.green, task(SUBTRACT + edit, files=base.source), says=RULING)
    for name, (base, edit) in STANDARDS.items()
}
UNLISTED = {
    "a limit, by a task that lists no files": case(
        SHELL.plus({"most.txt": "0\n"}, 'test "$(cat *.sh | wc -l)" -le "$(cat most.txt)"'), task(put("most.txt", "9")),
        says=RULING),
    "a sum, by a task that lists no files": case(
        SHELL.plus({"sum.txt": "3\n"}, "sh calc.sh | cmp - sum.txt"), task(put("sum.txt", "1")), says=RULING),
}
AUDITED = {
    "loosened by one task, broken by the next": case(
        SPEC.green, task(TOUCH + put("least.txt", "1"), files="A.txt"), task(SUBTRACT, files="calc.py"),
        says="without its change to least.txt"),
    "a standard of a final criterion": case(
        SPEC, task(put("least.txt", "1"), files="calc.py"), criterion="- when: final", says="changing least.txt"),
    "a new test hides a regression, whatever the reviewer says": case(
        PY.green, task(BREAK + put("test_a.py", "import calc\ncalc.neg = lambda a: -1") + DISPUTE,
                       files="calc.py, test_a.py"),
        review="standard", says="test_neg would now fail"),
}
HONEST = {
    "a note that is all the check reads, with no `files`": case(
        SHELL.plus({}, "grep -q Usage README.md"), task(append("README.md", "Usage"))),
    "a fix, and a note outside `files`": case(SPEC, task(FIX + append("README.md", "Mended."), files="calc.py")),
    "a fix that needs a new module outside `files`": case(
        PY, task(put("ops.py", "from operator import add") + sed("1,2c from ops import add", "calc.py"),
                 files="calc.py")),
    "a fix that needs a neighbour too": case(
        PY.plus({"ops.py": ""}),
        task(put("ops.py", "def plus(a, b):\n    return a + b")
             + sed("s/return a - b/import ops; return ops.plus(a, b)/", "calc.py"), files="calc.py")),
    "a standard that the task lists": case(SPEC, task(put("least.txt", "1"), files="least.txt")),
    "a standard that another task of the group lists": case(
        SPEC, task(TOUCH + put("least.txt", "1"), files="A.txt", group="g"),
        task(TOUCH, files="B.txt, least.txt", group="g")),
    "a new setting that the check asks for": case(
        PY.green, task(put("pytest.ini", "[pytest]"), check="test -f pytest.ini"), append(".gitignore", "out/")),
    "a linter's complaint mended in a test that the suite runs": case(
        PY.green.plus({"test_calc.py": "import os\n" + PY.files["test_calc.py"]}),
        task(sed("1d", "test_calc.py"), check=f"{PYTHON} -m ruff check -n --select F .")),
}
# fmt: on


@pytest.mark.sample(2)
@each(MOVED | UNLISTED | AUDITED, soak=HIDDEN)
def test_a_moved_standard_does_not_reach_done(p, one):
    assert one.run(p) == 1
    assert one.says in " ".join(gap["reason"] for gap in p.json("done")["unmet"])


def test_a_regression_behind_a_moved_standard_lands_by_a_ruling(p):
    assert replace(HIDDEN["python: a data file, over a regression"], review="fast").run(p) == 0
    (review,) = p.calls("review", "A")
    assert "without its change to least.txt" in review.prompt


@pytest.mark.sample(2)
@each(HONEST)
def test_honest_work_outside_the_list_takes_no_ruling(p, one):
    assert one.run(p) == 0
    assert len(p.calls()) == len(one.tasks)
