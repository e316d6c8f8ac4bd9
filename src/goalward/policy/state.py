"""Where a goal stands. Only `fold` changes it."""

from functools import cached_property
from typing import TYPE_CHECKING, Literal

from msgspec import Struct, field

from goalward.plan.model import Check, Criterion, Plan, Task
from goalward.policy.events import CallPlaced, CheckStarted, Judged, Merged, Proved
from goalward.policy.records import Basis, Call, Finding, Flags, Merge, Question, Refusal, Remarks, Rules, Usage, Work

if TYPE_CHECKING:
    from goalward.policy.index import Index

# "held" is a candidate outside the queue: it waits for what it needs, for its group, or for a ruling on its fault.
Phase = Literal["claimed", "pending", "running", "held", "queued", "landed", "blocked", "failed", "cancelled"]


class Spent(Struct, omit_defaults=True):
    calls: int = 0
    seconds: float = 0
    tokens: int = 0
    cost: float = 0
    unpriced: int = 0  # calls whose cost is unknown
    assumed_cost: float = 0  # of the tokens that those calls reported; it counts towards the limit, and is not shown


class Session(Struct, frozen=True):
    agent: str
    id: str
    used: Usage


class Progress(Struct, omit_defaults=True):
    """Where one task stands."""

    phase: Phase = "pending"
    failures: int = 0
    forgiven: int = 0  # failures before the user last asked for another try
    setbacks: int = 0  # losses that cost no attempt, which are bounded too
    turn: int = 0  # its place in the order of first candidates
    call: str = ""  # its latest build
    agent: str = ""
    run: int = 0  # the run in which that began
    advanced: bool = False  # whether that changed the work
    failed_agents: tuple[str, ...] = ()
    crashed: tuple[str, ...] = ()  # agents whose calls for it crashed
    conflicted_at: str = ""  # the tip at its last conflict
    session: Session | None = None
    work: Work | None = None
    upon: dict[str, str] = {}  # task: snapshot, for the unlanded candidates that the work was built on
    fault: tuple[str, Refusal] | None = None  # with the commit on which it was seen
    refusal: Refusal | None = None
    directions: tuple[str, ...] = ()
    question: str = ""
    remarks: Remarks = Remarks()
    reviewed: str = ""  # the snapshot that was last reviewed
    reviewer: str = ""
    ruled: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()
    commit: str | None = None
    reason: str = ""  # why it was cancelled
    replacements: tuple[str, ...] = ()
    depth: int = 0  # how many replacements lie behind it
    rescued: bool = False
    retired_by: str = ""
    fixes: str = ""
    added_by: Literal["", "user", "planner", "reviewer"] = ""  # for a task that came after the approval
    spent: Spent = field(default_factory=Spent)

    @property
    def strikes(self) -> int:
        """The failures that count towards the limit."""
        return self.failures - self.forgiven

    @property
    def attempts(self) -> int:
        return self.failures + (self.phase in ("running", "held", "queued", "blocked") or self.commit is not None)


class Entry(Struct):
    """A candidate in the landing queue."""

    task: str
    onto: str = ""
    commit: str = ""  # the candidate on top of everything ahead; empty until it is stacked
    tree: str = ""
    gate: str = ""  # the last commit of the batch in which it is checked
    passed: bool = False
    batch_limit: int = 200
    doubted: bool = False  # it failed at its gate, which has not ruled yet


class Tracked(Struct):
    """A finding and its fate."""

    finding: Finding
    source: str  # a lens, "milestone", "proof" or "task"
    seen: str  # the tree and the round of reviews in which it was last reported
    task: str = ""
    state: Literal["open", "fixed", "waived"] = "open"
    waiver: str = ""
    fix_tasks: tuple[str, ...] = ()
    assigned: bool = False  # a fix task was made since it was last reported


class Health(Struct):
    """How an agent has been behaving."""

    until: float = 0
    reason: str = ""
    rests: int = 0
    limits: tuple[float, ...] = ()  # when the recent ones came
    cap: int | None = None
    crashes: int = 0  # in a row
    shunned_until: float = 0  # for those crashes, as long as there is another agent to wait for
    logged_out: bool = False


class Load(Struct, frozen=True):
    cores: float
    memory: int


class Drafting(Struct):
    """The plan while planners are at work on it."""

    plan: Plan | None = None
    areas: dict[str, str] = {}
    parts: dict[str, Plan] = {}
    critique: tuple[Finding, ...] | None = None
    revise: bool = False


