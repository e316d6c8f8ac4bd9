import json
import os
import pty
import subprocess
import sys

import pytest
from checkouts import commit, move_home, write

from goalward.store.settings_file import load_settings, user_settings_file

INIT = [sys.executable, "-c", "from goalward.cli import main; main()", "init"]


@pytest.fixture
def repo(tmp_path, monkeypatch):
    move_home(monkeypatch, tmp_path)
    write(user_settings_file().parent, {"config.toml": "agents.claude.command = 'sh'\nagents.mine.command = 'sh'"})
    commit(tmp_path / "repo", {"Makefile": "test:\n", "src/a.py": ""})
    return tmp_path / "repo"


def init(folder, *flags):
    return json.loads(subprocess.check_output([*INIT, "--json", *flags], cwd=folder, stdin=subprocess.DEVNULL))


def test_it_writes_settings_that_load_at_the_root_and_asks_nothing_in_a_pipe(repo):
    assert init(repo / "src")["written"] == ["goalward.toml"]
    assert [criterion.check.command for criterion in load_settings(repo).checks] == ["make test"]


def test_every_suggestion_in_the_file_is_a_valid_setting(repo):
    init(repo)
    lines = (repo / "goalward.toml").read_text().splitlines()
    (repo / "goalward.toml").write_text("\n".join(line.removeprefix("# ") if " = " in line else line for line in lines))
    assert load_settings(repo).limits.cost == 50


def test_existing_files_are_kept_and_agents_md_is_written_on_a_yes(repo):
    write(repo, {"goalward.toml": "jobs = 7"})
    assert init(repo, "--yes")["written"] == ["AGENTS.md"]
    assert "make test" in (repo / "AGENTS.md").read_text()
    assert init(repo, "--yes")["written"] == []
    assert (repo / "goalward.toml").read_text() == "jobs = 7"


def test_the_checks_of_the_users_own_settings_stay_in_force(repo):
    user_settings_file().write_text("checks = ['mine']")
    init(repo)
    assert [criterion.title for criterion in load_settings(repo).checks] == ["mine"]


def test_in_a_terminal_it_picks_agents_models_and_effort_by_role(repo):
    keyboard, terminal = pty.openpty()
    answers = ["y", "claude", "opus", "high", "nobody", "mine, claude", "", "low", "claude", "", "", "mine", "n", ""]
    os.write(keyboard, "\n".join(answers).encode())
    subprocess.run(INIT, cwd=repo, stdin=terminal, stdout=terminal, check=True, timeout=60)
    os.close(keyboard)
    os.close(terminal)
    roles = {"plan": ("claude:opus:high",), "build": ("mine", "claude::low"), "review": ("claude",), "judge": ("mine",)}
    assert load_settings(repo).roles == roles
    assert not (repo / "AGENTS.md").exists()
