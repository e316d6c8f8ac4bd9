import subprocess

import pytest


@pytest.mark.needs("bash")
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("goalward sta", ["status"]),
        ("goalward log --fo", ["--follow"]),
        ("goalward status -g ''", ["g"]),
        ("goalward task retry ''", ["A", "B", "C"]),
        ("goalward answer -g g b", ["B"]),
        ("goalward log -g unknown ''", []),
    ],
)
def test_bash_completes_commands_options_goals_and_tasks(told, line, offered):
    p = told("failed")
    script = f"""eval "$(_GOALWARD_COMPLETE=bash_source goalward)"
        COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _goalward_completion goalward
        echo "${{COMPREPLY[@]}}" """
    done = subprocess.run(["bash", "-c", script], cwd=p.repo, env=p.env, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (offered, "")
