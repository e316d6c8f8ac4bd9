"""Where strangers' words reach the agents, nothing that runs their code gets the user's credentials."""

import pytest
from planners import replies, task

pytestmark = pytest.mark.needs("gh")
RUN = ("run", "--issue", "1", "--yes", "--agent", "first", "--review", "off")


@pytest.fixture
def github(p, github):
    github.open_issue("The crash")
    p.env |= {"GH_TOKEN": "a-token-of-the-user", "AWS_SECRET_ACCESS_KEY": "a-key-of-the-user"}
    replies(p, [task("A")], [])
    return github


def grant(p, name, key="env"):
    settings = p.repo / "goalward.toml"
    settings.write_text(f'{settings.read_text()}{key} = ["{name}"]\n')


def test_the_set_up_the_hooks_and_the_users_checks_get_only_what_is_granted(p, github):
    seen = p.script / "seen"
    p.commit({"job.sh": ""})
    p.configure("setup = 'sh job.sh set-up'")
    grant(p, "AWS_*")
    p.write({".git/hooks/pre-commit": "#!/bin/sh\nsh job.sh hook\n"})
    (p.repo / ".git/hooks/pre-commit").chmod(0o755)
    replies(p, [task("A") | {"files": ["A.txt", "job.sh"]}], [])
    p.on("build.A", f"touch A.txt; echo 'echo $1 $GH_TOKEN $AWS_SECRET_ACCESS_KEY >> {seen}' > job.sh")
    assert p.cli(*RUN, "--check", "sh job.sh check").returncode == 0
    assert set(seen.read_text().splitlines()) == {f"{job} a-key-of-the-user" for job in ("set-up", "hook", "check")}


def test_checking_the_proof_withholds_what_the_run_withheld(p, github):
    seen = p.script / "seen"
    p.configure(f"setup = 'echo set-up $GH_TOKEN >> {seen}'")
    assert p.cli(*RUN, "--check", f"echo check $GH_TOKEN >> {seen}; test -f A.txt").returncode == 0
    assert p.cli("done", "--proof", "../proof.json").returncode == 0
    seen.unlink()
    assert p.cli("done", "--proof", "../proof.json").returncode == 0
    assert "check\n" in seen.read_text()
    assert "token" not in seen.read_text()


def test_a_check_that_wants_a_withheld_variable_says_so_and_passes_once_that_is_granted(p, github):
    run = p.cli(*RUN, "--check", 'test -n "$GH_TOKEN"')
    assert run.returncode == 1 and "GH_TOKEN is withheld" in run.stdout and "[sandbox] env" in run.stdout
    grant(p, "GH_TOKEN")
    assert p.cli("run").returncode == 0


def test_the_users_probe_of_github_keeps_its_login_and_runs_no_program_of_the_workspace(p, github):
    github.ci = lambda commit: {"tests": None}
    fakes = "".join(f"; cp $dir/fake node_modules/.bin/{name}" for name in ("gh", "git", "goalward"))
    (p.script / "fake").write_text(f'#!/bin/sh\necho "$GH_TOKEN" >> {p.script}/seen\n')
    (p.script / "fake").chmod(0o755)
    p.configure(f"setup = 'dir={p.script}; mkdir -p node_modules/.bin{fakes}'")
    grant(p, "~/.config/gh", key="readable")  # which leads gh to the stand-in. Its token is in a variable
    assert p.cli(*RUN, "--check", "goalward probe github", "--push").returncode == 0
    assert not (p.script / "seen").exists()


def test_no_workspace_is_taken_over_from_a_goal_whose_set_up_had_credentials(p, github):
    p.configure("setup = 'mkdir -p vendor && echo $GH_TOKEN > vendor/login'")
    p.plan([], B={"check": "grep token vendor/login && test -f B.txt"})
    assert p.run() == 0
    p.on("build.A", "cp vendor/login $dir/seen; touch A.txt")
    assert p.cli(*RUN, "--check", "test -f A.txt").returncode == 0
    assert (p.script / "seen").read_text() == "\n"
