"""What the output of every agent CLI is turned into."""

from typing import Any, Literal

from msgspec import Struct

from goalward.policy.records import Usage, Window

Json = dict[str, Any]


class Activity(Struct, frozen=True, tag=True):
    """Something that the agent said or did."""

    kind: Literal["text", "tool", "result", "error"]
    text: str
    partial: bool = False  # a piece of a text that is streamed


class Session(Struct, frozen=True, tag=True):
    id: str


class Spent(Struct, frozen=True, tag=True):
    """Steps add up, a repeated `step` id counting once. A total, of the call or the whole session, replaces them."""

    usage: Usage
    scope: Literal["step", "call", "session"] = "step"
    step: str = ""


class Allowance(Struct, frozen=True, tag=True):
    """How much of the subscription is used, by this call and by all else."""

    window: Window


class Trouble(Struct, frozen=True, tag=True):
    """A request to the model failed. The CLI may yet retry it, and succeed."""

    message: str
    status: int | None = None  # HTTP
    wait: float | None = None  # seconds until the next try
    until: float | None = None
    of_model: bool | None = None  # whether a limit is on one model alone, if the CLI says


class Finished(Struct, frozen=True, tag=True):
    """The CLI's last word."""

    text: str = ""
    error: Trouble | None = None


class Background(Struct, frozen=True, tag=True):
    """How many commands the CLI has running in the background. It goes on when they end, even after a result."""

    commands: int


class Denied(Struct, frozen=True, tag=True):
    """The CLI refused its model a tool that the user has not allowed."""

    tool: str
    remedy: str


Signal = Activity | Session | Spent | Allowance | Trouble | Finished | Background | Denied
ANSWERING = Activity("text", "", partial=True)  # nothing to show yet, but any trouble is over


def tool_use(name: str, arguments: object) -> Activity:
    """A tool call, shown by the argument that says most about it."""
    known = arguments if isinstance(arguments, dict) else {}
    keys = ("command", "file_path", "filePath", "path", "pattern", "query", "url", "description")
    return Activity("tool", f"{name} {next((known[key] for key in keys if known.get(key)), '')}".strip())


def total(counts: Json, *keys: str) -> int:
    return sum(counts.get(key) or 0 for key in keys)
