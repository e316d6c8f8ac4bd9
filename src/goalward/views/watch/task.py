"""One task, opened: its transcript, its change and its checks."""

from collections import deque
from collections.abc import Iterable
from textwrap import wrap
from threading import Event
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Footer, Static, TabbedContent, TabPane

from goalward.store.goals import Goal
from goalward.text import printable
from goalward.views.history import Period
from goalward.views.log import Log
from goalward.views.narration import titled
from goalward.views.patches import patches, revisions
from goalward.views.status_lines import activity_of
from goalward.views.watch.widgets import LineView

KEPT = 5000  # lines; `goalward log` has them all
LONGEST = 100_000  # characters of one message
POLL = 0.5
TABS = ("transcript", "diff", "checks")


class Follower:
    """Keeps each tab's lines up to date, and reads a transcript once."""

    def __init__(self, goal: Goal, task: str, width: int) -> None:
        self._log = Log(Goal(goal.repo, goal.name), task, self._pause)  # a goal of its own, for a thread of its own
        self.width = width
        self.closed = Event()
        self.tabs: dict[str, list[str]] = {tab: [] for tab in TABS}
        self._said = deque[str](maxlen=KEPT)
        self._count = 0
        self._drawn: dict[str, object] = {}

    def run(self) -> None:
        seen = 0
        more = True
        while more:
            for period in self._periods()[seen:]:
                seen += 1
                if period.check:
                    continue
                for text in self._log.period_lines(period):
                    self._said.append(text[-LONGEST:])
                    self._count += 1
            more = seen < len(self._periods()) or self._log.wait()

    def _periods(self) -> list[Period]:
        return self._log.history.by_task.get(self._log.name, [])

    def _pause(self) -> bool:
        """Updates the tabs, now that the log has caught up, and waits. Returns whether the screen is still open."""
        self._update_transcript(self.width)
        self._update_checks(self.width)
        self._update_diff()
        return not self.closed.wait(POLL)

    def _update_transcript(self, width: int) -> None:
        log = self._log
        # Standard error and a message that is still arriving join the transcript only when they are complete.
        calls = [call for call in log.goal.state.calls.open.values() if log.name in call.tasks]
        activities = [activity_of(log.goal, log.settings, call) for call in calls]
        latest = [f"▶ {activity}" for activity in activities if activity]
        if self._is_stale("transcript", (self._count, latest, width)):
            self.tabs["transcript"] = _fitted([*self._said, *latest], width)

    def _update_checks(self, width: int) -> None:
        checks = [period for period in self._periods() if period.check or period.kind == "refused"]
        if self._is_stale("checks", ([period.end for period in checks], width)):
            self.tabs["checks"] = _fitted((line for period in checks for line in self._log.period_lines(period)), width)

    def _update_diff(self) -> None:
        log = self._log
        progress = log.goal.state.tasks.get(log.name)
        change = revisions(progress) if progress else ""
        if not self._is_stale("diff", change):
            return
        diff = ""
        for file in patches(log.goal.repo, [change]).get(change, []):
            diff += f"▌{file.path}\n{file.text(log.mask)}"
            if file.cut:
                diff += "… cut short"
            diff += "\n"
        self.tabs["diff"] = (diff or "No change yet.").split("\n")

    def _is_stale(self, tab: str, source: object) -> bool:
        before = self._drawn.get(tab)
        self._drawn[tab] = source
        return source != before


def _diff_line(line: str) -> Text:
    style = {"+": "green", "-": "red", "@": "cyan", "▌": "bold"}.get(line[:1], "")
    return Text.assemble((printable(line).expandtabs(4), style))


class TaskScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", "Back", key_display="esc"),
        *(Binding(tab[0], f"tab('{tab}')", tab.capitalize()) for tab in TABS),
    ]
    AUTO_FOCUS = "LineView"

    def __init__(self, goal: Goal, task: str) -> None:
        super().__init__()
        self.goal = goal
        self.shown = task
        self._follower = Follower(goal, task, self.app.size.width - 4)

    def compose(self) -> ComposeResult:
        yield Static(Text(titled(self.goal.state, self.shown), "bold"), id="headline")
        with TabbedContent():
            for tab in TABS:
                lines = LineView("diff-lines", _diff_line) if tab == "diff" else LineView(f"{tab}-lines", follows=True)
                yield TabPane(tab.capitalize(), lines, id=tab)
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.run_worker(self._follower.run, thread=True)
        self.set_interval(POLL / 4, self._show)

    def on_unmount(self) -> None:
        self._follower.closed.set()

    def _show(self) -> None:
        self._follower.width = self.app.size.width - 4
        for tab, lines in self._follower.tabs.items():
            self.query_one(f"#{tab}-lines", LineView).show(lines)

    def action_tab(self, tab: str) -> None:
        self.query_one(TabbedContent).active = tab
        self.query_one(f"#{tab}-lines").focus()


def _fitted(texts: Iterable[str], width: int) -> list[str]:
    """The last lines, folded to the width. A quoted line stays quoted."""
    last = deque((text[-LONGEST:] for text in texts), KEPT)
    if not last:
        return ["Nothing yet."]
    lines: list[str] = []
    for line in "\n".join(last).strip("\n").expandtabs(4).split("\n")[-KEPT:]:
        if len(line) > width:
            lines += wrap(line[:5000], max(width, 20), subsequent_indent="  │ ")
        else:
            lines.append(line)
    return lines
