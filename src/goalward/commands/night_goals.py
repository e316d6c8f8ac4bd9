"""The goals of one night's command: which of them it holds, what went wrong with which, and how all have ended."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from goalward.commands.coordinator import coordinator_of
from goalward.errors import UserError
from goalward.hints import errors_name_goal
from goalward.policy.wording import EXIT_STATUS, Standing
from goalward.store.goals import Goal
from goalward.views.status_all import Listing

LOCK_PATIENCE = 0.5  # seconds, for all goals together
LEAST_PATIENCE = 0.05  # for each, since readers hold a lock for a moment


class NightGoals:
    """The command coordinates each goal from `hold` until `release`, so a goal that waits for its turn is running."""

    def __init__(self) -> None:
        self.wanted: list[Goal] = []
        self.left_out: list[Goal] = []  # shown at the end, and of no weight for the exit status
        self.errors: dict[str, UserError] = {}  # by the name of a goal, or of an issue that could not become one
        self.first_events: dict[Goal, int] = {}  # for each that was held, where this command's events begin
        self.merges: dict[Goal, Standing] = {}
        self._locks: dict[Goal, ExitStack] = {}
        self._deadline = 0.0

    @property
    def held(self) -> list[Goal]:
        return list(self._locks)

    def hold(self, goal: Goal) -> None:
        self._deadline = self._deadline or time.monotonic() + LOCK_PATIENCE
        lock = ExitStack()
        lock.enter_context(coordinator_of(goal, patience=max(self._deadline - time.monotonic(), LEAST_PATIENCE)))
        self._locks[goal] = lock
        self.first_events[goal] = goal.number

    def release(self, *goals: Goal) -> None:
        for goal in goals:
            if goal in self._locks:
                self._locks.pop(goal).close()

    @contextmanager
    def sparing_the_others(self, goal: Goal) -> Iterator[None]:
        """If the block fails, let go of this goal and keep the error for the end."""
        try:
            with errors_name_goal(goal.name):
                yield
        except Exception as error:  # even a fault of our own
            if not isinstance(error, UserError):
                error = UserError(f"{type(error).__name__}: {error}", f"Go on with: goalward run -g {goal.name}", 1)
            self.errors[goal.name] = error
            self.release(goal)

    def sound(self) -> list[Goal]:
        """Those that were held, and met no error."""
        return [goal for goal in self.first_events if goal.name not in self.errors]

    def listing(self) -> Listing:
        """Where each goal stands, once this command works on none of them."""
        self.release(*self.held)
        standings = {}
        for goal in (*self.wanted, *self.left_out):
            if goal.state.name and goal.name not in self.errors:
                with self.sparing_the_others(goal):
                    goal.refresh()
                    standings[goal] = self.merges.get(goal) or goal.standing()
        return Listing(standings, {name: str(error) for name, error in self.errors.items()})

    def exit_status(self, listing: Listing) -> int:
        """As for one goal, a question outweighs a failure."""
        statuses = [EXIT_STATUS[each.state] for goal, each in listing.standings.items() if goal not in self.left_out]
        if self.errors:
            statuses.append(EXIT_STATUS["stopped"])
        return max(statuses, default=EXIT_STATUS["waiting" if self.left_out else "done"])

    def require_a_start(self) -> None:
        """If errors have kept every goal from running, the first is the whole command's."""
        if self.errors and not self.sound():
            error, *others = self.errors.values()
            more = " No other goal could run either." if others else ""
            raise UserError(error.cause + more, error.fix, error.status)
