"""Reasons in words, each with the command that goes on from there. No code reads these words back."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from goalward.policy import reasons as why
from goalward.policy.calls.state import ASSUMED_PRICE_IN, ASSUMED_PRICE_OUT
from goalward.policy.reasons import Reason
from goalward.text import duration

Word = Literal["running", "waiting", "paused", "stopped", "done"]
EXIT_STATUS: dict[Word, int] = {"done": 0, "stopped": 1, "running": 1, "waiting": 3, "paused": 3}
# By a call's purpose. The others are a planner's.
REPLIERS = {"final": "reviewer", "examples": "reviewer", "judge": "judge"}
JUDGED = "judged by an agent, since no check failed before the work and passes after it"
HALF_A_DAY = 12 * 3600
# By whether a limit is for all goals together.
REACHED = {False: "is reached", True: "for all goals together is reached"}
RUN = {False: "goalward run", True: "goalward run --all"}


class Standing(Struct, frozen=True):
    """A goal's state in one word, why, and what the user does next."""

    state: Word
    reason: str
    next: str  # a command
    why: Reason | None = None  # None where a command has words of its own


def standing_for(reason: why.Reason) -> Standing:
    """The reason as `status` and every other view give it."""
    found = _under_way(reason) or _waiting(reason) or _at_a_limit(reason) or _at_a_gap(reason) or _in_trouble(reason)
    state, words, command = found
    return Standing(state, words, command, reason)


Said = tuple[Word, str, str]


def _under_way(reason: why.Reason) -> Said | None:
    match reason:
        case why.Done(is_judged, has_pull_request):
            words = JUDGED if is_judged else "the checks passed on this tree"
            return "done", words, "goalward pr --follow" if has_pull_request else "goalward merge"
        case why.Working():
            return "running", "", "goalward watch"
        case why.WaitsForTurn():
            return "running", "it waits for its turn", "goalward watch"
        case why.AgentsRest(agents, until, since):
            form = "%H:%M:%S on %d %B" if until - since > HALF_A_DAY else "%H:%M:%S"
            words = f"waiting for {', '.join(agents)}, which rests until {datetime.fromtimestamp(until):{form}}"
            return "running", words, "goalward watch"
        case why.WasPaused():
            return "paused", "nothing new is started", "goalward run"
    return None


def _waiting(reason: why.Reason) -> Said | None:
    match reason:
        case why.NeedsApproval(was_approved_before):
            return "waiting", approval_words(was_approved_before), "goalward plan approve && goalward run"
        case why.ChangeNeedsApproval():
            words = "the change waits for approval; `goalward revise --cancel` withdraws it"
            return "waiting", words, "goalward plan approve && goalward run"
        case why.Obstacle(words) | why.ProbeWaits(words):
            return "waiting", words, "goalward run"
        case why.Asks(task, question):
            return "waiting", f"{task} asks: {question}", f'goalward answer {task} "..."'
        case why.CallByHand(call, name) if call.owner:
            return "waiting", f"{call.owner} has taken {name}", f"goalward task submit {name}"
        case why.CallByHand(call, name):
            return "waiting", f"{name} is left to you, in the {call.role} role", f"goalward task take {name}"
        case why.LeftToPerson(task):
            return "waiting", f"{task} is left to you", f"goalward task take {task}"
    return None


def _at_a_limit(reason: why.Reason) -> Said | None:
    match reason:
        case why.OutOfTime(seconds, is_shared):
            words = f"the time limit of {duration(seconds)} {REACHED[is_shared]}; raise it with --time"
            return "stopped", words, f"{RUN[is_shared]} --time DURATION"
        case why.OutOfMoney(dollars, is_assumed, is_shared):
            words = f"the cost limit of ${dollars:.2f} {REACHED[is_shared]}"
            if is_assumed:
                words += f", at ${ASSUMED_PRICE_IN} a million tokens in and ${ASSUMED_PRICE_OUT} out"
                words += " for agents with no `price` in the settings"
            return "stopped", f"{words}; raise it with --cost", f"{RUN[is_shared]} --cost N"
        case why.OutOfTokens(tokens, is_shared):
            words = f"the limit of {tokens:,} tokens {REACHED[is_shared]}; raise it with --tokens"
            return "stopped", words, f"{RUN[is_shared]} --tokens N"
    return None


def _at_a_gap(reason: why.Reason) -> Said | None:
    match reason:
        case why.FindingOpen(finding, title):
            return "stopped", f"finding {finding} is open: {title}", "goalward review"
        case why.ExampleFails(name):
            words = f"the hidden example {name} still fails; read `goalward log {name}`, and waive it if it is wrong"
            return "stopped", words, f'goalward waive {name} --reason "..." && goalward run'
        case why.ChangeUnplanned(complaint):
            words = "the change is not planned yet"
            if complaint:
                words = f"the planner gave no usable reply to the change: {complaint}"
            return "stopped", f"{words}; `goalward revise --cancel` withdraws it", "goalward run"
        case why.TasksLeft():
            return "stopped", "some tasks have not landed yet", "goalward run"
        case why.Unmet(name, words, dead_end) if dead_end:
            words = f"{name} is unmet: {words}; {_dead_end_words(dead_end)}"
            return "stopped", words, 'goalward plan add "What is missing" && goalward run'
        case why.Unmet(name, words):
            return "stopped", f"{name} is unmet: {words}", "goalward run"
    return None


def _in_trouble(reason: why.Reason) -> Said:
    match reason:
        case why.WasStopped(words):
            return "stopped", words, "goalward run"
        case why.LoggedOut(agent, said):
            return "stopped", f"{agent} is not logged in: {said}", "goalward doctor"
        case why.TakenOut(agent, said):
            return "stopped", f"{agent} cannot work: {said}", "goalward run --agent NAME"
        case why.CutOff():
            return "stopped", "the run was cut off; its work is kept", "goalward run"
        case why.ReadyToBuild(task):
            return "stopped", f"{task} is ready to be built", "goalward run"
        case why.TaskFailed(task, cause, is_one_of_several):
            which = "--all" if is_one_of_several else task
            return "stopped", f"{task} failed: {task_words(cause)}", f"goalward task retry {which}"
        case why.NoUsableReply(purpose, words):
            return "stopped", f"the {REPLIERS.get(purpose, 'planner')} gave no usable reply: {words}", "goalward log"
    raise TypeError(f"{reason} is no reason of a goal's")


def _dead_end_words(dead_end: why.DeadEnd) -> str:
    match dead_end:
        case why.JudgeAborted(words):
            return f"the judge ended the run: {words}"
        case why.NothingToAdd():
            return "the planner had nothing to add"
        case why.OutOfRounds(rounds):
            return f"the limit of {rounds} planning rounds is reached; raise it with --rounds"
        case why.NoProgress():
            return "the last rounds of planning made no progress"


def approval_words(was_approved_before: bool) -> str:
    if was_approved_before:
        return "the plan was edited since its approval"
    return "the plan waits for approval"


def task_words(reason: why.TaskReason | None) -> str:
    """Why a task is where it is, in words that can follow its id. With no reason, there are none."""
    match reason:
        case why.NeedsTasks(tasks):
            return f"needs {', '.join(tasks[:5])}"
        case why.WaitsForGroup(group):
            return f"waits for the rest of group {group}"
        case why.LeftToPerson():
            return "is left to a person"
        case why.Asks(_, words) | why.WasCancelled(words):
            return words
        case why.WasRefused(refusal):
            return refusal.reason
    return ""
