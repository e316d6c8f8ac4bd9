"""What Ctrl-C and SIGTERM do to a command that runs loops."""

import asyncio
import signal
from collections.abc import Callable

from goalward.errors import UserError
from goalward.policy import events as on
from goalward.store.goals import Goal

INTERRUPTED = "interrupted; the work so far is kept"


class Interruptions:
    """The first Ctrl-C asks the loops to stop, so that they save the agents' work. The second leaves at once."""

    def __init__(self) -> None:
        self._count = 0

    def listen(self, stop: Callable[[], None], leave: Callable[[], object]) -> None:
        """Call `stop` for the first one that the running event loop gets, and `leave` for each one after that."""

        def handle() -> None:
            self._count += 1
            if self._count == 1:
                stop()
            else:
                leave()

        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, handle)

    def pass_on(self) -> None:
        if self._count:
            raise KeyboardInterrupt


def ask_to_stop(goal: Goal) -> bool:
    """Tell the goal's loop of an interruption. Returns whether that worked."""
    try:
        goal.record(on.Stopped(INTERRUPTED))
    except UserError:  # a journal on a full disk must not keep the user from leaving
        return False
    return True
