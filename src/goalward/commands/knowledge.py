"""What briefs draw on from the add-ons: lessons, notes on the project, and the logs of a failing CI run."""

from contextlib import suppress
from pathlib import Path

import msgspec

from goalward.agents import replies
from goalward.agents.exchange import Reply
from goalward.agents.notes import Note
from goalward.github.background import failing_logs
from goalward.memory.corpus import faulted, save_note
from goalward.memory.recall import notes_of, recall
from goalward.policy.records import Call
from goalward.store.goals import Goal
from goalward.system.disk import store

NOTES_FILE = "notes.json"  # in a planner's job folder, until the plan's reviewer has checked them


class ProjectKnowledge:
    """The engine's `Knowledge`.

    A large goal's planners have just read the project, so they leave notes. The plan's reviewer checks those too, and
    the ones that it does not fault join the corpus.
    """

    def __init__(self, goal: Goal) -> None:
        self._goal = goal

    @property
    def _root(self) -> Path:
        """The checkout in which the goal began, which holds the corpus."""
        return self._goal.plan_file.parent.parent

    def recall(self, words: str) -> tuple[str, ...]:
        return tuple(recall(self._root, words))

    def background(self, words: str) -> str:
        return failing_logs(words, self._goal.repo.root)

    def notes_to_review(self, call: Call) -> tuple[Note, ...]:
        if call.purpose != "critique":
            return ()
        latest: dict[str, Note] = {}
        for file in sorted(self._goal.folder.glob(f"jobs/*/{NOTES_FILE}")):
            for note in msgspec.json.decode(file.read_bytes(), type=list[Note]):
                latest[note.id] = note
        return tuple(latest.values())

    def keep_notes(self, call: Call, reply: Reply) -> None:
        if reply.failure:
            return
        with suppress(ValueError, OSError):  # notes are a by-product: whatever is wrong with them, the plan goes on
            if call.purpose in ("draft", "area"):
                written = replies.notes(reply.text, call.commit)
                store(self._goal.job_folder(call.id) / NOTES_FILE, msgspec.json.encode(written))
            elif call.purpose == "critique":
                self._save_unless_faulted(self.notes_to_review(call), reply)

    def _save_unless_faulted(self, notes: tuple[Note, ...], review: Reply) -> None:
        wrong = faulted(notes, replies.findings(review.text))
        for note in notes:
            if note not in wrong:
                save_note(self._root, note)
        notes_of.cache_clear()
