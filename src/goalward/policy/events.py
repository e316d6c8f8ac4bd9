"""Everything that can happen to a goal. The journal is a list of these, and the state is their sum.

Journals outlive releases: add a field with a default, or a new event, but rename and remove nothing.
"""

from typing import Literal

from msgspec import Struct

from goalward.plan.model import Criterion, Plan, Task
from goalward.policy.records import (
    Basis,
    Call,
    Concern,
    Failure,
    Finding,
    Flags,
    Forecast,
    Issue,
    Lack,
    Merge,
    PullLink,
    Question,
    Refusal,
    Remarks,
    Restart,
    Result,
    Rules,
    Share,
    Supplied,
    Usage,
    Window,
    Work,
)


class Event(Struct, frozen=True, tag=True, omit_defaults=True):
    """Something that has happened. The journal stores it under the name of its class."""


# The goal and its runs


class Opened(Event, frozen=True):
    """A goal's first event: what the user asked for, and the commit that the work starts from."""

    name: str
    outline: Plan  # the goal's words, and the criteria that the user gave
    base: str
    tree: str
    checkout: str = ""  # relative to the git folder, so that it survives a move
    source_branch: str = ""
    from_words: bool = False
    imported: bool = False  # its tasks come from another tool's file
    judged_unless_shown: bool = False  # a goal from before that rule keeps the verdict that it had
    guesses: dict[str, Literal["test", "lint"]] = {}  # the criteria that were detected and not given, by id
    issues: tuple[Issue, ...] = ()
    # Of a goal that another clone has handed over, or whose proof is checked; see `checks/trust.py`.
    quotes_pull_request: bool = False
    users_commands: tuple[str, ...] = ()


class Configured(Event, frozen=True):
    """The flags of `run`, and the rules that follow from them and from the settings."""

    flags: Flags
    rules: Rules


class BasisSeen(Event, frozen=True):
    """Checks run under these settings from now on. Evidence from others no longer counts."""

    basis: Basis


class CriteriaAdded(Event, frozen=True):
    """The settings have gained `checks`. They are the user's own, so they need no approval."""

    criteria: tuple[Criterion, ...]


class RunStarted(Event, frozen=True):
    """Whatever gave up during the last run gets another chance."""

    checks_only: bool = False
    tries_machine: bool = False  # it stops for what the machine lacks, if possible before an agent is called


class Tried(Event, frozen=True):
    """The machine has been tried, for the plan at this stage."""

    stage: str
    lacks: tuple[Lack, ...] = ()


class Shared(Event, frozen=True):
    """The goal runs beside others under one set of limits, and this is its part now. With None, it is alone again."""

    share: Share | None


class Ticked(Event, frozen=True):
    """Records the clock, so that a crash in a quiet stretch does not reset the time limit."""


class Paused(Event, frozen=True):
    """No more agent calls start until the next run."""


class Stopped(Event, frozen=True):
    """The run is to end now. Its agents are ended, and their work is kept."""

    reason: str
    lack: Lack | None = None


class RunEnded(Event, frozen=True):
    """Records the clock at the end."""


class Noted(Event, frozen=True):
    """A line of the audit trail, such as a tool that a host's agent used. It changes nothing."""

    kind: str
    text: str = ""
    host: str = ""
    session: str = ""


class Moved(Event, frozen=True):
    """The branch is not where we left it."""

    commit: str
    tree: str
    landed: dict[str, str] = {}  # task: commit, by the trailers of the new commits
    lost: tuple[str, ...] = ()  # tasks whose commits were taken off the branch


class Obstructed(Event, frozen=True):
    """Nothing can land until the user acts. An empty reason lifts that."""

    reason: str


class MergeRequested(Event, frozen=True):
    """The goal has a merge task until `MergeEnded`, or until the next run starts."""

    merge: Merge


class MergeEnded(Event, frozen=True):
    """The merge task leaves the goal, whether or not it has passed."""


class Merged(Event, frozen=True):
    """The goal's branch, as far as `tip`, is in a branch of the user's."""

    tip: str
    into: str


# The pull request


class PullOpened(Event, frozen=True):
    """The goal has this pull request."""

    link: PullLink


class ConcernsTaken(Event, frozen=True):
    """A round of work on the pull request begins."""

    concerns: tuple[Concern, ...]


class ConcernDropped(Event, frozen=True):
    """A concern has changed or gone before its work was finished."""

    concern: str


class Replied(Event, frozen=True):
    """A concern has had its reply on GitHub."""

    concern: str


