"""Giving the goals of a night their turns, in one process. Each turn is a run of the goal's own loop."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress

from goalward.commands.interruptions import Interruptions, ask_to_stop
from goalward.engine.company import Company
from goalward.errors import UserError
from goalward.policy.calls.by_hand import has_jobs
from goalward.policy.run.sharing import has_room_for
from goalward.store.goals import Goal

POLL_SECONDS = 0.2


class Turns:
    """Starts each goal's `turn` as soon as there is room for it, in the order of the goals."""

    def __init__(
        self, company: Company, goals: Sequence[Goal], turn: Callable[[Goal], Coroutine[None, None, None]]
    ) -> None:
        self._company = company
        self._turn = turn
        self._waiting = {goal: goal.number for goal in goals}  # with the number of its events when it began to wait
        self._running: dict[Goal, asyncio.Task[None]] = {}
        self._interruptions = Interruptions()
        company.unfinished = {goal.name: goal for goal in goals}
        company.is_patient = True

    def take_all(self, stays_for_people: Callable[[], bool], now_and_then: Callable[[], None]) -> None:
        """Return when every goal has had its turn. Ctrl-C ends the jobs, keeps their work, and is passed on.

        A goal that waits for a person does so while another is at work, and after that if `stays_for_people()`.
        """
        with suppress(asyncio.CancelledError):
            asyncio.run(self._take_all(stays_for_people, now_and_then))
        self._interruptions.pass_on()

    async def _take_all(self, stays_for_people: Callable[[], bool], now_and_then: Callable[[], None]) -> None:
        self._interruptions.listen(self._stop_all, _cancel_all)
        company = self._company
        while company.unfinished:
            self._start_those_due()
            if company.unfinished.keys() <= company.idle and not stays_for_people():
                company.is_patient = False
                company.wake_all()
            await asyncio.wait(self._running.values(), timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            self._collect()
            now_and_then()

    def _start_those_due(self) -> None:
        for goal, number in list(self._waiting.items()):
            with suppress(UserError):  # its turn will report that
                goal.refresh()
            was_told_something = goal.number != number  # as by `stop`, which then waits for the loop
            under_way = [other.state for other in self._running if other.name not in self._company.idle]
            has_room = has_room_for(goal.state, under_way, self._company.limits.jobs, time.time())
            if was_told_something or has_jobs(goal.state) or has_room:
                del self._waiting[goal]
                self._running[goal] = asyncio.create_task(self._turn(goal))

    def _collect(self) -> None:
        for goal, task in list(self._running.items()):
            if task.done():
                del self._running[goal]
                del self._company.unfinished[goal.name]
                self._company.wake_all()
                task.result()

    def _stop_all(self) -> None:
        for goal in (*self._waiting, *(goal for goal, task in self._running.items() if not task.done())):
            ask_to_stop(goal)


def _cancel_all() -> None:
    for task in asyncio.all_tasks():
        task.cancel()
