"""Reads a goal's whole journal for `goalward log`: put into words, or as the raw audit trail."""

import time
from collections.abc import Callable, Iterator

import msgspec

from goalward.policy import events as on
from goalward.policy.fold import apply
from goalward.policy.state import State
from goalward.store.goals import Goal
from goalward.views.narration import Narrator
from goalward.views.style import verbatim

Pause = Callable[[], bool]  # for a reader who has caught up: waits a while, and says whether more may come


def events(goal: Goal, pause: Pause | None = None) -> Iterator[tuple[int, float, on.Event]]:
    """Yields each event with its number and time. With `pause`, it also waits for new ones."""
    last = 0
    more = True
    while more:
        more = bool(pause and pause())
        for number, at, _, event in goal.journal.read(last):
            last = number
            yield number, at, event


def audit_trail(goal: Goal, pause: Pause | None = None) -> Iterator[str]:
    """Yields one line for each event, with all of its fields and no secrets."""
    mask = goal.mask  # the journal has each check's command as it was typed
    for number, at, event in events(goal, pause):
        fields = msgspec.to_builtins(event)
        kind = fields.pop("type")
        day = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))
        details = mask.data(msgspec.json.encode(fields)).decode() if fields else ""
        yield f"{number:>5} {day} {kind} {verbatim(details)}".rstrip()


def narrated(goal: Goal, pause: Pause | None = None) -> Iterator[tuple[float, str]]:
    """Yields the lines that a run showed, each with its time."""
    narrator = Narrator(State())
    for _, at, event in events(goal, pause):
        apply(narrator.state, event, at)
        name = f" [{event.call.id}]" if isinstance(event, on.CallStarted) else ""
        for line in narrator.lines(event):
            yield at, line + name
