"""A revision is a change of the goal that the user asks for in words. A planner turns it into a draft of the plan.

Until that draft is approved, the goal keeps its plan, and only the work that the change may make needless waits.
"""

import re
from collections.abc import Iterator

from goalward.plan.model import Criterion, Plan
from goalward.policy.calls.routing import TRIES, ask
from goalward.policy.events import CallStarted
from goalward.policy.issues import joined
from goalward.policy.records import Call, Issue
from goalward.policy.state import State


def awaits_planner(state: State) -> bool:
    revision = state.planning.revision
    return bool(revision and not revision.is_planned)


def awaits_approval(state: State) -> bool:
    revision = state.planning.revision
    return bool(revision and revision.is_planned and state.planning.draft)


def planner_call(state: State, now: float) -> Iterator[CallStarted]:
    """Have the revision planned. Rounds do not limit this, since the user has asked for it."""
    revision = state.planning.revision
    if not revision or not can_be_planned(state):
        return
    at = (state.branch.tip, state.branch.tree)
    if restart := revision.restart:
        at = (restart.commit, restart.tree)
    if started := ask(state, now, "plan", "change", at, subject=str(state.planning.changes_asked)):
        yield started


def can_be_planned(state: State) -> bool:
    """Whether a revision waits, and there is just one plan to revise: the approved one, or else the first draft."""
    has_one_plan = bool(state.plan) != bool(state.planning.draft)
    return awaits_planner(state) and has_one_plan and not state.branch.merge


def waits_behind_edits(state: State) -> bool:
    """Whether the user has edited the plan since they asked. Those edits need their approval first."""
    return awaits_planner(state) and bool(state.plan and state.planning.draft)


def is_current(state: State, call: Call) -> bool:
    """Whether a planner's call is for the revision as it now stands."""
    return call.purpose == "change" and call.subject == str(state.planning.changes_asked)


def is_being_planned(state: State) -> bool:
    """While it is, nothing lands and no builder starts, so that the planner's picture of the goal stays true."""
    return awaits_planner(state) and any(is_current(state, call) for call in state.calls.open.values())


def holds_back(state: State, task: str) -> bool:
    """Whether a task may neither start nor land, because the revision may drop or alter it."""
    revision = state.planning.revision
    if not revision:
        return False
    return task in revision.outdated_tasks or is_being_planned(state)


def why_unplanned(state: State) -> str:
    """What was wrong with the planner's last reply, once it has spent its tries."""
    for complaints in state.calls.complaints.values():
        if complaints[-1].purpose == "change" and len(complaints) >= TRIES:
            return complaints[-1].why
    return ""


def issues_with_the_change(state: State) -> tuple[Issue, ...]:
    """The goal's issues, as they will be once the revision is approved."""
    revision = state.planning.revision
    return joined(state.issues, revision.issues if revision else ())


def dropped_criteria(old: Plan, new: Plan) -> list[Criterion]:
    """The old plan's criteria that the new one lacks, or has in another form."""
    kept = set(new.criteria)
    return [criterion for criterion in old.criteria if criterion not in kept]


def is_approved_in_advance(state: State, draft: Plan) -> bool:
    revision = state.planning.revision
    return bool(revision and revision.says_yes) and not needing_consent(state, draft)


def needing_consent(state: State, draft: Plan) -> list[str]:
    """The ids of the criteria that the draft drops, and that the user's words do not name.

    `--yes` covers none of these: with nobody looking, a planner could lower the bar that the work is held to.
    """
    revision = state.planning.revision
    assert revision
    named = {word.rstrip(".").casefold() for text in revision.changes for word in re.findall(r"[\w.-]+", text)}
    dropped = dropped_criteria(revision.first_draft or state.current, draft)
    return [criterion.id for criterion in dropped if criterion.id.casefold() not in named]
