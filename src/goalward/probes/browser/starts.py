"""Whether a browser starts here. A run asks this before any agent works on a plan with a browser probe."""

from msgspec import Struct

from goalward.probes.browser.chromium import chromium
from goalward.probes.probe import Probe


class Options(Struct, frozen=True):
    """It has none."""


def examine(probe: Probe, _: Options) -> None:
    with chromium(probe.scratch) as browser:
        probe.record(True, f"Chromium {browser.version} starts")
