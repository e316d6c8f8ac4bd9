"""`goalward revise`: record the change that the user wants, and see that the loop takes it up."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from goalward.commands import background, open_goal
from goalward.commands.coordinator import POLL_SECONDS, configure
from goalward.commands.goal_input import typed_criteria
from goalward.commands.issue_input import mentioned_issues
from goalward.commands.pending_revision import settle_revision, withdraw_revision
from goalward.commands.restart import restart_of
from goalward.commands.rules import rules_for
from goalward.commands.run import RunRequest, run_goal
from goalward.commands.run_stages import UserInterface
from goalward.errors import UserError
from goalward.plan.values import prose
from goalward.policy import events as on
from goalward.policy import reasons as why
from goalward.policy.calls.by_hand import calls_by_hand, has_jobs
from goalward.policy.planning import revisions
from goalward.policy.wording import EXIT_STATUS, standing_for
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.store.settings_file import load_settings

LONGEST_CHANGE = 100_000  # characters; every later prompt holds them


class ReviseRequest(Struct, frozen=True):
    """The arguments of `revise`."""

    text: str
    checks: tuple[str, ...] = ()
    flags: Mapping[str, Any] = {}  # those of `run` that were given
    says_yes: bool = False
    detach: bool = False


def revise_goal(goal: Goal, request: ReviseRequest, terminal: UserInterface) -> int:
    """Plan the change, ask once, and run it, unless another process is running the goal. Returns the exit status."""
    settings = load_settings(goal.repo.root)
    flags = replace(goal.state.flags, **request.flags)
    rules_for(settings, flags, needs_agent=True)
    _ask_for_change(goal, settings, request, terminal)
    background.take_back(goal)
    if goal.running():
        if request.flags:
            configure(goal, settings, flags)
        status = _hand_to_running_goal(goal, settings, request, terminal)
        if status is not None:
            return status
    given = {**request.flags, "yes": True} if request.says_yes else request.flags
    return run_goal(RunRequest(goal.name, flags=given, detach=request.detach), terminal)


def cancel_revision(goal: Goal) -> None:
    if not goal.state.planning.revision:
        raise UserError(
            "No change is waiting for approval.", 'To undo an approved change, ask for another: goalward revise "..."'
        )
    withdraw_revision(goal)


def _ask_for_change(goal: Goal, settings: Settings, request: ReviseRequest, terminal: UserInterface) -> None:
    """Record the request, unless the goal has it already: the same command after a crash only goes on."""
    planning = goal.state.planning
    text = _words(goal, request.text)
    criteria = typed_criteria(request.checks, goal.mask.text)
    has_checks = {criterion.check for criterion in criteria} <= _checks_asked_for(goal)
    waiting = planning.revision.changes if planning.revision else ()
    if has_checks and text in waiting:
        return
    if has_checks and not waiting and planning.changes[-1:] == (text,):
        terminal.remark("This change is in the plan already. To ask for more, use other words.")
        return
    open_goal.take_edits(goal, settings)
    if goal.state.plan and planning.draft and not revisions.awaits_approval(goal.state):
        raise UserError(
            "The plan has edits that are not approved.", "Undo them, or approve them first: goalward plan approve"
        )
    if waiting:
        terminal.remark("An earlier change is still waiting, so both are planned together.")
    issues = mentioned_issues(goal.repo, text, terminal.remark)
    goal.tell(on.RevisionAsked(text, criteria, request.says_yes, restart_of(goal), issues))
    goal.save_plan()


def _words(goal: Goal, text: str) -> str:
    words = prose(text).strip()
    if not words:
        raise UserError("The change is empty.", 'Say what you want: goalward revise "Use semicolons, not commas"')
    if len(words) > LONGEST_CHANGE:
        cause = f"The change is over {LONGEST_CHANGE:,} characters long."
        raise UserError(cause, "Commit the text as a file, and name that file in a shorter change.")
    return goal.mask.text(words)


def _checks_asked_for(goal: Goal) -> set[object]:
    revision = goal.state.planning.revision
    criteria = goal.state.current.criteria + (revision.criteria if revision else ())
    return {criterion.check for criterion in criteria}


def _hand_to_running_goal(
    goal: Goal, settings: Settings, request: ReviseRequest, terminal: UserInterface
) -> int | None:
    """Let the other process plan the change and build it. Returns None if that process ends first."""
    state = goal.state
    if revisions.awaits_planner(state):
        terminal.remark(f"{goal.name} is running, and plans the change.")
    wait = partial(_wait_while_running, goal, lambda: not _planner_is_to_come(goal))
    may_go_on = settle_revision(goal, settings, terminal, wait, request.says_yes)
    if may_go_on:
        _wait_while_running(goal, partial(_is_sure_to_go_on, goal))
    if not goal.running() and (may_go_on or _planner_is_to_come(goal)):
        return None
    if may_go_on:
        terminal.show_detached(goal, "is running in another process, and has taken up the change")
        return 0
    standing = goal.standing()
    if revisions.awaits_approval(state):
        standing = standing_for(why.ChangeNeedsApproval())
    elif complaint := revisions.why_unplanned(state):
        standing = standing_for(why.ChangeUnplanned(complaint))
    terminal.show_ending(goal, standing)
    return EXIT_STATUS[standing.state] if state.planning.revision else 0


def _planner_is_to_come(goal: Goal) -> bool:
    """Whether the change may yet be planned with no help from the user."""
    state = goal.state
    if not revisions.awaits_planner(state) or revisions.waits_behind_edits(state) or revisions.why_unplanned(state):
        return False
    return not any(call.role == "plan" for call in calls_by_hand(state))


def _is_sure_to_go_on(goal: Goal) -> bool:
    """Whether the other process has something to wait for, and so is not just about to end without the new tasks."""
    return has_jobs(goal.state) or goal.standing(running=True).why != why.Working()


def _wait_while_running(goal: Goal, is_over: Callable[[], bool]) -> None:
    while True:
        is_running = goal.running()
        goal.refresh()
        if not is_running or is_over():
            return
        time.sleep(POLL_SECONDS)
