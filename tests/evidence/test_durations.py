"""The hooks tell how long each test took, so that a gate can choose quick ones."""

import pytest

PYTHON = {
    "test_a.py": """import time, unittest
class A(unittest.TestCase):
    def test_waits(self): time.sleep(0.06)
"""
}
WAITS = 'it("waits", () => new Promise((done) => setTimeout(done, 60)));'
JAVASCRIPT = {"package.json": "{}", "a.test.js": WAITS}
GO = {
    "go.mod": "module m\ngo 1.20\n",
    "a_test.go": """package m
import ("testing"; "time")
func TestWaits(t *testing.T) { t.Run("case", func(*testing.T) { time.Sleep(60 * time.Millisecond) }) }
""",
}


def row(command, files, test):
    program = command.split()[0]
    return pytest.param(command, files, test, marks=() if files is PYTHON else pytest.mark.needs(program), id=program)


@pytest.mark.parametrize(
    ("command", "files", "test"),
    [
        row("pytest", PYTHON, "test_a.py::A::test_waits"),
        row("python -m unittest", PYTHON, "test_a.py::A::test_waits"),
        row("jest", JAVASCRIPT, "a.test.js::waits"),
        row("mocha a.test.js", JAVASCRIPT, "a.test.js::waits"),
        row("vitest run --globals", JAVASCRIPT, "a.test.js::waits"),
        row("go test ./...", GO, ".::TestWaits"),
    ],
)
def test_a_test_takes_at_least_as_long_as_it_waits(project, command, files, test):
    project.write(files)
    seconds = project.check(command).seconds
    assert list(seconds) == [test] and seconds[test] >= 0.05
