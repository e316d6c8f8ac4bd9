"""The values that events carry: what agents, checks and changes report, in the form that policy reasons about.

- An agent call: `Call`, `Choice`, `Usage`, `Failure`.
- What a builder left: `Work`, with its `Guarded` files and each `Hit` of the scans.
- A check's run: `Outcome`, with its `Report`. `Result` is the short form. `Lack` is why it could not run.
- What is said of a candidate: `Objection`, `Dispute`, `Finding`, `Remarks`, `Refusal`.
- The goal's settings: `Flags`, `Rules`, `Basis`, and in a night its `Share`.

docs/concepts.md has the glossary.
"""

import re
from collections.abc import Collection
from typing import Literal
from zlib import crc32

from msgspec import Struct, field
from msgspec.structs import replace

from goalward.plan.model import Check, Task

ReviewMode = Literal["thorough", "standard", "fast", "off"]
Role = Literal["plan", "build", "review", "judge"]
Severity = Literal["critical", "high", "medium", "low"]
Protection = Literal["test", "fixture", "runner", "script", "expected", "ci"]
# "error" means that the test could not run: it did not import or compile, or a fixture or file was missing.
TestResult = Literal["passed", "failed", "error", "skipped"]
FAILING = ("failed", "error")
LACK_STATEMENT = "lack.json"  # the artifact in which a probe states its `Lack`


class Record(Struct, frozen=True, omit_defaults=True):
    """Journals store records, so a field may be added with a default but never renamed."""


class Usage(Record, frozen=True):
    """What one call used. None is unknown, which is not zero."""

    tokens_in: int | None = None
    tokens_out: int | None = None
    cost: float | None = None
    cached: int | None = None  # those of `tokens_in` that the provider read from its cache


class Window(Record, frozen=True):
    """How much of its allowance a subscription has used in one stretch of time, such as five hours or a week."""

    name: str
    used: float  # percent
    ends: float  # in epoch seconds


class Failure(Record, frozen=True):
    """Why an agent call failed."""

    kind: Literal[
        "limit", "quota", "outage", "login", "overflow", "session", "crash", "timeout", "wedged", "interrupted"
    ]
    message: str = ""
    until: float | None = None  # when the agent said to come back, in epoch seconds
    of_model: bool = False  # a limit on the call's model, and not on the agent's others
    idle: bool = False  # the model is known to have done nothing in the call


class Report(Record, frozen=True):
    """Per-test results of one check.

    A test's id is `place::name`, where the place is its file relative to the root or, for runners that do not
    tell, its package or target. A place that did not load or compile appears by itself, as an error.
    """

    tests: dict[str, TestResult]
    complete: bool = True  # False if a runner crashed or gave up, so that a missing test may not have been reached
    seconds: dict[str, float] = {}  # of the tests that took a while, where the runner tells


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


class Written(Record, frozen=True):
    """A file that a check wrote as it ran, and that could be what it is compared against."""

    path: str
    is_new: bool
    is_named_as_standard: bool  # as `expected.txt` or a snapshot is
    digest: str  # of what the check left there

    def is_among(self, others: Collection["Written"]) -> bool:
        """Whether another run wrote it too. An expected output also has to come out the same."""
        if self.is_named_as_standard:
            return self in others
        return any(other.path == self.path for other in others)


class Lack(Record, frozen=True):
    """Something that a set-up or a check needs, and that this machine or its sandbox does not give it."""

    kind: Literal["program", "tool", "path"]  # a tool, such as a browser, is not looked for on PATH
    name: str
    cause: str
    fix: str  # in whole sentences
    said: str = ""  # the line of output that tells of it
    setting: str = ""  # the list under `[sandbox]` that mends it
    entries: tuple[str, ...] = ()  # of that list, with the new one last
    files: tuple[str, ...] = ()  # a change to one of these may mend it
    installers: tuple[str, ...] = ()  # and so may one to a file of such a name, through the set-up
    in_set_up: bool = False
    is_doubtful: bool = False  # only a test's output tells of it, so builders get their turn first
    stops: str = "the set-up"

    @property
    def summary(self) -> str:
        return f"{self.stops} cannot run: {self.cause}"


