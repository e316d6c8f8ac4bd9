"""`probe macos`: build, test and launch an app, and photograph its window."""

import subprocess

from msgspec import Struct

from goalward.probes.apple import transcript, xcode
from goalward.probes.apple.xcode import Options as Options
from goalward.probes.errors import Failed
from goalward.probes.probe import Probe
from goalward.probes.programs import Running, require, started
from goalward.text import duration, last_lines

# The windows on screen. A picture of the whole screen would put the user's other windows into the evidence.
LIST_WINDOWS = """
ObjC.import("CoreGraphics");
const found = $.CGWindowListCopyWindowInfo($.kCGWindowListOptionOnScreenOnly, $.kCGNullWindowID);
JSON.stringify(ObjC.deepUnwrap(ObjC.castRefToObject(found)));
"""


class Window(Struct, frozen=True, rename=lambda name: f"kCGWindow{name}"):
    """A window on screen. An app's ordinary windows are in layer 0."""

    Number: int
    OwnerPID: int
    Layer: int


def examine(probe: Probe, options: Options) -> None:
    """Launch the app, see that it stays up, and photograph its window."""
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
            _require_staying_up(probe, running, options.stay)
            if not options.no_window:
                _photograph(probe, {member.pid for member in running.members()})
        finally:
            probe.save("app.log", running.output())


def _require_staying_up(probe: Probe, running: Running, seconds: float) -> None:
    try:
        status = running.process.wait(seconds)
    except subprocess.TimeoutExpired:
        probe.record(True, f"it stayed up for {duration(seconds)}")
        return
    raise Failed(f"It ended with status {status} after its launch.\n{last_lines(running.output())}".strip())


def _photograph(probe: Probe, pids: set[int]) -> None:
    windows = xcode.ask(list[Window], "osascript", "-l", "JavaScript", "-e", LIST_WINDOWS)
    own = [window for window in windows if window.OwnerPID in pids and window.Layer == 0]
    if not own:
        raise Failed("It shows no window.", "If it should have none, add --no-window.")
    xcode.screenshot(probe, "screencapture", "-x", "-o", f"-l{own[0].Number}")
