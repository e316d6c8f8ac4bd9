"""Reading the tool calls out of a session's JSON-RPC messages, or out of a Claude Code transcript."""

import json
from codecs import BOM_UTF8
from pathlib import Path

import msgspec
from msgspec import Struct

from goalward.errors import UserError

FAILURE_MARK = "❌"  # XcodeBuildMCP reports some failures only in its text


class ImageSource(Struct, frozen=True):
    data: bytes = b""


class Block(Struct, frozen=True):
    """A piece of content, as MCP and Claude Code both write it."""

    type: str = ""
    text: str = ""
    data: bytes = b""
    source: ImageSource = ImageSource()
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


class LoggedMessage(Struct, frozen=True):
    """A JSON-RPC message, or a line of a Claude Code transcript."""

    id: int | str | None = None
    method: str = ""
    params: Body = Body()
    result: Body | str | None = None
    error: object = None
    message: Body | str = ""


class ToolCall(Struct):
    """A call of a tool, with its answer."""

    tool: str
    arguments: object
    ok: bool = False  # until it is answered
    text: str = "no answer"
    image: bytes = b""


def read_tool_calls(data: bytes, path: Path) -> list[ToolCall]:
    """The calls, in the order in which they were made."""
    calls = []
    unanswered = {}
    for entry in _parse_entries(data, path):
        for block in _blocks(entry):
            if block.type == "tool_use":
                tool = block.name.rpartition("__")[2]  # Claude Code puts the server's name in front
                unanswered[block.id] = ToolCall(tool, block.input)
                calls.append(unanswered[block.id])
            elif block.type == "tool_result" and block.tool_use_id in unanswered:
                _fill_in_answer(unanswered.pop(block.tool_use_id), block)
    return calls


def _fill_in_answer(call: ToolCall, answer: Block) -> None:
    parts = [Block(text=answer.content)] if isinstance(answer.content, str) else answer.content
    call.text = "\n".join(part.text for part in parts if part.text)
    call.image = _first_image(parts)
    call.ok = not answer.is_error and bool(call.text or call.image) and FAILURE_MARK not in call.text


def _first_image(parts: list[Block]) -> bytes:
    for part in parts:
        if part.type == "image":
            return part.data or part.source.data
    return b""


def _blocks(entry: LoggedMessage) -> list[Block]:
    """The entry's content, in the shape that Claude Code gives it."""
    if isinstance(entry.message, Body) and isinstance(entry.message.content, list):
        return entry.message.content
    call_id = str(entry.id)
    if entry.method == "tools/call":
        return [Block("tool_use", id=call_id, name=entry.params.name, input=entry.params.arguments)]
    if isinstance(entry.result, Body):
        return [Block("tool_result", tool_use_id=call_id, content=entry.result.content, is_error=entry.result.is_error)]
    if entry.error:
        return [Block("tool_result", tool_use_id=call_id, content=str(entry.error), is_error=True)]
    return []


def _parse_entries(data: bytes, path: Path) -> list[LoggedMessage]:
    data = data.removeprefix(BOM_UTF8)
    try:
        if data.lstrip().startswith(b"["):
            values = json.loads(data)
        else:
            values = [json.loads(line) for line in data.splitlines() if line.strip()]
        return msgspec.convert(values, list[LoggedMessage])
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        fix = "Give the session's JSON-RPC messages or a Claude Code transcript, as JSON lines or one JSON list."
        raise UserError(f"{path} is not a transcript: {error}", fix) from None