class Outcome(Record, frozen=True):
    """One run of a check on one tree."""

    passed: bool
    status: int = 0
    reason: str = ""  # why it did not pass
    report: Report | None = None
    output: str = ""  # the part that matters
    could_not_run: bool = False
    seconds: float = 0
    crowded: bool = False  # other checks ran beside it
    run: int = 0  # which run of the goal it belongs to
    flaky: tuple[str, ...] = ()
    artifacts: dict[str, str] = {}  # file name: SHA-256
    job: str = ""  # its folder, where that was worth keeping
    node: str = ""
    unprepared: bool = False  # it could not run, in a workspace whose set-up had failed
    lack: Lack | None = None
    written: tuple[Written, ...] = ()
    is_borrowed: bool = False  # from an earlier goal, which ended on this tree

    @property
    def tests(self) -> dict[str, TestResult]:
        return self.report.tests if self.report else {}

    @property
    def test_seconds(self) -> dict[str, float]:
        return self.report.seconds if self.report else {}

    @property
    def failing(self) -> list[str]:
        return [test for test, result in self.tests.items() if result in FAILING]


class Result(Record, frozen=True):
    """An outcome without its passing tests: what the verdict and the proof keep."""

    outcome: Outcome
    failing: tuple[str, ...] = ()
    tests: int = 0

    @classmethod
    def of(cls, outcome: Outcome) -> "Result":
        output = "" if outcome.passed else outcome.output
        return cls(replace(outcome, report=None, output=output, written=()), tuple(outcome.failing), len(outcome.tests))


class Forecast(Record, frozen=True):
    """How a run of its related tests says that a candidate changes a slow suite's outcome."""

    passed: bool
    results: dict[str, TestResult] = {}  # those that are new, or differ from the parent's
    gone: tuple[str, ...] = ()
    seconds: float = 0  # that the whole suite takes
    is_stripped: bool = False  # its gate ran all the tests of its edited files as they were, so no sweep does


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


class Merge(Record, frozen=True):
    """The joining of the goal's branch with the user's, as a task with two parents."""

    task: Task
    base: str  # where the two parted
    head: str  # the first parent: the user's commit
    tip: str  # the second: the goal's
    combination: Work  # as git made it, with markers where the two conflict
    conflicts: tuple[str, ...] = ()


class Restart(Record, frozen=True):
    """The commit of the user's from which a goal goes on, once its work is merged."""

    commit: str
    tree: str
    branch: str  # whose commit it is
    left: str  # the goal's own last commit, which was merged
    pushed_as: str = ""  # a new name for the branch on the remote, where the old one could only be moved by force


class PullLink(Record, frozen=True):
    """Where the goal's pull request is."""

    host: str
    repository: str  # OWNER/NAME
    number: int
    url: str


class Concern(Record, frozen=True):
    """Something on the pull request that calls for work, and gets one reply."""

    kind: Literal["comments", "ci", "conflict"]
    keys: tuple[str, ...]  # one for each comment as it was worded then, or one for the commit
    thread: int = 0  # where the reply goes: the first comment of a thread, or 0 for the conversation
    commit: str = ""  # the one that CI failed on, or the base's
    names: tuple[str, ...] = ()  # of the failing checks
    task: str = ""

    @property
    def id(self) -> str:
        return self.keys[0]


class Basis(Record, frozen=True):
    """Digests of what evidence rests on besides the tree. An empty one was not recorded."""

    setup: str = ""  # the settings `setup` and `copy`
    copied: str = ""  # what the copied files hold
    protect: str = ""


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


class Choice(Record, frozen=True):
    """An agent, with the model and the reasoning effort to ask for."""

    agent: str
    model: str = ""
    effort: str = ""


Purpose = Literal[
    "build",
    "draft",  # the first plan
    "area",  # one area of a large goal
    "critique",  # review of the plan
    "revise",
    "change",  # planning a revision that the user has asked for
    "fill",  # what an imported plan lacks
    "progress",  # replanning beside the builders
    "rescue",  # replanning a task that failed for good
    "unmet",  # replanning when the tasks are finished and the goal is not
    "task",  # review of candidates
    "milestone",
    "final",
    "examples",  # review of the hidden examples that fail
    "judge",
    "errand",  # a call that a command makes by itself, outside the schedule
]


class Candidate(Record, frozen=True):
    """A task's work, as a reviewer is given it."""

    task: str
    snapshot: str  # the work's own commit
    onto: str  # its change is the difference from this commit
    commit: str  # to this one, in the queue


def review_key(task: str, snapshot: str) -> str:
    """The `Call.key` of the review of one candidate."""
    return f"task:{task}:{snapshot}:"


