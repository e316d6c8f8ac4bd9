"""A repository's goals share its workspaces, and none of them is the worse for it."""

import pytest
from project import alive, makes, wait_for

from goalward.jobs.launcher import running

INSTALL = "mkdir -p vendor && touch vendor/$(cat deps.lock)"  # like many installers, it removes nothing


def run_goal(p, name, check, **task):
    p.plan([check], **{name: makes(name) | task})
    arguments = p.run_args(jobs=1)
    arguments[arguments.index("g")] = name.lower()
    return p.cli(*arguments).returncode


def test_a_second_goal_runs_no_set_up_and_never_passes_on_anothers_packages(p):
    log = p.script / "set-ups"
    p.commit({"deps.lock": "old\n", ".gitignore": "goalward.toml\nvendor/\n"})
    p.configure(f"setup = '{INSTALL} && echo $TMPDIR >> {log}'\ncheck_jobs = 1", "attempts = 1")
    assert run_goal(p, "A", "test -f vendor/old") == 0
    set_ups = log.read_text()
    assert run_goal(p, "B", "test -f vendor/old") == 0 and log.read_text() == set_ups
    assert run_goal(p, "C", "test -f vendor/*", files="C.txt, deps.lock", does="touch C.txt; echo new > deps.lock") == 1
    assert run_goal(p, "D", "test -f vendor/old && test ! -f vendor/new") == 0
    assert not [link for link in p.home.glob("goalward-workspaces/*/state/*/tmp") if link.exists()]


def test_what_an_earlier_goals_set_up_built_is_not_what_a_check_runs(p):
    p.commit({"Cargo.toml": "", "app.sh": "echo one\n"})
    p.configure("setup = 'mkdir -p target && cp *.sh target/'\ncheck_jobs = 1", "attempts = 1")
    assert run_goal(p, "A", "sh target/app.sh | grep one") == 0
    p.commit({"app.sh": "echo two\n"})
    assert run_goal(p, "B", "sh target/app.sh | grep two") == 0


def test_a_goal_is_set_up_anew_once_the_recipe_behind_the_command_has_changed(p):
    recipe = "mkdir -p vendor && touch vendor/{}\n"
    p.commit({"setup.sh": ". ./recipe\n", "recipe": recipe.format("old"), ".gitignore": "goalward.toml\nvendor/\n"})
    p.configure("setup = 'sh setup.sh'\ncheck_jobs = 1", "attempts = 1")
    assert run_goal(p, "A", "test -f vendor/old") == 0
    p.commit({"recipe": recipe.format("new")})
    assert run_goal(p, "B", "test -f vendor/new && test ! -f vendor/old") == 0


def test_a_crashed_goal_keeps_its_work_while_another_runs_and_is_cleared(p):
    p.plan(["test -f A.txt"], A=makes("A"))
    p.on("build.A", "echo mine > A.txt; touch $dir/up; until test -f $dir/go; do sleep 0.05; done")
    run = p.start()
    wait_for((p.script / "up").exists)
    p.crash(run)
    (p.script / "go").touch()
    wait_for(lambda: not alive(p.calls()[0].pid))
    assert run_goal(p, "B", "test -f B.txt") == 0
    assert p.cli("clear", "-g", "b").returncode == 0
    assert p.resume() == 0 and p.show("A.txt") == "mine\n" and len(p.calls(task="A")) == 1


@pytest.mark.soak
def test_a_set_up_that_a_crash_left_running_ahead_is_ended_before_its_workspace_is_used(p):
    ahead = p.script / "ahead"
    hangs_once = f"case $PWD in */agent-2) mkdir {ahead} && sleep 60;; esac"
    p.configure(f"setup = '{hangs_once}; test -d {ahead} || sleep 1'")
    first = makes("A") | {"does": "until test -f $dir/go; do sleep 0.05; done; touch A.txt"}
    p.plan(["true"], A=first, B=makes("B", after="A"))
    run = p.start()
    wait_for(ahead.exists)
    p.crash(run)
    set_up = str(p.repo / ".git/goalward/g/jobs/warming-aside")
    assert running(set_up)
    (p.script / "go").touch()
    assert p.cli("run", "-j", "1").returncode == 0 and not running(set_up)


def test_the_next_builder_finds_the_build_folder_and_no_check_does(p):
    p.commit({".gitignore": "goalward.toml\nbuild/\n"})
    first = makes("A") | {"does": "mkdir build; touch build/a.o A.txt"}
    second = makes("B", after="A") | {"does": "test -f build/a.o && touch B.txt"}
    p.plan(["test ! -e build"], A=first, B=second)
    assert p.run(review="standard", jobs=1) == 0 and len(p.calls()) == 2