class Joining(Event, frozen=True):
    """The goal's branch is about to move to a commit that has a later commit of the pull request's base merged in."""

    commit: str
    base: str
    is_only_the_base: bool  # our merge task made it, and it brings nobody's commits to the branch itself


# The plan


class Proposed(Event, frozen=True):
    """A planner's reply: a whole plan, or the tasks of one area."""

    plan: Plan
    areas: dict[str, str] = {}  # name: scope
    questions: tuple[Question, ...] = ()
    area: str = ""
    learnt: str = ""  # what the planner wants builders to know of the repository


class Critiqued(Event, frozen=True):
    """A reviewer has read the planner's plan."""

    findings: tuple[Finding, ...]


class Drafted(Event, frozen=True):
    """There is a whole plan, or an edit of the approved one, that awaits approval."""

    plan: Plan
    source: str = ""  # the file that it was read from
    digest: str = ""
    by_user: bool = False  # they have edited it or added to it


class FillingWanted(Event, frozen=True):
    """The draft was imported, and lacks what a planner can fill in."""

    assumed_order: dict[str, tuple[str, ...]] = {}  # by task: the part of `after` that only its place in the file gave


class Filled(Event, frozen=True):
    """A planner has filled in the imported draft, or it stays as it is for this reason."""

    supplied: tuple[Supplied, ...] = ()
    reason: str = ""


class Approved(Event, frozen=True):
    """The user agrees to the draft, which becomes the plan."""


class PlanSaved(Event, frozen=True):
    """A plan file with this digest holds no edits of the user's."""

    digest: str
    pending: bool = False  # it is about to be written, so the text before it still holds none either


class GuessDropped(Event, frozen=True):
    """A detected linter fails on the code as it was, so it is no criterion after all."""

    criterion: Criterion


class Extended(Event, frozen=True):
    """Tasks join the approved plan."""

    tasks: tuple[Task, ...]
    replaces: str = ""
    fixes: str = ""  # a finding
    by: Literal["user", "planner", "pull request"] = "user"


class Replanned(Event, frozen=True):
    """A planner has looked at the goal again, and has added this many tasks."""

    call: Call
    added: int
    questions: tuple[Question, ...] = ()  # new ones


class Clarified(Event, frozen=True):
    """The user has answered one of the planner's questions."""

    question: str
    answer: str


class RevisionAsked(Event, frozen=True):
    """The user wants the goal changed. It is not done until that has been planned and approved, or is withdrawn."""

    text: str
    criteria: tuple[Criterion, ...] = ()  # from `--check`
    says_yes: bool = False
    restart: Restart | None = None
    issues: tuple[Issue, ...] = ()  # that the text names, as they are now


class RevisionPlanned(Event, frozen=True):
    """The plan with the change in it, which awaits approval as any draft does."""

    plan: Plan


class RevisionWithdrawn(Event, frozen=True):
    """The user does not want the change after all."""


# Agent calls


class CallStarted(Event, frozen=True):
    """Policy wants this call made. It is open until `CallEnded`."""

    call: Call


class CallTaken(Event, frozen=True):
    """A person or a host has taken a call that was left to them."""

    call: str
    owner: str


class CallReleased(Event, frozen=True):
    """Whoever took the call has given it back."""

    call: str


class CallPlaced(Event, frozen=True):
    """The call's workspace is ready, and its job is about to start."""

    call: str
    workspace: str
    base: str
    node: str = ""
    conflicts: tuple[str, ...] = ()


class RestLearnt(Event, frozen=True):
    """Another goal of the night has met a limit, so this one leaves the agent alone too."""

    key: str  # of the agent's health, or its model's
    until: float
    reason: str


class UseReported(Event, frozen=True):
    """An agent's CLI has said how much of its subscription is used."""

    agent: str
    windows: tuple[Window, ...]


class ToolRefused(Event, frozen=True):
    """An agent's CLI refused it a tool that the user has not allowed."""

    tool: str
    advice: str


class CallEnded(Event, frozen=True):
    """A call is over. A builder's call brings its work, even if it failed."""

    call: str
    usage: Usage = Usage()
    seconds: float = 0
    session: str = ""
    failure: Failure | None = None
    unusable: str = ""  # what was wrong with the reply
    work: Work | None = None
    question: str = ""
    refusal: Refusal | None = None  # by the repository's commit hooks


# Tasks


class Claimed(Event, frozen=True):
    """A task that the plan marks as done was checked."""

    task: str
    holds: bool


class Steered(Event, frozen=True):
    """Words for the builder: an answer, a change of direction or, when empty, just another try."""

    task: str
    text: str = ""


class Forked(Event, frozen=True):
    """The task is to be built by a fork of the host's conversation, of which the goal's folder has a copy."""

    task: str
    host: str


