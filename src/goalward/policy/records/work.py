"""What a builder left, with what the scans found in it."""

import re
from typing import Literal

from msgspec import field

from goalward.policy.records.base import Record
from goalward.policy.records.remarks import Objection

Protection = Literal["test", "fixture", "runner", "script", "expected", "ci"]


class Guarded(Record, frozen=True):
    """A protected file that a change touches."""

    path: str
    kind: Protection
    change: Literal["added", "modified", "deleted"]
    lost: tuple[str, ...] = ()  # protected lines that were removed, and not added to any other protected file
    heads: tuple[str, ...] = ()  # those of them whose indented block is intact, as when a test gets a new name
    gained: tuple[str, ...] = ()  # added lines that may have taken the place of a head, or that declare a fixture
    inserts: bool = field(default=False, name="reaches")  # it has a new line inside an old block
    mixed: bool = False  # its tests share it with other code, which changed as well
    registers: bool = False  # it lost no line, and each of its new lines names a test file that the change adds

    @property
    def is_workflow(self) -> bool:
        """Whether it is a CI file that only the CI service runs, unlike a script."""
        return self.kind == "ci" and self.path.endswith((".yml", ".yaml"))

    @property
    def could_weaken(self) -> bool:
        """Whether it is more than a new test or a new fixture."""
        return self.change != "added" or self.kind not in ("test", "fixture")

    @property
    def loses(self) -> bool:
        """Whether more was taken out of it than imports, which change whenever a test is added."""
        return any(not re.match(r"(?:import|from|use)\b|.*\brequire\(", line) for line in self.lost)


class Hit(Record, frozen=True):
    """Something that a scan found in added lines."""

    kind: Literal["secret", "conflict", "huge", "placeholder", "todo", "suppression"]
    path: str
    line: int
    message: str  # never holds a secret
    silences: bool = False  # a suppression that covers code which was already there
    mark: str = ""  # tells one secret from another, so that a waiver covers only one
    is_own: bool = False  # a secret that is one of the user's, from a variable or a copied file


class Work(Record, frozen=True):
    """What an attempt left."""

    base: str
    commit: str
    tree: str

    paths: tuple[str, ...] = ()
    message: str = ""
    guarded: tuple[Guarded, ...] = ()
    hits: tuple[Hit, ...] = ()
    ignored: tuple[str, ...] = ()  # some files that the tree cannot hold: ignored ones, and edits in submodules
    resolved: tuple[str, ...] = ()  # files in which it had to settle a conflict
    denial: str = ""  # what the sandbox kept it from doing
    notes: tuple[str, ...] = ()  # why the tree is not simply the files that it left
    strays: tuple[str, ...] = ()  # some of the by-products that were left out of the tree
    with_strays: str = ""  # a commit that has them
    closing_words: str = ""  # the end of its builder's reply
    learnt: str = ""  # what its builder wants the others to know of the repository
    unchanged: str = ""  # why the task needs no change, if its builder says so
    objections: tuple[Objection, ...] = ()  # from the finders
    dispute: str = ""  # the builder's answer to any objection to this work
    weakened: tuple[str, ...] = ()  # notes on tests of its own that failed, and that a retry then edited
    uncalled: tuple[str, ...] = ()  # its new public functions that only tests call
    lines: int = 0  # about how many changed lines a reviewer has to read
