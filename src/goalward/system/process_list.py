"""Asking about the machine's processes, any of which may end meanwhile or refuse to answer."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import psutil

# On macOS, psutil lets the last two through for a process that is starting or ending.
UNREADABLE = (psutil.Error, OSError, SystemError, RuntimeError)

Answer = TypeVar("Answer")


def ask_each(
    question: Callable[[psutil.Process], Answer], pids: Iterable[int] | None = None
) -> Iterator[tuple[psutil.Process, Answer]]:
    """Each of these processes, or of all, with its answer. One that has ended or cannot be read is left out."""
    for pid in psutil.pids() if pids is None else pids:
        try:
            process = psutil.Process(pid)
            answer = question(process)
        except UNREADABLE:
            continue
        yield process, answer


def variable(process: psutil.Process, name: str) -> str:
    """The value that a process was started with, or nothing if that cannot be read."""
    try:
        return process.environ().get(name, "")
    except UNREADABLE:
        return ""
