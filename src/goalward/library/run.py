"""One run of a `Goal`: attempts, checks and pauses.

The loop is written once, as a coroutine. With a plain function it never suspends, so it needs no event loop, and
asyncio is imported only for an async function, to keep the library's import quick.
"""

import inspect
import math
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple, cast

from goalward.library.criteria import WHOLE_RESULT, Misuse, ParsedRule, objection_in
from goalward.library.results import Report, Result, State, Status, T
from goalward.plan.conditions import MISSING, Condition, look_up
from goalward.text import printable

KEPT_ERRORS = 100  # a traceback holds its frames, and a goal may run for days


class Terms(NamedTuple):
    """What a goal asks for, and its limits."""

    title: str
    rules: dict[str, ParsedRule]
    max_attempts: int | None
    max_seconds: float | None
    wait: float
    verbose: bool


class AttemptLoop:
    """Calls a function until its result meets the rules, a limit is reached, or `stop` is called."""

    def __init__(self, terms: Terms, call: Callable[[Report | None], Any], is_async: bool) -> None:
        self._terms = terms
        self._call = call
        self._is_async = is_async
        self._started = time.monotonic()
        self._deadline = self._started + (terms.max_seconds or math.inf)
        self._status = Status("running", max_seconds=terms.max_seconds)
        self._errors: list[Exception] = []
        self._stopped = threading.Event()
        self._cancel: Callable[[], object] | None = None
        self._cancel_lock = threading.RLock()  # `stop` may be called by a signal handler

    @property
    def status(self) -> Status:
        status = self._status
        if status.state == "running":
            return status._replace(elapsed=time.monotonic() - self._started)
        return status

    def stop(self) -> None:
        """End the run, from any thread."""
        self._stopped.set()
        with self._cancel_lock:
            if self._cancel:
                self._cancel()

    async def result(self) -> Result[Any]:
        """Run to the end."""
        state: State = "stopped"
        try:
            if self._is_async:
                state = await self._loop_as_task()
            else:
                state = await self._loop()
        finally:
            self._status = self.status._replace(state=state)
        return Result(
            success=state == "met",
            status=state,
            attempts=self._status.attempts,
            value=self._status.last_value,
            report=self._status.last_check,
            errors=self._errors,
            elapsed=self._status.elapsed,
        )

    async def _loop_as_task(self) -> State:
        """Run the loop as a task of its own, so that a stop or the time limit can cancel an attempt."""
        import asyncio  # slow to import, and plain functions do without

        task = asyncio.ensure_future(self._loop())
        self._cancel = lambda: task.get_loop().call_soon_threadsafe(task.cancel)
        try:
            ended, _ = await asyncio.wait([task], timeout=self._terms.max_seconds)
        finally:
            with self._cancel_lock:
                self._cancel = None
            task.cancel()
            await asyncio.wait([task])
        if task.cancelled() and (self._stopped.is_set() or not ended):
            return self._interruption() or "out of time"
        return task.result()  # this passes on a cancellation that came from within the function

    async def _loop(self) -> State:
        while True:
            interruption = self._interruption()
            if interruption:
                return interruption
            report = await self._attempt()
            self._status = self._status._replace(last_check=report)
            if self._terms.verbose:
                print(printable(f"{self._terms.title}: attempt {report.attempt}: {report}"), file=sys.stderr)
            if report.met:
                return "met"
            if report.attempt == self._terms.max_attempts:
                return "out of attempts"
            await self._pause()

    def _interruption(self) -> State | None:
        if self._stopped.is_set():
            return "stopped"
        if time.monotonic() >= self._deadline:
            return "out of time"
        return None

    async def _pause(self) -> None:
        seconds = min(self._terms.wait, self._deadline - time.monotonic())
        if self._is_async:
            import asyncio  # slow to import, and plain functions do without

            await asyncio.sleep(seconds)
        else:
            self._stopped.wait(seconds)

    async def _attempt(self) -> Report:
        number = self._status.attempts + 1
        self._status = self._status._replace(attempts=number)
        try:
            value = await self._awaited(self._call(self._status.last_check))
            self._status = self._status._replace(last_value=value)
            return Report(number, await self._unmet(value))
        except Misuse:
            raise
        except Exception as error:
            self._errors.append(error)
            del self._errors[:-KEPT_ERRORS]
            return Report(number, {}, error)

    async def _unmet(self, result: object) -> dict[str, str]:
        """A reason for each rule that the result does not meet."""
        unmet = {}
        for name, rule in self._terms.rules.items():
            if name == WHOLE_RESULT:
                objection = await self._objection(rule, result, "the result")
            else:
                objection = await self._objection(rule, look_up(result, name), name)
            if objection:
                unmet[name or "result"] = objection
        return unmet

    async def _objection(self, rule: ParsedRule, value: object, name: str) -> str:
        if isinstance(rule, Condition):
            return rule.objection(value, name)
        if value is MISSING:
            return f"{name} is missing"
        answer = await self._awaited(rule(value))
        return objection_in(answer, name, value)

    async def _awaited(self, value: Any) -> Any:
        """The value, or what it gives if it is awaitable."""
        if not inspect.isawaitable(value):
            return value
        if self._is_async:
            return await value
        if inspect.iscoroutine(value):
            value.close()
        raise Misuse("only an `async def` function can await: pass one, as in `await job.run(fetch, url)`")


def run_without_event_loop(coroutine: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    raise AssertionError("a plain function's run never suspends")
