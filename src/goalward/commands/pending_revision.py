"""Taking a revision from the user's words to their yes or no. `revise` and every later `run` share this."""

from collections.abc import Callable, Iterator
from typing import Protocol

from goalward.engine.context import Run
from goalward.engine.loop import Agenda, Loop
from goalward.policy import events as on
from goalward.policy.calls.health import returns
from goalward.policy.decide import Step, decide_planning
from goalward.policy.planning import revisions
from goalward.policy.state import State
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.views.style import listed


class Approver(Protocol):
    """The user, as far as a revision needs them."""

    def can_ask(self) -> bool: ...

    def ask_for_approval(self, goal: Goal, settings: Settings) -> bool: ...

    def show_plan(self, goal: Goal) -> None: ...

    def remark(self, text: str) -> None: ...


class _OnlyPlanning(Agenda):
    """Calls the planner and does nothing else, so that the user is asked as soon as there is a draft."""

    def decide(self, state: State, now: float) -> Iterator[on.Event]:
        return decide_planning(state, now)

    def steps(self, state: State) -> Iterator[Step]:
        for step in super().steps(state):
            call = state.calls.open.get(step.about)
            if call and (not state.plan or call.role == "plan" or state.run.stopped):
                yield step

    def wake_time(self, state: State, now: float) -> float | None:
        return next((at for at in returns(state, now) if any(decide_planning(state, at))), None)


async def plan_revision(run: Run) -> None:
    """Run the loop until the revision is planned, or cannot be."""
    await Loop(run, _OnlyPlanning()).run_to_the_end()


def settle_revision(
    goal: Goal, settings: Settings, user: Approver, wait_for_planner: Callable[[], None], says_yes: bool
) -> bool:
    """Have the revision planned, show the difference, and ask. Returns whether the goal may go on."""
    state = goal.state

    def show_what_yes_approves(event: on.Event) -> None:  # its approval is recorded with it
        if isinstance(event, on.RevisionPlanned) and revisions.is_approved_in_advance(state, event.plan):
            user.show_plan(goal)

    goal.listeners.append(show_what_yes_approves)
    try:
        if revisions.awaits_planner(state):
            wait_for_planner()
    finally:
        goal.listeners.remove(show_what_yes_approves)
    goal.save_plan()
    if revisions.awaits_approval(state):
        return _obtain_consent(goal, settings, user, says_yes)
    return not revisions.awaits_planner(state) or revisions.waits_behind_edits(state)


def _obtain_consent(goal: Goal, settings: Settings, user: Approver, says_yes: bool) -> bool:
    state = goal.state
    assert state.planning.draft and state.planning.revision
    unnamed = revisions.needing_consent(state, state.planning.draft)
    if says_yes and not unnamed:
        user.show_plan(goal)
        goal.tell(on.Approved())
        return True
    if unnamed and (says_yes or state.planning.revision.says_yes):
        user.remark(f"! Dropping {listed(unnamed)} needs your approval: --yes covers only criteria that you name.")
    if not user.can_ask():
        user.show_plan(goal)
        return False
    if user.ask_for_approval(goal, settings):
        goal.tell()
        return True
    withdraw_revision(goal)
    user.remark("The change is withdrawn, and the goal is as it was.")
    return False


def withdraw_revision(goal: Goal) -> None:
    """Forget the revision. The plan's file loses its draft, and with that any edits that were made to the draft."""
    had_draft = revisions.awaits_approval(goal.state)
    goal.tell(on.RevisionWithdrawn())
    goal.save_plan(overwrite=had_draft)
