import pytest
from checkouts import commit, git

from goalward.git.repo import Repo
from goalward.memory.corpus import Note, load_notes, matching_notes, note_path, save_note, stale


def test_a_note_comes_back_as_saved_and_git_does_not_see_it(tmp_path):
    commit(tmp_path, {})
    note = Note("spec", "export", "One row an order.\n\n---\n\nNo totals.", ("src/é: x.py", "no"), "1234567")
    save_note(tmp_path, note)
    assert load_notes(tmp_path) == [note]
    assert git(tmp_path, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("note", "said"),
    [
        (Note("invariants", "all", "word " * 301), "301 words"),
        (Note("spec", "../x", "a"), "name"),
        (Note("..", "x", "a"), "kind"),
    ],
)
def test_a_note_over_budget_or_out_of_place_is_refused(tmp_path, note, said):
    with pytest.raises(ValueError, match=said):
        save_note(tmp_path, note)
    assert list(tmp_path.iterdir()) == []


def test_a_note_is_stale_when_its_own_sources_change(tmp_path):
    then = commit(tmp_path, {"src/a.py": "1", "lib/b.py": "1"})
    commit(tmp_path, {"src/a.py": "2"})
    repo = Repo.find(tmp_path)
    sources = [("src/a.py",), ("./src",), ("*.py",), (), ("lib/b.py",), ("../outside",)]
    assert [stale(repo, Note("spec", "x", "text", each, then)) for each in sources] == [True] * 4 + [False] * 2
    assert stale(repo, Note("spec", "x", "text", ("lib",), "f" * 40))
    assert not stale(repo, file_map := Note("file-map", "x", "text", (), then))
    commit(tmp_path, {"new.py": ""})
    assert stale(repo, file_map)


def test_a_note_whose_header_was_broken_keeps_its_text_and_has_no_commit(tmp_path):
    save_note(tmp_path, note := Note("spec", "x", "text", ("a",), "abc"))
    note_path(tmp_path, note).write_bytes(b"\xef\xbb\xbf---\r\nsources: [a\r\n---\r\nEdited\r\n")
    assert load_notes(tmp_path) == [Note("spec", "x", "Edited")]


def test_a_note_survives_an_editor_that_leaves_spaces_at_the_ends_of_lines(tmp_path):
    save_note(tmp_path, note := Note("spec", "x", "text", ("a",), "abc"))
    file = note_path(tmp_path, note)
    file.write_text(file.read_text().replace("\n", "  \n"))
    assert load_notes(tmp_path) == [note]


def test_notes_match_by_their_words_and_their_sources():
    notes = [Note("spec", "billing", "Cents only", ("shop/invoice.py",)), Note("pattern", "views", "Templates escape")]
    assert matching_notes(notes, "Fix rounding in invoices") == notes[:1]
