"""What reviewers, the gate and builders say of a candidate."""

from typing import Literal
from zlib import crc32

from goalward.policy.records.base import Record
from goalward.policy.records.checks import Lack

Severity = Literal["critical", "high", "medium", "low"]


class Finding(Record, frozen=True):
    """What a reviewer, or the audit, holds against the work."""

    severity: Severity
    title: str
    file: str = ""
    line: int | None = None
    detail: str = ""
    id: str = ""
    task: str = ""  # whose work it is about, if its reviewer says so

    @property
    def blocks(self) -> bool:
        return self.severity != "low"


class Objection(Record, frozen=True):
    """A reason of goalward's own to send a candidate back. The builder mends what it names, or disputes it."""

    rule: str  # a short name, such as "syntax"
    path: str  # empty if it is about the change as a whole
    title: str  # what is wrong. It names its subject and no line, since the id follows from it.
    remedy: str  # what would satisfy it, in whole sentences
    line: int = 0
    # The least that lifts it. Any dispute goes to a reviewer, so "dispute" and "ruling" differ only with review off:
    # then the first stands, and the second waits for the user's waiver. "waiver" cannot be disputed at all.
    lifted_by: Literal["dispute", "ruling", "waiver"] = "dispute"

    @property
    def id(self) -> str:
        """The same from one attempt to the next, even if its line moves."""
        content = repr((self.rule, self.path, self.title))
        return f"O-{crc32(content.encode()):08x}"

    @property
    def is_disputable(self) -> bool:
        return self.lifted_by != "waiver"

    @property
    def summary(self) -> str:
        """Its place and its title."""
        if not self.path:
            return self.title
        if not self.line:
            return f"{self.path}: {self.title}"
        return f"{self.path}:{self.line}: {self.title}"


class Dispute(Record, frozen=True):
    """An objection, and why the builder holds it to be wrong."""

    objection: Objection
    reason: str


class Refusal(Record, frozen=True):
    """Why an attempt did not land."""

    kind: Literal[
        "check",
        "faked",
        "scope",
        "findings",
        "hook",
        "agent",
        "conflict",
        "unreviewed",
        "set-up",
        "objection",
        "unwaived",  # with review off, the builder disputes an objection that takes a ruling
    ]
    reason: str
    detail: str = ""  # for the builder: never holds a hidden check's command or output
    findings: tuple[Finding, ...] = ()
    objections: tuple[Objection, ...] = ()  # those that the detail lists
    failing: tuple[str, ...] = ()  # the tests that failed, unless their check is hidden
    lack: Lack | None = None  # the machine is to blame, and not the builder

    @property
    def awaits_others(self) -> bool:
        """Whether the candidate only lacks a reviewer's or the user's word, so that building it again is no use."""
        return self.kind in ("unreviewed", "unwaived")


class Noticing(Record, frozen=True):
    """Which of a task's changed functions the tests noticed when their bodies were blanked.

    Each is written `name in path`. A program that was emptied as a whole is just its path.
    """

    noticed: tuple[str, ...] = ()
    unnoticed: tuple[str, ...] = ()  # every test that could reach it still passed
    not_tried: tuple[str, ...] = ()  # it has no suite, it did not build when blanked, or time ran out


class Remarks(Record, frozen=True):
    """What the gate has to say about a candidate that it let through."""

    questions: tuple[str, ...] = ()  # for a reviewer to rule on
    notes: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    retires: tuple[str, ...] = ()  # landed tasks whose checks it makes obsolete
    objections: tuple[Objection, ...] = ()  # it goes back for these, unless its builder has disputed them
    noticing: Noticing = Noticing()
    passed_before: bool = False  # its own check passed on its parent too
