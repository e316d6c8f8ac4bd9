"""What a run prints as it goes. Another thread writes it, so a reader who stalls or leaves never holds up the run."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from io import StringIO
from queue import SimpleQueue
from threading import Thread
from typing import TextIO

from goalward.policy.events import CallPlaced, CallStarted, Event
from goalward.store.goals import Goal
from goalward.views.narration import Narrator
from goalward.views.steps import aimed_view


class Relay(StringIO):
    """Passes on whatever else the command prints, which the live display would otherwise draw over."""

    def __init__(self, news: SimpleQueue[str | None]) -> None:
        super().__init__()
        self._news = news

    def write(self, text: str) -> int:
        self._news.put(text.removesuffix("\n"))
        return len(text)


@contextmanager
def progress(goal: Goal, err: bool = False) -> Iterator[None]:
    """Prints the goal's events while the block runs: to standard error with `err`, and live in a terminal."""
    stream = sys.stderr if err else sys.stdout
    narrator = Narrator(goal.state)
    news: SimpleQueue[str | None] = SimpleQueue()
    live = stream.isatty() and os.environ.get("TERM") != "dumb"

    def hear(event: Event) -> None:
        lines = list(narrator.lines(event))  # the narrator has to hear every event
        if live and isinstance(event, CallStarted | CallPlaced):
            return  # the live display shows what is running
        for line in lines:
            news.put(aimed_view(goal, line))

    def write() -> None:
        try:
            if live:
                from goalward.views.live import display  # here, since only a terminal needs rich, which loads slowly

                display(goal, news, stream)
                return
            while (line := news.get()) is not None:
                stream.write(f"{line}\n")
                stream.flush()
        except OSError:
            _mute(stream)

    writer = Thread(target=write, daemon=True)
    writer.start()
    goal.listeners.append(hear)
    redirect = redirect_stderr if err else redirect_stdout
    try:
        with redirect(Relay(news)) if live else nullcontext():
            yield
    finally:
        goal.listeners.remove(hear)
        news.put(None)
        writer.join()


def _mute(stream: TextIO) -> None:
    """Sends a stream whose reader has left to /dev/null, so that later writes do not fail."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
