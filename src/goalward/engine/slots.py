"""Sharing the machine between checks."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec import Struct

from goalward.system import locks

WHOLE_MACHINE = 1.06  # a little over one, since the parts are measured


class Slot(Struct, eq=False):
    """One check's part of the machine."""

    part: float
    alone: bool  # nothing may run beside it
    exclusive: bool  # no other exclusive check may
    granted: asyncio.Future[None]
    had_company: bool = False  # another check has run beside it


class Slots:
    """Hands out slots in order of arrival, except that a check which has to run alone goes first."""

    def __init__(self) -> None:
        self._running: list[Slot] = []
        self._waiting: deque[Slot] = deque()

    @asynccontextmanager
    async def take(self, part: float, alone: bool, exclusive: bool) -> AsyncIterator[Slot]:
        """Wait for this part of the machine, and hold it for the block."""
        slot = Slot(part, alone, exclusive, asyncio.get_running_loop().create_future())
        if alone:
            self._waiting.appendleft(slot)
        else:
            self._waiting.append(slot)
        self._grant()
        try:
            await slot.granted
            yield slot
        finally:
            if slot in self._running:
                self._running.remove(slot)
            else:
                self._waiting.remove(slot)
            self._grant()

    def _grant(self) -> None:
        passed_over = []
        while self._waiting and self._has_room(self._waiting[0]):
            slot = self._waiting.popleft()
            clashes = slot.exclusive and any(other.exclusive for other in self._running)
            if clashes or slot.granted.cancelled():
                passed_over.append(slot)
            else:
                self._start(slot)
        self._waiting.extendleft(reversed(passed_over))

    def _has_room(self, slot: Slot) -> bool:
        if not self._running:
            return True
        if slot.alone or self._running[0].alone:
            return False
        return slot.part + sum(other.part for other in self._running) <= WHOLE_MACHINE

    def _start(self, slot: Slot) -> None:
        for other in self._running:
            other.had_company = True
            slot.had_company = True
        self._running.append(slot)
        slot.granted.set_result(None)


@asynccontextmanager
async def exclusively(path: Path) -> AsyncIterator[None]:
    with path.open("ab") as file:
        while not locks.lock(file.fileno(), wait=False):
            await asyncio.sleep(0.1)
        yield
