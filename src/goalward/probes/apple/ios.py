"""`probe ios`: build, test, launch and photograph an app in a simulator of its own."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from goalward.errors import UserError
from goalward.probes.apple import transcript, xcode
from goalward.probes.apple.xcode import Options as Options
from goalward.probes.errors import Failed
from goalward.probes.probe import Probe
from goalward.probes.programs import run
from goalward.text import duration


class Device(Struct, frozen=True, rename="camel"):
    """A simulator, as `simctl list` describes it."""

    name: str
    device_type_identifier: str


class Devices(Struct, frozen=True):
    devices: dict[str, list[Device]]  # by runtime


def examine(probe: Probe, options: Options) -> None:
    """Launch the app in a new simulator, and see that it stays up."""
    if options.transcript:
        transcript.examine(probe, options.transcript, "ios", options)
        return
    xcode.validate(options)
    with _new_simulator(probe, options.device) as udid:
        app = xcode.prepare(probe, options, f"platform=iOS Simulator,id={udid}")
        _simctl("bootstatus", udid, "-b")
        _simctl("install", udid, str(app.path))
        pid = _launch(udid, app.id)
        time.sleep(options.stay)
        xcode.screenshot(probe, "xcrun", "simctl", "io", udid, "screenshot")
        stay = duration(options.stay)
        probe.expect(
            _is_running(udid, app.id, pid), f"it stayed up for {stay}", f"it ended within {stay} of its launch"
        )


def _simctl(*args: str) -> str:
    return xcode.call("xcrun", "simctl", *args).decode(errors="replace")


def _launch(udid: str, bundle_id: str) -> str:
    """Launch the app, and return its process id."""
    launched = re.search(rf"(?m)^{re.escape(bundle_id)}: (\d+)", _simctl("launch", udid, bundle_id))
    if not launched:
        raise Failed(f"The simulator reported no process for {bundle_id}.", "Launch it in Xcode to see why.")
    return launched[1]


def _is_running(udid: str, bundle_id: str, pid: str) -> bool:
    services = _simctl("spawn", udid, "launchctl", "list")
    return bool(re.search(rf"(?m)^{pid}\s+\S+\s+UIKitApplication:{re.escape(bundle_id)}\[", services))


@contextmanager
def _new_simulator(probe: Probe, name: str | None) -> Iterator[str]:
    """A new simulator like one of the user's, so that checks neither clash nor find an earlier install."""
    runtime, device = _choose_device(name)
    probe.facts.update(device=device.name, runtime=runtime.rpartition(".")[2])
    udid = _simctl("create", "goalward probe", device.device_type_identifier, runtime).strip()
    try:
        yield udid
    finally:
        for action in ("shutdown", "delete"):
            run(["xcrun", "simctl", action, udid], timeout=120)


def _choose_device(name: str | None) -> tuple[str, Device]:
    """The named simulator, or else an iPhone, with the newest runtime that has one."""
    devices = _ios_devices()
    for runtime, device in devices:
        if device.name == name or (not name and "iPhone" in device.name):
            return runtime, device
    names = ", ".join(dict.fromkeys(device.name for _, device in devices))
    fix = f"Give --device one of: {names}" if names else "Run `xcodebuild -downloadPlatform iOS`."
    raise UserError(f"There is no {name or 'iPhone'} simulator.", fix)


def _ios_devices() -> list[tuple[str, Device]]:
    """Each of the user's iOS simulators with its runtime, the newest runtime first."""
    listed = xcode.ask(Devices, "xcrun", "simctl", "list", "devices", "available", "--json").devices
    devices = []
    for runtime in sorted(listed, key=_version, reverse=True):
        if ".iOS-" in runtime:
            devices += [(runtime, device) for device in listed[runtime]]
    return devices


def _version(runtime: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", runtime)]
