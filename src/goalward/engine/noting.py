"""A large goal's planners have just read the project, so they leave notes. The plan's reviewer checks those too."""

from contextlib import suppress

import msgspec

from goalward.agents import replies
from goalward.agents.call import Reply
from goalward.engine.context import Run
from goalward.memory.corpus import Note, faulted, save_note
from goalward.memory.recall import notes_of
from goalward.policy.records import Call
from goalward.system.disk import store


def keep(run: Run, call: Call, reply: Reply) -> None:
    """Notes are a by-product: whatever is wrong with them, the plan goes on."""
    if reply.failure or call.purpose not in ("draft", "area", "critique"):
        return
    with suppress(ValueError, OSError):
        if call.purpose != "critique":
            written = replies.notes(reply.text, call.commit)
            store(run.goal.job_folder(call.id) / "notes.json", msgspec.json.encode(written))
        elif notes := offered(run, call):
            wrong = faulted(notes, replies.findings(reply.text))
            for note in notes:
                if note not in wrong:
                    save_note(run.goal.plan_file.parent.parent, note)
            notes_of.cache_clear()


def offered(run: Run, call: Call) -> tuple[Note, ...]:
    """The notes that a review has to check: of those with one name, the latest."""
    found = sorted(run.goal.folder.glob("jobs/*/notes.json")) if call.purpose == "critique" else []
    notes = (note for file in found for note in msgspec.json.decode(file.read_bytes(), type=list[Note]))
    return tuple({note.id: note for note in notes}.values())
