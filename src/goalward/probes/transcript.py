"""`--transcript`: what an XcodeBuildMCP session built, tested, launched and photographed."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from goalward.errors import UserError
from goalward.probes import xcode
from goalward.probes.core import Probe, read_file
from goalward.probes.programs import last_lines

MAX_MEGABYTES = 100
STAGES = {"build": "build_(run_)?", "test": "test_", "launch": "(build_run_|launch_(app_(logs_)?)?)"}
PLATFORMS = {"ios": "(ios_)?(sim|device)", "macos": "mac"}
IMAGES = {xcode.PNG: "png", b"\xff\xd8\xff": "jpg"}


class Source(Struct, frozen=True):
    data: bytes = b""


class Block(Struct, frozen=True):
    """A piece of content, as MCP and Claude Code both write it."""

    type: str = ""
    text: str = ""
    data: bytes = b""
    source: Source = Source()
    id: str = ""
    name: str = ""
    input: object = None
    tool_use_id: str = ""
    is_error: bool | None = None
    content: "list[Block] | str" = ""


class Body(Struct, frozen=True, rename="camel"):
    name: str = ""
    arguments: object = None
    content: list[Block] | str = ""
    is_error: bool = False


class Entry(Struct, frozen=True):
    """A JSON-RPC message, or a line of a Claude Code transcript."""

    id: int | str | None = None
    method: str = ""
    params: Body = Body()
    result: Body | str | None = None
    error: object = None
    message: Body | str = ""


class Call(Struct):
    tool: str
    arguments: object
    ok: bool = False  # until it is answered
    text: str = "no answer"
    image: bytes = b""


def examine(probe: Probe, path: Path, platform: str, options: xcode.Options) -> None:
    checkout, data = probe.committed(), read_file(path, MAX_MEGABYTES)
    calls = read_calls(data, path)
    named = checkout.commit.encode() in data or checkout.tree.encode() in data
    unnamed = f"the transcript does not name commit {checkout.commit}: start the session with `git rev-parse HEAD`"
    probe.expect(named, f"the transcript names commit {checkout.commit[:12]}", unnamed)
    patterns = {stage: start + PLATFORMS[platform] for stage, start in STAGES.items()} | {"screenshot": "screenshot$"}
    last = {stage: at for at, call in enumerate(calls) for stage in patterns if re.match(patterns[stage], call.tool)}
    # Whatever came before the last build is about other code.
    after = {"build": 0, "test": 0, "launch": last.get("build", 0), "screenshot": last.get("launch", 0)}
    optional = {"test": not options.test, "screenshot": platform == "macos"}
    for stage, earliest in after.items():
        if last.get(stage, -1) >= earliest:
            call = calls[last[stage]]
            probe.save(f"{stage}.log", call.text)
            probe.expect(call.ok, f"{stage}: {call.tool}", f"{stage}: {call.tool} failed: {last_lines(call.text, 5)}")
            if stage == "screenshot":
                keep_image(probe, call.image)
            if stage == "launch" and (wanted := options.bundle_id):
                same = re.search(rf"(?<![\w.-]){re.escape(wanted)}(?![.-]?\w)", f"{call.arguments} {call.text}")
                probe.expect(bool(same), f"it launched {wanted}", f"the launch does not name {wanted}")
        elif not optional.get(stage):
            probe.record(False, f"the transcript has no {stage}{' of the last build' if stage in last else ''}")


def keep_image(probe: Probe, image: bytes) -> None:
    if suffix := next((suffix for start, suffix in IMAGES.items() if image.startswith(start)), None):
        probe.save(f"screenshot.{suffix}", image)
    else:
        probe.record(False, "the screenshot's answer holds no image: have the tool return it as base64")


def read_calls(data: bytes, path: Path) -> list[Call]:
    calls: list[Call] = []
    unanswered: dict[object, Call] = {}
    for entry in entries(data, path):
        for block in blocks(entry):
            if block.type == "tool_use":
                unanswered[block.id] = Call(block.name.rpartition("__")[2], block.input)
                calls.append(unanswered[block.id])
            elif block.type == "tool_result" and (call := unanswered.pop(block.tool_use_id, None)):
                parts = [Block(text=block.content)] if isinstance(block.content, str) else block.content
                call.text = "\n".join(part.text for part in parts if part.text)
                call.image = next((part.data or part.source.data for part in parts if part.type == "image"), b"")
                call.ok = not block.is_error and bool(call.text or call.image) and "❌" not in call.text
    return calls


def blocks(entry: Entry) -> Iterator[Block]:
    if isinstance(entry.message, Body) and isinstance(entry.message.content, list):
        yield from entry.message.content
    elif entry.method == "tools/call":
        yield Block("tool_use", id=str(entry.id), name=entry.params.name, input=entry.params.arguments)
    elif entry.error or isinstance(entry.result, Body):
        body = entry.result if isinstance(entry.result, Body) else Body(content=str(entry.error), is_error=True)
        yield Block("tool_result", tool_use_id=str(entry.id), content=body.content, is_error=body.is_error)


def entries(data: bytes, path: Path) -> list[Entry]:
    try:
        lines = [line for line in data.removeprefix(BOM_UTF8).splitlines() if line.strip()]
        values = json.loads(data) if lines and lines[0].lstrip().startswith(b"[") else list(map(json.loads, lines))
        return msgspec.convert(values, list[Entry])
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        fix = "Give the session's JSON-RPC messages or a Claude Code transcript, as JSON lines or one JSON list."
        raise UserError(f"{path} is not a transcript: {error}", fix) from None
