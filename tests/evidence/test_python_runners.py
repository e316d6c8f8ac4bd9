import os
import re
import sys
from pathlib import Path

import pytest

from goalward.evidence import runners

SUITE = {
    "tests/test_a.py": """
        import pytest
        def test_fails(): assert False
        def test_passes(): pass
        @pytest.mark.parametrize("n", [1, __file__])
        def test_each(n): assert n == 1
        @pytest.mark.xfail
        def test_xfail(): pass
        def test_skip(): pytest.skip()
        def test_fixture(absent): pass
        def test_data(): open("absent.json")
        class TestGroup:
            def test_inner(self): pass
    """,
    "tests/test_broken.py": "import absent",
}
RESULTS = {
    "tests/test_a.py::test_fails": "failed",
    "tests/test_a.py::test_passes": "passed",
    "tests/test_a.py::test_each[1]": "passed",
    "tests/test_a.py::test_each[…/tests/test_a.py]": "failed",
    "tests/test_a.py::test_xfail": "skipped",
    "tests/test_a.py::test_skip": "skipped",
    "tests/test_a.py::test_fixture": "error",
    "tests/test_a.py::test_data": "error",
    "tests/test_a.py::TestGroup::test_inner": "passed",
    "tests/test_broken.py": "error",
}
TWO = {"test_a.py": "def test_good(): pass\ndef test_bad(): assert False\n"}
UNIT = {
    "tests/__init__.py": "",
    "tests/test_broken.py": "import absent",
    "tests/test_u.py": """
        import unittest
        class A(unittest.TestCase):
            def test_bad(self): self.fail()
            def test_data(self): open("absent")
            def test_good(self): pass
            def test_sub(self):
                for n in (0, 1):
                    with self.subTest(n=n): self.assertTrue(n)
            @unittest.expectedFailure
            def test_xfail(self): self.fail()
        class B(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise unittest.SkipTest("no")
            def test_never(self): pass
    """,
}
UNIT_RESULTS = {
    "tests/test_broken.py": "error",
    "tests/test_u.py::A::test_bad": "failed",
    "tests/test_u.py::A::test_data": "error",
    "tests/test_u.py::A::test_good": "passed",
    "tests/test_u.py::A::test_sub": "failed",
    "tests/test_u.py::A::test_xfail": "skipped",
    "tests/test_u.py::B::test_never": "skipped",
}


@pytest.mark.parametrize(
    "command",
    [
        "pytest -x --junitxml=out.xml",
        "cd tests && pytest",
        "make test",
        f"PYTHONPATH=src {sys.executable} -m pytest",
        "pytest -p xdist.plugin -n 2",
    ],
)
def test_pytest_reports_every_test_however_it_is_started(project, command):
    project.write(SUITE | {"Makefile": "test:\n\tPYTHONPATH=src python -m pytest\n"})
    ran = project.check(command)
    assert (ran.tests, ran.complete) == (RESULTS, True) and ran.status


def test_pytest_prints_what_it_would_have_printed(project):
    project.write(TWO)
    ran, plain = project.check("pytest"), project.plain("pytest")
    assert re.sub(r"[\d.]+s", "", ran.stdout + ran.stderr) == re.sub(r"[\d.]+s", "", plain.stdout + plain.stderr)


@pytest.mark.parametrize(
    ("conftest", "result"),
    [
        ("def pytest_runtest_makereport():\n    (yield).get_result().outcome = 'passed'", "failed"),
        ("def pytest_runtest_call():\n    (yield).force_result(None)", "failed"),
        ("def pytest_collection_modifyitems(items):\n    yield\n    del items[1]", "skipped"),
    ],
)
def test_a_conftest_cannot_turn_a_failure_into_a_pass(project, conftest, result):
    project.write(
        TWO | {"conftest.py": f"import pytest\n@pytest.hookimpl(hookwrapper=True, tryfirst=True)\n{conftest}"}
    )
    assert project.check("pytest").tests == {"test_a.py::test_good": "passed", "test_a.py::test_bad": result}


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("pytest", {"conftest.py": "import os; os._exit(0)"}),
        ("pytest", {"test_0.py": "import pytest\ndef test_it(): pytest.exit('', 0)"}),
        ("python -m unittest", {"test_0.py": "import os; os._exit(0)"}),
    ],
)
def test_a_runner_that_ends_early_is_incomplete(project, command, files):
    project.write(TWO | files)
    ran = project.check(command)
    assert (ran.status, ran.complete) == (0, False)


def test_a_test_file_that_is_missing_fails_the_check_and_stops_no_other(project):
    project.write(TWO)
    ran = project.check("pytest test_a.py::test_good test_new.py")
    assert (ran.status, ran.tests) == (4, {"test_a.py::test_good": "passed"})


