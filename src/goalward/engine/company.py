"""The goals that one process works on side by side, each in a loop of its own."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from goalward.engine.slots import Slots
from goalward.policy import events as on
from goalward.policy.records import Outcome, SharedLimits, Used
from goalward.policy.run import sharing
from goalward.policy.run.limits import used_by
from goalward.store.goals import Goal
from goalward.system.bell import Bell


class Company:
    """What their loops share. They are all in one thread, so none decides while another does."""

    def __init__(self, goals: Sequence[Goal], limits: SharedLimits, before: Mapping[str, Used], seconds: float) -> None:
        """Each of `goals` counts towards the limits, less what it had used `before`. So do the `seconds` so far."""
        self.limits = limits
        self.slots = Slots()
        self.outcomes: dict[str, Outcome] = {}  # of slow suites at the goals' starts, by the key of each run
        self.is_patient = True  # whether a goal that can only wait for a person does so
        self.unfinished: dict[str, Goal] = {}  # those whose loop is running, or is yet to
        self.idle: set[str] = set()  # those of them that wait for a person
        self._goals = goals
        self._before = before
        self._began = time.monotonic() - seconds
        self._head_starts: dict[str, float] = {}  # how far this clock is ahead of each running goal's
        self._bells: dict[str, Bell] = {}

    def clock(self) -> float:
        """The running time of all goals together."""
        return time.monotonic() - self._began

    @contextmanager
    def running(self, goal: Goal, changed: Bell) -> Iterator[None]:
        """During the block, the goal's clock goes, and the other goals' calls ring its bell."""
        self._head_starts[goal.name] = self.clock() - goal.clock()
        self._bells[goal.name] = changed
        goal.listeners.append(self._hear)
        try:
            yield
        finally:
            goal.listeners.remove(self._hear)
            del self._bells[goal.name]
            del self._head_starts[goal.name]

    @contextmanager
    def idling(self, goal: Goal) -> Iterator[None]:
        """During the block, the goal only waits for a person."""
        self.idle.add(goal.name)
        try:
            yield
        finally:
            self.idle.remove(goal.name)

    def _hear(self, event: on.Event) -> None:
        if isinstance(event, on.CallStarted | on.CallEnded):
            self.wake_all()

    def wake_all(self) -> None:
        for bell in self._bells.values():
            bell.ring()

    def line_up(self, goals: Sequence[Goal]) -> None:
        """Record what is left for each of these goals, whose loops are not running."""
        for goal in goals:
            goal.record_all(partial(self.news_for, goal, time.time()))

    def news_for(self, goal: Goal, now: float) -> Iterator[on.Event]:
        """What a goal has to know of the others before it decides."""
        others = [other.state for other in self.unfinished.values() if other is not goal]
        share = sharing.share_for(others, self.limits, self._besides(goal), is_in_line=goal.name not in self._bells)
        if share != goal.state.run.share:
            yield on.Shared(share)
        yield from sharing.rests_to_learn(goal.state, (other.state for other in self._goals if other is not goal), now)

    def _besides(self, goal: Goal) -> Used:
        """What has to be added to a goal's own use to get that of all together."""
        others = [used_by(other.state) for other in self._goals if other is not goal]
        return Used(
            time=self._head_starts.get(goal.name, self.clock() - goal.state.run.elapsed),
            cost=sum(used.cost for used in others) - sum(used.cost for used in self._before.values()),
            tokens=sum(used.tokens for used in others) - sum(used.tokens for used in self._before.values()),
        )
