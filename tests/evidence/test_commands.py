import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalward.evidence.commands import calls, keep_hooks
from goalward.evidence.outcomes import could_not_run
from goalward.evidence.subjects import inspects_only


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("test -f a && ! grep -q 'x; make' a # pytest", True),
        ('[ "$(wc -l < a)" -gt 3 ] 2>&1', True),
        ("cd docs; ls *.md | head -1", True),
        ("cmp a b", False),
        ("grep -qFf want got", False),
        ('test "$(cat a)" = "$(cat b)"', False),
        ("test `python a.py` = 3", False),
        ("test -f a\npytest", False),
        ("sh -c 'test -f a && make'", False),
    ],
)
def test_a_command_that_only_looks_at_files_is_told_from_one_that_compares_or_runs(command, expected):
    assert inspects_only(command) == expected


@pytest.mark.parametrize(
    "command",
    [
        *("absent", "sh absent.sh", "python absent.py", "python -m absent", "make absent", "cd absent && true"),
        *("pytest absent.py", "pytest", "python -m unittest absent"),
        *(pytest.param(command, marks=pytest.mark.needs("npm")) for command in ("npm run absent", "node absent.js")),
    ],
)
def test_a_check_that_lacks_what_it_runs_could_not_run(project, command):
    project.write({"package.json": "{}", "Makefile": ""})
    ran = project.plain(command)
    assert could_not_run(ran.returncode, ran.stdout + ran.stderr)


@pytest.mark.parametrize("command", ["grep x absent", "python -c 'import absent'", "echo 'user 7: not found'; false"])
def test_a_check_that_ran_and_failed_could_run(project, command):
    ran = project.plain(command)
    assert ran.returncode and not could_not_run(ran.returncode, ran.stdout + ran.stderr)


def test_text_that_only_mentions_pythonpath_is_left_alone():
    command = "grep PYTHONPATH=src Makefile && echo 'a; PYTHONPATH=src'"
    assert keep_hooks(command) == command


@given(st.text("ab =$()`'\"\\|&;<>#\n-/"))
def test_any_text_reads_as_commands_that_have_a_program(command):
    assert all(call.words for call in calls(command))
