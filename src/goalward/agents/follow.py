"""Following a CLI's events: what it has said and spent, and when to stop waiting for it."""

import asyncio
import os
import re
import time
from collections import deque
from pathlib import Path

import msgspec
from msgspec.structs import astuple, replace

from goalward.agents.call import LONGEST_TEXT, Reply, Request, cut_short
from goalward.agents.driver import Driver
from goalward.agents.failures import classify
from goalward.agents.signals import Activity, Finished, Session, Signal, Spent, Trouble
from goalward.policy.records import Failure, Usage
from goalward.system.jobs import JobResult, Jobs, running
from goalward.system.output import tail

# How long a CLI may go on retrying a limit: with another agent at hand, and without.
HASTE, PATIENCE = 4.0, 60.0
SETTLE = 0.3  # a decision waits until this long after the last signal, so that none is made halfway through a backlog
ENDED = "ended"  # in the folder of a job that we ended: its failure, or null if it only lingered
CHATTER = r"\s*(at |$)|.{0,50}\b(INFO|DEBUG)\b"  # stack frames, and logs that may quote the agent's own commands


class Heard:
    """The signals of one call so far. Times are those of the output files, so that reading late changes nothing."""

    def __init__(self, driver: Driver, request: Request, folder: Path) -> None:
        self.driver, self.request, self.folder = driver, request, folder
        self.session = request.session or tail(folder / "session", 100)
        self.text: deque[str] = deque()
        self.length = 0
        self.spent: dict[tuple[str, str], Usage] = {}
        self.finished: Finished | None = None
        self.troubles: dict[str, list[tuple[float, Trouble]]] = {"stdout": [], "stderr": []}
        self.progressed = self.finished_at = 0.0

    def add(self, stream: str, signal: Signal) -> None:
        match signal:
            case Session(id):
                self.session = id
            case Spent(usage, scope, step):
                self.spent[scope, step or (str(len(self.spent)) if scope == "step" else "")] = usage
            case Trouble():
                self.troubles[stream].append((self.written(stream), signal))
                del self.troubles[stream][1:-1]
            case Finished():
                self.finished, self.finished_at = signal, self.written(stream)
            case Activity(kind, text, partial) if kind != "error":
                self.finished, self.progressed, self.troubles["stdout"] = None, self.written(stream), []
                self.say(text if kind == "text" else "", partial)

    def written(self, stream: str) -> float:
        return os.path.getmtime(f"{self.folder}/{stream}")

    def say(self, text: str, partial: bool) -> None:
        if not partial:
            self.text, self.length = deque(), 0
        self.text += [text] if text else []
        self.length += len(text)
        while self.text and self.length - len(self.text[0]) > LONGEST_TEXT:
            self.length -= len(self.text.popleft())

    def since_progress(self) -> list[tuple[float, Trouble]]:
        """The troubles since the model last answered. Only their times order standard error against the events."""
        events, logged = self.troubles.values()
        recent = [(said, trouble) for said, trouble in logged if said >= self.progressed]
        return (recent or (logged[-1:] if events else [])) + events

    def diagnosis(self, last: list[tuple[float, Trouble]]) -> tuple[Failure, float | None]:
        """The failure, and the CLI's own wait. Each field comes from the latest report that has it."""
        troubles = self.since_progress() + last
        reports = (astuple(trouble) for _, trouble in reversed(troubles))
        merged = Trouble(*(next(filter(None, values), values[0]) for values in zip(*reports, strict=True)))
        # A short wait is the CLI's back-off, which is no reason to prefer it to another agent again so soon.
        backoff = self.request.has_fallback and (merged.wait or 0) <= HASTE
        return classify(replace(merged, wait=None) if backoff else merged, troubles[-1][0]), merged.wait

    def deadline(self) -> tuple[float, Failure | None] | None:
        """When to end the CLI if nothing more is heard, and the failure that this would be."""
        if self.finished:
            return self.finished_at + self.driver.linger, None
        if not (times := [said for said, _ in self.since_progress()]):
            return None
        failure, wait = self.diagnosis([])
        if failure.kind not in ("limit", "quota", "login"):
            return None  # it can mend these itself, by compacting or reconnecting
        # A refused token may only need refreshing, which takes no longer than this.
        end = min(times) + (HASTE if self.request.has_fallback or failure.kind == "login" else PATIENCE)
        if failure.kind == "quota" or max(failure.until or 0, max(times) + (wait or 0)) > end:
            return 0, failure
        # After a known wait it tries again, and then either says so or has a model that is thinking in silence.
        return None if wait else (end, failure)

    def failure(self, result: JobResult) -> Failure | None:
        if cut := cut_short(result):
            try:
                if failure := msgspec.json.decode(tail(self.folder / ENDED, 10_000), type=Failure | None):
                    return failure
            except msgspec.DecodeError:
                return cut  # whatever it said last: told to stop, some CLIs report a success
        if self.finished and self.finished.error:
            return self.diagnosis([(self.finished_at, self.finished.error)])[0]
        if self.finished and (cut or not result.status):
            return None
        if self.since_progress():
            return self.diagnosis([])[0]
        if self.length and not result.status:
            return None
        lines = tail(self.folder / "stderr", 4000).splitlines()
        if not self.progressed:  # it may have refused to start in plain words
            lines += [line for line in tail(self.folder / "stdout", 1000).splitlines() if not line.endswith("}")]
        words = " ".join([line for line in lines if not re.match(CHATTER, line)][-8:])
        failure = classify(Trouble(words), self.written("stderr"))
        if failure.kind != "crash":
            return failure
        return Failure("crash", f"exit status {result.status} and no result. {failure.message}".strip())

    def usage(self) -> Usage:
        """Each figure from the widest report that has it."""
        figures = []
        for field in Usage.__struct_fields__:
            known = {key: value for key, usage in self.spent.items() if (value := getattr(usage, field)) is not None}
            before = (getattr(self.request.used, field) or 0) if self.request.session else 0
            if ("call", "") in known:
                figures.append(known["call", ""])
            elif (whole := known.get(("session", ""))) is not None:
                figures.append(round(whole - before, 9) if whole >= before else whole)  # or it began to count anew
            else:
                figures.append(round(sum(known.values()), 9) if known else None)
        return Usage(*figures)


