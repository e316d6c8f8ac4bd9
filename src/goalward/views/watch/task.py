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

from goalward.system.goals import Goal
from goalward.text import printable
from goalward.views.figures import activity_of
from goalward.views.history import Period
from goalward.views.log import Log
from goalward.views.narration import titled
from goalward.views.patches import patches, revisions
from goalward.views.watch.widgets import Lines

KEPT, LONGEST = 5000, 100_000  # lines, and characters of one message; `goalward log` has them all
POLL = 0.5
TABS = ("transcript", "diff", "checks")


class Follower:
    """Keeps each tab's lines up to date, and reads a transcript once."""

    def __init__(self, goal: Goal, task: str, width: int) -> None:
        self._log = Log(Goal(goal.repo, goal.name), task, self._pause)  # a goal of its own, for a thread of its own
        self.width, self.closed = width, Event()
        self.tabs: dict[str, list[str]] = {tab: [] for tab in TABS}
        self._said, self._count = deque[str](maxlen=KEPT), 0
        self._drawn: dict[str, object] = {}

    def run(self) -> None:
        seen, more = 0, True
        while more:
            for span in self._spans()[seen:]:
                seen += 1
                for text in () if span.check else self._log.span_lines(span):
                    self._said.append(text[-LONGEST:])
                    self._count += 1
            more = seen < len(self._spans()) or self._log.wait()

    def _spans(self) -> list[Period]:
        return self._log.history.by_task.get(self._log.name, [])

    def _pause(self) -> bool:
        """The log has caught up, which is the time to draw."""
        log, width = self._log, self.width
        # Standard error and a message that is still arriving join the transcript only when they are complete.
        calls = [call for call in log.goal.state.calls.values() if call.task == log.name]
        latest = [f"▶ {activity}" for call in calls if (activity := activity_of(log.goal, log.settings, call))]
        if self._is_stale("transcript", (self._count, latest, width)):
            self.tabs["transcript"] = _fitted([*self._said, *latest], width)
        checks = [span for span in self._spans() if span.check or span.kind == "refused"]
        if self._is_stale("checks", ([span.end for span in checks], width)):
            self.tabs["checks"] = _fitted((line for span in checks for line in log.span_lines(span)), width)
        progress = log.goal.state.tasks.get(log.name)
        if self._is_stale("diff", change := revisions(progress) if progress else ""):
            files = patches(log.goal.repo, [change]).get(change, [])
            diff = "".join(f"▌{file.path}\n{file.text(log.mask)}{'… cut short' * file.cut}\n" for file in files)
            self.tabs["diff"] = (diff or "No change yet.").split("\n")
        return not self.closed.wait(POLL)

    def _is_stale(self, tab: str, source: object) -> bool:
        before, self._drawn[tab] = self._drawn.get(tab), source
        return source != before


def _diff_line(line: str) -> Text:
    style = {"+": "green", "-": "red", "@": "cyan", "▌": "bold"}.get(line[:1], "")
    return Text.assemble((printable(line).expandtabs(4), style))


class TaskScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q", "dismiss", "Back", key_display="esc"),
        *(Binding(tab[0], f"tab('{tab}')", tab.capitalize()) for tab in TABS),
    ]
    AUTO_FOCUS = "Lines"

    def __init__(self, goal: Goal, task: str) -> None:
        super().__init__()
        self.goal, self.shown, self._follower = goal, task, Follower(goal, task, self.app.size.width - 4)

    def compose(self) -> ComposeResult:
        yield Static(Text(titled(self.goal.state, self.shown), "bold"), id="headline")
        with TabbedContent():
            for tab in TABS:
                lines = Lines("diff-lines", _diff_line) if tab == "diff" else Lines(f"{tab}-lines", follows=True)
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
            self.query_one(f"#{tab}-lines", Lines).show(lines)

    def action_tab(self, tab: str) -> None:
        self.query_one(TabbedContent).active = tab
        self.query_one(f"#{tab}-lines").focus()


def _fitted(texts: Iterable[str], width: int) -> list[str]:
    """The last lines, folded to the width. A quoted line stays quoted."""
    last, lines = deque((text[-LONGEST:] for text in texts), KEPT), list[str]()
    for line in "\n".join(last).strip("\n").expandtabs(4).split("\n")[-KEPT:]:
        lines += wrap(line[:5000], max(width, 20), subsequent_indent="  │ ") if len(line) > width else [line]
    return lines if last else ["Nothing yet."]
