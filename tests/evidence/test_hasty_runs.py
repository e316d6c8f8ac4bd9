"""A hasty run looks for one failure: it stops there, and leaves alone what it was not asked for."""

import pytest

THREE = "def test_a(): pass\ndef test_b(): assert 0\ndef test_c(): assert 0\n"
GO = 'package {0}\nimport "testing"\nfunc TestA(t *testing.T) {{ t.Fail() }}\nfunc TestB(t *testing.T) {{ t.Fail() }}\n'


@pytest.mark.parametrize("command", ["pytest", "pytest tests", "pytest tests/test_a.py tests/test_fine.py"])
def test_pytest_stops_at_the_first_failure_and_imports_no_other_file(project, command):
    project.write({"tests/__init__.py": "", "tests/test_a.py": THREE, "tests/test_broken.py": "import absent\n"})
    project.write({"tests/test_fine.py": "def test_fine(): pass\n"})
    ran = project.check(command, only=["tests/test_a.py"], hasty=True)
    assert ran.tests == {"tests/test_a.py::test_a": "passed", "tests/test_a.py::test_b": "failed"}


def test_unittest_stops_at_the_first_failure(project):
    methods = "    def test_a(self): assert 0\n    def test_b(self): assert 0\n"
    project.write({"test_u.py": f"import unittest\nclass A(unittest.TestCase):\n{methods}"})
    assert project.check("python -m unittest", hasty=True).tests == {"test_u.py::A::test_a": "failed"}


@pytest.mark.needs("mocha")
def test_mocha_stops_at_the_first_failure_in_the_wanted_files(project):
    failing = 'describe("d", () => { it("a", () => { throw 1; }); it("b", () => { throw 1; }); });'
    project.write({"a.js": failing, "b.js": failing})
    assert project.check("mocha a.js b.js", only=["b.js"], hasty=True).tests == {"b.js::d > a": "failed"}


@pytest.mark.needs("vitest")
def test_vitest_stops_at_the_first_failure(project):
    waits = 'it("b", () => new Promise((done) => setTimeout(done, 500))); it("c", () => { throw 1; });'
    project.write({"package.json": "{}", "a.test.js": f'it("a", () => {{ throw 1; }}); {waits}'})
    ran = project.check("vitest run --globals", hasty=True)
    assert [test for test, result in ran.tests.items() if result == "failed"] == ["a.test.js::a"]
    assert "skipped" not in ran.tests.values()


@pytest.mark.needs("go")
@pytest.mark.parametrize(("place", "test"), [(".", ".::TestA"), ("inner", "inner::TestA")])
def test_go_stops_at_the_first_failure_and_builds_no_other_package(project, place, test):
    project.write({"go.mod": "module m\ngo 1.20\n", "a_test.go": GO.format("m"), "inner/a_test.go": GO.format("inner")})
    project.write({"broken/b_test.go": "package broken\nvar x = absent\n"})
    assert project.check("go test ./...", only=[place], hasty=True).tests == {test: "failed"}


@pytest.mark.needs("cargo")
def test_cargo_runs_only_the_wanted_tests_and_no_target_after_a_failure(project):
    failing = "#[test] fn first() { panic!() }\n#[test] fn second() { panic!() }\n"
    project.write({"Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n'})
    project.write({"src/lib.rs": failing, "tests/outer.rs": failing})
    assert project.check("cargo test", only=["src/lib.rs::first"], hasty=True).tests == {"src/lib.rs::first": "failed"}
