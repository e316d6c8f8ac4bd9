"""Lessons that a run proposes from its refusals and from the user's waivers. No agent is called for them."""

import os
from collections.abc import Iterator
from itertools import islice

from goalward.policy.events import Refused
from goalward.policy.records import Refusal
from goalward.system.goals import Goal
from goalward.text import shorten

MOST_FROM_REFUSALS = 3
INSTRUCTIVE = ("faked", "scope", "hook", "findings", "check")  # the most telling first


def propose_lessons(goal: Goal, since: int) -> int:
    """Propose from every waiver, and from the refusals after the event `since`. Returns how many are new."""
    state = goal.state
    texts = [
        f'The finding "{tracked.finding.title}" needs no fix: {tracked.waiver}'
        for tracked in state.findings.values()
        if tracked.state == "waived"
    ]
    if any(progress.failures for progress in state.tasks.values()):
        texts += islice(_from_refusals(goal, since), MOST_FROM_REFUSALS)
    if not texts or "GOALWARD_DEMO" in os.environ:  # its cheat is scripted, and it is to leave nothing behind
        return 0
    from goalward.memory.lessons import propose_lesson

    return sum(propose_lesson(text, f"{goal.repo.root.name}, goal {goal.name}") for text in texts)


def _from_refusals(goal: Goal, since: int) -> Iterator[str]:
    first: dict[str, tuple[str, Refusal]] = {}
    for *_, event in goal.journal.read(since):
        if isinstance(event, Refused) and event.refusal.kind in INSTRUCTIVE and event.task in goal.state.specs:
            first.setdefault(event.refusal.reason, (goal.state.specs[event.task].title, event.refusal))
    for title, refusal in sorted(first.values(), key=lambda found: INSTRUCTIVE.index(found[1].kind)):
        why = "; ".join(finding.title for finding in refusal.findings[:3]) or refusal.reason
        yield f'In work such as "{shorten(title, 72)}", avoid what had an attempt refused: {shorten(why, 180)}'
