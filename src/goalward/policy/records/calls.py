"""A use of an agent: what it was for, what it used, and why it failed."""

from typing import Literal

from goalward.policy.records.base import Record

Role = Literal["plan", "build", "review", "judge"]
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


class Choice(Record, frozen=True):
    """An agent, with the model and the reasoning effort to ask for."""

    agent: str
    model: str = ""
    effort: str = ""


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
