"""What a brief says from memory: the lessons and the notes that match its task."""

from functools import cache
from pathlib import Path

from goalward.agents.notes import Note
from goalward.git.repo import Repo
from goalward.memory.corpus import load_notes, matching_notes, note_path, stale
from goalward.memory.lessons import best_lessons
from goalward.text import listed, shorten


def recall(root: Path, words: str) -> list[str]:
    """Lines for a brief: the text of each matching lesson, and the path of each matching note."""
    lessons = [shorten(lesson, 300) for lesson in best_lessons(words)]
    return lessons + [_pointer(root, note) for note in matching_notes(notes_of(root), words)]


@cache
def notes_of(root: Path) -> list[Note]:
    """The project's notes. They are read once, since every brief asks."""
    return load_notes(root)


@cache
def _pointer(root: Path, note: Note) -> str:
    warning = " (stale: the code has changed since)" if stale(Repo.find(root), note) else ""
    subject = listed(note.sources) or "the project"
    return f"A note on {subject}, to read if your work bears on that: {note_path(root, note)}{warning}"
