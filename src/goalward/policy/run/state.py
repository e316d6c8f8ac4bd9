"""The part of the state that says whether the goal is under way."""

from msgspec import Struct

from goalward.policy.records import Lack, Share


class RunState(Struct):
    """A run lasts from a command that takes the goal up until the goal is done, stopped or left."""

    number: int = 0
    updated_at: float = 0  # the time of day of the last event
    elapsed: float = 0  # seconds of running time, over all runs
    paused: bool = False
    stopped: str = ""  # why
    stopped_for: Lack | None = None
    earlier_calls: int = 0  # how many agent calls the goal had made before this run
    tries_machine: bool = False
    tried: str = ""  # the stage of the plan for which the machine was last tried
    lacks: tuple[Lack, ...] = ()  # what that showed
    obstacle: str = ""  # what the user has to clear before anything can land
    share: Share | None = None  # in a night
