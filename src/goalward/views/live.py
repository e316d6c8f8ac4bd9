"""The display of a run in a terminal: what has happened scrolls away above what is going on."""

import textwrap
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import TextIO

from rich.console import Console
from rich.live import Live
from rich.text import Text

from goalward.policy.calls.by_hand import has_jobs
from goalward.store.goals import Goal
from goalward.text import count, duration
from goalward.views import status_lines
from goalward.views.status_all import cost_of_all
from goalward.views.style import bar, capped, of_goal, paint
from goalward.views.summary import estimate

# Seconds between two drawings.
SLOWEST = 0.5
FASTEST = 0.1


class GoalFooter:
    """What is going on in one goal."""

    def __init__(self, goal: Goal) -> None:
        self.goals: Sequence[Goal] = [goal]
        self._settings = status_lines.settings_of(goal)
        self._counted = -1
        self._tally = ""
        self._left: float | None = None

    def lines(self, most: int) -> list[str]:
        (goal,) = self.goals
        state = goal.state
        if self._counted != goal.number:
            self._counted = goal.number
            self._tally = status_lines.tally(state)
            self._left = estimate(state)
        total = status_lines.spending(state, True, self._left)
        if state.plan:
            total = f"{self._tally} · {total}"
        return [*status_lines.under_way(goal, self._settings, most), total]


class NightFooter:
    """What is going on in the goals of a night."""

    def __init__(self, goals: Sequence[Goal]) -> None:
        self.goals = goals
        self._settings = status_lines.settings_of(goals[0])
        self._began = time.monotonic()

    def lines(self, most: int) -> list[str]:
        at_work = [goal for goal in self.goals if has_jobs(goal.state)]
        now = [of_goal(goal.name, line) for goal in at_work for line in status_lines.under_way(goal, self._settings)]
        resting = dict.fromkeys(line for goal in self.goals for line in status_lines.resting(goal.state))
        landed = sum(bool(goal.state.plan and not goal.state.unfinished) for goal in self.goals)
        tally = f"{bar(landed, len(self.goals))}  {landed} of {count(len(self.goals), 'goal')} landed"
        total = " · ".join([tally, duration(time.monotonic() - self._began), *cost_of_all(list(self.goals))])
        return [*capped(now or list(resting), most), total]


def display(footer: GoalFooter | NightFooter, news: SimpleQueue[str | None], stream: TextIO) -> None:
    """Draw until the news ends with None."""
    console = Console(file=stream, highlight=False)
    fold = partial(textwrap.fill, width=console.width, subsequent_indent="  ", break_on_hyphens=False)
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
            with suppress(RuntimeError, LookupError):  # the engine's thread changed the state under us: next time
                now = "\n".join(["", *footer.lines(max(console.height // 2 - 5, 1))])
                live.update(Text.from_ansi(paint(now), no_wrap=True, overflow="ellipsis"), refresh=True)
            if not ended:
                tasks = sum(len(goal.state.tasks) for goal in footer.goals)
                time.sleep(FASTEST + min(tasks / 5000, 1))  # counting takes the engine's time


def _take_all(news: SimpleQueue[str | None]) -> list[str | None]:
    """Waits a while for news, then takes all that there is."""
    lines = []
    with suppress(Empty):
        lines.append(news.get(timeout=SLOWEST))
        while True:
            lines.append(news.get_nowait())
    return lines