class Call(Record, frozen=True):
    """One use of an agent."""

    id: str
    role: Role
    purpose: Purpose
    choice: Choice
    commit: str  # what it works on
    tree: str
    task: str = ""
    subject: str = ""  # a review's lens, an area, the ids of examples, or the snapshot that a task review is of
    since: str = ""  # where a review's difference starts
    upon: tuple[str, ...] = ()  # tasks whose unlanded candidates a builder starts from
    session: str = ""
    owner: str = ""  # who took it, for a call that is left to a person
    reads: tuple[Candidate, ...] = ()  # with several, the call has no `task`
    closes: bool = False  # a review of candidates that is the closing review as well

    @property
    def candidates(self) -> tuple[Candidate, ...]:
        """What a review of candidates reads. One that lists none reads its task's."""
        if self.reads or self.purpose != "task":
            return self.reads
        return (Candidate(self.task, self.subject, self.since, self.commit),)

    @property
    def tasks(self) -> tuple[str, ...]:
        """The tasks that it is about."""
        if self.task:
            return (self.task,)
        return tuple(candidate.task for candidate in self.reads)

    @property
    def keys(self) -> tuple[str, ...]:
        """Under which its failures are counted. Those of a shared review count for each of its candidates."""
        return tuple(review_key(candidate.task, candidate.snapshot) for candidate in self.candidates) or (self.key,)

    @property
    def key(self) -> str:
        """The same for calls that ask the same thing."""
        return f"{self.purpose}:{self.task}:{self.subject}:{'' if self.task else self.tree}"


class IssueComment(Record, frozen=True):
    author: str
    body: str


class Issue(Record, frozen=True):
    """An issue on GitHub, as it was when its goal began. Its text is material for agents, and never the user's word."""

    host: str
    repository: str  # OWNER/NAME
    number: int
    title: str
    author: str = ""
    body: str = ""
    comments: tuple[IssueComment, ...] = ()  # by its author and by people with write access
    comments_left_out: int = 0
    is_closed: bool = False
    is_foreign: bool = False  # in another repository than the user's
    is_to_be_closed: bool = True  # False if the goal's words only mention it

    @property
    def reference(self) -> str:
        return f"{self.repository if self.is_foreign else ''}#{self.number}"


class Question(Record, frozen=True):
    """Something that the planner could not learn from the repository."""

    id: str
    question: str
    default: str
    tasks: tuple[str, ...] = ()
    answer: str = ""

    @property
    def line(self) -> str:
        return f"- {self.id}: {self.question} {'Answer' if self.answer else 'Assumed'}: {self.answer or self.default}"


class Supplied(Record, frozen=True):
    """What a planner has added to one task of an imported plan."""

    task: str
    files: tuple[str, ...] = ()
    check: Check | None = None
    after: tuple[str, ...] | None = None  # None leaves its order as it is


class Rules(Record, frozen=True):
    """The settings and flags that policy obeys, and the size of the machine."""

    roles: dict[str, tuple[Choice, ...]] = {}
    stronger: dict[str, Choice] = {}  # by agent
    caps: dict[str, int] = {}
    vendors: dict[str, str] = {}  # by agent
    jobs: int = 4
    check_jobs: int | None = None
    cores: int = 2
    memory: int = 8 << 30
    review: ReviewMode = "standard"
    review_every: int = 5
    milestones_asked: bool = False  # the user has set `review_every`
    lenses: tuple[str, ...] = ()
    attempts: int = 3
    rounds: int = 20
    time: float | None = None
    cost: float | None = None
    tokens: int | None = None
    setup: str = ""  # where journals of release 0.1 have `Basis.setup`

    @property
    def reviews_every_change(self) -> bool:
        """Whether a reviewer reads each candidate before it lands."""
        return self.review in ("thorough", "standard")


class Used(Record, frozen=True):
    """An amount of each thing that can be limited."""

    time: float = 0
    cost: float = 0
    tokens: int = 0


class SharedLimits(Record, frozen=True):
    """The limits of a night, for all its goals together."""

    jobs: int
    time: float | None = None
    cost: float | None = None
    tokens: int | None = None


class Share(Record, frozen=True):
    """What the other goals of a night leave for this one."""

    builders: int
    limits: SharedLimits
    besides: Used = Used()  # with the goal's own use, this makes the night's
    exclusive_is_taken: bool = False  # another goal's builder has an exclusive check
    is_in_line: bool = False  # its loop has yet to start


class Flags(Record, frozen=True):
    """The flags of `run`, which a later `run` starts from. None leaves it to the settings."""

    agents: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()
    tier: Literal["fast", "default", "max"] = "default"
    jobs: int | None = None
    review: ReviewMode | None = None
    review_every: int | None = None
    attempts: int | None = None
    rounds: int | None = None
    time: float | None = None
    cost: float | None = None
    tokens: int | None = None
    agent_timeout: float | None = None
    check_timeout: float | None = None
    reserve: float | None = None  # percent of each subscription
    yes: bool = False  # covers the first plan only
    merge: bool = False
    push: bool = False
    no_sandbox: bool = False
