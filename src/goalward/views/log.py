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
from goalward.views.history import History, Period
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
        self.history = History(goal.journal)
        self.mask = goal.mask  # for commands: all else was masked before it was stored
        plan = goal.state.current
        calls = (span.name for span in self.history.spans if span.call)
        known = (*(entry.id for entry in plan.tasks + plan.criteria + plan.examples), *goal.state.rules.roles, *calls)
        self.name = next((each for each in known if each.casefold() == name.casefold()), "")
        if not self.name:
            fix = "`goalward status` lists its tasks and criteria, and `goalward log` its calls."
            raise UserError(f"The goal {goal.name} has no task {name!r}.", fix)

    def spans(self) -> Iterator[Period]:
        state = self.goal.state
        seen = 0
        is_task = any(task.id == self.name for task in state.current.tasks)
        while True:
            spans = self.history.by_task.get(self.name, []) if is_task else self.history.spans
            while seen < len(spans):
                span = spans[seen]
                seen = seen + 1
                if is_task or self._is_named(span):
                    yield span
            progress = state.tasks.get(self.name)
            is_call = self.name[:4].isdigit()
            over = progress.phase in ("landed", "cancelled", "failed") if progress else is_call
            before = self.history.number
            if not self.wait(not over) and self.history.number == before:
                return

    def _is_named(self, span: Period) -> bool:
        if span.call:
            return self.name in (span.name, span.call.role)
        plan = self.goal.state.current
        checks = [entry.check for entry in plan.criteria + plan.examples if entry.id == self.name]
        return bool(span.check) and span.check in checks

    def wait(self, worth_it: bool = True) -> bool:
        """Waits a while and brings the history up to date. Returns whether more may come."""
        if not self.pause:
            return False
        more = worth_it and self.pause()
        self.goal.refresh()
        self.history.update()
        return more

    def _growing(self, span: Period) -> Callable[[], bool]:
        return lambda: self.wait(span.end is None)

    def _prompt(self, span: Period) -> str:
        file = self._folder(span) / "prompt.md"
        return file.read_text(encoding="utf-8", errors="replace") if file.exists() else ""

    def _activity(self, span: Period, call: Call) -> Iterator[Activity]:
        agent = call.choice.agent
        return read_transcript(agent, protocol_of(self.settings, agent), self._folder(span), self._growing(span))

    def _folder(self, span: Period) -> Path:
        return self.goal.job_folder(span.name)

    def raw(self) -> Iterator[bytes]:
        """The lines that agents and checks printed, unchanged."""
        for span in self.spans():
            outcome = self.history.outcome(span)
            if span.call or (outcome and outcome.job):
                for stream in ("stdout", "stderr"):
                    yield from lines_of(self._folder(span) / stream, self._growing(span))
            elif outcome:  # its folder was not worth keeping
                yield from outcome.output.encode().splitlines()

    def lines(self) -> Iterator[str]:
        for span in self.spans():
            while span.check and self.wait(span.end is None):
                pass
            yield from self.span_lines(span)

    def span_lines(self, span: Period) -> Iterator[str]:
        at = time_of_day(span.at)
        if span.call:
            yield from self._call(span, span.call)
        elif span.check:
            yield from self._check(span, span.check.command)
        elif span.kind == "landed":
            yield f"{at} ✓ landed as {span.name[:7]}"
        elif span.kind == "refused":
            yield f"{at} ✗ refused: {brief(span.text, 2000)}"
            if span.detail:
                yield quoted(span.detail)
        elif span.kind == "question":
            yield f"{at} ? asks:\n{quoted(span.text)}"
        else:
            yield f"{at} · is told:\n{quoted(span.text)}"

    def _call(self, span: Period, call: Call) -> Iterator[str]:
        who = " ".join(filter(None, (call.choice.agent, call.choice.model))) + on_node(span.node)
        yield f"\n{time_of_day(span.at)} ▶ {subject(call)}: {brief(who)} [{call.id}]"
        if call.role == "plan" and self.name == call.task:  # its long prompt would bury why the task failed
            yield f"  Read it: {aimed(self.goal, f'goalward log {call.id}')}"
            return
        prompt = self._prompt(span)
        while not prompt and self.wait(span.end is None):
            prompt = self._prompt(span)
        yield f"Prompt\n{quoted(prompt)}\nTranscript"
        for activity in self._activity(span, call):
            yield from _activity_lines(activity)
        if isinstance(span.ended, on.CallEnded):
            yield _ending(span.ended)

    def _check(self, span: Period, command: str) -> Iterator[str]:
        outcome = self.history.outcome(span)
        if outcome:
            result = f"✓ {span.text}: passed" if outcome.passed else f"✗ {span.text}: {brief(outcome.reason, 600)}"
            yield f"{time_of_day(span.at)} {result} ({duration(outcome.seconds)}{on_node(span.node)})"
            yield shell(self.mask.text(command))
            if outcome.output.strip() and not outcome.passed:
                yield quoted(outcome.output)
            for name in outcome.artifacts:
                yield f"  artifact: {verbatim(str(self._folder(span) / 'artifacts' / name))}"
        elif span.end is None:
            yield f"{time_of_day(span.at)} ◆ {span.text}: running{on_node(span.node)}"

    def json(self) -> Iterator[bytes]:
        """The log as one JSON object, in pieces, because a transcript may not fit in memory."""
        encode = msgspec.json.encode
        yield encode({"goal": self.goal.name, "task": self.name})[:-1] + b',"entries":'
        yield from _array(map(self._entry, self.spans()))
        yield b"}"

    def _entry(self, span: Period) -> Iterator[bytes]:
        encode = msgspec.json.encode
        fields = msgspec.structs.asdict(span)
        fields = {key: value for key, value in fields.items() if value not in (None, "")}
        if not span.call:
            if span.check:
                fields["outcome"] = self.history.outcome(span)
            yield self.mask.data(encode(fields))
            return
        yield encode(fields | {"prompt": self._prompt(span)})[:-1] + b',"activity":'
        yield from _array([encode({"kind": a.kind, "text": a.text})] for a in self._activity(span, span.call))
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
