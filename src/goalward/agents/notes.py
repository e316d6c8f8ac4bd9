"""A note on a project, as agents are asked for one and reply with it. `memory` stores the notes."""

import re
from typing import Literal

import msgspec

Kind = Literal["invariants", "file-map", "spec", "pattern", "decisions", "verification"]
BUDGETS: dict[Kind, int] = {  # in words
    "invariants": 300,
    "file-map": 800,
    "spec": 400,
    "pattern": 500,
    "decisions": 1500,
    "verification": 700,
}


class Note(msgspec.Struct, frozen=True):
    kind: Kind
    name: str
    text: str
    sources: tuple[str, ...] = ()  # the files, folders or globs that it describes
    commit: str = ""  # at which it was checked

    @property
    def id(self) -> str:
        return f"{self.kind}/{self.name}"

    @property
    def words(self) -> int:
        return len(self.text.split())


def require_fit(note: Note) -> Note:
    """Raise ValueError for a note that cannot be kept, with a reason that can go back to the agent that wrote it."""
    if note.kind not in BUDGETS:
        raise ValueError(f"a note's kind is one of {', '.join(BUDGETS)}, not {note.kind!r}")
    if not re.fullmatch(r"\w[\w.-]{0,59}", note.name):
        raise ValueError(f"a note's name is up to 60 letters, digits, `-`, `_` and `.`, not {note.name!r}")
    if not 0 < note.words <= BUDGETS[note.kind]:
        raise ValueError(f"the note {note.id} has {note.words:,} words; its budget is {BUDGETS[note.kind]:,}")
    return note
