"""`Goal` and `@goal`: run a function until its result meets the criteria, or time or attempts run out."""

import functools
import math
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, overload

from goalward.library.calling import is_async, with_report
from goalward.library.criteria import Criteria, parse_criteria
from goalward.library.results import GoalNotMet, Report, Result, Status, T
from goalward.library.run import AttemptLoop, Terms, run_without_event_loop

__all__ = ["Goal", "GoalNotMet", "Report", "Result", "Status", "goal"]


class Goal:
    """Criteria for a function's result, and limits on trying. `wait` is the pause between attempts, in seconds.

    >>> Goal("Roll a six", criteria={"roll": 6}, max_attempts=20, wait=0).run(lambda: {"roll": 6})
    {'roll': 6}
    """

    def __init__(
        self,
        title: str | None = None,
        criteria: Criteria | None = None,
        *,
        goal: str | None = None,
        max_attempts: int | None = None,
        max_hours: float | None = 24,
        wait: float = 1,
        verbose: bool = False,
    ) -> None:
        if title is not None and goal is not None:
            raise TypeError("`goal` is another name for `title`: give only one")
        title = goal if title is None else title
        if title is None:
            raise TypeError('a goal needs a title, as in Goal("Roll a six", criteria={"roll": 6})')
        _check_limits(max_attempts, max_hours, wait)
        max_seconds = None if max_hours is None else max_hours * 3600
        self.title = title
        self._terms = Terms(
            title, parse_criteria({} if criteria is None else criteria), max_attempts, max_seconds, wait, verbose
        )
        self._lock = threading.RLock()  # `stop` may be called by a signal handler
        self._runs: list[AttemptLoop] = []  # the latest, and the earlier ones that were still going when it began
        self._stop_first_run = False

    @property
    def status(self) -> Status:
        """Where the latest run stands. Any thread may read it."""
        if not self._runs:
            return Status(max_seconds=self._terms.max_seconds)
        return self._runs[-1].status

    def stop(self) -> None:
        """End the runs in progress. Before the first run it ends that one, whose thread may be yet to start."""
        with self._lock:
            self._stop_first_run = not self._runs
            for run in self._runs:
                run.stop()

    @overload
    def run(self, work: Callable[..., Awaitable[T]], /, *args: Any, **kwargs: Any) -> Coroutine[Any, Any, T]: ...
    @overload
    def run(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> T: ...
    def run(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """The value that met the criteria, or GoalNotMet. With an async function, await it."""
        running = self._value(work, args, kwargs)
        if is_async(work):
            return running
        return run_without_event_loop(running)

    @overload
    def run_with_result(
        self, work: Callable[..., Awaitable[T]], /, *args: Any, **kwargs: Any
    ) -> Coroutine[Any, Any, Result[T]]: ...
    @overload
    def run_with_result(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Result[T]: ...
    def run_with_result(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """How the run ended, met or not. With an async function, await it."""
        running = self._result(work, args, kwargs)
        if is_async(work):
            return running
        return run_without_event_loop(running)

    async def _value(self, work: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = await self._result(work, args, kwargs)
        if result.success:
            return result.value
        cause = result.report.error if result.report else None
        raise GoalNotMet(self.title, result) from cause

    async def _result(self, work: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Result[Any]:
        run = AttemptLoop(self._terms, with_report(work, args, kwargs), is_async(work))
        with self._lock:
            if self._stop_first_run and not self._runs:
                run.stop()
            still_going = [other for other in self._runs if other.status.state == "running"]
            self._runs = [*still_going, run]
        return await run.result()


def _check_limits(max_attempts: int | None, max_hours: float | None, wait: float) -> None:
    if max_attempts is not None and not (isinstance(max_attempts, int) and max_attempts >= 1):
        raise ValueError(f"max_attempts must be a whole number from 1, not {max_attempts!r}")
    if max_hours is not None and not max_hours > 0:
        raise ValueError(f"max_hours must be above 0, not {max_hours!r}")
    if not 0 <= wait < math.inf:
        raise ValueError(f"wait must be 0 or more seconds, not {wait!r}")


def goal(
    title: str | None = None, criteria: Criteria | None = None, **options: Any
) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Make each call of a function a run of a `Goal`, which is the function's attribute `goal`."""

    def decorate(work: Callable[..., T]) -> Callable[..., T]:
        job = Goal(title, criteria, **options)

        def call(*args: Any, **kwargs: Any) -> Any:
            return job.run(work, *args, **kwargs)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await call(*args, **kwargs)

        wrapper: Callable[..., Any] = functools.wraps(work)(call_async if is_async(work) else call)
        vars(wrapper)["goal"] = job
        return wrapper

    return decorate