async def follow(jobs: Jobs, driver: Driver, request: Request, folder: Path, scratch: Path) -> Reply:
    heard, loop = Heard(driver, request, folder), asyncio.get_running_loop()
    timer: asyncio.TimerHandle | None = None
    ending: list[asyncio.Task[None]] = []

    def end(failure: Failure | None) -> None:
        if not ending and running(str(folder)):
            (folder / ENDED).write_bytes(msgspec.json.encode(failure))
            ending.append(loop.create_task(jobs.cancel(str(folder))))

    try:
        async for stream, line in jobs.events(str(folder)):
            if signals := driver.signals(stream, line):
                for signal in signals:
                    heard.add(stream, signal)
                if timer:
                    timer.cancel()
                if due := heard.deadline():
                    timer = loop.call_later(max(due[0] - time.time(), SETTLE), end, due[1])
    finally:
        if timer:
            timer.cancel()
    await asyncio.gather(*ending)
    result = await jobs.result(str(folder))
    if driver.usage_file:
        _add_usage_file(heard, scratch / driver.usage_file)
    failure = heard.failure(result)
    if failure and failure.kind == "session" and not request.session:
        failure = replace(failure, kind="crash")
    text = (heard.finished and heard.finished.text) or "".join(heard.text)
    session = "" if failure and failure.kind == "session" else heard.session
    return Reply(text[-LONGEST_TEXT:], session, heard.usage(), failure, result.seconds)


def _add_usage_file(heard: Heard, path: Path) -> None:
    """The CLI can write only to its scratch folder, which does not last, so a copy stays with the job."""
    kept = heard.folder / "usage"
    if not kept.exists() and path.is_file() and not path.is_symlink():
        kept.write_text(tail(path, 100_000), encoding="utf-8")
        path.unlink()
    for signal in heard.driver.signals("stdout", tail(kept, 100_000).encode()):
        if isinstance(signal, Spent):
            heard.add("stdout", signal)
