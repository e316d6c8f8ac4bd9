"""Following a CLI's events: what it has said and spent, and when to stop waiting for it."""

import asyncio
import os
import re
import time
from collections import deque
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from goalward.agents.driver import Driver
from goalward.agents.exchange import LONGEST_TEXT, Reply, Request, cut_short
from goalward.agents.failures import classify
from goalward.agents.signals import Activity, Allowance, Background, Denied, Finished, Session, Signal, Spent, Trouble
from goalward.jobs.launcher import JobResult, Jobs, running
from goalward.jobs.output import tail
from goalward.policy.records import Failure, Usage, Window

# How long a CLI may go on retrying: with another agent at hand, and without.
HASTE = 4.0
PATIENCE = 60.0
SETTLE = 0.3  # a decision waits until this long after the last signal, so that none is made halfway through a backlog
ENDED = "ended"  # in the folder of a job that we ended: its failure, or null if it only lingered
CHATTER = r"\s*(at |$)|.{0,50}\b(INFO|DEBUG)\b"  # stack frames, and logs that may quote the agent's own commands


class Heard:
    """The signals of one call so far. Times are those of the output files, so that reading late changes nothing."""

    def __init__(self, driver: Driver, request: Request, folder: Path) -> None:
        self.driver = driver
        self.request = request
        self.folder = folder
        self.session = request.session or tail(folder / "session", 100)
        self.text: deque[str] = deque()
        self.length = 0
        self.spent: dict[tuple[str, str], Usage] = {}
        self.finished: Finished | None = None
        self.troubles: dict[str, list[tuple[float, Trouble]]] = {"stdout": [], "stderr": []}
        self.progressed = 0.0  # when the model last answered
        self.finished_at = 0.0
        self.background = 0  # commands
        self.will_go_on = False  # it gave its result with commands in the background
        self.denied: dict[str, str] = {}
        self.windows: dict[str, Window] = {}

    def add(self, stream: str, signal: Signal) -> None:
        match signal:
            case Session(id):
                self.session = id
            case Spent(usage, scope, step):
                if scope == "step" and not step:
                    step = str(len(self.spent))
                self.spent[scope, step or ""] = usage
            case Allowance(window):
                self.windows[window.name] = window
            case Trouble():
                self.troubles[stream].append((self.written(stream), signal))
                del self.troubles[stream][1:-1]
            case Finished():
                self.finished = signal
                self.finished_at = self.written(stream)
                self.will_go_on = bool(self.background) and not signal.error
            case Background(commands):
                self.background = commands
            case Denied(tool, remedy):
                self.denied[tool] = remedy
            case Activity(kind, text, partial) if kind != "error":
                self.finished = None
                self.progressed = self.written(stream)
                self.troubles["stdout"] = []
                self.say(text if kind == "text" else "", partial)

    def written(self, stream: str) -> float:
        return os.path.getmtime(f"{self.folder}/{stream}")

    def say(self, text: str, partial: bool) -> None:
        """Adds to the agent's latest message, or starts a new one. Only the end of a long one is kept."""
        if not partial:
            self.text = deque()
            self.length = 0
        if text:
            self.text.append(text)
        self.length += len(text)
        while self.text and self.length - len(self.text[0]) > LONGEST_TEXT:
            self.length -= len(self.text.popleft())

    def since_progress(self) -> list[tuple[float, Trouble]]:
        """The troubles since the model last answered. Only their times order standard error against the events."""
        events, logged = self.troubles.values()
        recent = [(said, trouble) for said, trouble in logged if said >= self.progressed]
        if events and not recent:
            recent = logged[-1:]
        return recent + events

    def diagnosis(self, last: list[tuple[float, Trouble]]) -> tuple[Failure, float | None]:
        """The failure, and the CLI's own wait. Each field comes from the latest report that has it."""
        troubles = self.since_progress() + last
        reports = (astuple(trouble) for _, trouble in reversed(troubles))
        merged = Trouble(*map(_first_given, zip(*reports, strict=True)))
        # A short wait is the CLI's back-off, which is no reason to prefer it to another agent again so soon.
        wait = merged.wait
        if self.request.has_fallback and (wait or 0) <= HASTE:
            merged = replace(merged, wait=None)
        return classify(merged, troubles[-1][0]), wait

    def deadline(self) -> tuple[float, Failure | None] | None:
        """When to end the CLI if nothing more is heard, and the failure that this would be."""
        if self.finished and self.will_go_on:
            return None
        if self.finished:
            return self.finished_at + self.driver.linger, None
        times = [said for said, _ in self.since_progress()]
        if not times:
            return None
        failure, wait = self.diagnosis([])
        if failure.kind not in ("limit", "quota", "outage", "login"):
            return None  # it can mend these itself, as by compacting
        end = min(times) + self._time_to_retry(failure)
        if failure.kind == "quota" or max(failure.until or 0, max(times) + (wait or 0)) > end:
            return 0, failure
        # After a known wait it tries again, and then either says so or has a model that is thinking in silence.
        # Silence after an outage means the same. After a refused login it may be a renewal, which a kill would lose.
        if wait or failure.kind in ("outage", "login"):
            return None
        return end, failure

    def _time_to_retry(self, failure: Failure) -> float:
        # A refused token may only need refreshing, which is quick.
        if self.request.has_fallback or failure.kind == "login":
            return HASTE
        return PATIENCE

    def failure(self, result: JobResult) -> Failure | None:
        """Why the call failed, or None if it did not."""
        cut = cut_short(result)
        if cut and (failure := self._why_it_was_cut_short(cut)):
            return failure
        if self.finished and self.finished.error:
            return self.diagnosis([(self.finished_at, self.finished.error)])[0]
        if self.finished and (cut or not result.status):
            return None
        if self.since_progress():
            return self.diagnosis([])[0]
        if self.length and not result.status:
            return None
        return self._failure_in_plain_output(result)

    def _why_it_was_cut_short(self, cut: Failure) -> Failure | None:
        """The failure for which we ended the job, or None if it only lingered. If we did not end it, `cut`."""
        if cut.kind in ("timeout", "wedged") and self.since_progress():
            unanswered, _ = self.diagnosis([])
            if unanswered.kind in ("limit", "outage"):  # its time ran out while it was retrying
                return unanswered
        try:
            failure: Failure | None = msgspec.json.decode(tail(self.folder / ENDED, 10_000), type=Failure | None)
        except msgspec.DecodeError:
            return cut  # whatever it said last: told to stop, some CLIs report a success
        return failure

    def _failure_in_plain_output(self, result: JobResult) -> Failure:
        """Reads the failure of a CLI that reported neither a result nor an error from its last lines."""
        lines = tail(self.folder / "stderr", 4000).splitlines()
        if not self.progressed:  # it may have refused to start in plain words
            lines += [line for line in tail(self.folder / "stdout", 1000).splitlines() if not line.endswith("}")]
        lines = [line for line in lines if not re.match(CHATTER, line)][-8:]
        failure = classify(Trouble(" ".join(lines)), self.written("stderr"))
        if failure.kind == "outage" and self.progressed:  # an earlier line may be about any server, such as a tool's
            failure = classify(Trouble(lines[-1]), self.written("stderr"))
        if failure.kind != "crash":
            return failure
        return Failure("crash", f"exit status {result.status} and no result. {failure.message}".strip())

    def usage(self) -> Usage:
        """What the call has used."""
        return Usage(*(self._used(field) for field in Usage.__struct_fields__))

    def _used(self, field: str) -> Any:
        """One field of the usage, from the widest report that has it."""
        reported = {key: getattr(usage, field) for key, usage in self.spent.items()}
        known = {key: value for key, value in reported.items() if value is not None}
        if not known:
            return None
        if ("call", "") in known:
            return known["call", ""]
        if ("session", "") not in known:
            return round(sum(known.values()), 9)
        whole = known["session", ""]
        before = 0
        if self.request.session:
            before = getattr(self.request.used, field) or 0
        if whole < before:  # it began to count anew
            return whole
        return round(whole - before, 9)


