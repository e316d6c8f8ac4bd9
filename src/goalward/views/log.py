"""The attempts at one task, as a person would read them: prompts, transcripts, checks and refusals."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec

from goalward.agents.transcript import Activity, lines_of, read_transcript
from goalward.errors import UserError
from goalward.policy import events as on
from goalward.policy.records import Call
from goalward.store.goals import Goal
from goalward.text import duration, printable
from goalward.views.history import GoalHistory, Period
from goalward.views.journal_lines import Pause
from goalward.views.narration import subject
from goalward.views.status_lines import protocol_of, settings_of
from goalward.views.steps import aimed
from goalward.views.style import brief, on_node, quoted, shell, time_of_day, verbatim

RESULT_LINES = 6  # of what a tool gave back; --raw has the rest


class Log:
    """The log of one task, criterion, role or call. With `pause`, it waits for what has yet to be written."""

    def __init__(self, goal: Goal, name: str, pause: Pause | None = None) -> None:
        self.goal = goal
        self.pause = pause
        self.settings = settings_of(goal)
        self.history = GoalHistory(goal.journal)
        self.mask = goal.mask  # for commands: all else was masked before it was stored
        plan = goal.state.current
        calls = (period.name for period in self.history.periods if period.call)
        known = (*(entry.id for entry in plan.tasks + plan.criteria + plan.examples), *goal.state.rules.roles, *calls)
        self.name = next((each for each in known if each.casefold() == name.casefold()), "")
        if not self.name:
            fix = "`goalward status` lists its tasks and criteria, and `goalward log` its calls."
            raise UserError(f"The goal {goal.name} has no task {name!r}.", fix)

    def periods(self) -> Iterator[Period]:
        state = self.goal.state
        seen = 0
        is_task = any(task.id == self.name for task in state.current.tasks)
        while True:
            periods = self.history.by_task.get(self.name, []) if is_task else self.history.periods
            while seen < len(periods):
                period = periods[seen]
                seen = seen + 1
                if is_task or self._is_named(period):
                    yield period
            progress = state.tasks.get(self.name)
            is_call = self.name[:4].isdigit()
            over = progress.phase in ("landed", "cancelled", "failed") if progress else is_call
            before = self.history.number
            if not self.wait(not over) and self.history.number == before:
                return

    def _is_named(self, period: Period) -> bool:
        if period.call:
            return self.name in (period.name, period.call.role)
        plan = self.goal.state.current
        checks = [entry.check for entry in plan.criteria + plan.examples if entry.id == self.name]
        return bool(period.check) and period.check in checks

    def wait(self, worth_it: bool = True) -> bool:
        """Waits a while and brings the history up to date. Returns whether more may come."""
        if not self.pause:
            return False
        more = worth_it and self.pause()
        self.goal.refresh()
        self.history.update()
        return more

    def _growing(self, period: Period) -> Callable[[], bool]:
        return lambda: self.wait(period.end is None)

    def _prompt(self, period: Period) -> str:
        file = self._folder(period) / "prompt.md"
        return file.read_text(encoding="utf-8", errors="replace") if file.exists() else ""

    def _activity(self, period: Period, call: Call) -> Iterator[Activity]:
        agent = call.choice.agent
        return read_transcript(agent, protocol_of(self.settings, agent), self._folder(period), self._growing(period))

    def _folder(self, period: Period) -> Path:
        return self.goal.job_folder(period.name)

    def raw(self) -> Iterator[bytes]:
        """The lines that agents and checks printed, unchanged."""
        for period in self.periods():
            outcome = self.history.outcome(period)
            if period.call or (outcome and outcome.job):
                for stream in ("stdout", "stderr"):
                    yield from lines_of(self._folder(period) / stream, self._growing(period))
            elif outcome:  # its folder was not worth keeping
                yield from outcome.output.encode().splitlines()

    def lines(self) -> Iterator[str]:
        for period in self.periods():
            while period.check and self.wait(period.end is None):
                pass
            yield from self.period_lines(period)

    def period_lines(self, period: Period) -> Iterator[str]:
        at = time_of_day(period.at)
        if period.call:
            yield from self._call(period, period.call)
        elif period.check:
            yield from self._check(period, period.check.command)
        elif period.kind == "landed" and not period.name:
            yield f"{at} ✓ landed with no change"
        elif period.kind == "landed":
            yield f"{at} ✓ landed as {period.name[:7]}"
        elif period.kind == "refused":
            yield f"{at} ✗ refused: {brief(period.text, 2000)}"
            if period.detail:
                yield quoted(period.detail)
        elif period.kind == "question":
            yield f"{at} ? asks:\n{quoted(period.text)}"
        else:
            yield f"{at} · is told:\n{quoted(period.text)}"

    def _call(self, period: Period, call: Call) -> Iterator[str]:
        who = " ".join(filter(None, (call.choice.agent, call.choice.model))) + on_node(period.node)
        yield f"\n{time_of_day(period.at)} ▶ {subject(call)}: {brief(who)} [{call.id}]"
        if call.role == "plan" and self.name == call.task:  # its long prompt would bury why the task failed
            yield f"  Read it: {aimed(self.goal, f'goalward log {call.id}')}"
            return
        prompt = self._prompt(period)
        while not prompt and self.wait(period.end is None):
            prompt = self._prompt(period)
        yield f"Prompt\n{quoted(prompt)}\nTranscript"
        for activity in self._activity(period, call):
            yield from _activity_lines(activity)
        if isinstance(period.ended, on.CallEnded):
            yield _ending(period.ended)

    def _check(self, period: Period, command: str) -> Iterator[str]:
        outcome = self.history.outcome(period)
        if outcome and period.is_blanked:
            result = brief(outcome.reason, 200) or "it still passed"
            yield f"{time_of_day(period.at)} · {period.text}: {result} ({duration(outcome.seconds)})"
        elif outcome:
            result = f"✓ {period.text}: passed" if outcome.passed else f"✗ {period.text}: {brief(outcome.reason, 600)}"
            yield f"{time_of_day(period.at)} {result} ({duration(outcome.seconds)}{on_node(period.node)})"
            yield shell(self.mask.text(command))
            if outcome.output.strip() and not outcome.passed:
                yield quoted(outcome.output)
            for name in outcome.artifacts:
                yield f"  artifact: {verbatim(str(self._folder(period) / 'artifacts' / name))}"
        elif period.end is None:
            yield f"{time_of_day(period.at)} ◆ {period.text}: running{on_node(period.node)}"

    def json(self) -> Iterator[bytes]:
        """The log as one JSON object, in pieces, because a transcript may not fit in memory."""
        encode = msgspec.json.encode
        yield encode({"goal": self.goal.name, "task": self.name})[:-1] + b',"entries":'
        yield from _array(map(self._entry, self.periods()))
        yield b"}"

    def _entry(self, period: Period) -> Iterator[bytes]:
        encode = msgspec.json.encode
        fields = msgspec.structs.asdict(period)
        fields = {key: value for key, value in fields.items() if value not in (None, "")}
        if not period.call:
            if period.check:
                fields["outcome"] = self.history.outcome(period)
            yield self.mask.data(encode(fields))
            return
        yield encode(fields | {"prompt": self._prompt(period)})[:-1] + b',"activity":'
        yield from _array([encode({"kind": a.kind, "text": a.text})] for a in self._activity(period, period.call))
        yield b"}"


def _activity_lines(activity: Activity) -> Iterator[str]:
    if activity.kind == "tool":
        yield "  → " + printable(activity.text).replace("\n", "\n  │ ")
    elif activity.kind != "result":
        yield quoted(activity.text)
    elif activity.text.strip():
        lines = activity.text.strip().split("\n", RESULT_LINES)
        shown = [line[:200] for line in lines[:RESULT_LINES]]
        if len(lines) > RESULT_LINES:
            shown.append("…")
        yield quoted("\n".join(shown), "    ")


def _ending(ended: on.CallEnded) -> str:
    """How a call ended, how long it took and what it cost."""
    how = "ended"
    if ended.failure:
        how = f"✗ {brief(f'{ended.failure.kind}: {ended.failure.message}', 600)},"
    elif ended.unusable:
        how = f"✗ {brief(ended.unusable, 600)},"
    cost = "cost unknown"
    if ended.usage.cost is not None:
        cost = f"${ended.usage.cost:,.2f}"
    return f"  {how} after {duration(ended.seconds)}, {cost}"


def _array(items: Iterable[Iterable[bytes]]) -> Iterator[bytes]:
    yield b"["
    for position, pieces in enumerate(items):
        yield b"," if position else b""
        yield from pieces
    yield b"]"
