"""Whether a session that wants to stop is sent back to its goal."""

from msgspec import Struct
from msgspec.structs import replace

from goalward.hosts.card import is_left_to_the_host, situation
from goalward.hosts.owners import Claim
from goalward.policy.run.limits import over_budget
from goalward.policy.state import State
from goalward.policy.status import standing, waits_for_person
from goalward.policy.wording import Standing, standing_for
from goalward.store.goals import Goal
from goalward.text import printable
from goalward.views.steps import aimed

MOST_STALLS = 3
GO_ON = (
    "The goal is not done, so go on with its next action; `goalward task take` gives you a task to do yourself. "
    "If you need the user, run `goalward pause` and ask."
)


class LetGo(Struct, frozen=True):
    reason: str


class SendBack(Struct, frozen=True):
    claim: Claim  # with this hold counted
    instructions: str


def hold(goal: Goal, claim: Claim) -> LetGo | SendBack:
    """Send the goal's owner back while there is work for it, and it gets on with that work."""
    state = goal.state
    _, gaps = goal.verdict()
    now = standing(state, gaps, goal.running())
    progress = _progress(state)
    stalls = claim.stalls if progress == claim.progress else 0
    if budget := over_budget(state):
        return LetGo(standing_for(budget).reason)
    reason = state.run.stopped or _why_there_is_no_work(state, now)
    if reason:
        return LetGo(reason)
    if claim.holds >= state.rules.rounds:
        return LetGo(f"the limit of {state.rules.rounds} rounds is reached")
    if stalls >= MOST_STALLS:
        return LetGo(f"{MOST_STALLS} stops without progress")
    counted = replace(claim, holds=claim.holds + 1, stalls=stalls + 1, progress=progress, held_for=goal.name)
    return SendBack(counted, printable(f"{aimed(goal, GO_ON)}\n{situation(goal, gaps, now)}"))


def _why_there_is_no_work(state: State, now: Standing) -> str:
    """Empty if the session has something to do: to resume the goal, or to take what is left to it."""
    if now.state == "stopped":
        only_failed_tasks_are_left = len(state.unfinished) == len(state.failed)
        if only_failed_tasks_are_left and state.planning.rounds >= state.rules.rounds:
            return "the planner has had all its rounds"
        return ""
    awaited = waits_for_person(state) if now.state == "running" else now.why
    if is_left_to_the_host(awaited):
        return ""
    return f"the goal is {now.state}"


def _progress(state: State) -> str:
    """A text that changes when something is handed in, lands or is proved. Taking a task and talking do not count."""
    works = [state.tasks[task].work for task in state.unfinished]
    trees = sorted(work.tree for work in works if work)
    replies = (
        state.planning.rounds,
        len(state.reviews.by_lens),
        len(state.reviews.findings),
        bool(state.planning.drafting.plan),
        bool(state.reviews.judgement),
    )
    proved = state.checks.proof.tree if state.checks.proof else None
    return repr((state.name, state.branch.tip, len(state.unfinished), trees, replies, proved))
