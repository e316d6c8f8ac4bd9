"""Evidence counts only under the settings that it was gathered with."""

import pytest
from project import makes, wait_for

BASE = 'setup = "echo ready > made.local"\ncopy = ["*.env"]'
CHECK = "test -f A.txt && grep -q ready made.local && grep -q ready a.env"


@pytest.fixture
def done(p):
    p.commit({".gitignore": "goalward.toml\n*.local\n*.env\n"})
    p.write({"a.env": "ready\n"})
    p.configure(BASE)
    p.plan([CHECK], A=makes("A"))
    assert p.run(review="fast") == 0
    return p


def change(p, settings, files):
    p.configure(settings)
    p.write(files)
    assert p.json("status")["state"] != "done"


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("settings", "files"),
    [
        (BASE.replace("echo ready > made.local", "true"), {}),  # what the old set-up made is still in a workspace
        (BASE.replace("*.env", "b.env"), {}),
        (BASE, {"a.env": "other\n"}),
        (f'{BASE}\nchecks = ["test -f B.txt"]', {}),
    ],
    ids=["setup", "copy", "copied file", "checks"],
)
def test_a_change_that_makes_a_check_fail_stops_the_merge(done, settings, files):
    change(done, settings, files)
    assert done.cli("merge").returncode == 1 and not (done.repo / "A.txt").exists()
    assert done.json("status")["state"] != "done"


@pytest.mark.parametrize("command", ["merge", "done", "run"])
def test_after_a_harmless_change_the_checks_run_again_and_no_agent_does(done, command):
    calls = len(done.calls("*"))
    change(done, f'{BASE}\nchecks = ["test -s A.txt"]\nprotect = ["docs/**"]', {"b.env": "more\n"})
    assert done.cli(command).returncode == 0
    assert done.json("status")["state"] == "done" and len(done.calls("*")) == calls
    assert "test -s A.txt" in (done.repo / ".goalward/g.md").read_text()


def test_a_copied_file_that_is_saved_unchanged_voids_nothing_and_broken_settings_are_named(done):
    done.write({"a.env": "ready\n"})
    assert done.json("status")["state"] == "done"
    done.configure("setup = ")
    said = done.cli("status")
    assert said.returncode == 0 and "not valid TOML" in said.stdout


@pytest.mark.parametrize(("word", "status"), [("still ready", 0), ("other", 1)])
def test_a_run_goes_by_a_copied_file_that_changes_after_its_checks(p, word, status):
    p.commit({".gitignore": "goalward.toml\n*.local\n*.env\n"})
    p.write({"a.env": "ready\n"})
    p.configure(BASE)
    p.plan([CHECK], A=makes("A"))
    p.on("review", """touch $dir/began; until test -e $dir/go; do sleep 0.05; done; echo '{"findings": []}'""")
    run = p.start(*p.run_args(review="fast"), "--merge")
    wait_for((p.script / "began").exists)
    p.write({"a.env": f"{word}\n"})
    (p.script / "go").touch()
    assert run.wait(60) == status and (p.repo / "A.txt").exists() == (status == 0)
