"""Where one task stands."""

from typing import Literal

from msgspec import Struct, field

from goalward.policy.calls.state import Spending
from goalward.policy.records import Dispute, Refusal, Remarks, Usage, Work

Phase = Literal[
    "claimed",  # the plan marks it as done, and that is still to be checked
    "pending",
    "running",
    "held",  # a candidate outside the queue: it waits for what it needs, for its group, or for a ruling on its fault
    "queued",
    "landed",
    "blocked",  # its builder has asked a question
    "failed",
    "cancelled",
]


class BuilderSession(Struct, frozen=True):
    """A builder's conversation, which its next attempt may resume."""

    agent: str
    id: str
    used: Usage


class Progress(Struct, omit_defaults=True):
    """One task's phase, and all that has become of its attempts."""

    phase: Phase = "pending"

    # What it has cost
    failures: int = 0
    forgiven: int = 0  # failures before the user last asked for another try
    setbacks: int = 0  # losses that cost no attempt, which are bounded too
    objected: int = 0  # how often it went back for objections, of which the first costs no attempt
    went_back_early: bool = False  # before the work beneath it was swept, which costs no attempt
    failed_agents: tuple[str, ...] = ()
    crashed: tuple[str, ...] = ()  # agents whose calls for it crashed
    conflicted_at: str = ""  # the tip at its last conflict
    spent: Spending = field(default_factory=Spending)
    build_seconds: float = 0  # the builders' part of that

    # Its latest build
    call: str = ""
    agent: str = ""
    run: int = 0  # the run in which that began
    began_at: float = 0  # in the goal's running time
    session: BuilderSession | None = None
    forked_from: str = ""  # the host whose conversation its builders go on from
    upon: dict[str, str] = {}  # task: snapshot, for the unlanded candidates that it was built on
    unswept: dict[str, str] = {}  # the same for those that it found there only because they awaited a sweep
    work: Work | None = None
    advanced: bool = False  # whether the build changed the work
    built_at: float = 0  # when that ended, in the goal's running time
    turn: int = 0  # its place in the order of first candidates
    question: str = ""
    directions: tuple[str, ...] = ()  # from the user

    # Its candidate
    fault: tuple[str, Refusal] | None = None  # with the commit on which it was seen
    refusal: Refusal | None = None
    remarks: Remarks = Remarks()
    reviewed: str = ""  # the snapshot that was last reviewed
    reviewer: str = ""
    outdated_reviews: tuple[str, ...] = ()  # calls that began before the work beneath it was sent back
    ruled: tuple[str, ...] = ()  # the gate's questions that were put to that reviewer
    disputes: tuple[Dispute, ...] = ()  # they outlast an attempt; once it has landed, those that it landed with
    disputes_heard: tuple[str, ...] = ()  # those that were put to that reviewer, by the ids of their objections
    findings: tuple[str, ...] = ()
    suspected: tuple[str, ...] = ()  # findings of a shared review that may be about it, until it is read alone
    commit: str | None = None  # once it has landed, unless it changed nothing

    # Its place in the plan
    added_by: Literal["", "user", "planner", "reviewer", "pull request"] = ""  # if it came after the approval
    fixes: str = ""  # a finding
    reason: str = ""  # why it was cancelled
    replacements: tuple[str, ...] = ()
    depth: int = 0  # how many replacements lie behind it
    rescued: bool = False  # a planner has looked at its failure
    retired_by: str = ""  # the task that made its check obsolete

    @property
    def strikes(self) -> int:
        """The failures that count towards the limit."""
        return self.failures - self.forgiven

    @property
    def has_landed_unchanged(self) -> bool:
        """Whether it was built and has landed, with nothing to commit."""
        return self.phase == "landed" and self.work is not None and self.commit is None

    @property
    def attempts(self) -> int:
        """The failures, and the attempt that is under way or has landed."""
        was_built = self.commit is not None or self.has_landed_unchanged
        has_one_more = self.phase in ("running", "held", "queued", "blocked") or was_built
        return self.failures + has_one_more
