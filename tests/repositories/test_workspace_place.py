"""Where workspaces lie: on a path that code which refuses hidden files can work in."""

from pathlib import Path

import pytest
from project import makes

from goalward.store import pools


def test_no_job_works_under_a_dot_folder_or_a_space(p):
    is_plain = """! pwd -P | sed "s|^$(cd; pwd -P)||" | grep -e '/[.]' -e ' '"""
    p.plan([is_plain], A=makes("A") | {"does": f"{is_plain} && echo A > A.txt"})
    assert p.run() == 0


@pytest.mark.parametrize(
    ("state_home", "place"),
    [
        ("", "goalward-workspaces"),
        ("relative", "goalward-workspaces"),
        ("{home}/.state", "goalward-workspaces"),
        ("{home}/link", "goalward-workspaces"),
        ("{home}/state", "state/goalward/pools"),
    ],
)
def test_a_chosen_state_folder_holds_unless_it_is_hidden(tmp_path, monkeypatch, state_home, place):
    (tmp_path / "link").symlink_to(".state")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", state_home.format(home=tmp_path))
    assert pools.places()[0] == Path(tmp_path, place)
