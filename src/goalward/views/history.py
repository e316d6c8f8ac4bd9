"""The journal as spans of time: every agent call, check and wait, and what became of each task."""

from typing import Literal

import msgspec
from msgspec import Struct

from goalward.plan.model import Check
from goalward.policy import events as on
from goalward.policy.records import Call, Outcome
from goalward.system.journal import Journal


class Span(Struct):
    kind: Literal["call", "check", "question", "rest", "refused", "landed", "told", "fleet"]
    name: str  # a job; for a rest, the agent; for a landing, the commit
    text: str
    at: float  # the time of day
    start: float  # this and `end` are in the goal's running time, which leaves out the gaps between runs
    end: float | None = None
    node: str = ""
    detail: str = ""
    call: Call | None = None
    ended: on.CallEnded | on.CheckEnded | None = None
    check: Check | None = None


class Order(Struct):
    """This and `Runs` are the parts of the engine's records that a view needs, since it may not import them."""

    check: Check
    tasks: tuple[str, ...] = ()


class Runs(Struct):
    runs: list[Outcome] = []


class History:
    def __init__(self, journal: Journal) -> None:
        self.journal, self.number, self.now = journal, 0, 0.0
        self.spans: list[Span] = []
        self.by_task: dict[str, list[Span]] = {}
        self._open: dict[str, Span] = {}  # by job; a question is under "?TASK", and a rest under "‖AGENT"
        self.update()

    def update(self) -> None:
        for number, at, elapsed, event in self.journal.read(self.number):
            self.number, self.now = number, max(self.now, elapsed)
            self._take(event, at)

    def outcome(self, span: Span) -> Outcome | None:
        """Of a check that ran to its end. The journal keeps the last few runs of each check on each tree."""
        ended = span.ended
        if isinstance(ended, on.CheckEnded) and ended.evidence and (stored := self.journal.get(ended.evidence)):
            runs = msgspec.json.decode(stored, type=Runs).runs
            return next((run for run in runs if run.seconds == ended.seconds), None)
        return None

    def _add(self, span: Span, *tasks: str) -> Span:
        self.spans.append(span)
        for task in filter(None, tasks):
            self.by_task.setdefault(task, []).append(span)
        return span

    def _close(self, name: str) -> Span | None:
        if span := self._open.pop(name, None):
            span.end = self.now
        return span

    def _take(self, event: on.Event, at: float) -> None:
        now = self.now
        match event:
            case on.CheckStarted(job, label, order, _, node) if job not in self._open:
                ordered = msgspec.json.decode(order, type=Order)
                span = Span("check", job, label, at, now, node=node, check=ordered.check)
                self._open[job] = self._add(span, *ordered.tasks)
            case on.CheckEnded(job) if checked := self._close(job):
                checked.ended = event
            case on.CallStarted(call):
                self._close(f"‖{call.choice.agent}")
                self._open[call.id] = self._add(Span("call", call.id, "", at, now, call=call), call.task)
            case on.CallPlaced(call=name, node=node) if name in self._open:
                self._open[name].node = node
            case on.CallEnded(name) if (made := self._close(name)) and made.call:
                made.ended, task, agent, failure = event, made.call.task, made.call.choice.agent, event.failure
                if event.question:
                    self._open[f"?{task}"] = self._add(Span("question", "", event.question, at, now), task)
                if failure and failure.kind in ("limit", "quota") and f"‖{agent}" not in self._open:
                    self._open[f"‖{agent}"] = self._add(Span("rest", agent, failure.message, at, now))
            case on.Refused(task, refusal):
                self._add(Span("refused", "", refusal.reason, at, now, now, detail=refusal.detail), task)
            case on.Landed(commits):
                for task, commit in commits.items():
                    self._add(Span("landed", commit, "", at, now, now), task)
            case on.Steered(task, text) | on.Cancelled(task, text):
                self._close(f"?{task}")
                self._add(Span("told", "", text or "try again", at, now, now), task)
            case on.Noted("fleet", text):
                self._add(Span("fleet", "fleet", text, at, now, now))
