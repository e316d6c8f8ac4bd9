"""The full-screen view of a goal. It only reads the journal, and its keys run goalward's own commands."""

import asyncio
import subprocess
import sys
from collections import deque
from typing import ClassVar

from rich.color import parse_rgb_hex
from rich.terminal_theme import TerminalTheme
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.widgets import Footer, Static

from goalward.policy.events import Event, Noted
from goalward.store.goals import Goal
from goalward.text import printable
from goalward.views import status, status_lines
from goalward.views.merged import unless_merged
from goalward.views.narration import located, titled
from goalward.views.steps import aimed
from goalward.views.style import brief, capped
from goalward.views.summary import TaskRow, estimate, task_rows
from goalward.views.verdict import criteria, criterion_rows
from goalward.views.watch.task import TaskScreen
from goalward.views.watch.widgets import Ask, Chooser, painted

POLL = 0.5
COLOURS = [parse_rgb_hex(code) for code in "121212 ff7b72 4cc273 e3b341 6ba6ff bc8cff 56c8d8 e4e9f0".split()]  # noqa: SIM905
PALETTE = TerminalTheme(COLOURS[0], COLOURS[-1], [*COLOURS])


class Watch(App[None]):
    """The main screen: the tasks, what is going on now, and the criteria."""

    CSS_PATH = "style.tcss"
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "answer", "Answer"),
        Binding("s", "steer", "Steer"),
        Binding("r", "retry", "Retry"),
        Binding("w", "waive", "Waive"),
        Binding("p", "pause", "Pause"),
        Binding("g", "resume", "Go on"),
        Binding("x", "stop", "Stop"),
        Binding("q,ctrl+c", "quit", "Leave", key_display="q"),
    ]

    def __init__(self, goal: Goal) -> None:
        super().__init__()
        self.goal = goal
        self.settings = status_lines.settings_of(goal)
        self.tasks = Chooser("tasks")
        self.standing = goal.standing()
        self.panels = {name: Static(id=name) for name in ("headline", "now", "criteria")}
        self.rows: list[TaskRow] = []
        self._seen: object = None
        self._texts: dict[str, str] = {}
        self._left: float | None = None
        self._tally = ""
        self._fleet = deque[str](maxlen=2)
        goal.listeners.append(self._hear)

    def _hear(self, event: Event) -> None:
        if isinstance(event, Noted) and event.kind == "fleet":
            self._fleet.append(f"! {brief(event.text, 300)}")

    def compose(self) -> ComposeResult:
        yield self.panels["headline"]
        yield self.tasks
        yield Container(self.panels["now"], self.panels["criteria"], id="below")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.ansi_theme_dark = PALETTE
        for widget in (self.tasks, self.panels["now"], self.panels["criteria"]):
            widget.add_class("panel").border_title = str(widget.id).capitalize()
        self._poll()
        self.set_interval(POLL, self._poll)

    def _poll(self) -> None:
        goal = self.goal
        if not goal.folder.exists():
            self.exit(message=f"{goal.name} was cleared.")
            return
        goal.refresh()
        coordinated = goal.running()
        seen = (goal.number, coordinated, self.size)
        if self._seen != seen:
            self._seen = seen
            self._recount()
        running = self.standing.state == "running"
        totals = f"{self._tally} · {status_lines.spending(goal.state, running, self._left)}"
        self._put("headline", [status.headline(goal, self.standing), f"  {totals}"])
        self._put("now", self._now_lines(coordinated))

    def _now_lines(self, coordinated: bool) -> list[str]:
        """What is under way, what waits for the user, and the next step if the goal is not running."""
        goal = self.goal
        if coordinated:
            lines = status_lines.under_way(goal, self.settings, most=self.size.height // 6)
        else:
            lines = status_lines.resting(goal.state)
        asking = [f"? {row.id} asks: {brief(row.reason or '', 300)}" for row in self.rows if row.state == "blocked"]
        lines = [*lines, *self._fleet, *capped(asking, 2)]
        if self.standing.state != "running":
            lines.append(f"Next: {aimed(goal, unless_merged(goal, self.standing).next)}")
        return lines

    def _recount(self) -> None:
        """Work out again what changes only with the journal or the screen's size."""
        state = self.goal.state
        chosen = self._chosen()
        self.standing = self.goal.standing()
        self._tally = status_lines.tally(state)
        self._left = estimate(state)
        self.rows = task_rows(state)
        if len(self.rows) > self.size.height // 2:
            self.rows = status.urgent_first(self.rows)
        self.tasks.show(list(status.task_lines(self.rows, self.size.width - 4)))
        self.tasks.cursor = next((at for at, row in enumerate(self.rows) if row.id == chosen), 0)
        self._put("criteria", capped(self._criteria_lines(), max(self.size.height // 8, 1)))

    def _criteria_lines(self) -> list[str]:
        """A line for each criterion, the failed ones first."""
        state = self.goal.state
        tree = self.goal.branch_tree()
        pairs = zip(criterion_rows(state, tree), criteria(state, tree), strict=True)
        failed_first = sorted(pairs, key=lambda pair: pair[0].state != "failed")
        return [line.lstrip() for _, line in failed_first]

    def _put(self, panel: str, lines: list[str]) -> None:
        text = "\n".join(lines)
        before = self._texts.get(panel)
        if text != before:
            self._texts[panel] = text
            self.panels[panel].update(painted(text), layout=before is None or text.count("\n") != before.count("\n"))

    def _chosen(self) -> str:
        """The task that the keys apply to, if there is one."""
        if isinstance(self.screen, TaskScreen):
            return self.screen.shown
        return self.rows[self.tasks.cursor].id if self.rows else ""

    def on_chooser_chosen(self) -> None:
        task = self._chosen()
        if task:
            self.push_screen(TaskScreen(self.goal, task))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (isinstance(self.screen, TaskScreen) and action in ("waive", "pause", "resume", "stop"))

    async def _do(self, command: str, *arguments: str) -> None:
        """Runs a goalward command in its own process, since it may become the coordinator and outlive this view."""
        words = [sys.executable, "-P", "-m", "goalward", *command.split(), "-g", self.goal.name, *arguments]
        ran = await asyncio.to_thread(
            subprocess.run, words, stdin=subprocess.DEVNULL, capture_output=True, start_new_session=True
        )
        ending = ran.stdout.rpartition(b"\n\n")[2]  # `run` may print a whole plan first
        if ran.returncode and ran.stderr:
            ending = ran.stderr
        said = printable(ending.decode(errors="replace")).strip()
        if ran.returncode:
            self.notify(said.removeprefix("✗ "), severity="error", markup=False)
        else:
            first_line = said.partition("\n")[0]
            if arguments and not self.goal.running():
                first_line += " Nothing is running: press g to go on."
            self.notify(first_line, markup=False)
        self._poll()

    @work
    async def action_answer(self) -> None:
        state = self.goal.state
        blocked = [task for task, progress in state.tasks.items() if progress.phase == "blocked"]
        if not blocked:
            self.notify("No task has a question.")
            return
        task = self._chosen() if self._chosen() in blocked else blocked[0]
        text = await self.push_screen_wait(Ask(f"Answer {titled(state, task)}", state.tasks[task].question))
        if text:
            await self._do("answer", "--", task, text)

    @work
    async def action_steer(self) -> None:
        task = self._chosen()
        words = "Its builder goes on from its work so far, and that costs no attempt."
        if not task:
            return
        text = await self.push_screen_wait(Ask(f"Steer {titled(self.goal.state, task)}", words))
        if text:
            await self._do("steer", "--", task, text)

    @work
    async def action_retry(self) -> None:
        task = self._chosen()
        if task:
            await self._do("task retry", "--", task)

    @work
    async def action_waive(self) -> None:
        found = {tracked.finding.id: tracked.finding for tracked in self.goal.state.open_findings()}
        if not found:
            self.notify("No finding is in the way.")
            return
        choices = {name: f"{name} {finding.severity}: {located(finding)}" for name, finding in found.items()}
        name = await self.push_screen_wait(Ask("Waive", "Which finding?", choices))
        if name:
            words = f"{choices[name]}\n{found[name].detail}\n\nWhy can it stay? The proof shows your reason."
            reason = await self.push_screen_wait(Ask(f"Waive {name}", words))
            if reason:
                await self._do("waive", name, "--reason", reason)

    @work
    async def action_pause(self) -> None:
        await self._do("pause")

    @work
    async def action_resume(self) -> None:
        await self._do("run --detach")

    @work
    async def action_stop(self) -> None:
        ask = Ask("Stop", "End every agent and check now? Their work is kept.", {"stop": "Stop", "not": "Keep running"})
        if await self.push_screen_wait(ask) == "stop":
            await self._do("stop")
