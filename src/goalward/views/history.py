"""The journal as periods of time: every agent call, check and wait, and what became of each task."""

from typing import Literal

import msgspec
from msgspec import Struct

from goalward.plan.model import Check
from goalward.policy import events as on
from goalward.policy.checks import evidence
from goalward.policy.records import Call, Outcome
from goalward.store.journal import Journal


class Period(Struct):
    """Something that took time, such as a call, or that happened at one instant, such as a landing."""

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
    is_blanked: bool = False  # the check ran with a function blanked, so it ought to fail


class GoalHistory:
    """The periods of one goal, in the order in which they began and by task."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.number = 0  # of the last event that was read
        self.now = 0.0  # the running time of that event
        self.periods: list[Period] = []
        self.by_task: dict[str, list[Period]] = {}
        self._open: dict[str, Period] = {}  # by job; a question is under "?TASK", and a rest under "‖AGENT"
        self.update()

    def update(self) -> None:
        """Reads the events that were added since the last update."""
        for number, at, elapsed, event in self.journal.read(self.number):
            self.number = number
            self.now = max(self.now, elapsed)
            self._take_job_event(event, at)
            self._take_instant_event(event, at)

    def outcome(self, period: Period) -> Outcome | None:
        """The outcome of a check that ran to its end, if the journal still has it among the last few runs."""
        ended = period.ended
        if not isinstance(ended, on.CheckEnded) or not ended.evidence:
            return None
        stored = self.journal.get(ended.evidence)
        if not stored:
            return None
        runs = msgspec.json.decode(stored, type=evidence.History).runs
        return next((run for run in runs if run.seconds == ended.seconds), None)

    def _add(self, period: Period, *tasks: str) -> Period:
        self.periods.append(period)
        for task in filter(None, tasks):
            self.by_task.setdefault(task, []).append(period)
        return period

    def _close(self, name: str) -> Period | None:
        period = self._open.pop(name, None)
        if period:
            period.end = self.now
        return period

    def _take_job_event(self, event: on.Event, at: float) -> None:
        now = self.now
        match event:
            case on.CheckStarted(job, label, order, _, node) if job not in self._open:
                ordered = msgspec.json.decode(order, type=evidence.CheckRun)
                period = Period("check", job, label, at, now, node=node, check=ordered.check)
                period.is_blanked = ordered.blanking is not None
                self._open[job] = self._add(period, *ordered.tasks)
            case on.CheckEnded(job):
                checked = self._close(job)
                if checked:
                    checked.ended = event
            case on.CallStarted(call):
                self._close(f"‖{call.choice.agent}")
                self._open[call.id] = self._add(Period("call", call.id, "", at, now, call=call), *call.tasks)
            case on.CallPlaced(call=name, node=node) if name in self._open:
                self._open[name].node = node
            case on.CallEnded():
                self._end_call(event, at)

    def _end_call(self, event: on.CallEnded, at: float) -> None:
        """Closes a call's period, and opens one for the question or the rest that follows it."""
        made = self._close(event.call)
        if not made or not made.call:
            return
        made.ended = event
        task = made.call.task
        agent = made.call.choice.agent
        failure = event.failure
        if event.question:
            self._open[f"?{task}"] = self._add(Period("question", "", event.question, at, self.now), task)
        if failure and failure.kind in ("limit", "quota") and f"‖{agent}" not in self._open:
            self._open[f"‖{agent}"] = self._add(Period("rest", agent, failure.message, at, self.now))

    def _take_instant_event(self, event: on.Event, at: float) -> None:
        now = self.now
        match event:
            case on.Refused(task, refusal):
                self._add(Period("refused", "", refusal.reason, at, now, now, detail=refusal.detail), task)
            case on.Landed(commits, unchanged=unchanged):
                for task, commit in commits.items():
                    name = "" if task in unchanged else commit
                    self._add(Period("landed", name, "", at, now, now), task)
            case on.Steered(task, text) | on.Cancelled(task, text):
                self._close(f"?{task}")
                self._add(Period("told", "", text or "try again", at, now, now), task)
            case on.Noted("fleet", text):
                self._add(Period("fleet", "fleet", text, at, now, now))