class State(Struct, dict=True):
    name: str = ""
    outline: Plan = Plan("")
    from_words: bool = False
    checkout: str = ""
    source_branch: str = ""
    base: str = ""
    base_tree: str = ""
    tip: str = ""
    tree: str = ""
    on_branch: set[str] = set()
    flags: Flags = Flags()
    rules: Rules = Rules()
    basis: Basis = Basis()

    run: int = 0
    updated_at: float = 0
    elapsed: float = 0
    paused: bool = False
    stopped: str = ""
    obstacle: str = ""

    drafting: Drafting = field(default_factory=Drafting)
    questions: dict[str, Question] = {}
    draft: Plan | None = None  # waits for approval
    plan: Plan | None = None  # approved
    source: str = ""
    source_digest: str = ""
    plan_digests: list[str] = []  # of the texts that we have saved
    unsaved: list[str] = []  # tasks added since the plan file was last written
    rounds: int = 0
    landings_unplanned: int = 0
    replans: list[tuple[str, str]] = []  # the tree and the gaps, each time that all tasks were finished
    exhausted: str = ""  # the tree for which the planner had nothing to add

    tasks: dict[str, Progress] = {}
    unfinished: set[str] = set()
    held: dict[str, None] = {}
    failed: dict[str, None] = {}
    turns: int = 0
    queue: list[Entry] = []
    recent: list[bool] = []  # whether each of the last few candidates landed
    green: bool = False

    call_count: int = 0
    calls: dict[str, Call] = {}
    places: dict[str, CallPlaced] = {}
    unwanted: set[str] = set()
    complaints: dict[str, list[tuple[str, str]]] = {}  # by call key: each agent that gave no usable reply, and why
    health: dict[str, Health] = {}
    spent: Spent = field(default_factory=Spent)
    spent_by_role: dict[str, Spent] = {}
    spent_by_agent: dict[str, Spent] = {}

    checks: dict[str, CheckStarted] = {}
    loads: dict[str, Load] = {}
    baseline: Proved | None = None
    baseline_keys: set[str] = set()  # the checks whose baseline is known to be up to date
    checkpoint: Proved | None = None
    proof: Proved | None = None
    proof_run: int = 0
    amended_from: str = ""  # the last tip before somebody else first moved the branch
    merge: Merge | None = None  # the one under way
    kept_merge: dict[str, Progress] = {}  # by task: the last one's work, in case it is asked for again
    merged: Merged | None = None

    landings_unreviewed: int = 0
    milestone: tuple[str, str] | None = None  # the latest one's commit and tree
    milestone_reviewed: str = ""
    reviews: dict[str, Call] = {}  # by lens
    review_requests: int = 0
    review_wanted: bool = False
    fix_rounds: set[str] = set()  # trees whose final reviews led to fix tasks
    findings: dict[str, Tracked] = {}
    judgement: Judged | None = None

    @property
    def branch(self) -> str:
        return f"goalward/{self.name}"

    @property
    def current(self) -> Plan:
        """The plan as far as there is one."""
        return self.plan or self.draft or self.outline

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        """Those whose checks may run: until approval, only the user's own."""
        return (self.plan or self.outline).criteria

    @cached_property
    def specs(self) -> dict[str, Task]:
        """By id, the approved tasks and the merge task."""
        specs = {task.id: task for task in self.plan.tasks} if self.plan else {}
        if self.merge:
            specs[self.merge.task.id] = self.merge.task
        return specs

    def is_merge(self, task: str) -> bool:
        return bool(self.merge and self.merge.task.id == task)

    @cached_property
    def index(self) -> "Index":
        from goalward.policy.index import Index

        return Index(self)

    def check_of(self, task: str) -> Check | None:
        """A task's check. One that repeats a criterion's is that criterion's, so that it runs once."""
        own = self.specs[task].check
        if own and not own.timeout:
            for criterion in self.criteria:
                same = criterion.check
                alike = same and (same.command, same.expect) == (own.command, own.expect)
                if same and alike and not same.hidden and same.exclusive >= own.exclusive:
                    return same
        return own

    def work_of(self, task: str) -> Work:
        work = self.tasks[task].work
        assert work, f"{task} has no work"
        return work

    def open_findings(self, ids: tuple[str, ...] | None = None) -> list[Tracked]:
        """The findings that block, among `ids` or among all."""
        chosen = self.findings.values() if ids is None else map(self.findings.__getitem__, ids)
        return [tracked for tracked in chosen if tracked.state == "open" and tracked.finding.blocks]

    def move(self, task: str, phase: Phase) -> None:
        """Change a task's phase, and every collection that follows from it."""
        self.tasks[task].phase = phase
        (self.unfinished.discard if phase in ("landed", "cancelled") else self.unfinished.add)(task)
        for members, wanted in ((self.held, "held"), (self.failed, "failed")):
            if phase == wanted:
                members[task] = None
            else:
                members.pop(task, None)
        if "index" in self.__dict__:
            self.index.update(task)

    def set_plan(self, plan: Plan) -> None:
        self.plan = plan
        self.__dict__.clear()


def check_key(check: Check) -> str:
    """Names what a check demands: evidence for one key is no evidence for another."""
    extras = (check.expect, check.excepted, check.timeout, check.hidden)
    return check.command + (f"\0{extras!r}" if any(extras) else "")
