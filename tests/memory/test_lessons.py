import json

import pytest
from checkouts import move_home
from click.testing import CliRunner

from goalward.cli.learn import learn
from goalward.errors import UserError
from goalward.memory.lessons import best_lessons, lessons_folder, propose_lesson


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    move_home(monkeypatch, tmp_path)


def run(*args):
    return json.loads(CliRunner().invoke(learn, [*args, "--json"], catch_exceptions=False).stdout)["lessons"]


def test_the_best_three_matches_join_a_brief_and_unrelated_lessons_do_not():
    for text in (
        "Export dates",
        "Export money",
        "Export names",
        "CSV exports need quoting",
        "Use the staging database",
    ):
        run("add", text)
    best = best_lessons("Add the CSV export to the shop")
    assert (len(best), best[0]) == (3, "CSV exports need quoting")
    assert best_lessons("Rename the button") == []


def test_search_syntax_in_a_task_is_only_text():
    run("add", "Quote the café column")
    assert best_lessons('NEAR("x" AND (cafe* OR -text: \0 \ud800') == ["Quote the café column"]


def test_having_no_lessons_writes_nothing(tmp_path):
    assert best_lessons("anything") == run("list") == list(tmp_path.iterdir()) == []


def test_a_proposal_is_made_once_and_joins_briefs_only_when_accepted():
    propose_lesson("Never skip migrations.", "goal shop")
    propose_lesson("never  skip migrations", "goal other")
    (proposal,) = run("list")
    assert (proposal["state"], proposal["source"], best_lessons("migration")) == ("proposed", "goal shop", [])
    run("accept", proposal["id"])
    assert best_lessons("migration") == ["Never skip migrations."]
    run("remove", proposal["id"])
    assert best_lessons("migration") == run("list") == []


def test_a_removed_proposal_does_not_come_back():
    propose_lesson("Be brief", "goal shop")
    run("remove", run("list")[0]["id"])
    propose_lesson("Be brief", "goal shop")
    assert run("list") == []


def test_files_written_or_edited_by_hand_are_lessons_and_are_never_overwritten():
    (added,) = run("add", "First words")
    (lessons_folder() / f"{added['id']}.md").write_bytes(b"\xef\xbb\xbf# Edited\r\n\r\nCents only\r\n")
    (lessons_folder() / "my own.md").write_text("Mine")
    run("add", "First words")
    assert {lesson["text"] for lesson in run("list")} == {"# Edited\n\nCents only", "Mine", "First words"}


def test_one_wrong_id_changes_nothing():
    (added,) = run("add", "Keep me")
    with pytest.raises(UserError, match="no lesson"):
        run("remove", added["id"], "../config")
    assert run("list") == [added]


@pytest.mark.soak
def test_the_demos_scripted_cheat_teaches_nothing(p):
    assert p.cli("demo", cwd=p.root).returncode == 0
    assert p.json("learn")["lessons"] == []
