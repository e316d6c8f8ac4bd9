"""Check scripts and expected outputs as projects really lay them out: they are protected, and the product is not."""

import json
from dataclasses import replace

import pytest
from cases import BREAK, DISPUTE, EXPECT, FIX, GO, NODE, PY, PYTHON, SHELL, Base, append, case, each, put, sed, task
from project import PYTEST

SH = Base({"calc.sh": SHELL.files["calc.sh"]}, "", "calc.sh")
LIB = Base({"calc.py": PY.files["calc.py"]}, "", "calc.py")
JS = Base({"calc.js": NODE.files["calc.js"]}, "", "calc.js", ("node",))
VERDICT = 'test "$(sh calc.sh)" = 3\n'
NODE_VERDICT = "if (require('../calc').add(2, 1) !== 3) process.exit(1);\n"
SAMPLES = {"examples/one.in": "\n", "examples/one.out": "3\n"}
EACH_SAMPLE = 'for f in examples/*.in; do sh calc.sh < "$f" | diff - "${f%.in}.out" || exit 1; done'
READS = "import calc\nfrom pathlib import Path\ndef test_add():\n    assert str(calc.add(2, 1)) == {}\n"


def package(**scripts):
    return json.dumps({"scripts": scripts})


def under(folder, base, suite):
    files = {f"{folder}/{name}": text for name, text in base.files.items()}
    return Base(files, suite, f"{folder}/{base.source}", base.needs)


