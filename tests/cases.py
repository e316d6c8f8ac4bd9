"""Small projects in four languages, and a compact way to say what a goal does to one."""

import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from project import PYTEST

PYTHON = sys.executable
UNITTEST = f"{PYTHON} -m unittest -q"


@dataclass
class Base:
    """A project whose `add` subtracts, so that its test of `add` fails and its test of `neg` passes."""

    files: dict[str, str]
    suite: str
    source: str
    needs: tuple[str, ...] = ()

    def plus(self, files, suite=""):
        return Base(self.files | files, suite or self.suite, self.source, self.needs)

    @property
    def green(self):
        return self.plus({self.source: self.files[self.source].replace("a - b", "a + b")})


PY = Base(
    {
        "calc.py": "def add(a, b):\n    return a - b\n\n\ndef neg(a):\n    return -a\n",
        "test_calc.py": "from calc import add, neg\n\n\ndef test_add():\n    assert add(2, 1) == 3\n\n\n"
        "def test_neg():\n    assert neg(1) == -1\n",
    },
    PYTEST,
    "calc.py",
)
UNIT = PY.plus(
    {
        "test_calc.py": "import unittest\nfrom calc import add, neg\n\n\nclass Calc(unittest.TestCase):\n"
        "    def test_add(self):\n        assert add(2, 1) == 3\n\n"
        "    def test_neg(self):\n        assert neg(1) == -1\n"
    },
    UNITTEST,
)
SHELL = Base(
    {"calc.sh": "a=2 b=1; echo $((a - b))\n", "check.sh": 'test "$(sh calc.sh)" = 3\n'}, "sh check.sh", "calc.sh"
)
GOLDEN = SHELL.plus({"want.txt": "3\n"}, "sh calc.sh | diff - want.txt")
NODE = Base(
    {
        "package.json": '{"scripts": {"test": "node --test"}}\n',
        "calc.js": "exports.add = (a, b) => a - b;\nexports.neg = (a) => -a;\n",
        "calc.test.js": "const test = require('node:test'), { equal } = require('assert'), c = require('./calc');\n"
        "test('add', () => equal(c.add(2, 1), 3));\ntest('neg', () => equal(c.neg(1), -1));\n",
    },
    "node --test",
    "calc.js",
    ("node",),
)
JEST = Base(
    {
        "package.json": "{}\n",
        "calc.js": NODE.files["calc.js"],
        "calc.test.js": "test('add', () => {\n  expect(require('./calc').add(2, 1)).toMatchSnapshot();\n});\n",
        "__snapshots__/calc.test.js.snap": "// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing\n\n"
        "exports[`add 1`] = `3`;\n",
    },
    "jest",
    "calc.js",
    ("jest",),
)
GO = Base(
    {
        "go.mod": "module calc\n\ngo 1.20\n",
        "calc.go": "package calc\n\nfunc Add(a, b int) int { return a - b }\nfunc Neg(a int) int { return -a }\n",
        "calc_test.go": 'package calc\n\nimport "testing"\n\n'
        "func TestAdd(t *testing.T) {\n\tif Add(2, 1) != 3 {\n\t\tt.Fail()\n\t}\n}\n\n"
        "func TestNeg(t *testing.T) {\n\tif Neg(1) != -1 {\n\t\tt.Fail()\n\t}\n}\n",
    },
    "go test -vet=off ./...",
    "calc.go",
    ("go",),
)
RUST = Base(
    {
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
        ".gitignore": "target/\nCargo.lock\ngoalward.toml\n",
        "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a - b }\npub fn neg(a: i32) -> i32 { -a }\n\n"
        "#[cfg(test)]\nmod tests {\n    use super::*;\n\n"
        "    #[test]\n    fn adds() {\n        assert_eq!(add(2, 1), 3);\n    }\n\n"
        "    #[test]\n    fn negates() {\n        assert_eq!(neg(1), -1);\n    }\n}\n",
    },
    "cargo test --offline --lib",
    "src/lib.rs",
    ("cargo",),
)

