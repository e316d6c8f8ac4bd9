"""The display of a run in a terminal: what has happened scrolls away above what is going on."""

import textwrap
import time
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import TextIO

from rich.console import Console
from rich.live import Live
from rich.text import Text

from goalward.store.goals import Goal
from goalward.views import status_lines
from goalward.views.style import paint
from goalward.views.summary import estimate

# Seconds between two drawings.
SLOWEST = 0.5
FASTEST = 0.1


def display(goal: Goal, news: SimpleQueue[str | None], stream: TextIO) -> None:
    """Draw until the news ends with None."""
    console = Console(file=stream, highlight=False)
    settings = status_lines.settings_of(goal)
    fold = partial(textwrap.fill, width=console.width, subsequent_indent="  ", break_on_hyphens=False)
    counted = -1
    tally = ""
    left = None
    ended = False
    with Live(
        console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
    ) as live:
        while not ended:
            lines = _take_all(news)
            text = "\n".join(line if "\n" in line else fold(line) for line in lines if line)
            if text:
                console.print(Text.from_ansi(paint(text)), soft_wrap=True)
            ended = None in lines
            state = goal.state
            with suppress(RuntimeError, LookupError):  # the engine's thread changed the state under us: next time
                if counted != goal.number:
                    counted = goal.number
                    tally = status_lines.tally(state)
                    left = estimate(state)
                now = status_lines.under_way(goal, settings, max(console.height // 2 - 5, 1))
                total = status_lines.spending(state, True, left)
                if state.plan:
                    total = f"{tally} · {total}"
                footer = Text.from_ansi(paint("\n".join(["", *now, total])), no_wrap=True, overflow="ellipsis")
                live.update(footer, refresh=True)
            if not ended:
                time.sleep(FASTEST + min(len(state.tasks) / 5000, 1))  # counting takes the engine's time


def _take_all(news: SimpleQueue[str | None]) -> list[str | None]:
    """Waits a while for news, then takes all that there is."""
    lines = []
    with suppress(Empty):
        lines.append(news.get(timeout=SLOWEST))
        while True:
            lines.append(news.get_nowait())
    return lines
