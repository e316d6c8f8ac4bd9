"""The settings, as `goalward.toml` and the user's `config.toml` give them."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from goalward.plan.model import Criterion

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(title="duration")]  # written like "90s" or "12h"
Price = Annotated[tuple[Annotated[float, Meta(ge=0)], ...], Meta(max_length=2)]  # dollars a million tokens in, and out


class Limits(Struct, frozen=True):
    attempts: Count = 3
    rounds: Count = 20
    time: Seconds | None = None
    cost: Annotated[float, Meta(gt=0)] | None = None
    tokens: Count | None = None
    agent_timeout: Seconds = 3600
    check_timeout: Seconds = 1800


class AgentSettings(Struct, frozen=True):
    command: tuple[str, ...] = ()  # for a built-in agent, this replaces the program and keeps its driver
    protocol: Literal["", "text", "acp"] = ""
    model: str = ""
    effort: str = ""
    jobs: Count | None = None  # calls at once, over all goals on this machine
    price: Price = ()  # where the agent reports no cost


class SandboxSettings(Struct, frozen=True):
    enabled: bool = True
    writable: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()  # exceptions to the credentials that jobs cannot read
    env: tuple[str, ...] = ()  # variables that agents get although they hold credentials; * matches any text


class FleetSettings(Struct, frozen=True):
    temporal: str = ""  # HOST:PORT or HOST:PORT/NAMESPACE of a cluster to use instead of our own server
    tls: bool | None = None  # for that cluster; None: unless it is on loopback
    patience: Seconds = 60  # with a node that is away, before its jobs run elsewhere
    labels: dict[str, tuple[str, ...]] = {}  # a check whose command holds one of these texts needs the label


class Settings(Struct, frozen=True):
    checks: tuple[Criterion, ...] = ()
    setup: str | None = None  # None: detect it for each tree
    copy: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    jobs: Count | None = None
    check_jobs: Count | None = None
    review: Literal["standard", "fast", "off"] = "standard"
    review_every: Annotated[int, Meta(ge=0)] = 5
    lenses: dict[str, str] = {}  # further final reviews: a name, and what to look for or a skill such as "/review"
    self_review: tuple[str, ...] | None = None  # replaces the builder's list
    notify: tuple[str, ...] = ()  # Apprise URLs
    notify_desktop: bool = True
    limits: Limits = Limits()
    roles: dict[str, tuple[str, ...]] = {}  # each entry is NAME, NAME:MODEL or NAME:MODEL:EFFORT
    agents: dict[str, AgentSettings] = {}
    sandbox: SandboxSettings = SandboxSettings()
    fleet: FleetSettings = FleetSettings()


def user_settings_file() -> Path:
    from platformdirs import user_config_path

    return user_config_path("goalward", appauthor=False) / "config.toml"


def load_settings(root: Path) -> Settings:
    """`goalward.toml` over the user's `config.toml`. Tables merge; any other value replaces the one below it."""
    files = [file for file in (user_settings_file(), root / "goalward.toml") if file.exists()]
    if not files:
        return Settings()
    from goalward.store.settings_file import read_settings

    return read_settings(files)
