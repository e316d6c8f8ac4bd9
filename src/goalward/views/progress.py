"""What a run prints as it goes. Another thread writes it, so a reader who stalls or leaves never holds up the run."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from queue import SimpleQueue
from threading import Thread
from typing import TextIO

from goalward.policy.events import CallPlaced, CallStarted, Event
from goalward.store.goals import Goal
from goalward.views.narration import Narrator
from goalward.views.steps import aimed_view
from goalward.views.style import of_goal

News = SimpleQueue[str | None]  # lines to print, and None at the end


class Relay(StringIO):
    """Passes on whatever else the command prints, which the live display would otherwise draw over."""

    def __init__(self, news: News) -> None:
        super().__init__()
        self._news = news

    def write(self, text: str) -> int:
        self._news.put(text.removesuffix("\n"))
        return len(text)


@contextmanager
def progress(goal: Goal, err: bool = False) -> Iterator[None]:
    """Prints the goal's events while the block runs: to standard error with `err`, and live in a terminal."""
    with _printing([goal], err, aimed_view, partial(_display_goal, goal)):
        yield


@contextmanager
def progress_of_several(goals: Sequence[Goal], err: bool = False) -> Iterator[None]:
    """The same for the goals of a night. Each line names its goal."""
    with _printing(goals, err, _naming_goal, partial(_display_night, goals)):
        yield


def _naming_goal(goal: Goal, line: str) -> str:
    return of_goal(goal.name, aimed_view(goal, line))


def _display_goal(goal: Goal, news: News, stream: TextIO) -> None:
    from goalward.views import live  # here, since only a terminal needs rich, which loads slowly

    live.display(live.GoalFooter(goal), news, stream)


def _display_night(goals: Sequence[Goal], news: News, stream: TextIO) -> None:
    from goalward.views import live

    live.display(live.NightFooter(goals), news, stream)


@contextmanager
def _printing(
    goals: Sequence[Goal], err: bool, worded: Callable[[Goal, str], str], display: Callable[[News, TextIO], None]
) -> Iterator[None]:
    """Prints each line of the narrators as `worded` has it, and in a terminal through `display`."""
    stream = sys.stderr if err else sys.stdout
    news: News = SimpleQueue()
    live = stream.isatty() and os.environ.get("TERM") != "dumb"

    def hear(goal: Goal, narrator: Narrator, event: Event) -> None:
        lines = list(narrator.lines(event))  # the narrator has to hear every event
        if live and isinstance(event, CallStarted | CallPlaced):
            return  # the live display shows what is running
        for line in lines:
            news.put(worded(goal, line))

    def write() -> None:
        try:
            if live:
                display(news, stream)
                return
            while (line := news.get()) is not None:
                stream.write(f"{line}\n")
                stream.flush()
        except OSError:
            _mute(stream)

    writer = Thread(target=write, daemon=True)
    writer.start()
    listeners = {goal: partial(hear, goal, Narrator(goal.state)) for goal in goals}
    for goal, listener in listeners.items():
        goal.listeners.append(listener)
    redirect = redirect_stderr if err else redirect_stdout
    try:
        with redirect(Relay(news)) if live else nullcontext():
            yield
    finally:
        for goal, listener in listeners.items():
            goal.listeners.remove(listener)
        news.put(None)
        writer.join()


def _mute(stream: TextIO) -> None:
    """Sends a stream whose reader has left to /dev/null, so that later writes do not fail."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
