"""The nodes that the user has added, one file each."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from goalward.errors import UserError
from goalward.jobs.access import fleet_folder
from goalward.system import locks
from goalward.system.disk import store

HERE = "local"  # the coordinator's own machine, for `run --node`


class Facts(Struct, frozen=True):
    """What a node says about itself."""

    system: str = ""  # linux or macos
    cores: int = 0
    memory: int = 0
    jobs: int = 0  # the builders that it can bear
    sandbox: str = ""
    agents: dict[str, bool | None] = {}  # the built-in ones that it has: logged in, or None if there is no telling


class Node(Struct, frozen=True):
    """A machine that `fleet add` has recorded, with the options that it was given."""

    name: str
    destination: str
    root: str  # the one folder of ours on the node
    path: str  # the PATH of its user's login shell
    facts: Facts = Facts()
    labels: tuple[str, ...] = ()
    jobs: int | None = None
    allow_copy: bool = False
    code: str = ""  # fingerprints of what is installed there
    libraries: str = ""

    @property
    def capacity(self) -> int:
        """How many builders it takes at once."""
        return self.jobs or self.facts.jobs

    @property
    def python(self) -> str:
        return f"{self.root}/venv/bin/python"

    def file(self, suffix: str) -> Path:
        return fleet_folder() / f"{self.name}.{suffix}"

    @property
    def removed(self) -> bool:
        return not self.file("json").exists()

    @property
    def draining(self) -> bool:
        """Whether a `fleet remove` is waiting. This is a lock, so an interrupted one leaves the node in service."""
        with self.lock("drain", shared=True, wait=False) as held:
            return not held

    def lock(self, purpose: str, *, shared: bool = False, wait: bool = True) -> AbstractContextManager[bool]:
        return locks.locked(self.file(purpose), shared=shared, wait=wait)

    def save(self) -> None:
        store(self.file("json"), msgspec.json.encode(self))

    def forget(self) -> None:
        self.file("json").unlink(missing_ok=True)


def recorded() -> dict[str, Node]:
    """All nodes, by name."""
    found = {}
    for file in sorted(fleet_folder().glob("*.json")):
        try:
            with suppress(FileNotFoundError):
                found[file.stem] = msgspec.json.decode(file.read_bytes(), type=Node)
        except msgspec.DecodeError as error:
            raise UserError(f"{file} is damaged: {error}.", "Delete it, and add the node again.") from None
    return found


def named(name: str) -> Node:
    known = recorded()
    if name in known:
        return known[name]
    fix = f"The fleet has {', '.join(known)}." if known else f"Add it with: goalward fleet add {name} USER@HOST"
    raise UserError(f"There is no node named {name!r}.", fix)


def chosen(names: Sequence[str]) -> list[Node]:
    """The nodes that `--node` names or, without it, all."""
    if not names:
        return list(recorded().values())
    return [named(name) for name in dict.fromkeys(names) if name != HERE]


def includes_here(names: Sequence[str]) -> bool:
    return not names or HERE in names
