"""Why a task or a goal is where it is. Code tells these apart by their type; `wording.py` puts them into words."""

from msgspec import Struct

from goalward.policy.records import Call, Purpose, Refusal


class Reason(Struct, frozen=True):
    """The base of every reason."""


# A task's reasons


class NeedsTasks(Reason, frozen=True):
    tasks: tuple[str, ...]


class WaitsForGroup(Reason, frozen=True):
    group: str


class LeftToPerson(Reason, frozen=True):
    task: str


class Asks(Reason, frozen=True):
    task: str
    question: str


class WasRefused(Reason, frozen=True):
    refusal: Refusal


class WasCancelled(Reason, frozen=True):
    why: str


TaskReason = NeedsTasks | WaitsForGroup | LeftToPerson | Asks | WasRefused | WasCancelled


# A goal that is done, under way or paused


class Done(Reason, frozen=True):
    is_judged: bool = False  # no check tells the end from the start
    has_pull_request: bool = False


class Working(Reason, frozen=True):
    pass


class WaitsForTurn(Reason, frozen=True):
    """The other goals of its night have the builders, or the places."""


class AgentsRest(Reason, frozen=True):
    agents: tuple[str, ...]
    until: float
    since: float


class WasPaused(Reason, frozen=True):
    pass


# A goal that waits for a person, as it also does for `Asks` and `LeftToPerson`


class NeedsApproval(Reason, frozen=True):
    was_approved_before: bool


class ChangeNeedsApproval(Reason, frozen=True):
    pass


class Obstacle(Reason, frozen=True):
    what: str


class CallByHand(Reason, frozen=True):
    call: Call
    name: str  # what `task take` and `task submit` call it


class ProbeWaits(Reason, frozen=True):
    said: str


# A goal that has stopped


class OutOfTime(Reason, frozen=True):
    seconds: float
    is_shared: bool = False  # the limit is a night's, for all its goals together


class OutOfMoney(Reason, frozen=True):
    dollars: float
    is_assumed: bool  # some calls were priced by a guess
    is_shared: bool = False


class OutOfTokens(Reason, frozen=True):
    tokens: int
    is_shared: bool = False


class WasStopped(Reason, frozen=True):
    why: str


class LoggedOut(Reason, frozen=True):
    agent: str
    said: str


class TakenOut(Reason, frozen=True):
    """An agent, or one of its models, keeps failing before the model has done anything."""

    agent: str
    said: str


class CutOff(Reason, frozen=True):
    """The coordinator died with work under way."""


class ReadyToBuild(Reason, frozen=True):
    task: str


class TaskFailed(Reason, frozen=True):
    task: str
    cause: TaskReason | None
    is_one_of_several: bool = False


class NoUsableReply(Reason, frozen=True):
    purpose: Purpose
    why: str


class ChangeUnplanned(Reason, frozen=True):
    complaint: str  # about the planner's last reply, if it has spent its tries


class ExampleFails(Reason, frozen=True):
    """A hidden example fails, and no more is going to be done about it."""

    example: str


class FindingOpen(Reason, frozen=True):
    finding: str
    title: str


class TasksLeft(Reason, frozen=True):
    pass


class Unmet(Reason, frozen=True):
    id: str
    why: str
    dead_end: "DeadEnd | None" = None


# Why replanning has ended


class JudgeAborted(Reason, frozen=True):
    why: str


class NothingToAdd(Reason, frozen=True):
    pass


class OutOfRounds(Reason, frozen=True):
    rounds: int


class NoProgress(Reason, frozen=True):
    pass


DeadEnd = JudgeAborted | NothingToAdd | OutOfRounds | NoProgress
