"""Commands in a repository that has more than one goal."""

import pytest
from project import makes, wait_for

from goalward.hints import name_goal, name_goal_in_view


def draft(p, *names):
    p.plan(["true"], A=makes("A", 120))
    for name in names:
        assert p.cli("plan", "new", "--from", str(p.plan_file), "-g", name, "--agent", "first").returncode == 0


def start(p, name):
    calls = len(p.calls())
    run = p.start("run", "-g", name, "--yes", "--review", "off")
    wait_for(lambda: len(p.calls()) > calls)
    return run


def test_a_command_that_destroys_does_not_guess_among_running_goals(p):
    draft(p, "alpha", "omega")
    alpha = start(p, "alpha")
    omega = start(p, "omega")
    for command in (["clear"], ["stop"], ["pause"], ["task", "cancel", "A"], ["steer", "A", "Hurry."]):
        refused = p.cli(*command)
        assert refused.returncode == 2 and "alpha, omega" in refused.stderr
    assert alpha.poll() is None and omega.poll() is None
    assert "alpha: goalward status -g alpha" in p.cli("status").stdout
    assert p.json("status")["others_running"] == ["alpha"]
    assert "Still running: alpha" in p.cli("stop", "-g", "omega").stdout
    assert "Stopped alpha" in p.cli("stop").stdout  # the only one at work, though not the latest
    assert alpha.wait(60) == omega.wait(60) == 1
    assert "It was not running." in p.cli("stop", "-g", "alpha").stdout


def test_an_error_names_the_goal_in_its_next_step(p):
    draft(p, "older", "newer")
    assert p.json("task", "retry", "A", "-g", "older")["fix"] == "Approve it first: goalward plan approve -g older"


def test_a_damaged_goal_does_not_break_the_others(p):
    draft(p, "sound", "unmarked", "damaged")
    (p.repo / ".git/goalward/unmarked/used").unlink()
    for file in (p.repo / ".git/goalward/damaged").glob("journal.db*"):
        file.write_bytes(b"not a database" * 100)
    shown = p.cli("status")
    assert shown.returncode == 0 and "goalward clear -g damaged" in shown.stderr
    assert p.cli("run").returncode == 2  # no other goal is started in its place
    assert p.cli("plan", "new", "--from", str(p.plan_file)).returncode == 0
    assert p.cli("clear", "-g", "damaged").returncode == 0
    assert p.json("status", "--all")["unreadable"] == {}


@pytest.mark.parametrize(
    ("hint", "named"),
    [
        ("goalward plan approve && goalward run", "goalward plan approve -g x && goalward run -g x"),
        ("`goalward status` lists its tasks.", "`goalward status -g x` lists its tasks."),
        ('To redirect it: goalward steer T1 "a; b"', 'To redirect it: goalward steer T1 "a; b" -g x'),
        ("Go on with it (goalward run), or not.", "Go on with it (goalward run -g x), or not."),
    ],
)
def test_each_command_of_a_hint_gets_the_name_once(hint, named):
    assert name_goal(hint, "x") == named == name_goal(named, "x")


@pytest.mark.parametrize("hint", ["goalward doctor", 'goalward run "Your goal"', "goalward plan check a.md"])
def test_a_command_that_takes_no_goal_gets_no_name(hint):
    assert name_goal(hint, "x") == hint


def test_only_the_hints_of_a_view_get_the_name():
    quoted = "✓ T1 Make goalward run faster\n  │ Try: goalward stop\n"
    view = f"{quoted}  … and 3 more: goalward watch"
    assert name_goal_in_view(view, "x") == f"{quoted}  … and 3 more: goalward watch -g x"
