"""The settings and their defaults. `settings_file.py` reads them from `goalward.toml` and the user's `config.toml`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from goalward.plan.model import Criterion

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(title="duration")]  # written like "90s" or "12h"
Price = Annotated[tuple[Annotated[float, Meta(ge=0)], ...], Meta(max_length=2)]  # dollars a million tokens in, and out


class Limits(Struct, frozen=True):
    """The table `[limits]`. None means unlimited."""

    attempts: Count = 3
    rounds: Count = 20
    time: Seconds | None = None
    cost: Annotated[float, Meta(gt=0)] | None = None
    tokens: Count | None = None
    agent_timeout: Seconds = 3600
    check_timeout: Seconds = 1800


class AgentSettings(Struct, frozen=True):
    """One table `[agents.NAME]`."""

    command: tuple[str, ...] = ()  # for a built-in agent, this replaces the program and keeps its driver
    protocol: Literal["", "text", "acp"] = ""
    model: str = ""
    effort: str = ""
    jobs: Count | None = None  # calls at once, over all goals on this machine
    all_tools: bool = False  # offer every tool of the CLI's, and not only those that the role needs
    price: Price = ()  # where the agent reports no cost
    cached_price: Annotated[float, Meta(ge=0)] | None = None  # None: a tenth of the price of input


class SandboxSettings(Struct, frozen=True):
    """The table `[sandbox]`."""

    enabled: bool = True
    writable: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()  # exceptions to the credentials that jobs cannot read
    env: tuple[str, ...] = ()  # variables that agents get although they hold credentials; * matches any text


class FleetSettings(Struct, frozen=True):
    """The table `[fleet]`."""

    temporal: str = ""  # HOST:PORT or HOST:PORT/NAMESPACE of a cluster to use instead of our own server
    tls: bool | None = None  # for that cluster; None: unless it is on loopback
    patience: Seconds = 60  # with a node that is away, before its jobs run elsewhere
    labels: dict[str, tuple[str, ...]] = {}  # a check whose command holds one of these texts needs the label


class Settings(Struct, frozen=True):
    """A whole settings file."""

    checks: tuple[Criterion, ...] = ()
    setup: str | None = None  # None: detect it for each tree
    copy: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    jobs: Count | None = None
    check_jobs: Count | None = None
    review: Literal["thorough", "standard", "fast", "off"] = "standard"
    review_every: Annotated[int, Meta(ge=0)] | None = None
    lenses: dict[str, str] = {}  # further final reviews: a name, and what to look for or a skill such as "/review"
    self_review: tuple[str, ...] | None = None  # replaces the builder's list
    notify: tuple[str, ...] = ()  # Apprise URLs
    notify_desktop: bool = True
    limits: Limits = Limits()
    roles: dict[str, tuple[str, ...]] = {}  # each entry is NAME, NAME:MODEL or NAME:MODEL:EFFORT
    agents: dict[str, AgentSettings] = {}
    sandbox: SandboxSettings = SandboxSettings()
    fleet: FleetSettings = FleetSettings()
