import base64
import json
import shutil
import sys
from pathlib import Path

import psutil
import pytest

ARGS = ["--scheme", "Shop", "--test", "--stay", "0.5s"]
IMAGE = {"type": "image", "data": base64.b64encode(b"\xff\xd8\xff picture").decode(), "mimeType": "image/jpeg"}


@pytest.fixture
def mac(probe):
    for name in ("xcodebuild", "xcrun", "codesign", "osascript", "screencapture"):
        tool = probe.root / "bin" / name
        tool.write_text(f"#!{sys.executable} -S\n{Path(__file__).with_name('apple_tools.py').read_text()}")
        tool.chmod(0o755)
    return probe


def test_an_ios_app_is_built_tested_and_photographed_in_a_simulator_of_its_own(mac):
    outcome = mac("ios", *ARGS, "--bundle-id", "com.example.shop")
    assert (outcome.status, outcome.facts["device"], outcome.facts["passed"]) == (0, "iPhone 16", 2)
    assert set(outcome.files) == {"build.log", "test.log", "screenshot.png"}


def test_a_mac_app_is_launched_photographed_and_ended(mac):
    outcome = mac("macos", *ARGS)
    assert outcome.status == 0 and "screenshot.png" in outcome.files
    assert not psutil.pid_exists(int((mac.root / "home/pid").read_text()))


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    ("kind", "fault", "cause"),
    [
        ("ios", "build", "Cart.swift:3:5: error"),
        ("ios", "silent", "build failed"),
        ("ios", "test", "testTotal(): 3 is not 4"),
        ("ios", "no tests", "0 tests passed"),
        ("ios", "identity", "is com.other, not com.example.shop"),
        ("ios", "crash", "ended within"),
        ("ios", "screenshot", "no screenshot"),
        ("macos", "crash", "ended with status 6"),
        ("macos", "unsigned", "not signed"),
        ("macos", "no window", "--no-window"),
    ],
)
def test_each_fault_fails_and_leaves_no_simulator(mac, kind, fault, cause):
    patience = ["--stay", "60s"] if (kind, fault) == ("macos", "crash") else []  # the crash ends the wait
    outcome = mac(kind, *ARGS, *patience, FAULT=fault)
    assert outcome.status == 1 and cause in outcome.text
    assert (mac.root / "home/calls").read_text().endswith("xcrun simctl delete UDID\n") == (kind == "ios")


def test_an_unknown_device_is_answered_with_the_known_ones(mac):
    outcome = mac("ios", *ARGS, "--device", "Nokia")
    assert outcome.status == 2 and "iPhone 16, iPhone 6" in outcome.text


@pytest.mark.skipif(shutil.which("xcrun"), reason="this is a Mac")
@pytest.mark.parametrize("kind", ["ios", "macos"])
def test_without_xcode_nothing_passes(probe, kind):
    outcome = probe(kind, *ARGS)
    assert outcome.status == 2 and "needs a Mac" in outcome.text


def json_rpc(number, tool, content, failed):
    yield {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": {"name": tool, "arguments": {}}}
    yield {"jsonrpc": "2.0", "id": number, "result": {"content": [content], "isError": failed}}


def claude(number, tool, content, failed):
    use = {"type": "tool_use", "id": f"t{number}", "name": f"mcp__XcodeBuildMCP__{tool}", "input": {}}
    if content is IMAGE:
        content = {"type": "image", "source": {"type": "base64", "data": IMAGE["data"]}}
    answer = {"type": "tool_result", "tool_use_id": f"t{number}", "content": [content], "is_error": failed}
    yield {"type": "assistant", "message": {"role": "assistant", "content": [use]}}
    yield {"type": "user", "message": {"role": "user", "content": [answer]}}


@pytest.mark.parametrize(
    ("form", "tools", "cause"),
    [
        (json_rpc, "rev-parse !build_sim build_sim test_sim launch_app_sim screenshot", None),
        (claude, "rev-parse build_run_sim screenshot", None),
        (claude, "build_run_sim screenshot", "does not name commit"),
        (claude, "rev-parse build_run_sim test_sim screenshot !test_sim", "test_sim failed"),
        (json_rpc, "rev-parse build_run_sim screenshot build_sim", "no launch of the last build"),
        (json_rpc, "rev-parse build_run_macos screenshot", "no build"),
    ],
)
def test_a_transcript_must_show_this_commit_built_launched_and_photographed(probe, form, tools, cause):
    commit, lines = probe.commit({"a": "1"}), []
    for number, tool in enumerate(tools.split()):
        text = commit if tool == "rev-parse" else "Launched com.example.shop."
        content = IMAGE if tool == "screenshot" else {"type": "text", "text": text}
        lines += map(json.dumps, form(number, tool.lstrip("!"), content, tool.startswith("!")))
    probe.write({"session.jsonl": "\n".join(lines)})
    outcome = probe("ios", "--transcript", "session.jsonl", "--bundle-id", "com.example.shop")
    if cause:
        assert outcome.status == 1 and cause in outcome.faults[0]
    else:
        assert outcome.status == 0 and outcome.files["screenshot.jpg"].read_bytes().endswith(b"picture")
