"""What an agent said and did, read back from its job's output."""

from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain
from pathlib import Path

from goalward.agents import driver_for
from goalward.agents.driver import Driver
from goalward.agents.signals import Activity as Activity
from goalward.agents.signals import Finished, Signal, Trouble
from goalward.jobs.output import Lines, tail
from goalward.text import printable, shorten

RECENT = 65_536
LONGEST_JOINED = 100_000


def lines_of(path: Path, growing: Callable[[], bool] = lambda: False) -> Iterator[bytes]:
    """A file's lines. While `growing` holds, which may take its time to answer, more are awaited."""
    lines = Lines(str(path))
    last = False
    yield from chain.from_iterable(lines.read(last=False))
    while not last:
        last = not growing()
        yield from chain.from_iterable(lines.read(last))


def read_transcript(
    agent: str, protocol: str, folder: Path, growing: Callable[[], bool] = lambda: False
) -> Iterator[Activity]:
    """Yields an agent's activity in order, then its standard error unless it reported a result."""
    finished = yield from _activities(driver_for(agent, protocol), lines_of(folder / "stdout", growing))
    if not finished:
        yield from (Activity("error", line.decode(errors="replace")) for line in lines_of(folder / "stderr"))


def current_activity(agent: str, protocol: str, folder: Path) -> str:
    """One printable line about what an agent is doing now."""
    driver = driver_for(agent, protocol)
    end = tail(folder / "stdout", RECENT)
    if not end and not driver:
        end = tail(folder / "stderr", RECENT)
    activities = _activities(driver, end.encode().split(b"\n"))
    shown = [activity.text for activity in activities if activity.kind != "result" and activity.text.strip()]
    return shorten(printable(shown[-1])) if shown else ""


def _activities(driver: Driver | None, lines: Iterable[bytes]) -> Generator[Activity, None, bool]:
    """Yields the activities in some output, with streamed pieces joined. Returns whether the CLI finished."""
    if not driver:
        yield from (Activity("text", line.decode(errors="replace")) for line in lines)
        return False
    signals = chain.from_iterable(driver.signals("stdout", line) for line in lines)
    return (yield from _joined(signals))


def _joined(signals: Iterable[Signal]) -> Generator[Activity, None, bool]:
    """Does the work of `_activities` for a CLI that has a driver."""
    pieces = ""
    said = ""
    finished = False
    for signal in signals:
        if isinstance(signal, Activity) and signal.partial and len(pieces) < LONGEST_JOINED:
            pieces += signal.text
            continue
        if pieces and isinstance(signal, Activity | Trouble | Finished):
            said = pieces
            yield Activity("text", pieces)
            pieces = ""
        finished |= isinstance(signal, Finished)
        match signal:
            case Activity(kind, text):
                said = text
                yield Activity(kind, text)
            case Trouble(message) | Finished(error=Trouble(message)):
                yield Activity("error", message)
            case Finished(text) if text and text != said:
                yield Activity("text", text)
    if pieces:
        yield Activity("text", pieces)
    return finished
