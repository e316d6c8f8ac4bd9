"""Which tests an edit touches, and which may reach a changed file."""

import pytest

from goalward.evidence.headings import touched_tests
from goalward.evidence.reach import reaching_tests
from goalward.policy.checks.forecasts import applied, completed, difference
from goalward.policy.checks.testids import selector
from goalward.policy.records import Outcome, Report

PYTHON = "import calc\n\n\ndef test_a():\n    assert 1\n\n\ndef test_b():\n    assert 2\n"
GO = "package calc\n\nfunc TestA(t *testing.T) {\n\tok(1)\n}\n\nfunc TestB(t *testing.T) {\n\tok(2)\n}\n"
JS = 'describe("g", () => {\n  it("a", () => ok(1));\n\n  it(\'b (x)\', () => ok(2));\n});\n'


@pytest.mark.parametrize(
    ("path", "old", "new", "touched"),
    [
        ("test_x.py", PYTHON, PYTHON.replace("2", "3"), ["test_x.py::test_b"]),
        ("test_x.py", PYTHON, PYTHON.replace("def test_b", "@skip\ndef test_b"), ["test_x.py::test_b"]),
        ("test_x.py", PYTHON, PYTHON + "\n\ndef test_c():\n    pass\n", ["test_x.py::test_c"]),
        ("test_x.py", PYTHON, "", ["test_x.py::test_a", "test_x.py::test_b"]),
        ("test_x.py", "", "class Inherits(Base): pass\n", ["test_x.py"]),
        ("calc/x_test.go", GO, GO.replace("ok(1)", "ok(3)"), ["calc::TestA"]),
        ("x_test.go", "", "package calc\n", []),
        ("x.test.js", JS, JS.replace("ok(2)", "ok(3)"), ["x.test.js::b (x)"]),
    ],
)
def test_an_edit_touches_only_the_tests_whose_text_changes(path, old, new, touched):
    assert touched_tests(path, old, new) == touched


def test_a_reported_test_has_the_selector_that_its_source_gives():
    reported = ["test_x.py::Case::test_b[a::b]", "calc::TestA/row", "x.test.js::g > b (x) #2"]
    assert list(map(selector, reported)) == ["test_x.py::test_b", "calc::TestA", "x.test.js::b (x)"]


SOURCES = {
    "app/low.py": "",
    "app/high.py": "from app import low",
    "app/apart.py": "",
    "app/plugin.py": "",
    "tests/test_high.py": "from app.high import run",
    "tests/test_program.py": "run(['python', 'app/low.py'])",
    "tests/test_apart.py": "from app import apart\nlog.write('.')",
}


def test_tests_reach_a_file_through_the_files_that_name_it():
    assert reaching_tests({"app/low.py"}, SOURCES) == {"tests/test_high.py", "tests/test_program.py"}


@pytest.mark.parametrize(
    ("changed", "more"),
    [
        ("app/plugin.py", {}),
        ("app/rates.json", {}),
        ("app/low.py", {"tests/conftest.py": "from app import high"}),
        ("app/low.py", {"app/__init__.py": "from . import low"}),
    ],
)
def test_every_test_may_reach_what_is_used_without_its_name(changed, more):
    assert reaching_tests({changed}, SOURCES | more) is None


def test_a_narrowed_run_speaks_only_for_what_it_was_asked_and_what_it_reported():
    names = ("test_a.py::test_kept", "test_a.py::test_dropped[1]", "test_a.py::test_far", "test_b.py::test_unloaded")
    before = Outcome(True, report=Report(dict.fromkeys(names, "passed")))
    narrowed = Outcome(False, report=Report({"test_a.py::test_kept": "failed", "test_b.py": "error"}))
    after = completed(narrowed, ("test_a.py::test_kept", "test_a.py::test_dropped"), before)
    assert after.tests == {"test_a.py::test_kept": "failed", "test_a.py::test_far": "passed", "test_b.py": "error"}
    assert applied(before, difference(before, after)).tests == after.tests
