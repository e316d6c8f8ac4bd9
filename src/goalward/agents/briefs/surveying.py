"""The briefs of those who write and check the notes on a project."""

from collections.abc import Sequence

from goalward.agents.briefs.facts import last_complaint
from goalward.agents.briefs.templates import render
from goalward.agents.notes import BUDGETS, Kind, Note
from goalward.policy.records import Call, Finding
from goalward.policy.state import State


def notes(kind: Kind, earlier: Sequence[Note], findings: Sequence[Finding]) -> str:
    """The brief for writing the notes of one kind or, if there are `earlier` ones, for correcting them."""
    return render("notes", kind=kind, budget=BUDGETS[kind], earlier=earlier, findings=findings)


def notes_review(written: Sequence[Note]) -> str:
    """The brief for holding notes against the code."""
    return render("notes_review", notes=written)


def again(state: State, call: Call, prompt: str) -> str:
    """One of these briefs, followed by what was wrong with the last reply to it."""
    text = render("again", prompt=prompt.rstrip(), complaint=last_complaint(state, call))
    return text.rstrip() + "\n"
