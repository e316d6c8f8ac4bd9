"""What the agents last reported of their subscriptions' use. All goals share this, so none has to ask by a call."""

import time
from contextlib import suppress
from pathlib import Path

import msgspec
from platformdirs import user_state_path

from goalward import agents
from goalward.policy.calls.reserve import merged
from goalward.policy.records import Window
from goalward.store.settings import AgentSettings
from goalward.system.disk import content, store


def reports_use(name: str, settings: AgentSettings) -> bool:
    driver = agents.driver_for(name, settings.protocol)
    return bool(driver and driver.reports_use)


def share_use(name: str, settings: AgentSettings, windows: tuple[Window, ...]) -> None:
    with suppress(OSError):
        store(_file(name, settings), msgspec.json.encode(windows))


def shared_use(name: str, settings: AgentSettings) -> tuple[Window, ...]:
    try:
        windows = msgspec.json.decode(content(str(_file(name, settings))), type=tuple[Window, ...])
    except msgspec.DecodeError:  # none has been reported
        return ()
    return merged((), windows, time.time())


def _file(name: str, settings: AgentSettings) -> Path:
    return user_state_path("goalward") / "use" / agents.capacity_key(name, settings).encode().hex()
