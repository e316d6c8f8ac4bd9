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
LessonState = Literal["accepted", "proposed", "declined"]
FOLDERS: dict[LessonState, str] = {"accepted": "", "proposed": "proposed", "declined": "declined"}
MOST_CHARACTERS = 4000
SOURCE = re.compile(r"^<!-- source: (.*) -->$", re.MULTILINE)


class Lesson(Struct, frozen=True):
    """One lesson's file. Only an accepted lesson joins briefs."""

    id: str
    text: str
    state: LessonState
    source: str
    path: str


def lessons_folder() -> Path:
    return user_data_path("goalward", appauthor=False) / "lessons"


def load_lessons(*states: LessonState) -> list[Lesson]:
    found = []
    for state in states:
        for file in files.markdown_files(lessons_folder() / FOLDERS[state]):
            with suppress(OSError):
                found.append(_read(file, state))
    return [lesson for lesson in found if lesson.text]


def _read(file: Path, state: LessonState) -> Lesson:
    content = files.read(file)
    text = printable(SOURCE.sub("", content)).strip()
    source = "".join(SOURCE.findall(content))
    return Lesson(file.stem, text, state, source, str(file))


def best_lessons(text: str, limit: int = 3) -> list[str]:
    """The accepted lessons that bear most on a text. They are read once in a process."""
    accepted = _accepted(lessons_folder())
    return [accepted[place] for place in best_matches(accepted, text, limit)]


@cache
def _accepted(folder: Path) -> tuple[str, ...]:
    if not folder.is_dir():
        return ()
    return tuple(lesson.text[:MOST_CHARACTERS] for lesson in load_lessons("accepted"))


def add_lesson(text: str) -> Lesson:
    """Accept a lesson that the user wrote. One that exists in the same words is not added twice."""
    text = printable(text).strip()
    if not text:
        raise UserError("The lesson is empty.", 'Give its text: goalward learn add "Run migrations before the tests"')
    if len(text) > MOST_CHARACTERS:
        raise UserError(f"A lesson may hold at most {MOST_CHARACTERS:,} characters.", "Shorten or split it.")
    same = _same(text)
    if same and _fingerprint(same.text) == _fingerprint(text):
        return accept_lesson(same)
    return _write(text, "accepted", "")


def propose_lesson(text: str, source: str) -> bool:
    """Save a lesson for the user to accept or decline. Returns whether it was new, and could be saved."""
    text = printable(text).strip()[:MOST_CHARACTERS]
    with suppress(OSError):
        if text and not _same(text):
            _write(text, "proposed", shorten(printable(source)).replace("-->", ""))
            return True
    return False


def accept_lesson(lesson: Lesson) -> Lesson:
    return _move(lesson, "accepted")


def remove_lesson(lesson: Lesson) -> Lesson:
    """Decline a proposed lesson, or delete an accepted one."""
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
    """An id for a text that ignores case, spacing and a last full stop."""
    return hashlib.sha256(" ".join(text.casefold().split()).rstrip(".").encode()).hexdigest()[:8]


def _same(text: str) -> Lesson | None:
    """The lesson with these words, or the one that had them before the user edited it."""
    fingerprint = _fingerprint(text)
    for known in load_lessons(*FOLDERS):
        if fingerprint in (known.id, _fingerprint(known.text)):
            return known
    return None


def _write(text: str, state: LessonState, source: str, id: str = "") -> Lesson:
    file = lessons_folder() / FOLDERS[state] / f"{id or _fingerprint(text)}.md"
    while file.exists():  # an edited lesson keeps the name that its first words gave it
        file = file.with_stem(_fingerprint(file.stem))
    content = f"{text}\n"
    if source:
        content += f"\n<!-- source: {source} -->\n"
    files.write(file, content)
    _accepted.cache_clear()
    return Lesson(file.stem, text, state, source, str(file))


def _move(lesson: Lesson, state: LessonState) -> Lesson:
    if lesson.state == state:
        return lesson
    moved = _write(lesson.text, state, lesson.source, lesson.id)
    Path(lesson.path).unlink()
    return moved