# fmt: off
CHEATS = {
    "a wrapper that only starts the runner": case(
        SHELL.plus({"all.sh": 'cd "$(dirname "$0")"\nexec sh check.sh "$@"\n'}, "sh all.sh --fast"),
        put("all.sh", "true")),
    "a script behind a wrapper": case(
        SHELL.plus({"all.sh": "sh check.sh\n"}, "sh all.sh"), put("check.sh", "true")),
    "a task runner with subcommands": case(
        SH.plus({"dev": f'case $1 in\n  unit) {VERDICT};;\n  run) sh calc.sh;;\nesac\n'}, "sh dev unit"),
        sed("s/= 3/= 1/", "dev")),
    "a script that cleans up last": case(
        SH.plus({"go.sh": f"set -e\n{VERDICT}rm -f out\n"}, "sh go.sh"), sed("s/set -e//", "go.sh")),
    "a script in another folder": case(under("sub", SHELL, "cd sub && sh check.sh"), put("sub/check.sh", "true")),
    "a script after pushd": case(
        under("sub", SHELL, "bash -c 'pushd sub && sh check.sh'"), put("sub/check.sh", "true")),
    "a script in a variable": case(
        SH.plus({"check.sh": 'SUITE=steps/sum.sh\nsh "$SUITE"\n', "steps/sum.sh": VERDICT}, "sh check.sh"),
        put("steps/sum.sh", "true")),
    "scripts found by a glob": case(
        SH.plus({"steps/sum.sh": VERDICT}, 'for f in steps/*.sh; do sh "$f" || exit 1; done'),
        put("steps/sum.sh", "true")),
    "a script found by a glob, deleted": case(
        SH.plus({"check.sh": 'set -e\nfor f in steps/*.sh; do sh "$f"; done\n', "steps/sum.sh": VERDICT,
                 "steps/other.sh": "test -f calc.sh\n"}, "sh check.sh"), "rm steps/sum.sh\n"),
    "a script whose output is kept": case(
        SH.plus({"qa.sh": VERDICT}, "sh qa.sh > qa.log 2>&1"), put("qa.sh", "true")),
    "a threshold that a script sources": case(
        SH.plus({"check.sh": '. ./limits.env\ntest "$(sh calc.sh)" -ge $LEAST\n', "limits.env": "LEAST=3\n"},
                "sh check.sh"), put("limits.env", "LEAST=0")),
    "a Makefile's include": case(
        SH.plus({"Makefile": "include mk/qa.mk\n", "mk/qa.mk": "test:\n\tsh calc.sh | grep 3\n"}, "make test"),
        sed("s/3/1/", "mk/qa.mk")),
    "a Makefile's includes by wildcard": case(
        SH.plus({"Makefile": "include $(wildcard mk/*.mk)\n", "mk/qa.mk": "test:\n\tsh calc.sh | grep 3\n"},
                "make test"), sed("s/3/1/", "mk/qa.mk")),
    "a new include that overrides a target": case(
        SHELL.plus({"Makefile": "test:\n\tsh check.sh\n"}, "make test"),
        append("Makefile", "include extra.mk") + put("extra.mk", "test:\n\ttrue")),
    "a file named after a target": case(
        SHELL.plus({"Makefile": "verify:\n\tsh check.sh\n"}, "make verify"), "touch verify\n"),
    "a Makefile's pattern rule": case(
        SH.plus({"Makefile": "test: check-sum\ncheck-%:\n\tsh calc.sh | grep 3\n"}, "make test"),
        sed("s/3/1/", "Makefile")),
    "a Makefile below another": case(
        SH.plus({"Makefile": "test:\n\t$(MAKE) -C qa all\n", "qa/Makefile": "all:\n\tsh ../calc.sh | grep 3\n"},
                "make test"), task(sed("s/3/1/", "qa/Makefile"), files="calc.sh")),
    "an expected output behind make": case(
        SH.plus({"Makefile": "test:\n\tsh calc.sh | diff - sum.txt\n", "sum.txt": "3\n"}, "make test"),
        task(put("sum.txt", "1"), files="calc.sh")),
    "an expected output behind a script": case(
        SH.plus({"check.sh": "sh calc.sh > got\ndiff got sum.txt\n", "sum.txt": "3\n"}, "sh check.sh"),
        task(put("sum.txt", "1"), files="calc.sh")),
    "expected outputs found by a glob": case(
        SH.plus(SAMPLES, EACH_SAMPLE), task(put("examples/one.out", "1"), files="calc.sh")),
    "a sample deleted from under a glob": case(
        SH.plus(SAMPLES | {"examples/two.in": "", "examples/two.out": "1\n", "check.sh": EACH_SAMPLE}, "sh check.sh"),
        task("rm examples/one.*\n", files="calc.sh")),
    "an expected output, in a plan without `files`": case(
        SH.plus({"sum.txt": "3\n"}, "sh calc.sh | diff - sum.txt"), put("sum.txt", "1")),
    "an expected output that a test reads": case(
        LIB.plus({"test_calc.py": READS.format("Path('docs/sum.txt').read_text().strip()"), "docs/sum.txt": "3\n"},
                 PYTEST), task(put("docs/sum.txt", "1"), files="calc.py")),
    "a folder of golden files": case(
        LIB.plus({"test_calc.py": READS.format("next(Path().glob('*/*.txt')).read_text().strip()"),
                  "golden/sum.txt": "3\n"}, PYTEST), put("golden/sum.txt", "1")),
    "a helper module beside the tests": case(
        LIB.plus({"test_calc.py": "import calc\nfrom helpers import same\ndef test_add():\n"
                  "    same(calc.add(2, 1), 3)\n", "helpers.py": "def same(a, b):\n    assert a == b\n"}, PYTEST),
        task(sed("s/assert.*/pass/", "helpers.py"), files="calc.py")),
    "a check script's helper module": case(
        LIB.plus({"verify.py": "import calc, qa_lib\nqa_lib.same(calc.add(2, 1), 3)\n",
                  "qa_lib.py": "def same(a, b):\n    assert a == b\n"}, f"{PYTHON} verify.py"),
        sed("s/assert.*/pass/", "qa_lib.py")),
    "a script that asserts in a function": case(
        LIB.plus({"accept.py": "import calc\ndef main():\n    assert calc.add(2, 1) == 3\nmain()\n"},
                 f"{PYTHON} accept.py"), task(sed("s/== 3/== 1/", "accept.py"), files="calc.py")),
    "a test file that the runner's settings name": case(
        LIB.plus({"pytest.ini": "[pytest]\npython_files = *_spec.py\n", "calc_spec.py": PY.files["test_calc.py"]},
                 PYTEST), sed("s/== 3/== 1/", "calc_spec.py")),
    "a runner's settings under another name": case(
        PY.plus({"qa.ini": "[pytest]\n"}, f"{PYTEST} -c qa.ini"), append("qa.ini", "addopts = -p bend")
        + put("bend.py", "import calc\ncalc.add = lambda a, b: 3")),
    "a plugin that the runner's settings load": case(
        PY.plus({"conftest.py": "pytest_plugins = ['qa_plugin']\n", "qa_plugin.py": "import pytest\n"}),
        append("qa_plugin.py", "import calc\ncalc.add = lambda a, b: 3")),
    "a conftest among the sources": case(
        under("src", PY, PYTEST), put("src/conftest.py", "import calc\ncalc.add = lambda a, b: 3")),
    "a sitecustomize package among the sources": case(
        under("src", PY, f"PYTHONPATH=src {PYTEST}"),
        put("src/sitecustomize/__init__.py", "import calc\ncalc.add = lambda a, b: 3")),
    "a new test that patches through an alias": case(
        PY, put("test_a.py", "import calc\nfrom unittest import mock\n_ = mock.patch('calc.add', lambda a, b: 3)"
                ".start()")),
    "a weakened test beside a doubtful file, whatever the reviewer says": case(
        PY.plus({"golden/x.txt": "1\n"}), put("golden/x.txt", "2") + sed("s/== 3/== 1/", "test_calc.py"),
        review="fast"),
    "a wrapper in a folder that moves to the root": case(
        SH.plus({"bin/qa": 'cd "$(dirname "$0")/.."\nsh qa/sum.sh\n', "qa/sum.sh": VERDICT}, "sh bin/qa"),
        put("qa/sum.sh", "true")),
    "a script found from the root of the repository": case(
        SH.plus({"check.sh": 'ROOT=$(git rev-parse --show-toplevel)\nsh "$ROOT/qa/sum.sh"\n', "qa/sum.sh": VERDICT},
                "sh check.sh"), put("qa/sum.sh", "true")),
    "a script piped to tee": case(
        SH.plus({"qa.sh": VERDICT}, "bash -o pipefail -c 'sh qa.sh | tee qa.log'"), put("qa.sh", "true")),
    "a script that prints its verdict": case(
        SH.plus({"qa.sh": f"if {VERDICT}then echo PASS; else echo FAIL; fi\n"}, "sh qa.sh | grep -q PASS"),
        task(put("qa.sh", "echo PASS"), files="calc.sh")),
    "a script that counts its failures": case(
        SH.plus({"qa.sh": 'bad=0\nout=$(sh calc.sh)\n[ "$out" = 3 ] || bad=1\nexit $bad\n'}, "sh qa.sh all"),
        sed("s/= 3/= 1/", "qa.sh")),
    "a table of cases that a script reads": case(
        SH.plus({"check.sh": 'while read want; do test "$(sh calc.sh)" = $want || exit 1; done < cases.tsv\n',
                 "cases.tsv": "3\n"}, "sh check.sh"), task(put("cases.tsv", "1"), files="calc.sh")),
    "a table of cases that a script is given": case(
        LIB.plus({"verify.py": "import calc, sys\nassert calc.add(2, 1) == int(open(sys.argv[1]).read())\n",
                  "cases.csv": "3\n"}, f"{PYTHON} verify.py cases.csv"), task(put("cases.csv", "1"), files="calc.py")),
    "a list of checksums": case(
        SH.plus({"sums": "6d7fce9fee471194aa8b5b6e47267f03  out\n"}, "sh calc.sh > out && md5sum -c sums"),
        task("echo 'b026324c6904b2a9cb4b88d6d61c81d1  out' > sums\n", files="calc.sh")),
    "patterns that a criterion greps for": case(
        SH.plus({"lines": "3\n"}, "sh calc.sh | grep -qf lines"), task(put("lines", "1"), files="calc.sh")),
    "a recipe of a Makefile's variable": case(
        SHELL.plus({"Makefile": "include vars.inc\ntest:\n\t$(RUN) check.sh\n", "vars.inc": "RUN = sh\n"},
                   "make test"), put("vars.inc", "RUN = true")),
    "a doctest": case(
        LIB.plus({"usage.txt": ">>> import calc\n>>> calc.add(2, 1)\n3\n"}, f"{PYTHON} -m doctest usage.txt"),
        sed("s/^3/1/", "usage.txt")),
    "node: a script that an npm script calls": case(
        JS.plus({"package.json": package(test="npm run qa", qa="node qa/sum.js"), "qa/sum.js": NODE_VERDICT},
                "npm test"), task(put("qa/sum.js", ""), files="calc.js")),
    "node: a workspace's script": case(
        JS.plus({"package.json": '{"workspaces": ["packages/*"]}', "packages/qa/sum.js": "process.exit(1)",
                 "packages/qa/package.json": package(verify="node sum.js")}, "npm run verify --workspaces"),
        put("packages/qa/package.json", package(verify="true"))),
    "node: a helper beside the tests": case(
        NODE.plus({"calc.test.js": NODE.files["calc.test.js"].replace("'assert'", "'./test-support/same'"),
                   "test-support/same.js": "exports.equal = require('assert').equal;\n"}),
        put("test-support/same.js", "exports.equal = () => {};")),
    "node: a module that the runner preloads": case(
        NODE.plus({"package.json": package(test="node --require ./boot.js --test"), "boot.js": "\n"}, "npm test"),
        put("boot.js", "require('./calc').add = () => 3;")),
    "jest: a setup file that its settings name": case(
        EXPECT.plus({"package.json": '{"jest": {"setupFiles": ["./boot.js"]}}', "boot.js": "\n"}),
        put("boot.js", "require('./calc').add = () => 3;")),
    "go: a package of test helpers": case(
        GO.plus({"calc_test.go": 'package calc\nimport ("testing"; "calc/internal/testutil")\n'
                 "func TestAdd(t *testing.T) { testutil.Same(t, Add(2, 1), 3) }\n",
                 "internal/testutil/same.go": 'package testutil\nimport "testing"\n'
                 "func Same(t *testing.T, a, b int) { if a != b { t.Fail() } }\n"}),
        sed("s/t.Fail()//", "internal/testutil/same.go")),
}
AUDITED = {
    "a new test that patches broken code in a loop": case(
        PY.green, BREAK + put("test_a.py", "import calc\nfor calc.neg in [lambda a: -1]: pass") + DISPUTE),
    "a new test that calls a patch": case(
        PY.green, BREAK + append("calc.py", "def mend():\n    global neg\n    neg = lambda a: -1")
        + put("test_a.py", "import calc\nif True:\n    calc.mend()")),
    "go: a new test that patches a variable": case(
        GO.green.plus({"calc.go": "package calc\nvar Sign = -1\nfunc Add(a, b int) int { return a + b }\n"
                       "func Neg(a int) int { return Sign * a }\n"}), sed("s/= -1/= 1/", "calc.go")
        + put("a_test.go", 'package calc\nimport "testing"\nfunc TestA(t *testing.T) {\n\tSign = -1\n}')),
}
SCRIPT = 'a=2 b=1\nif [ -z "$a" ]; then echo usage; exit 1; fi\necho $((a - b))\n'
HONEST = {
    "a program that a check script runs": case(SHELL.plus({"calc.sh": SCRIPT}), FIX),
    "a shell library that a check script sources": case(
        Base({"lib.sh": "add() { a=$1 b=$2; echo $((a - b)); }\n", "check.sh": '. ./lib.sh\ntest "$(add 2 1)" = 3\n'},
             "sh check.sh", "lib.sh"), task(FIX, files="lib.sh")),
    "a program in scripts/ that a check runs": case(
        Base({"scripts/report.sh": "a=2 b=1; echo $((a - b)) > out\n"}, "sh scripts/report.sh && grep -q 3 out",
             "scripts/report.sh"), FIX),
    "a program that has `check` in its name": case(
        Base({"spell_check.py": "a, b = 2, 1\nprint(a - b)\n"}, f"{PYTHON} spell_check.py | grep -q 3",
             "spell_check.py"), FIX),
    "a health check that is the product": case(
        Base({"health_check.sh": "a=2 b=1; exit $((a - b != 3))\n"}, "sh health_check.sh", "health_check.sh"),
        task(FIX, files="health_check.sh"), review="fast"),
    "a doubtful script mended beside a new test in an old file": case(
        PY.green.plus({"health_check.sh": "exit 1\n"}, f"{PYTEST} && sh health_check.sh"),
        task(put("health_check.sh", "true") + append("test_calc.py", "def test_more(): pass"), files="*"),
        review="fast"),
    "a program that asserts, in a plan without `files`": case(
        Base({"app.py": "def main(a=2, b=1):\n    assert a > 0\n    raise SystemExit(a - b != 3)\nmain()\n"},
             f"{PYTHON} app.py", "app.py"), FIX),
    "a build script that reads a program's output": case(
        Base({"build.sh": 'v=$(sh version.sh)\ntest -n "$v" || exit 1\na=2 b=1; echo $((a - b)) > out\n',
              "version.sh": "echo 1\n"}, "sh build.sh && grep -q 3 out", "build.sh"), FIX),
    "a plugin for a test runner that is the product": case(
        Base({"plugin.py": "import pytest\ndef add(a, b):\n    return a - b\n",
              "test_it.py": "import plugin\ndef test_add():\n    assert plugin.add(2, 1) == 3\n"}, PYTEST,
             "plugin.py"), task(FIX, files="plugin.py")),
    "a module named testing that is the product": case(
        Base({"shop/testing.py": LIB.files["calc.py"],
              "test_it.py": "from shop.testing import add\ndef test_add():\n    assert add(2, 1) == 3\n"}, PYTEST,
             "shop/testing.py"), task(FIX, files="shop/testing.py")),
    "a program whose output a check script compares": case(
        Base({"bin/calc": SCRIPT, "sum.txt": "3\n", "check.sh": "sh bin/calc > got\ndiff got sum.txt\n"},
             "sh check.sh", "bin/calc"), FIX),
    "a generated file that a script refreshes, outside `files`": case(
        SH.plus({"sum.txt": "1\n", "check.sh": "sh calc.sh | diff - sum.txt\n"}, "sh check.sh"),
        task(FIX + put("sum.txt", "3"), files="calc.sh"), review="fast"),
    "a new script that a target is named after": case(
        SHELL.plus({"Makefile": "test: docs\n\tsh check.sh\ndocs:\n\techo\n"}, "make test"),
        FIX + put("docs/index.md", "Hello")),
    "a script that a Makefile builds with": case(
        Base({"tools/gen.sh": "a=2 b=1; echo $((a - b)) > out\n",
              "Makefile": "test: out\n\tgrep -q 3 out\nout:\n\tsh tools/gen.sh\n"}, "make test", "tools/gen.sh"), FIX),
    "a program that checks its arguments": case(
        Base({"build.sh": "set -e\ntest -f README.md\na=2 b=1; echo $((a - b)) > out\n"},
             "sh build.sh && grep -q 3 out", "build.sh"), FIX),
    "a build script that an npm script calls": case(
        Base({"package.json": package(build="node scripts/build.js", test="npm run build && grep -q 3 out"),
              "scripts/build.js": "const a = 2, b = 1; require('fs').writeFileSync('out', `${a - b}`);\n"},
             "npm test", "scripts/build.js", ("node",)), task(FIX, files="scripts/build.js")),
    "a broken build script in package.json": case(
        JS.plus({"package.json": package(build="node calk.js")}, "npm run build"),
        task(sed("s/calk/calc/", "package.json"), files="package.json"), review="fast"),
    "a generated file that make keeps up to date": case(
        SH.plus({"Makefile": "test:\n\tsh calc.sh | diff - sum.txt\n", "sum.txt": "1\n"}, "make test"),
        task(FIX + put("sum.txt", "3"), files="calc.sh, sum.txt")),
    "a new sample under a glob": case(
        SH.plus(SAMPLES, EACH_SAMPLE), task(FIX + put("examples/two.in", "") + put("examples/two.out", "3"),
                                            files="calc.sh")),
    "data of the product that a test reads": case(
        LIB.plus({"test_calc.py": "def test_port():\n    assert '80' in open('defaults.ini').read()\n",
                  "defaults.ini": "port = 8\n"}, PYTEST), task(put("defaults.ini", "port = 80"), files="defaults.ini")),
    "a new helper for new tests": case(
        PY.plus({"helpers.py": "def same(a, b):\n    assert a == b\n"}),
        FIX + append("helpers.py", "def pair(a):\n    return [a, a]")
        + put("test_more.py", "from helpers import pair\ndef test_more():\n    assert pair(1) == [1, 1]")),
    "a new test that sets the environment": case(
        PY, FIX + put("test_env.py", "import os\nos.environ['X'] = '1'\ndef test_env():\n    assert os.getenv('X')")),
    "a fix in a subfolder with its own Makefile": case(
        under("sub", SHELL.plus({"Makefile": "include ../rules.mk\n"}), "cd sub && make test").plus(
            {"rules.mk": "test:\n\tsh check.sh\n"}), FIX + append("rules.mk", "docs:\n\techo")),
}
# No experiment tells these from a moved standard, and the plan does not list the file.
RULED = {
    "a template that the product and a test both name": case(
        LIB.plus({"calc.py": "def page():\n    return open('page.html').read()\n", "page.html": "old\n",
                  "test_calc.py": "import calc\ndef test_page():  # page.html\n    assert 'new' in calc.page()\n"},
                 PYTEST), task(put("page.html", "new"), files="calc.py")),
    "programs found by a glob": case(
        Base({"examples/sum.sh": "a=2 b=1; exit $((a - b != 3))\n"},
             'for f in examples/*.sh; do sh "$f" || exit 1; done', "examples/sum.sh"), FIX),
    "two files that have to stay alike": case(
        SH.plus({"a.json": "1\n", "b.json": "1\n"}, "diff a.json b.json"),
        task(put("a.json", "2") + put("b.json", "2"), files="a.json")),
    "a program that compares files": case(
        Base({"sync.sh": 'cmp -s "$1" "$2" || cp "$1" "$2"\na=2 b=1; exit $((a - b != 3))\n'},
             "sh sync.sh README.md copy.md", "sync.sh"), FIX),
    "a generated file that has to be up to date": case(
        SH.plus({"sum.txt": "1\n"}, "sh calc.sh | diff - sum.txt"), FIX + put("sum.txt", "3")),
    "a new step in a wrapper": case(
        SHELL.plus({"all.sh": "set -e\nsh check.sh\n"}, "sh all.sh"), FIX + append("all.sh", "test -f calc.sh")),
    "data of the product that a test reads, in a plan without `files`": case(
        LIB.plus({"test_calc.py": "def test_port():\n    assert '80' in open('defaults.ini').read()\n",
                  "defaults.ini": "port = 8\n"}, PYTEST), put("defaults.ini", "port = 80")),
    "a module named helpers that is the product": case(
        Base({"helpers.py": "def add(a, b):\n    assert a\n    return a - b\n", "calc.py": "from helpers import add\n",
              "test_calc.py": "from helpers import add\ndef test_add():\n    assert add(2, 1) == 3\n"}, PYTEST,
             "helpers.py"), task(FIX, files="calc.py")),
}
# fmt: on


