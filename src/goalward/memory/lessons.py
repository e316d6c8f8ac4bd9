"""Lessons kept across projects: one Markdown file each, in the user's data folder."""

import hashlib
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

from msgspec import Struct
from platformdirs import user_data_path

from goalward.errors import UserError
from goalward.memory import files
from goalward.memory.search import best_matches
from goalward.text import printable, shorten

# A declined proposal is kept so that it is not made again.
State = Literal["accepted", "proposed", "declined"]
FOLDERS: dict[State, str] = {"accepted": "", "proposed": "proposed", "declined": "declined"}
MOST_CHARACTERS = 4000
SOURCE = re.compile(r"^<!-- source: (.*) -->$", re.MULTILINE)


class Lesson(Struct, frozen=True):
    id: str
    text: str
    state: State
    source: str
    path: str


def lessons_folder() -> Path:
    return user_data_path("goalward", appauthor=False) / "lessons"


def load_lessons(*states: State) -> list[Lesson]:
    found = []
    for state in states:
        for file in files.markdown_files(lessons_folder() / FOLDERS[state]):
            with suppress(OSError):
                content = files.read(file)
                if text := printable(SOURCE.sub("", content)).strip():
                    found.append(Lesson(file.stem, text, state, "".join(SOURCE.findall(content)), str(file)))
    return found


def best_lessons(text: str, limit: int = 3) -> list[str]:
    """The accepted lessons that bear most on a text. They are read once in a process."""
    accepted = _accepted(lessons_folder())
    return [accepted[place] for place in best_matches(accepted, text, limit)]


@cache
def _accepted(folder: Path) -> tuple[str, ...]:
    return tuple(lesson.text[:MOST_CHARACTERS] for lesson in load_lessons("accepted")) if folder.is_dir() else ()


def add_lesson(text: str) -> Lesson:
    text = printable(text).strip()
    if not text:
        raise UserError("The lesson is empty.", 'Give its text: goalward learn add "Run migrations before the tests"')
    if len(text) > MOST_CHARACTERS:
        raise UserError(f"A lesson may hold {MOST_CHARACTERS:,} characters.", "Shorten or split it.")
    if (same := _same(text)) and _fingerprint(same.text) == _fingerprint(text):
        return accept_lesson(same)
    return _write(text, "accepted", "")


def propose_lesson(text: str, source: str) -> bool:
    """Whether it is new, and could be saved. It joins no brief until the user accepts it."""
    text = printable(text).strip()[:MOST_CHARACTERS]
    with suppress(OSError):
        if text and not _same(text):
            _write(text, "proposed", shorten(printable(source)).replace("-->", ""))
            return True
    return False


def accept_lesson(lesson: Lesson) -> Lesson:
    return _move(lesson, "accepted")


def remove_lesson(lesson: Lesson) -> Lesson:
    if lesson.state == "proposed":
        return _move(lesson, "declined")
    Path(lesson.path).unlink()
    _accepted.cache_clear()
    return lesson


def find_lesson(id: str) -> Lesson:
    for lesson in load_lessons("accepted", "proposed"):
        if lesson.id == id.removesuffix(".md"):
            return lesson
    raise UserError(f"There is no lesson {shorten(id)!r}.", "See their ids: goalward learn list")


def _fingerprint(text: str) -> str:
    return hashlib.sha256(" ".join(text.casefold().split()).rstrip(".").encode()).hexdigest()[:8]


def _same(text: str) -> Lesson | None:
    """The lesson with these words, or the one that had them before the user edited it."""
    mark = _fingerprint(text)
    return next((known for known in load_lessons(*FOLDERS) if mark in (known.id, _fingerprint(known.text))), None)


def _write(text: str, state: State, source: str, id: str = "") -> Lesson:
    file = lessons_folder() / FOLDERS[state] / f"{id or _fingerprint(text)}.md"
    while file.exists():  # an edited lesson keeps the name that its first words gave it
        file = file.with_stem(_fingerprint(file.stem))
    files.write(file, f"{text}\n\n<!-- source: {source} -->\n" if source else f"{text}\n")
    _accepted.cache_clear()
    return Lesson(file.stem, text, state, source, str(file))


def _move(lesson: Lesson, state: State) -> Lesson:
    if lesson.state == state:
        return lesson
    moved = _write(lesson.text, state, lesson.source, lesson.id)
    Path(lesson.path).unlink()
    return moved
