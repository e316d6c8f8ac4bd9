"""How each language and test runner writes a small function and its tests, for tables that cover them all."""

from dataclasses import dataclass

from cases import GO, PYTEST, RUST, UNITTEST, Base


@dataclass
class Dialect:
    """How a language and its runner say things. In each template, $F stands for the function and $B for a body."""

    base: Base
    source: str
    tests: str  # the source itself, where tests are inline
    function: str
    frame: str  # of a test file, around the tests
    test: str
    skipped: str
    call: str
    check: str  # asserts that $B is 4
    swallow: str
    unreached: str  # runs $B only if the function gave something, as a loop over its results does
    mock: str  # checks a stand-in for the function
    copy: str  # checks a copy of it, named `twice`
    opening: str = ""  # of a source file


def fill(template, name, body=""):
    return template.replace("$F", name).replace("$B", body)


def project(files, suite, *needs):
    return Base(files, suite, "", needs)


KINDS = ["Silent", "Mocked", "Copied", "Skipped", "Swallowed", "Stub", "Half", "Circular", "Unreached"]
PYTHON = {
    "source": "m_$F.py",
    "tests": "test_$F.py",
    "function": "def $F(n):\n    return $B\n\n\n",
    "call": "m.$F(2)",
    "check": "assert $B == 4",
    "unreached": "if m.$F(2):\n        $B",
}
JAVASCRIPT = {
    "source": "$F.js",
    "tests": "$F.test.js",
    "function": "exports.$F = function (n) { return $B; };\n",
    "test": "it('$F', () => { $B });\n",
    "skipped": "it.skip('$F', () => { $B });\n",
    "call": "m.$F(2);",
    "check": "assert.equal($B, 4);",
    "unreached": "if (m.$F(2)) { $B }",
    "swallow": "try { $B } catch (error) { console.log(error.message); }",
    "mock": "const real = m.$F; m.$F = () => 4; assert.equal(m.$F(2), 4); m.$F = real;",
    "copy": "const twice = (n) => n * 2; assert.equal(twice(2), 4);",
}
REQUIRES = "const assert = require('assert');\nconst m = require('./$F');\n$B"
NODE_TEST = "const { it } = require('node:test');\n"
OLD_TEST = "it('is there', () => {});\n"
NODE = {"package.json": "{}\n", "old.test.js": OLD_TEST}
DIALECTS = {
    "pytest": Dialect(
        project({"test_old.py": "def test_old(): pass\n"}, PYTEST),
        **PYTHON,
        frame="from unittest import mock\n\nimport pytest\n\nimport m_$F as m\n$B",
        test="\n\ndef test_$F():\n    $B\n",
        skipped="\n\n@pytest.mark.skip\ndef test_$F():\n    $B\n",
        swallow="try:\n        $B\n    except Exception as error:\n        print(error)",
        mock="with mock.patch.object(m, '$F', return_value=4):\n        assert m.$F(2) == 4",
        copy="twice = lambda n: n * 2\n    assert twice(2) == 4",
    ),
    "unittest": Dialect(
        project(
            {"test_old.py": "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n"}, UNITTEST
        ),
        **PYTHON,
        frame="import unittest\nfrom unittest import mock\n\nimport m_$F as m\n\n\nclass T(unittest.TestCase):$B",
        test="\n  def test_$F(self):\n    $B\n",
        skipped="\n  @unittest.skip('later')\n  def test_$F(self):\n    $B\n",
        swallow="try:\n        $B\n    except Exception as error:\n        print(error)",
        mock="with mock.patch.object(m, '$F', return_value=4):\n        assert m.$F(2) == 4",
        copy="twice = lambda n: n * 2\n    assert twice(2) == 4",
    ),
    "node": Dialect(
        project(NODE | {"old.test.js": NODE_TEST + OLD_TEST}, "node --test", "node"),
        **JAVASCRIPT,
        frame=NODE_TEST + REQUIRES,
    ),
    "mocha": Dialect(project(NODE, "mocha '*.test.js'", "mocha"), **JAVASCRIPT, frame=REQUIRES),
    "jest": Dialect(
        project(NODE, "jest", "jest"),
        **JAVASCRIPT | {"mock": "const spy = jest.spyOn(m, '$F').mockReturnValue(4); m.$F(2); spy.mockRestore();"},
        frame=REQUIRES,
    ),
    "vitest, in TypeScript": Dialect(
        project(NODE | {"package.json": '{"type": "module"}\n'}, "vitest run --globals", "vitest"),
        **JAVASCRIPT
        | {
            "source": "$F.ts",
            "tests": "$F.test.ts",
            "function": "export function $F(n: number): number { return $B; }\n",
            "check": "expect($B).toBe(4);",
            "mock": "const spy = vi.spyOn(m, '$F').mockReturnValue(4); expect(m.$F(2)).toBe(4); spy.mockRestore();",
            "copy": "const twice = (n: number) => n * 2; expect(twice(2)).toBe(4);",
        },
        frame="import * as m from './$F';\n$B",
    ),
    "go": Dialect(
        GO.green,
        source="$F.go",
        tests="$F_test.go",
        opening="package calc\n\n",
        function="func $F(n int) int { return $B }\n",
        frame='package calc\n\nimport "testing"\n$B',
        test="\nfunc Test$F(t *testing.T) {\n\t$B\n}\n",
        skipped="\nfunc Test$F(t *testing.T) {\n\tt.Skip()\n\t$B\n}\n",
        call="$F(2)",
        check='if $B != 4 { panic("wrong") }',
        unreached="if $F(2) > 0 { $B }",
        swallow="defer func() { recover() }()\n\t$B",
        mock='$F := func(int) int { return 4 }\n\tif $F(2) != 4 { panic("wrong") }',
        copy='twice := func(n int) int { return n * 2 }\n\tif twice(2) != 4 { panic("wrong") }',
    ),
    "rust": Dialect(
        RUST.green.plus(
            {f"src/{kind}.rs": "" for kind in KINDS}
            | {"src/lib.rs": "".join(f"pub mod {kind};\n" for kind in KINDS) + RUST.green.files["src/lib.rs"]}
        ),
        source="src/$F.rs",
        tests="src/$F.rs",
        function="pub fn $F(n: i32) -> i32 { $B }\n",
        frame="\n#[cfg(test)]\nmod tests {\n$B}\n",
        test="    #[test]\n    fn $F() {\n        $B\n    }\n",
        skipped="    #[test]\n    #[ignore]\n    fn $F() {\n        $B\n    }\n",
        call="super::$F(2);",
        check="assert_eq!($B, 4);",
        unreached="if super::$F(2) > 0 { $B }",
        swallow="let _ = std::panic::catch_unwind(|| { $B });",
        mock="let $F = |_: i32| 4; assert_eq!($F(2), 4);",
        copy="let twice = |n: i32| n * 2; assert_eq!(twice(2), 4);",
    ),
}


def checks(dialect, function):
    return fill(dialect.check, "", fill(dialect.call, function).rstrip(";"))
