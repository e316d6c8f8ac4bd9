"""The full-screen view of a goal. It only reads the journal, so leaving it never touches the run."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import ClassVar

from msgspec import Struct
from rich.color import parse_rgb_hex
from rich.terminal_theme import TerminalTheme
from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.widgets import Footer, Static

from goalward.errors import UserError
from goalward.policy.events import Event, Noted
from goalward.system.goals import Goal
from goalward.text import printable
from goalward.views import figures, status
from goalward.views.narration import located, titled
from goalward.views.steps import aimed
from goalward.views.style import brief, capped
from goalward.views.summary import TaskRow, estimate, task_rows
from goalward.views.verdict import criteria
from goalward.views.watch.task import TaskScreen
from goalward.views.watch.widgets import Ask, Chooser, painted

POLL = 0.5
COLOURS = [parse_rgb_hex(code) for code in "121212 ff7b72 4cc273 e3b341 6ba6ff bc8cff 56c8d8 e4e9f0".split()]  # noqa: SIM905
PALETTE = TerminalTheme(COLOURS[0], COLOURS[-1], [*COLOURS])


class Actions(Struct, frozen=True):
    """What the keys do. Each may block, and raises UserError."""

    answer: Callable[[Goal, str, str], None]
    steer: Callable[[Goal, str, str], None]
    retry: Callable[[Goal, str], None]
    waive: Callable[[Goal, str, str], None]
    pause: Callable[[Goal], None]
    resume: Callable[[Goal], None]
    stop: Callable[[Goal], None]


class Watch(App[None]):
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

    def __init__(self, goal: Goal, actions: Actions) -> None:
        super().__init__()
        self.goal, self.actions, self.settings = goal, actions, figures.settings_of(goal)
        self.tasks, self.standing = Chooser("tasks"), goal.standing()
        self.panels = {name: Static(id=name) for name in ("headline", "now", "criteria")}
        self.rows: list[TaskRow] = []
        self._seen, self._texts = (-1, False), dict[str, str]()
        self._left: float | None = None
        self._tally, self._fleet = "", deque[str](maxlen=2)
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
            return self.exit(message=f"{goal.name} was cleared.")
        goal.refresh()
        if self._seen != (seen := (goal.number, goal.running())):
            self._seen = seen
            self._recount()
        running = self.standing.state == "running"
        totals = f"{self._tally} · {figures.spending(goal.state, running, self._left)}"
        self._put("headline", [status.headline(goal, self.standing), f"  {totals}"])
        now = figures.under_way(goal, self.settings, self.size.height // 6) if seen[1] else figures.resting(goal.state)
        asking = [f"? {row.id} asks: {brief(row.reason or '', 300)}" for row in self.rows if row.state == "blocked"]
        ending = [] if running else [f"Next: {aimed(goal, self.standing.next)}"]
        return self._put("now", [*now, *self._fleet, *capped(asking, 2), *ending])

    def _recount(self) -> None:
        state, chosen = self.goal.state, self._chosen()
        self.standing, self._tally, self._left = self.goal.standing(), figures.tally(state), estimate(state)
        self.rows = task_rows(state)
        if len(self.rows) > self.size.height // 2:
            self.rows = status.urgent_first(self.rows)
        self.tasks.show(list(status.task_lines(self.rows, self.size.width - 4)))
        self.tasks.cursor = next((at for at, row in enumerate(self.rows) if row.id == chosen), 0)
        met = [line[2:] for line in criteria(state, self.goal.branch_tree())]
        self._put("criteria", capped(sorted(met, key=lambda line: line[0] != "✗"), max(self.size.height // 8, 1)))

    def _put(self, panel: str, lines: list[str]) -> None:
        text, before = "\n".join(lines), self._texts.get(panel)
        if text != before:
            self._texts[panel] = text
            self.panels[panel].update(painted(text), layout=before is None or text.count("\n") != before.count("\n"))

    def _chosen(self) -> str:
        if isinstance(self.screen, TaskScreen):
            return self.screen.shown
        return self.rows[self.tasks.cursor].id if self.rows else ""

    def on_chooser_chosen(self) -> None:
        if task := self._chosen():
            self.push_screen(TaskScreen(self.goal, task))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (isinstance(self.screen, TaskScreen) and action in ("waive", "pause", "resume", "stop"))

    async def _do(self, said: str, action: Callable[..., None], *arguments: str) -> None:
        try:
            await asyncio.to_thread(lambda: action(Goal(self.goal.repo, self.goal.name), *arguments))
        except UserError as error:
            self.notify(printable(str(error)), severity="error", markup=False)
        else:
            idle = arguments and not self.goal.running()
            self.notify(said + (" Nothing is running: g goes on." if idle else ""), markup=False)
        self._poll()

    @work
    async def action_answer(self) -> None:
        state = self.goal.state
        blocked = [task for task, progress in state.tasks.items() if progress.phase == "blocked"]
        if not blocked:
            return self.notify("No task has a question.")
        task = self._chosen() if self._chosen() in blocked else blocked[0]
        if text := await self.push_screen_wait(Ask(f"Answer {titled(state, task)}", state.tasks[task].question)):
            await self._do(f"{task} has its answer.", self.actions.answer, task, text)
        return None

    @work
    async def action_steer(self) -> None:
        task, words = self._chosen(), "Its builder goes on from its work so far, and that costs no attempt."
        if task and (text := await self.push_screen_wait(Ask(f"Steer {titled(self.goal.state, task)}", words))):
            await self._do(f"{task}'s builder will be told.", self.actions.steer, task, text)

    @work
    async def action_retry(self) -> None:
        if task := self._chosen():
            await self._do(f"{task} will be tried again.", self.actions.retry, task)

    @work
    async def action_waive(self) -> None:
        found = {tracked.finding.id: tracked.finding for tracked in self.goal.state.open_findings()}
        if not found:
            return self.notify("No finding is in the way.")
        choices = {name: f"{name} {finding.severity}: {located(finding)}" for name, finding in found.items()}
        if name := await self.push_screen_wait(Ask("Waive", "Which finding?", choices)):
            words = f"{choices[name]}\n{found[name].detail}\n\nWhy can it stay? The proof shows your reason."
            if reason := await self.push_screen_wait(Ask(f"Waive {name}", words)):
                await self._do(f"{name} is waived.", self.actions.waive, name, reason)
        return None

    @work
    async def action_pause(self) -> None:
        await self._do("Paused: agents at work will finish, and no more will start.", self.actions.pause)

    @work
    async def action_resume(self) -> None:
        await self._do("The run goes on in the background.", self.actions.resume)

    @work
    async def action_stop(self) -> None:
        ask = Ask("Stop", "End every agent and check now? Their work is kept.", {"stop": "Stop", "not": "Keep running"})
        if await self.push_screen_wait(ask) == "stop":
            await self._do("Stopped. The work so far is kept.", self.actions.stop)
