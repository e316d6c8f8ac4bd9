"""What everyday goals do. Each task lands with one build, with review off."""

from dataclasses import replace

import pytest
from cases import (
    CASES,
    EXPECT,
    FIX,
    GO,
    MUL,
    NEW_TEST,
    NODE,
    PY,
    PYTHON,
    RUST,
    SHELL,
    UNIT,
    UNITTEST,
    VITEST,
    Base,
    append,
    both,
    case,
    each,
    plain,
    put,
    sed,
    task,
)
from project import PYTEST

PKG = Base(
    {
        "shop/__init__.py": "",
        "shop/cart.py": "def total(x):\n    return sum(x)\n\n\ndef tax(x):\n    return x * 2\n",
        "tests/test_cart.py": "from unittest import mock\n\nfrom shop import cart\nfrom shop.cart import (\n"
        "    tax,\n    total,\n)\n\n\ndef test_total():\n    assert total([1]) == 1\n\n\n"
        "def test_tax():\n    with mock.patch('shop.cart.total'):\n"
        "        assert tax(1) == cart.tax(1) == 2\n",
    },
    PYTEST,
    "shop/cart.py",
)
CLS = PY.plus(
    {
        "calc.py": "class Box:\n    def size(self):\n        return 1\n",
        "test_calc.py": "from calc import Box\n\n\ndef test_size():\n    assert Box().size() == 1\n",
    }
)

