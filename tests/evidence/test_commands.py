import pytest

from goalward.evidence.outcomes import could_not_run
from goalward.evidence.runners.commands import keep_hooks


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
