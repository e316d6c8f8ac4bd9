"""`--transcript`: judging what an XcodeBuildMCP session built, tested, launched and photographed."""

import re
from pathlib import Path

from goalward.probes.apple import xcode
from goalward.probes.apple.tool_calls import ToolCall, read_tool_calls
from goalward.probes.files import read_file
from goalward.probes.probe import Probe
from goalward.text import last_lines

MAX_MEGABYTES = 100
# The name of a tool is its stage followed by its platform, as in `build_run_sim`.
STAGES = {"build": "build_(run_)?", "test": "test_", "launch": "(build_run_|launch_(app_(logs_)?)?)"}
PLATFORMS = {"ios": "(ios_)?(sim|device)", "macos": "mac"}
# A launch from before the last build is about other code, and so is a screenshot from before the last launch.
MUST_FOLLOW = {"launch": "build", "screenshot": "launch"}
IMAGE_SIGNATURES = {"png": xcode.PNG, "jpg": b"\xff\xd8\xff"}


def examine(probe: Probe, path: Path, platform: str, options: xcode.Options) -> None:
    """Require the last call of each stage to have succeeded."""
    data = read_file(path, MAX_MEGABYTES)
    calls = read_tool_calls(data, path)
    _check_commit(probe, data)
    last = _last_call_of_each_stage(calls, platform)
    required = {"build": True, "test": options.test, "launch": True, "screenshot": platform == "ios"}
    for stage, is_required in required.items():
        earliest = last.get(MUST_FOLLOW.get(stage, ""), 0)
        if stage in last and last[stage] >= earliest:
            _check_call(probe, stage, calls[last[stage]], options.bundle_id)
        elif is_required and stage in last:
            probe.record(False, f"the transcript has no {stage} of the last build")
        elif is_required:
            probe.record(False, f"the transcript has no {stage}")


def _check_commit(probe: Probe, data: bytes) -> None:
    checkout = probe.committed()
    probe.expect(
        checkout.commit.encode() in data or checkout.tree.encode() in data,
        f"the transcript names commit {checkout.commit[:12]}",
        f"the transcript does not name commit {checkout.commit}: start the session with `git rev-parse HEAD`",
    )


def _last_call_of_each_stage(calls: list[ToolCall], platform: str) -> dict[str, int]:
    """Each stage that the session reached, with the index of its last call."""
    patterns = {stage: start + PLATFORMS[platform] for stage, start in STAGES.items()}
    patterns["screenshot"] = "screenshot$"
    last = {}
    for index, call in enumerate(calls):
        for stage, pattern in patterns.items():
            if re.match(pattern, call.tool):
                last[stage] = index
    return last


def _check_call(probe: Probe, stage: str, call: ToolCall, bundle_id: str | None) -> None:
    probe.save(f"{stage}.log", call.text)
    probe.expect(call.ok, f"{stage}: {call.tool}", f"{stage}: {call.tool} failed: {last_lines(call.text, 5)}")
    if stage == "screenshot":
        _keep_image(probe, call.image)
    if stage == "launch" and bundle_id:
        named = re.search(rf"(?<![\w.-]){re.escape(bundle_id)}(?![.-]?\w)", f"{call.arguments} {call.text}")
        probe.expect(bool(named), f"it launched {bundle_id}", f"the launch does not name {bundle_id}")


def _keep_image(probe: Probe, image: bytes) -> None:
    for suffix, signature in IMAGE_SIGNATURES.items():
        if image.startswith(signature):
            probe.save(f"screenshot.{suffix}", image)
            return
    probe.record(False, "the screenshot's answer holds no image: have the tool return it as base64")