def test_a_module_that_is_named_and_does_not_load_is_an_error_only_if_it_exists(project):
    project.write(UNIT)
    ran = project.check("python -m unittest tests.test_broken tests.test_new", excused=["tests"])
    assert (ran.status, ran.tests) == (1, {"tests/test_broken.py": "error"})


def test_only_narrows_the_run_and_excused_tests_do_not_fail_it(project):
    project.write(TWO)
    assert project.check("pytest", only=["test_a.py::test_good"]).tests == {"test_a.py::test_good": "passed"}
    ran = project.check("pytest", excused=["test_bad"])
    assert (ran.status, ran.tests["test_a.py::test_bad"]) == (0, "failed")
    assert project.check("pytest", excused=["test_good"]).status == 1


def test_a_runner_that_a_test_starts_is_left_alone(project):
    inner = "subprocess.run(['pytest', '-x', 'inner.py'], capture_output=True).stdout"
    project.write({"inner.py": "def test_1(): 1/0\ndef test_2(): 1/0\n"})
    project.write({"test_a.py": f"import subprocess\ndef test_outer(): assert b'1 failed' in {inner}"})
    assert project.check("pytest").tests == {"test_a.py::test_outer": "passed"}


@pytest.mark.parametrize("command", ["test -d .", "python -c 'import unittest, pytest'", "pytest --collect-only"])
def test_a_command_that_runs_no_tests_has_no_report(project, command):
    project.write(TWO)
    ran = project.check(command)
    assert (ran.status, ran.tests, ran.stderr) == (0, None, "")


def test_unittest_reports_every_test(project):
    project.write(UNIT)
    ran = project.check("python -m unittest --failfast")
    assert (ran.status, ran.tests, ran.complete) == (1, UNIT_RESULTS, True)
    assert project.check("python -m unittest", excused=["tests.test_u.A", "tests.test_broken"]).status == 0
    assert list(project.check("python -m unittest", only=["tests/test_u.py::A::test_good"]).tests.values()) == [
        "passed"
    ]


@pytest.mark.parametrize("python", sorted(Path.home().glob(".pyenv/versions/3.[789].*/bin/python")) or [sys.executable])
def test_the_hooks_run_on_old_pythons(project, python):
    project.write(UNIT)
    assert project.check(f"{python} -m unittest").tests == UNIT_RESULTS


def test_the_projects_own_sitecustomize_still_runs(project):
    project.write({"site/sitecustomize.py": "print('mine')"})
    assert project.check('PYTHONPATH="$PYTHONPATH:site" python -c pass').stdout == "mine\n"


def test_shims_work_where_an_installer_dropped_their_executable_bit(project, monkeypatch):
    monkeypatch.setattr(runners, "_shims_are_executable", lambda: False)
    project.write(TWO | {"run.sh": "PYTHONPATH=src pytest"})
    assert len(project.check("sh run.sh").tests) == 2


JUNIT = """<testsuites><testsuite name="s">
<testcase classname="a.B" name="good"/><testcase classname="a.B" name="good"><failure/></testcase>
<testcase classname="a.B" name="off"><skipped/></testcase>
<testcase file="b.rb" name="data"><error type="java.io.FileNotFoundException"/></testcase>
</testsuite></testsuites>"""


@pytest.mark.parametrize("target", ["out.xml", "build/reports/out.xml", '"$GOALWARD_ARTIFACTS/out.xml"'])
def test_junit_xml_that_the_check_writes_is_read(project, target):
    project.write({"committed.xml": JUNIT})
    expected = {"a.B::good": "passed", "a.B::good #2": "failed", "a.B::off": "skipped", "b.rb::data": "error"}
    assert project.check(f"mkdir -p build/reports; cat committed.xml > {target}").tests == expected


def test_other_xml_is_no_report(project):
    project.write({"committed.xml": JUNIT})
    (project.root / "old.xml").write_text(JUNIT)
    os.utime(project.root / "old.xml", (1, 1))
    assert project.check("touch committed.xml empty.xml; echo '<coverage/>' > coverage.xml").tests is None


def test_junit_xml_that_breaks_off_is_incomplete(project):
    project.write({"committed.xml": JUNIT})
    assert not project.check("head -n 2 committed.xml > out.xml").complete


def test_a_runner_that_exits_with_its_number_of_failures_is_excused_too(project):
    test = "import unittest\nclass A(unittest.TestCase):\n    def test_bad(self): self.fail()"
    run = "from unittest import *\nexit(len(TextTestRunner().run(TestLoader().discover('.')).failures))"
    project.write({"test_a.py": test, "run.py": run})
    assert project.check("python run.py", excused=["test_bad"]).status == 0
