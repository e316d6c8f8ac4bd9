"""`probe macos`: build, test and launch an app, and photograph its window."""

import subprocess
from contextlib import suppress

from msgspec import Struct

from goalward.probes import transcript, xcode
from goalward.probes.core import Failed, Probe
from goalward.probes.programs import last_lines, require, started
from goalward.probes.xcode import Options
from goalward.text import duration

# The windows on screen. A picture of the whole screen would put the user's other windows into the evidence.
LIST_WINDOWS = """
ObjC.import("CoreGraphics");
const found = $.CGWindowListCopyWindowInfo($.kCGWindowListOptionOnScreenOnly, $.kCGNullWindowID);
JSON.stringify(ObjC.deepUnwrap(ObjC.castRefToObject(found)));
"""


class Window(Struct, frozen=True, rename=lambda name: f"kCGWindow{name}"):
    Number: int
    OwnerPID: int
    Layer: int


def examine(probe: Probe, options: Options) -> None:
    if options.transcript:
        transcript.examine(probe, options.transcript, "macos", options)
        return
    xcode.validate(options)
    require("codesign", xcode.INSTALL)
    app = xcode.prepare(probe, options, "platform=macOS")
    xcode.call("codesign", "--verify", "--deep", "--strict", str(app.path))
    probe.record(True, "its signature is valid")
    # Not through `open`, which may bring forward another copy with the same identifier.
    with started([str(app.program)]) as running:
        try:
            with suppress(subprocess.TimeoutExpired):
                status = running.process.wait(options.stay)
                raise Failed(f"It ended with status {status} after its launch.\n{last_lines(running.output())}".strip())
            probe.record(True, f"it stayed up for {duration(options.stay)}")
            if not options.no_window:
                photograph(probe, {member.pid for member in running.members()})
        finally:
            probe.save("app.log", running.output())


def photograph(probe: Probe, pids: set[int]) -> None:
    windows = xcode.ask(list[Window], "osascript", "-l", "JavaScript", "-e", LIST_WINDOWS)
    if not (own := [window for window in windows if window.OwnerPID in pids and window.Layer == 0]):
        raise Failed("It shows no window.", "If it should have none, add --no-window.")
    xcode.screenshot(probe, "screencapture", "-x", "-o", f"-l{own[0].Number}")