class Cancelled(Event, frozen=True):
    """An unfinished task is not to be done."""

    task: str
    reason: str = "cancelled by the user"


class Queued(Event, frozen=True):
    """Candidates join the landing queue: one, or a whole group."""

    tasks: tuple[str, ...]


class Stacked(Event, frozen=True):
    """A candidate has its final commit, on top of those ahead of it in the queue."""

    task: str
    work: str
    onto: str
    commit: str
    tree: str
    is_empty: bool = False  # the commit has the tree of `onto`, and stays off the branch


class GateOpened(Event, frozen=True):
    """These candidates are to be checked as one batch. Their last commit names the gate."""

    tasks: tuple[str, ...]


class GatePassed(Event, frozen=True):
    """The batch that ends in this commit has passed its checks."""

    commit: str
    remarks: dict[str, Remarks] = {}
    green: bool = True  # every criterion that was run passes
    forecasts: dict[str, Forecast] = {}  # by check key, for the suites of which only the related tests ran


class GateForecast(Event, frozen=True):
    """The related tests have passed once at this gate, which is all that the gates behind and a sweep need to begin."""

    commit: str
    forecasts: dict[str, Forecast]


class GateWidened(Event, frozen=True):
    """The related tests leave a doubt that only the whole suite can settle."""

    commit: str


class SweepOpened(Event, frozen=True):
    """The slow suites are to run in full on this commit, for all the candidates up to it."""

    commit: str


class Swept(Event, frozen=True):
    commit: str
    holds: bool  # the suites came out as the gates had forecast
    flaky: tuple[str, ...] = ()


class GateDoubted(Event, frozen=True):
    """A check failed at this gate, and the ruling is still to come."""

    commit: str


class GateSplit(Event, frozen=True):
    """The gate cannot tell whose fault something is, so its batch is halved."""

    commit: str


class Faulted(Event, frozen=True):
    """A candidate failed on top of `onto`. Whether that is its own fault is known once `onto` has landed."""

    task: str
    work: str
    onto: str
    refusal: Refusal


class Excused(Event, frozen=True):
    """A task's fault is forgotten, since other work or the machine may have caused it."""

    task: str


class Refused(Event, frozen=True):
    """A task's attempt is turned back."""

    task: str
    refusal: Refusal
    is_early: bool = False  # the work beneath it has yet to face the whole suite, so it costs no attempt


class Landed(Event, frozen=True):
    """The goal's branch has moved, and holds these tasks."""

    commits: dict[str, str]  # task: the branch's tip after it, in order
    tree: str
    unchanged: tuple[str, ...] = ()  # those of the tasks that have no commit of their own


# Evidence


class CheckStarted(Event, frozen=True):
    """A check's job has started."""

    job: str
    label: str
    order: str  # what a later coordinator needs to adopt it
    workspace: str = ""
    node: str = ""


class CheckEnded(Event, frozen=True):
    """A check's job is over. The journal keeps its outcome apart from the events."""

    job: str
    kind: str = ""  # a criterion's key; all other checks are of one kind
    evidence: str = ""  # where the journal keeps its outcome; empty if it was cut short
    passed: bool = False
    seconds: float = 0
    cpu: float = 0
    memory: int = 0


class Proved(Event, frozen=True):
    """The results of checks on one whole tree: the goal's start, a milestone, or the last tree."""

    stage: Literal["base", "milestone", "final"]
    tree: str
    results: dict[str, Result]  # by check key
    findings: tuple[Finding, ...] = ()


class Reviewed(Event, frozen=True):
    """A reviewer's reply, on candidates or on the branch."""

    call: Call
    findings: tuple[Finding, ...]
    questions: tuple[str, ...] = ()  # those that it was asked to rule on
    disputes: tuple[str, ...] = ()  # the same, by the ids of their objections
    specialists: tuple[str, ...] = ()  # the lenses that a closing review asks for


class ExamplesReviewed(Event, frozen=True):
    """A reviewer has ruled on the failing examples that its call names. Nothing else of its reply is kept."""

    call: Call
    struck: tuple[str, ...] = ()


class ExampleStruck(Event, frozen=True):
    """The user says that an example is wrong."""

    example: str
    reason: str


class ReviewRequested(Event, frozen=True):
    """The user wants the branch reviewed again."""


class Waived(Event, frozen=True):
    """The user lets a finding stand, and says why."""

    finding: str
    reason: str


class Judged(Event, frozen=True):
    """The judge has said whether this tree meets the goal."""

    tree: str
    decision: Literal["complete", "continue", "abort"]
    reason: str
    agent: str
