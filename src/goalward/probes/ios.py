"""`probe ios`: build, test, launch and photograph an app in a simulator of its own."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from goalward.errors import UserError
from goalward.probes import transcript, xcode
from goalward.probes.core import Failed, Probe
from goalward.probes.programs import run
from goalward.probes.xcode import Options
from goalward.text import duration


class Device(Struct, frozen=True, rename="camel"):
    name: str
    device_type_identifier: str


class Devices(Struct, frozen=True):
    devices: dict[str, list[Device]]  # by runtime


def examine(probe: Probe, options: Options) -> None:
    if options.transcript:
        transcript.examine(probe, options.transcript, "ios", options)
        return
    xcode.validate(options)
    with simulator(probe, options.device) as udid:
        app = xcode.prepare(probe, options, f"platform=iOS Simulator,id={udid}")
        simctl("bootstatus", udid, "-b")
        simctl("install", udid, str(app.path))
        if not (launched := re.search(rf"(?m)^{re.escape(app.id)}: (\d+)", simctl("launch", udid, app.id))):
            raise Failed(f"The simulator reported no process for {app.id}.", "Launch it in Xcode to see why.")
        time.sleep(options.stay)
        xcode.screenshot(probe, "xcrun", "simctl", "io", udid, "screenshot")
        services = simctl("spawn", udid, "launchctl", "list")
        up = re.search(rf"(?m)^{launched[1]}\s+\S+\s+UIKitApplication:{re.escape(app.id)}\[", services)
        stay = duration(options.stay)
        probe.expect(bool(up), f"it stayed up for {stay}", f"it ended within {stay} of its launch")


def simctl(*args: str) -> str:
    return xcode.call("xcrun", "simctl", *args).decode(errors="replace")


@contextmanager
def simulator(probe: Probe, name: str | None) -> Iterator[str]:
    """A new simulator like one of the user's, so that checks neither clash nor find an earlier install."""
    listed = xcode.ask(Devices, "xcrun", "simctl", "list", "devices", "available", "--json").devices
    newest = sorted(listed, key=lambda runtime: list(map(int, re.findall(r"\d+", runtime))), reverse=True)
    devices = [(runtime, device) for runtime in newest if ".iOS-" in runtime for device in listed[runtime]]
    fitting = [pair for pair in devices if (pair[1].name == name if name else "iPhone" in pair[1].name)]
    if not fitting:
        names = ", ".join(dict.fromkeys(device.name for _, device in devices))
        fix = f"Give --device one of: {names}" if names else "Run `xcodebuild -downloadPlatform iOS`."
        raise UserError(f"There is no {name or 'iPhone'} simulator.", fix)
    runtime, device = fitting[0]
    probe.facts.update(device=device.name, runtime=runtime.rpartition(".")[2])
    udid = simctl("create", "goalward probe", device.device_type_identifier, runtime).strip()
    try:
        yield udid
    finally:
        for action in ("shutdown", "delete"):
            run(["xcrun", "simctl", action, udid], timeout=120)
