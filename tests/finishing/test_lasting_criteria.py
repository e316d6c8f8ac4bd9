"""What `merge` offers to keep in goalward.toml."""

from types import SimpleNamespace

import pytest
from project import makes
from terminal import Terminal

from goalward.commands.lasting_criteria import keep_criteria
from goalward.plan.model import Check, Criterion
from goalward.store.settings_file import read_settings


@pytest.mark.needs("tmux")
def test_merge_prints_the_criteria_or_asks_and_never_offers_a_hidden_one(p):
    p.plan(["test -f A.txt", "test -s A.txt", "grep -q A A.txt`\n- hidden: `yes"], A=makes("A"))
    assert p.run() == 0
    before = (p.repo / "goalward.toml").read_text()
    printed = p.cli("merge").stdout
    assert 'check = "test -f A.txt"' in printed and "grep" not in printed
    assert (p.repo / "goalward.toml").read_text() == before
    with Terminal(["goalward", "merge"], p.repo, p.env) as terminal:
        terminal.shows("test -f A.txt", "Keep it")
        terminal.type("y")
        terminal.shows("test -s A.txt")
        terminal.type("n")
        terminal.shows("[exit 0]")
    assert [each.check.command for each in read_settings([p.repo / "goalward.toml"]).checks] == ["test -f A.txt"]
    assert p.json("status")["state"] == "done"


@pytest.mark.parametrize(
    "text",
    [
        "# mine\n[limits]\nattempts = 2\n",
        '\ufeff# mine\r\nchecks = ["old"]\r\n[limits]\r\nattempts = 2\r\n',
        'checks = "old"\n[limits]\nattempts = 2 # mine\n',
        '[[checks]]\ncheck = "old"\n[limits]\nattempts = 2 # mine\n',
        '[checks]\ncheck = "old"\n[limits]\nattempts = 2 # mine\n',
    ],
)
def test_criteria_are_added_however_the_file_has_its_checks(tmp_path, text):
    file = tmp_path / "goalward.toml"
    file.write_bytes(text.encode())
    checks = [Check("plain"), Check('echo "a\\b"\nx', "n >= 1", 90.0, True, ("t::a",))]
    criteria = [Criterion("AC-1", "plain", check=checks[0]), Criterion("AC-2", "Full", check=checks[1], final=True)]
    keep_criteria(SimpleNamespace(repo=SimpleNamespace(root=tmp_path)), criteria)
    settings = read_settings([file])
    assert [each.check for each in settings.checks] == [Check("old")] * ("old" in text) + checks
    assert settings.checks[-1].final and settings.limits.attempts == 2 and "# mine" in file.read_text()
