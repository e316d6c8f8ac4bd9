"""Waking the tasks that wait for something to change."""

import asyncio
from collections.abc import Callable


class Bell:
    def __init__(self) -> None:
        self._rung: asyncio.Future[None] | None = None

    def ring(self, *_: object) -> None:
        if self._rung:
            self._rung.set_result(None)
            self._rung = None

    async def wait(self, timeout: float | None = None) -> None:
        self._rung = self._rung or asyncio.get_running_loop().create_future()
        await asyncio.wait([self._rung], timeout=timeout)

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self.wait()
