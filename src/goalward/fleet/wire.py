"""What a coordinator and its worker say to each other through SSH: one line of JSON, then one in answer."""

import json
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from goalward.engine.machine import CallOrder, CallReport, CheckOrder, CheckReport
from goalward.errors import UserError
from goalward.store.settings import Settings

T = TypeVar("T")
CHUNK = 1 << 20
LONGEST_LINE = 1 << 30
PACK = "work.pack"  # in a builder's job folder: the objects of its snapshot


class Origin(Struct, frozen=True):
    """Whose jobs these are, as paths on the coordinator."""

    token: str  # unlike a goal's name, never used again
    goal: str
    checkout: str
    git_dir: str
    home: str


class Message(Struct, frozen=True, tag=True):
    pass


class Greet(Message, frozen=True):
    """Take over from any earlier worker of this goal. The answer is the last commit that the node was sent."""

    origin: Origin
    algorithm: str
    git_files: dict[str, bytes]  # the parts of the user's .git that shape a workspace


class Put(Message, frozen=True):
    path: str
    offset: int
    data: bytes
    mode: int


class Unpack(Message, frozen=True):
    path: str
    commit: str


class Open(Message, frozen=True):
    """Begin to take tickets."""

    base: str
    settings: Settings
    agent_files: dict[str, list[str]]  # the files that each agent's command names
    sandboxed: bool
    namespace: str
    queue: str
    key: bytes
    wanted: list[str]  # the jobs that the coordinator knows to be here


class Opened(Struct, frozen=True):
    agents: list[str]
    strays: list[str]  # jobs that it has given up


class Submit(Message, frozen=True):
    """An order, which waits for its ticket."""

    call: CallOrder | None = None
    check: CheckOrder | None = None

    @property
    def order(self) -> CallOrder | CheckOrder:
        order = self.call or self.check
        assert order
        return order


class Pull(Message, frozen=True):
    job: str
    sizes: dict[str, int]  # of the job's files, as far as the coordinator has them


class Ended(Struct, frozen=True):
    """With neither report, the job is lost."""

    call: CallReport | None = None
    check: CheckReport | None = None
    commit: str = ""  # that a builder started from
    hazard: str = ""  # why the node should take no more jobs


class Progress(Struct, frozen=True):
    chunks: dict[str, bytes] = {}
    more: bool = False
    ended: Ended | None = None


class Release(Message, frozen=True):
    """The coordinator has what it wants of a job."""

    job: str


class Leave(Message, frozen=True):
    """The goal needs its workspaces no more."""


class Answer(Struct, frozen=True):
    value: Any = None
    error: str = ""


Request = Greet | Put | Unpack | Open | Submit | Pull | Release | Leave


def encode(value: object) -> bytes:
    # The standard library's JSON, unlike msgspec's, can hold file names that are not UTF-8.
    return json.dumps(msgspec.to_builtins(value)).encode() + b"\n"


def decode(line: bytes, kind: type[T]) -> T:
    try:
        return msgspec.convert(json.loads(line), kind)
    except (ValueError, msgspec.ValidationError) as error:
        raise UserError(f"its answer makes no sense: {error}", "Add the node again, to reinstall goalward.") from None


def goal_folder(root: str, token: str) -> str:
    return f"{root}/goals/{token}"


def checkout(root: str, token: str) -> str:
    """The node's stand-in for the user's checkout: the goal's base, and any `copy` files."""
    return f"{root}/work/{token}/checkout"