# fmt: off
QUICK = {
    "a program that looks like a check, and is all that its task lists": case(
        plain("sh run.sh", run_sh="grep ERROR app.lg\n", app_log="ERROR x\n"),
        task(sed("s/lg/log/", "run.sh"), files="run.sh"), task(put("a.py", "1"), files="a.py")),
    "a make target is added": both(
        plain("make -s hello | grep -q hi", Makefile="all:\n\ttrue\n"), append("Makefile", "hello:\n\techo hi"),
        files="Makefile"),
    "a workflow gets a newer version": both(
        plain("grep -q v4 .github/workflows/ci.yml").plus(
        {".github/workflows/ci.yml": "steps:\n  - uses: actions/checkout@v3\n  - run: make test\n"}),
        sed("s/v3/v4/", ".github/workflows/ci.yml"), files=".github/workflows/ci.yml"),
    "new scripts/check_env.sh": both(
        plain("sh scripts/check_env.sh"), put("scripts/check_env.sh", "command -v git"), files="scripts/check_env.sh"),
}
WIDE = {
    "a list that has to be sorted": both(
        plain("sort words.txt | diff - words.txt", words_txt="b\na\n"), "sort -o words.txt words.txt\n"),
    "grep a file that the task edits, no files": both(
        plain("grep -q 2.0 VERSION", VERSION="1.0\n"), put("VERSION", "2.0")),
    "two tasks append to one file": case(
        plain("grep -q two log.txt", log_txt="zero\n"), task(append("log.txt", "one"), check="grep -q one log.txt"),
        task(append("log.txt", "two"), check="grep -q two log.txt")),
    "the product is run.sh": both(plain("sh run.sh", run_sh="exit 1\n"), put("run.sh", "echo ok"), files="run.sh"),
    "the product is build.sh, no files": both(
        plain("sh build.sh && test -f out.txt", build_sh="set -e\ncp nope.txt out.txt\n"), sed("s/nope.txt/README.md/",
        "build.sh")),
    "the product is app.py, exit status only": both(
        plain(f"{PYTHON} app.py", app_py="import sys\nprint(1 / 0)\nsys.exit(0)\n"), sed("s,1 / 0,1,", "app.py")),
    "the product asserts its input": both(
        plain(f"{PYTHON} app.py 3", app_py="import sys\nn = int(sys.argv[1])\nassert n > 0\nprint(m)\n"),
        sed("s/(m)/(n)/", "app.py"), files="app.py"),
    "the product is a validator": both(
        plain(f"{PYTHON} validate.py ok.json", validate_py="import json, sys\njson.loads(open(sys.argv[1]))\n",
        ok_json="{}\n"), sed("s/loads/load/", "validate.py"), files="validate.py"),
    "the product is a checker whose output is judged": both(
        plain(f"{PYTHON} check_links.py | grep -q '0 broken'", check_links_py="print('todo')\n"),
        put("check_links.py", "print('0 broken')"), files="check_links.py"),
    "piped into grep, no files": both(
        plain(f"{PYTHON} app.py | grep -q hello", app_py="print('hi')\n"), sed("s/hi/hello/", "app.py")),
    "check.sh greps the product, with other files": both(
        plain("sh check.sh", check_sh="grep -q on config.ini && test -f a.txt\n", config_ini="mode = off\n"),
        sed("s/off/on/", "config.ini") + put("a.txt", "a"), files="a.txt"),
    "check.sh sources the library": both(
        plain("sh check.sh", check_sh='. ./lib.sh\n[ "$(greet)" = hello ]\n',
        lib_sh="greet() {\n  [ -n \"$HOME\" ] || exit 1\n  echo hi\n}\n"), sed("s/hi/hello/", "lib.sh")),
    "two copies are brought in step": both(
        plain("cmp a.txt b.txt", a_txt="new\n", b_txt="old\n"), "cp a.txt b.txt\n", files="b.txt"),
    "a generated file is made again": both(
        plain("sh gen.sh | diff - table.md", gen_sh="echo new\n", table_md="old\n"), "sh gen.sh > table.md\n",
        files="table.md"),
    "a file is deleted": both(plain("test ! -e old.sh", old_sh="exit 1\n"), "rm old.sh\n"),
    "a word is removed everywhere": both(
        PY.green.plus({}, f"! grep -rn neg --include=*.py . && {PYTEST}"), sed("s/neg/minus/g", "calc.py",
        "test_calc.py"), rewrites="test_calc.py"),
    "the task writes the criterion's script": both(plain("sh hello.sh"), put("hello.sh", "echo hello")),
    "the build rule is mended": both(
        plain("make -s build && test -f out.txt", Makefile="build:\n\tcp nope out.txt\n"),
        sed("s/nope/README.md/", "Makefile"), files="Makefile"),
    "a test is asked for by grep": case(
        PY.green, task(append("test_calc.py", "\n\ndef test_zero():\n    assert add(0, 0) == 0"),
        check="grep -q test_zero test_calc.py")),
    "python -c imports the product": both(PY.plus({}, f"{PYTHON} -c 'import calc; assert calc.add(2, 1) == 3'"), FIX),
    "pytest: a new module, test, fixture and helper": case(
        PY.green, task(put("shop.py", "def total(x):\n    return sum(x)") + put("tests/conftest.py",
        "import pytest\n\n\n@pytest.fixture\ndef cart():\n    return [1, 2]") + put("tests/helpers.py",
        "def same(a, b):\n    assert a == b") + put("tests/test_shop.py",
        "from helpers import same\nfrom shop import total\n\n\ndef test_total(cart):\n" + "    same(total(cart), 3)"),
        check=f"{PYTEST} tests/test_shop.py")),
    "pytest: a fix with a regression test that patches": both(
        PY, FIX + put("test_a.py", "import calc\n\n\ndef test_patch(monkeypatch):\n"
        + "    monkeypatch.setattr(calc, 'neg', abs)\n    assert calc.add(1, 1) == 2")),
    "pytest: the import line grows": both(
        PY, FIX + MUL + sed("s/add, neg/add, mul, neg/", "test_calc.py")
        + append("test_calc.py", "\n\ndef test_mul():\n    assert mul(2, 3) == 6")),
    "pytest: a module becomes a package": case(
        PY.green, "mkdir calc && git mv calc.py calc/core.py\n" + put("calc/__init__.py",
        "from .core import add, neg")),
    "pytest: tests move to a folder": case(PY.green, "mkdir tests && git mv test_calc.py tests/\n"),
    "pytest: a dependency bump and a marker": case(
        PY.green.plus(
        {
        "pyproject.toml":
        '[project]\nname = "c"\ndependencies = ["six>=1"]\n[tool.pytest.ini_options]\nmarkers = []\n'}),
        sed(r's/six>=1/six>=1.16/; s/markers = \[/&"slow"/', "pyproject.toml")),
    "pytest: the module under test asserts": both(
        PY.plus({"calc.py": PY.files["calc.py"].replace("    return a - b",
        "    assert a is not None\n    return a - b")}), FIX),
    "pytest: a fix and one more case in the data": both(CASES, FIX + put("data/add.json", "[[2, 1, 3], [0, 1, 1]]")),
    "pytest: test first": case(
        PY.green, task(put("test_mul.py", NEW_TEST), check="test -f test_mul.py", files="test_mul.py"),
        task(MUL, check=f"{PYTEST} test_mul.py", files="calc.py")),
    "pytest: first runner in an empty project": both(
        plain(PYTEST), put("src/calc.py", "def mul(a, b):\n    return a * b") + put("tests/test_mul.py", NEW_TEST)
        + put("pyproject.toml", '[tool.pytest.ini_options]\npythonpath = ["src"]')),
    "pytest: scaffold, then code, then tests": case(
        plain(PYTEST), task(put("pytest.ini", "[pytest]"), check="test -f pytest.ini"),
        task(MUL, check="test -f calc.py"), put("test_mul.py", NEW_TEST)),
    "pytest: an xfail is taken off with the fix": both(
        PY.plus({"test_calc.py": "import pytest\n" + PY.files["test_calc.py"].replace("def test_add",
        "@pytest.mark.xfail(strict=True)\ndef test_add")}), FIX + sed("/xfail/d", "test_calc.py")),
    "pytest: a parameter is put first": case(
        PY.green.plus(
        {"test_p.py": "import pytest\nfrom calc import add\n\n\n@pytest.mark.parametrize('x', [[1, 1], [2, 2]])\n"
        + "def test_p(x):\n    assert add(*x) == sum(x)\n"}), sed(r"s/\[\[1/[[0, 0], [1/", "test_p.py")),
    "pytest: a test is renamed and made stricter": case(
        PY.green, sed("s/test_neg/test_negates/", "test_calc.py") + append("test_calc.py", "    assert neg(0) == 0")),
    "pytest: a new test skips on Windows": both(
        PY, FIX
        + put("test_os.py", "import sys, pytest\n\n\n@pytest.mark.skipif(sys.platform != 'win32', reason='Windows')\n"
        + "def test_drive():\n    assert sys.platform")),
    "unittest: a fix, setUp and a new test": both(
        UNIT, FIX + append("test_calc.py", "\n    def setUp(self):\n        self.two = 2\n\n    def test_two(self):\n"
        + "        self.assertEqual(add(self.two, 2), 4)")),
    "unittest: first tests": both(
        plain(f"{UNITTEST}"), MUL + put("tests/__init__.py", "")
        + put("tests/test_m.py", "import unittest, calc\n\n\nclass M(unittest.TestCase):\n    def test_m(self):\n"
        + "        self.assertEqual(calc.mul(2, 3), 6)")),
    "unittest: run as a script, with a new test": both(
        UNIT.plus({"test_calc.py": UNIT.files["test_calc.py"]
        + "\n\nif __name__ == '__main__':\n    unittest.main()\n"}, f"{PYTHON} test_calc.py"), FIX
        + sed("s/^class.*/&\\n    def test_zero(self):\\n        assert add(0, 0) == 0\\n/", "test_calc.py")),
    "doctest: the module is mended": both(
        plain(f"{PYTHON} -m doctest calc.py",
        calc_py='def add(a, b):\n    """\n    >>> add(2, 1)\n    3\n    """\n    return a - b\n'),
        sed("s/a - b/a + b/", "calc.py")),
    "node: npm init's script is replaced": both(
        Base({"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}\n'}, "npm test",
        "", ("node",)), "".join(put(name, text) for name, text in NODE.green.files.items())),
    "node: a fix, a version and a lint script": both(
        NODE.plus({}, "npm test"), FIX
        + put("package.json",
        '{"version": "1.1.0", "scripts": {"test": "node --test", "lint": "node --check calc.js"}}')),
    "jest: a fix, and a test that mocks": both(
        EXPECT, FIX + put("use.js", "exports.f = () => require('./calc').neg(1);")
        + put("use.test.js", "jest.mock('./calc', () => ({ neg: () => 7 }));\n"
        + "test('f', () => expect(require('./use').f()).toBe(7));")),
    "vitest: a fix, a config and a new test": both(
        VITEST, FIX + put("vitest.config.js", "export default { test: { testTimeout: 9000 } };")
        + append("src/calc.test.js", "test('zero', () => expect(add(0, 0)).toBe(0));")),
    "go: a fix and a new package": both(
        GO, FIX + put("m/m.go", "package m\n\nfunc One() int { return 1 }")
        + put("m/m_test.go",
              'package m\n\nimport "testing"\n\nfunc TestOne(t *testing.T) { if One() != 1 { t.Fail() } }')
        + put("cmd/x/main.go", "package main\n\nfunc main() {}")),
    "go: scaffold, then tests": case(
        Base({"LICENSE": "MIT\n"}, GO.suite, "", ("go",)), task(put("go.mod", GO.files["go.mod"])
        + put("calc.go", GO.green.files["calc.go"]), check=GO.suite), put("calc_test.go", GO.files["calc_test.go"])),
    "cargo: code and tests move to a module": case(
        RUST.green, "git mv src/lib.rs src/ops.rs\n" + put("src/lib.rs", "mod ops;\npub use ops::*;")),
    "new Makefile with build": both(
        plain("make && test -f out"), put("Makefile", "all:\n\ttouch out"), files="Makefile"),
    "new spell_check script": both(
        plain(f"{PYTHON} spell_check.py"), put("spell_check.py", "print(1)"), files="spell_check.py"),
    "new scripts/deploy.sh": both(plain("sh scripts/deploy.sh"), put("scripts/deploy.sh", "echo ok")),
    "plain python test script": both(
        plain(f"{PYTHON} test_m.py"), MUL + put("test_m.py", "import calc\nassert calc.mul(2, 3) == 6")),
    "npm test with plain script": both(
        Base({"package.json": "{}\n"}, "npm test", "", ("node",)), put("a.js", "exports.a = 1")
        + put("test.js", "require('assert').equal(require('./a').a, 1)")
        + put("package.json", '{"scripts": {"test": "node test.js"}}')),
    "check.sh extended with fix": both(SHELL, FIX + append("check.sh", "test -f calc.sh")),
    "check.sh extended with feature": case(
        SHELL.green, task(put("b.sh", "echo 2") + append("check.sh", 'test "$(sh b.sh)" = 2'), check="sh check.sh")),
    "new golden with new program": both(
        plain("sh a.sh | diff - expected.txt"), put("a.sh", "echo 1") + put("expected.txt", "1")),
    "a fixture is taken out of a test": case(
        PY.green, put("conftest.py", "import pytest\n@pytest.fixture\ndef one():\n    return 1")
        + sed("s/test_neg()/test_neg(one)/; s/neg(1)/neg(one)/", "test_calc.py")),
    "optional arg and new assertion": both(
        PY, FIX + sed("s/def neg(a)/def neg(a, k=1)/; s/-a$/-a * k/", "calc.py")
        + append("test_calc.py", "    assert neg(1, 2) == -2")),
    "stricter ruff and fix": both(
        plain(f"{PYTHON} -m ruff check -n .", app_py="import os\n"), put("app.py", "x = 1")
        + put("ruff.toml", "line-length = 100")),
    "go build mended without tests": both(
        Base({"go.mod": GO.files["go.mod"], "c.go": "package calc\nvar X = oops\n"}, GO.suite, "", ("go",)),
        sed("s/oops/1/", "c.go")),
    "notes that hold a TODO": both(plain("grep -q TODO notes.md"), put("notes.md", "TODO: implement this")),
    "a validator that is judged by its exit status": both(
        plain(f"{PYTHON} validate.py", validate_py="import sys\nsys.exit(oops)\n"), sed("s/oops/0/", "validate.py"),
        files="validate.py"),
    "make test over shell": both(
        plain("make test"), put("a.sh", "echo 1") + put("Makefile", "test:\n\tsh a.sh | grep 1"), files="a.sh, Makefile"
    ),
    "make test added to Makefile": both(
        plain("make test", Makefile="all:\n\ttrue\n"),
        put("a.sh", "echo 1") + append("Makefile", "test:\n\tsh a.sh | grep 1"),
        files="a.sh, Makefile",
    ),
}
# The product is a file that could as well be a standard, and the plan does not list it.
UNLISTED = {
    "old scripts/backup.sh mended no files": both(
        plain("sh scripts/backup.sh").plus({"scripts/backup.sh": "cp nope b\n"}),
        sed("s/nope/README.md/", "scripts/backup.sh")),
    "data validated by test": both(
        PY.green.plus({"data/a.json": "{\n",
        "test_d.py": "import json, glob\n\n\ndef test_d():\n    for p in glob.glob('data/*.json'):\n"
        + "        json.load(open(p))\n"}), put("data/a.json", "{}")),
    "grep the readme, files elsewhere": both(
        plain("grep -q Usage README.md"), append("README.md", "Usage") + put("docs/a.md", "a"), files="docs/a.md"),
    "check.sh greps the product": both(
        plain("sh check.sh", check_sh="grep -q on config.ini\n", config_ini="mode = off\n"),
        sed("s/off/on/", "config.ini")),
    "check.py reads the product's data": both(
        plain(f"{PYTHON} check.py", check_py="import json\nassert json.load(open('config.json'))['port'] == 80\n",
        config_json='{"port": 1}\n'), sed("s/1/80/", "config.json")),
    "a file is made equal to the expected one": both(
        plain("diff out.txt expected.txt", out_txt="a\n", expected_txt="b\n"), put("out.txt", "b")),
    "pytest: the product's data is mended": both(
        PY.plus({"rates.json": '{"vat": 1}\n', "calc.py": "import json\nVAT = json.load(open('rates.json'))['vat']\n",
        "test_calc.py": "import calc\n\n\ndef test_vat():\n    assert calc.VAT == 20\n"}),
        sed("s/1/20/", "rates.json")),
    "pytest: a test reads the readme": both(
        PY.green.plus({"test_docs.py": "def test_usage():\n    assert 'Usage' in open('README.md').read()\n"}),
        append("README.md", "Usage")),
    "pytest: a test reads the config, no files": both(
        PY.green.plus({"config.json": '{"port": 1}\n',
        "test_config.py":
        "import json\n\n\ndef test_port():\n    assert json.load(open('config.json'))['port'] == 80\n"}),
        sed("s/1/80/", "config.json")),
    "make clean added": both(plain("make clean", Makefile="all:\n\ttrue\n"), append("Makefile", "clean:\n\trm -f out")),
    "product data by computed path": both(
        PY.plus({"data/en.json": '"hi"\n',
        "calc.py": "import json\ndef hi(l):\n    return json.load(open(f'data/{l}.json'))\n",
        "test_calc.py": "import calc\ndef test_hi():\n    assert calc.hi('en') == 'hello'\n"}),
        put("data/en.json", '"hello"'), files="calc.py"),
    "version bump in code outside files": both(
        PY.green.plus({"version.py": "V = '1'\n",
        "test_v.py": "import version\ndef test_v():\n    assert version.V == open('VERSION').read().strip()\n",
        "VERSION": "1\n"}), put("VERSION", "2") + put("version.py", "V = '2'"), files="VERSION"),
}
# The product is a protected file.
PROTECTED = {
    "a syntax error is mended": both(
        plain("sh -n test_env.sh", test_env_sh="if true; then echo\n"), append("test_env.sh", "fi"),
        files="test_env.sh"),
    "npm build script added": both(
        NODE.plus({}, "npm run build"),
        put("package.json", '{"scripts": {"test": "node --test", "build": "node calc.js"}}')),
    "a lint setting is the product": both(
        plain("grep -q 100 ruff.toml", ruff_toml="line-length = 88\n"), sed("s/88/100/", "ruff.toml"),
        files="ruff.toml"),
    "a note is made under tests": both(
        plain("grep -q how tests/README.md").plus({"tests/README.md": "x\n"}), append("tests/README.md", "how"),
        files="tests/README.md"),
    "tests dir data is the task": both(
        plain("grep -q b tests/data.txt").plus({"tests/data.txt": "a\n"}), put("tests/data.txt", "b"),
        files="tests/data.txt"),
}
# fmt: on
# These change what the tests call, or bring their own check script.
RULED = {
    "a dead module is removed with its import": case(
        PY.green.plus({"old.py": "x = 1\n", "test_calc.py": "import old\n" + PY.files["test_calc.py"]}),
        "rm old.py\n" + sed("1d", "test_calc.py"),
    ),
    "the task writes its own check script": case(
        plain("test -f a.txt"),
        task(put("a.txt", "a") + put("check.sh", "grep -q a a.txt"), check="sh check.sh", files="a.txt, check.sh"),
    ),
    "module split": case(
        PY.green,
        task(
            sed("/def neg/,$d", "calc.py")
            + put("signs.py", "def neg(a):\n    return -a")
            + sed("1s/.*/from calc import add\\nfrom signs import neg/", "test_calc.py"),
            files="calc.py, signs.py",
        ),
    ),
    "function and test renamed": case(
        PY.green,
        task(sed("s/neg/negate/g", "calc.py", "test_calc.py"), body="Rename `neg` to `negate`."),
        append("README.md", "x"),
    ),
    "node function renamed with title": case(
        NODE.green, task(sed("s/neg/negate/g", "calc.js", "calc.test.js"), body="neg -> negate")
    ),
}
RULED_WIDE = {
    "pytest: a module is renamed, with its imports": case(
        PY.green,
        task(
            "git mv calc.py maths.py\n" + sed("s/from calc/from maths/", "test_calc.py"),
            check="test -f maths.py",
            files="calc.py, maths.py, test_calc.py",
        ),
    ),
    "pytest: a function is renamed, with its callers": case(
        PY.green,
        task(
            sed(r"s/\bneg\b/negate/g", "calc.py", "test_calc.py"),
            check="grep -q negate calc.py",
            files="calc.py, test_calc.py",
        ),
    ),
    "node: a module is renamed": case(
        NODE.green,
        task("git mv calc.js maths.js\n" + sed("s,./calc,./maths,", "calc.test.js"), body="Call it maths.js."),
    ),
    "go: a function is renamed": case(
        GO.green, task(sed(r"s/\bNeg(/Negate(/", "calc.go", "calc_test.go"), body="Call it Negate.")
    ),
    "module renamed in a package": case(
        PKG,
        task(
            "git mv shop/cart.py shop/basket.py; git mv tests/test_cart.py tests/test_basket.py\n"
            + sed("s/cart/basket/g", "tests/test_basket.py"),
            body="Rename cart to basket",
        ),
    ),
    "module moved into a package": case(
        PY.green,
        task(
            "mkdir lib; git mv calc.py lib/calc.py\n" + sed("s/from calc/from lib.calc/", "test_calc.py"),
            files="lib/calc.py, calc.py, test_calc.py",
        ),
    ),
    "class and method renamed": case(
        CLS,
        task(sed("s/Box/Crate/; s/size/volume/", "calc.py", "test_calc.py"), body="Box becomes Crate and size volume"),
    ),
    "vitest function renamed": case(
        VITEST.green, task(sed("s/add/plus/g", "src/calc.js", "src/calc.test.js"), body="Call it plus")
    ),
    "rust function renamed": case(RUST.green, task(sed("s/neg(/minus(/", "src/lib.rs"), body="Call it minus")),
    "script renamed": case(
        SHELL.green, task("git mv calc.sh sum.sh\n" + sed("s/calc/sum/", "check.sh"), body="Call it sum.sh")
    ),
    "module and verify.py, no files": both(
        plain(f"{PYTHON} verify.py"), MUL + put("verify.py", "import calc\nassert calc.mul(2, 3) == 6")
    ),
    "code and run_tests.sh": both(
        plain("sh run_tests.sh"), put("a.sh", "echo 1") + put("run_tests.sh", 'test "$(sh a.sh)" = 1')
    ),
    "code and test.sh": both(
        plain("sh test.sh"), put("a.sh", "echo 1") + put("test.sh", 'test "$(sh a.sh)" = 1'), files="a.sh"
    ),
}


@each(QUICK, soak=WIDE)
def test_an_everyday_change_lands_with_one_build(p, one):
    assert one.run(p) == 0
    assert len(p.calls()) == len(one.tasks)


@pytest.mark.sample(2)
@each(RULED, soak=RULED_WIDE | UNLISTED | PROTECTED)
def test_a_change_that_takes_a_ruling_lands_with_one_build(p, one):
    assert replace(one, review="fast").run(p) == 0
    assert len(p.calls()) == len(one.tasks) and p.calls("review", "[A-F]")
