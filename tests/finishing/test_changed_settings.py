"""Evidence counts only under the settings that it was gathered with."""

import pytest
from project import makes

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
