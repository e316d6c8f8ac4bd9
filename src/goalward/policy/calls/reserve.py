"""`--reserve`: a share of each subscription that the goal leaves to its user.

An agent that has used more than the rest of any window gets no new call until that window starts again.
"""

from collections.abc import Iterable

from goalward.policy import events as on
from goalward.policy.calls.health import LONGEST_LIMIT
from goalward.policy.calls.state import Health
from goalward.policy.records import Window
from goalward.policy.state import State


def reserved_until(windows: Iterable[Window], reserve: float | None) -> float:
    """When the last window that is used down to the reserve ends, or 0. `reserve` is in percent."""
    if not reserve:
        return 0
    return max((window.ends for window in windows if round(window.used + reserve, 6) >= 100), default=0)


def use_reported(state: State, event: on.UseReported) -> None:
    health = state.calls.health.setdefault(event.agent, Health())
    health.windows = merged(health.windows, event.windows, state.run.updated_at)
    apply_reserve(state)


def merged(known: Iterable[Window], reported: Iterable[Window], now: float) -> tuple[Window, ...]:
    """The windows that are still open. Calls end in any order, so of two reports on one window the higher counts."""
    still_open = [window for window in (*known, *reported) if now < window.ends < now + LONGEST_LIMIT]
    in_order = sorted(still_open, key=lambda window: window.used)
    return tuple({(window.name, round(window.ends / 600)): window for window in in_order}.values())


def apply_reserve(state: State) -> None:
    """Work out anew who has to rest, since the use or the reserve has changed."""
    for health in state.calls.health.values():
        health.reserved_until = reserved_until(health.windows, state.flags.reserve)