def _first_given(values: tuple[Any, ...]) -> Any:
    return next((value for value in values if value not in (None, "")), values[0])


async def follow(jobs: Jobs, driver: Driver, request: Request, folder: Path, scratch: Path, home: Path | None) -> Reply:
    """Reads a running job's output to its end, and returns the agent's reply. `home` is the CLI's, for this job."""
    heard = Heard(driver, request, folder)
    await _listen(jobs, heard)
    result = await jobs.result(str(folder))
    if driver.usage_file:
        _add_usage_file(heard, scratch / driver.usage_file)
    if driver.session_file and home:
        _add_session_file(heard, home)
    failure = heard.failure(result)
    if failure and failure.kind == "session" and not request.session:
        failure = replace(failure, kind="crash")
    if failure and not heard.progressed:
        failure = replace(failure, idle=True)
    text = (heard.finished and heard.finished.text) or "".join(heard.text)
    session = "" if failure and failure.kind == "session" else heard.session
    windows = tuple(heard.windows.values())
    return Reply(text[-LONGEST_TEXT:], session, heard.usage(), failure, result.seconds, heard.denied, windows)


async def _listen(jobs: Jobs, heard: Heard) -> None:
    """Passes each signal of a job to `heard`, and ends the job when its deadline comes."""
    folder = heard.folder
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle | None = None
    ending: list[asyncio.Task[None]] = []

    def end(failure: Failure | None) -> None:
        if not ending and running(str(folder)):
            (folder / ENDED).write_bytes(msgspec.json.encode(failure))
            ending.append(loop.create_task(jobs.cancel(str(folder))))

    try:
        async for stream, line in jobs.events(str(folder)):
            signals = heard.driver.signals(stream, line)
            if signals:
                for signal in signals:
                    heard.add(stream, signal)
                if timer:
                    timer.cancel()
                due = heard.deadline()
                if due:
                    when, failure = due
                    timer = loop.call_later(max(when - time.time(), SETTLE), end, failure)
    finally:
        if timer:
            timer.cancel()
    await asyncio.gather(*ending)


def _add_session_file(heard: Heard, home: Path) -> None:
    """Adds what a CLI says of its subscription only in its own record of the session."""
    if not re.fullmatch(r"[\w-]+", heard.session):
        return
    for path in home.glob(heard.driver.session_file.format(heard.session)):
        if path.is_file() and not path.is_symlink():
            lines = tail(path, LONGEST_TEXT).encode().splitlines()
            signals = (signal for line in lines for signal in heard.driver.signals("stdout", line))
            for signal in signals:
                if isinstance(signal, Allowance):
                    heard.add("stdout", signal)


def _add_usage_file(heard: Heard, path: Path) -> None:
    """Adds the usage that a CLI wrote to its scratch folder. That does not last, so the job keeps a copy."""
    kept = heard.folder / "usage"
    if not kept.exists() and path.is_file() and not path.is_symlink():
        kept.write_text(tail(path, 100_000), encoding="utf-8")
        path.unlink()
    for signal in heard.driver.signals("stdout", tail(kept, 100_000).encode()):
        if isinstance(signal, Spent):
            heard.add("stdout", signal)
