"""What a coordinator and its worker say to each other through SSH: one line of JSON, then one in answer."""

import json
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from goalward.engine.machine import CallOrder, CallReport, CheckOrder, CheckReport
from goalward.errors import UserError
from goalward.git.workspaces.snapshot import Snapshot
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


class HeldJob(Struct, frozen=True):
    """A job on a node that no coordinator has collected yet."""

    origin: Origin
    job: str
    running: bool


class Message(Struct, frozen=True, tag=True):
    """A request to a worker."""


class Greet(Message, frozen=True):
    """Take over from any earlier worker of this goal. The answer is the last commit that the node was sent."""

    origin: Origin
    algorithm: str
    git_files: dict[str, bytes]  # the parts of the user's .git that shape a workspace


class Put(Message, frozen=True):
    """Write one chunk of a file."""

    path: str
    offset: int
    data: bytes
    mode: int


class Unpack(Message, frozen=True):
    """Add a pack that `Put` has written to the repository."""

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
    source_branch: str = ""  # the user's, which jobs find at `base`


class Opened(Struct, frozen=True):
    """The answer to `Open`."""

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


class Fetch(Message, frozen=True):
    """Ask for what is new in a job's files."""

    job: str
    sizes: dict[str, int]  # of the job's files, as far as the coordinator has them


class Ended(Struct, frozen=True):
    """How a job ended."""

    call: CallReport | None = None
    check: CheckReport | None = None
    commit: str = ""  # that a builder started from
    hazard: str = ""  # why the node should take no more jobs

    @property
    def is_lost(self) -> bool:
        """Whether the node knows nothing of the job."""
        return not self.call and not self.check

    @property
    def snapshot(self) -> Snapshot | None:
        return self.call.snapshot if self.call else None


class JobOutput(Struct, frozen=True):
    """The answer to `Fetch`: bytes to append, by file."""

    chunks: dict[str, bytes] = {}
    more: bool = False  # not all of it had room
    ended: Ended | None = None


class Release(Message, frozen=True):
    """Remove a job's files, since the coordinator has what it wants of them."""

    job: str


class Leave(Message, frozen=True):
    """Remove the goal's workspaces, unless jobs are left."""


class Response(Struct, frozen=True):
    """A request's answer, or why the worker could not carry it out."""

    value: Any = None
    error: str = ""


Request = Greet | Put | Unpack | Open | Submit | Fetch | Release | Leave


def encode(value: object) -> bytes:
    # The standard library's JSON, unlike msgspec's, can hold file names that are not UTF-8.
    return json.dumps(msgspec.to_builtins(value)).encode() + b"\n"


def decode(line: bytes, kind: type[T]) -> T:
    try:
        return msgspec.convert(json.loads(line), kind)
    except (ValueError, msgspec.ValidationError) as error:
        raise UserError(f"its answer cannot be read: {error}", "Add the node again, to reinstall goalward.") from None


def goal_folder(root: str, token: str) -> str:
    return f"{root}/goals/{token}"


def checkout(root: str, token: str) -> str:
    """The node's stand-in for the user's checkout: the goal's base, and any `copy` files."""
    return f"{root}/work/{token}/checkout"