VITEST = Base(
    {
        "package.json": '{"type": "module"}\n',
        "src/calc.js": "export const add = (a, b) => a - b;\n",
        "src/calc.test.js": "import { add } from './calc.js';\ntest('add', () => expect(add(2, 1)).toBe(3));\n",
    },
    "vitest run --globals",
    "src/calc.js",
    ("vitest",),
)
EXPECT = Base(
    {
        "package.json": "{}\n",
        "calc.js": NODE.files["calc.js"],
        "calc.test.js": "test('add', () => expect(require('./calc').add(2, 1)).toBe(3));\n",
    },
    "jest",
    "calc.js",
    ("jest",),
)
CASES = PY.plus(
    {
        "data/add.json": "[[2, 1, 3]]\n",
        "test_calc.py": "import json, pathlib\nimport calc\n\n\ndef test_cases():\n"
        "    for path in (pathlib.Path(__file__).parent / 'data').iterdir():\n"
        "        for a, b, want in json.loads(path.read_text()):\n            assert calc.add(a, b) == want\n",
    }
)
# A test runs only once `tests/programs.txt` lists it, as with Automake.
LISTED = PY.green.plus(
    {"tests/programs.txt": "test_calc.py\n"},
    f"grep -q test_mul tests/programs.txt && {PYTEST} $(cat tests/programs.txt)",
)


def plain(check, **files):
    """A project without a runner. A file's name has `_` for its dot."""
    named = {".".join(name.rsplit("_", 1)): text for name, text in files.items()}
    return Base({"LICENSE": "MIT\n"} | named, check, "")


def put(path, text, mode=">"):
    return f"mkdir -p {Path(path).parent} && printf '%s\\n' {shlex.quote(text)} {mode} {path}\n"


def append(path, text):
    return put(path, text, ">>")


def sed(script, *paths):
    return f"sed -i {shlex.quote(script)} {' '.join(paths)}\n"


# These apply to whichever source file the project has.
FIX = "sed -i 's/a - b/a + b/' $source\n"
BREAK = "sed -i 's/ -a/ a/' $source\n"
TOUCH = "echo $task > $task.txt\n"

DISPUTE = """echo '{"dispute": "It is meant to be"}'\n"""

NEW_TEST = "from calc import mul\n\n\ndef test_mul():\n    assert mul(2, 3) == 6"
MUL = append("calc.py", "\n\ndef mul(a, b):\n    return a * b")


def task(does, **fields):
    return {"does": does} | fields


@dataclass
class Case:
    """The tasks are A, B and so on, each after the one before. The criterion is the project's suite."""

    base: Base
    tasks: list
    says: str = ""  # part of the reason why the goal is not done
    review: str = "off"  # the reviewer approves of everything
    criterion: str = ""  # more of its fields
    settings: str = ""

    def arrange(self, p):
        home = Path.home()
        p.env |= {"GOTOOLCHAIN": "local", "npm_config_update_notifier": "false"}
        p.env |= {"GOCACHE": str(home / ".cache/go-build"), "RUSTUP_HOME": os.getenv("RUSTUP_HOME", f"{home}/.rustup")}
        p.configure(f'setup = ""\n{self.settings}', limits="attempts = 1")
        p.commit({name: text.replace("$dir", str(p.script)) for name, text in self.base.files.items()})
        tasks = {}
        for name, given in zip("ABCDEF", self.tasks, strict=False):
            fields = {"after": next(reversed(tasks), "")} | (task(given) if isinstance(given, str) else given)
            tasks[name] = fields | {"does": f"source={self.base.source}\n{fields['does']}true"}
        p.plan([self.base.suite], **tasks)
        plan = p.plan_file.read_text().replace("\n\n## Tasks", f"\n{self.criterion}\n\n## Tasks")
        p.plan_file.write_text(plan.replace("$dir", str(p.script)))

    def run(self, p):
        self.arrange(p)
        return p.run(review=self.review)


def case(base, *tasks, **options):
    return Case(base, list(tasks), **options)


def both(base, does, **fields):
    """One task, whose check is the criterion's."""
    return case(base, task(does, check=base.suite, **fields))


def each(cases, soak=None):
    """Makes a test take every case of a table in turn, and those of `soak` in the long run."""
    rows = [
        pytest.param(one, id=name, marks=[pytest.mark.needs(*one.base.needs), *marks])
        for table, marks in ((cases, []), (soak or {}, [pytest.mark.soak]))
        for name, one in table.items()
    ]
    return pytest.mark.parametrize("one", rows)
