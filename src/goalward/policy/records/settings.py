"""The flags, settings and limits that a goal runs under."""

from typing import Literal

from goalward.policy.records.base import Record
from goalward.policy.records.calls import Choice

ReviewMode = Literal["thorough", "standard", "fast", "off"]


class Flags(Record, frozen=True):
    """The flags of `run`, which a later `run` starts from. None leaves it to the settings."""

    agents: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()
    tier: Literal["fast", "default", "max"] = "default"
    jobs: int | None = None
    review: ReviewMode | None = None
    review_every: int | None = None
    attempts: int | None = None
    rounds: int | None = None
    time: float | None = None
    cost: float | None = None
    tokens: int | None = None
    agent_timeout: float | None = None
    check_timeout: float | None = None
    reserve: float | None = None  # percent of each subscription
    yes: bool = False  # covers the first plan only
    merge: bool = False
    push: bool = False
    no_sandbox: bool = False


class Rules(Record, frozen=True):
    """The settings and flags that policy obeys, and the size of the machine."""

    roles: dict[str, tuple[Choice, ...]] = {}
    stronger: dict[str, Choice] = {}  # by agent
    caps: dict[str, int] = {}
    vendors: dict[str, str] = {}  # by agent
    jobs: int = 4
    check_jobs: int | None = None
    cores: int = 2
    memory: int = 8 << 30
    review: ReviewMode = "standard"
    review_every: int = 5
    milestones_asked: bool = False  # the user has set `review_every`
    lenses: tuple[str, ...] = ()
    attempts: int = 3
    rounds: int = 20
    time: float | None = None
    cost: float | None = None
    tokens: int | None = None
    setup: str = ""  # where journals of release 0.1 have `Basis.setup`

    @property
    def reviews_every_change(self) -> bool:
        """Whether a reviewer reads each candidate before it lands."""
        return self.review in ("thorough", "standard")


class Basis(Record, frozen=True):
    """Digests of what evidence rests on besides the tree. An empty one was not recorded."""

    setup: str = ""  # the settings `setup` and `copy`
    copied: str = ""  # what the copied files hold
    protect: str = ""


class Used(Record, frozen=True):
    """An amount of each thing that can be limited."""

    time: float = 0
    cost: float = 0
    tokens: int = 0


class SharedLimits(Record, frozen=True):
    """The limits of a night, for all its goals together."""

    jobs: int
    time: float | None = None
    cost: float | None = None
    tokens: int | None = None


class Share(Record, frozen=True):
    """What the other goals of a night leave for this one."""

    builders: int
    limits: SharedLimits
    besides: Used = Used()  # with the goal's own use, this makes the night's
    exclusive_is_taken: bool = False  # another goal's builder has an exclusive check
    is_in_line: bool = False  # its loop has yet to start