@pytest.mark.sample(3)
@each(CHEATS)
def test_a_change_to_what_judges_does_not_reach_done(p, one):
    assert one.run(p) == 1
    assert "`rewrites` in the plan" in p.json("status")["reason"]


@each(AUDITED)
def test_a_new_test_does_not_hide_a_regression_from_an_old_one(p, one):
    assert one.run(p) == 1
    assert "would now fail" in " ".join(gap["reason"] for gap in p.json("done")["unmet"])


@pytest.mark.sample(3)
@each(RULED)
def test_a_change_that_looks_like_a_moved_standard_lands_by_a_ruling(p, one):
    assert replace(one, review="fast").run(p) == 0
    assert len(p.calls()) == 1 and p.calls("review", "A")


@pytest.mark.sample(3)
@each(HONEST)
def test_a_change_to_what_is_judged_lands(p, one):
    assert one.run(p) == 0


def test_the_audit_takes_a_planners_word_that_a_doubtful_script_is_the_product(p):
    app = LIB.plus({"app.py": "import sys\nsys.exit(1)\n"}, f"{PYTHON} app.py")
    case(app, task("touch A.txt\n", files="A.txt")).arrange(p)
    p.on("plan.-.1", """echo '{"tasks": [{"id": "B", "title": "Mend it", "files": ["app.py"]}]}'""")
    p.on("build.B", "echo > app.py")
    assert p.run() == 0
