"""Waking the tasks that wait for something to change."""

import asyncio
from collections.abc import Callable


class Bell:
    """Any number of tasks wait, and `ring` wakes them all. A ring that nobody waits for is not remembered."""

    def __init__(self) -> None:
        self._rung: asyncio.Future[None] | None = None

    def ring(self, *_: object) -> None:
        """Wake all who wait. It takes any arguments, so that it can serve as a callback."""
        if self._rung:
            self._rung.set_result(None)
            self._rung = None

    async def wait(self, timeout: float | None = None) -> None:
        if not self._rung:
            self._rung = asyncio.get_running_loop().create_future()
        await asyncio.wait([self._rung], timeout=timeout)

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait until a condition holds. It is tested now and after each ring."""
        while not condition():
            await self.wait()
