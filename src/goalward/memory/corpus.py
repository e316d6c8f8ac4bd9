"""Short notes on one project, in `.goalward/corpus/KIND/NAME.md`. Briefs point to those that match a task."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from goalward.agents.notes import BUDGETS, Kind, Note, require_fit
from goalward.git.repo import Repo
from goalward.memory import files
from goalward.memory.search import best_matches
from goalward.policy.records import Finding


def note_path(root: Path, note: Note) -> Path:
    return root / ".goalward" / "corpus" / note.kind / f"{note.name}.md"


def save_note(root: Path, note: Note) -> None:
    require_fit(note)
    ignore = root / ".goalward" / ".gitignore"
    if not ignore.exists():
        files.write(ignore, "*\n")
    header = msgspec.yaml.encode({"commit": note.commit, "sources": note.sources}).decode()
    files.write(note_path(root, note), f"---\n{header}---\n\n{note.text.strip()}\n")


def load_notes(root: Path) -> list[Note]:
    corpus = root / ".goalward" / "corpus"
    return [_read(kind, file) for kind in BUDGETS for file in files.markdown_files(corpus / kind)]


def _read(kind: Kind, file: Path) -> Note:
    """Read a note's file. One whose header is missing or broken has no commit, so it is stale."""
    text = files.read(file)
    parts = re.fullmatch(r"\s*---[ \t]*\n(.*?)\n---[ \t]*\n(.*)", text, re.DOTALL)
    if not parts:
        return Note(kind, file.stem, text.strip())
    header, body = parts.groups()
    known = {"kind": kind, "name": file.stem, "text": body.strip()}
    try:
        return msgspec.convert(msgspec.yaml.decode(header, type=dict) | known, Note)
    except msgspec.DecodeError:
        return msgspec.convert(known, Note)


def stale(repo: Repo, note: Note) -> bool:
    """Whether a note's sources have changed since its commit. A note without sources depends on every file."""
    if not note.commit:
        return True
    then = repo.resolve(note.commit)
    now = repo.resolve("HEAD")
    if not then or not now:
        return True
    # A map of the files is out of date only when files come or go.
    only = ["--diff-filter=AD"] if note.kind == "file-map" else []
    sources = [f":(top){source.removeprefix('./')}" for source in note.sources if source != "."]
    return bool(repo.git("diff-tree", "-r", "--name-only", *only, then[0], now[0], "--", *sources))


def faulted(notes: Sequence[Note], findings: Sequence[Finding]) -> list[Note]:
    """The notes that a reviewer's findings are about."""
    named = {finding.file.removesuffix(".md").rpartition("corpus/")[2] for finding in findings}
    return [note for note in notes if named & {note.id, note.name}]


def matching_notes(notes: Sequence[Note], text: str, limit: int = 3) -> list[Note]:
    """The notes that bear most on a text, the best first."""
    texts = tuple(" ".join((note.name, *note.sources, note.text)) for note in notes)
    return [notes[place] for place in best_matches(texts, text, limit)]
