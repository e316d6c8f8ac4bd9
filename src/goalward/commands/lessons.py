"""Lessons that a run proposes from its refusals and from the user's waivers. No agent is called for them."""

import os

from goalward.memory.lessons import propose_lesson
from goalward.policy.events import Refused
from goalward.policy.state import State
from goalward.store.goals import Goal
from goalward.text import shorten

MOST_FROM_REFUSALS = 3
INSTRUCTIVE = ("faked", "scope", "hook", "findings", "check")  # kinds of refusal, the most telling first


def propose_lessons(goal: Goal, since: int) -> int:
    """Propose a lesson for every waiver, and for refusals after the event `since`. Returns how many are new."""
    if "GOALWARD_DEMO" in os.environ:  # its cheat is scripted, and it is to leave nothing behind
        return 0
    texts = _from_waivers(goal.state)
    for event in _instructive_refusals(goal, since)[:MOST_FROM_REFUSALS]:
        texts.append(_from_refusal(goal.state, event))
    source = f"{goal.repo.root.name}, goal {goal.name}"
    return sum(propose_lesson(text, source) for text in texts)


def _from_waivers(state: State) -> list[str]:
    waived = [tracked for tracked in state.reviews.findings.values() if tracked.state == "waived"]
    return [f'The finding "{tracked.finding.title}" needs no fix: {tracked.waiver}' for tracked in waived]


def _instructive_refusals(goal: Goal, since: int) -> list[Refused]:
    """The first refusal for each reason, the most telling first."""
    if not any(progress.failures for progress in goal.state.tasks.values()):
        return []  # without reading the journal
    by_reason: dict[str, Refused] = {}
    for *_, event in goal.journal.read(since):
        if isinstance(event, Refused) and event.refusal.kind in INSTRUCTIVE and event.task in goal.state.specs:
            by_reason.setdefault(event.refusal.reason, event)
    return sorted(by_reason.values(), key=lambda event: INSTRUCTIVE.index(event.refusal.kind))


def _from_refusal(state: State, event: Refused) -> str:
    title = shorten(state.specs[event.task].title, 72)
    why = "; ".join(finding.title for finding in event.refusal.findings[:3]) or event.refusal.reason
    return f'In work such as "{title}", avoid what had an attempt refused: {shorten(why, 180)}'
