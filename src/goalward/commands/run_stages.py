"""The stages that a run of one goal and a night share: taking up the request, approving, ending and merging."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from goalward.commands import open_goal
from goalward.commands.coordinator import configure
from goalward.commands.lessons import propose_lessons
from goalward.commands.merge import merge
from goalward.errors import UserError
from goalward.evidence.proof import write_proof
from goalward.jobs.launcher import Jobs
from goalward.policy import events as on
from goalward.policy.planning import filling
from goalward.policy.records import Lack
from goalward.policy.wording import EXIT_STATUS, Standing
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.store.settings_file import load_settings
from goalward.text import count
from goalward.views.report import write_report
from goalward.views.steps import aimed


class UserInterface(Protocol):
    """How a run talks to its user."""

    @property
    def as_json(self) -> bool:
        """Whether standard output is kept for one JSON object."""

    def can_ask(self) -> bool: ...

    def ask_for_approval(self, goal: Goal, settings: Settings) -> bool: ...

    def ask_to_mend(self, lack: Lack) -> bool: ...

    def show_plan(self, goal: Goal) -> None: ...

    def show_detached(self, goal: Goal, how: str = ...) -> None: ...

    def show_ending(self, goal: Goal, standing: Standing) -> None: ...

    def say(self, text: str) -> None: ...

    def remark(self, text: str) -> None:
        """Say something on standard error."""


class RunCommand(Struct, frozen=True):
    """What all stages of one `run` work with."""

    goal: Goal
    settings: Settings
    jobs: Jobs | None  # if their server was started ahead
    terminal: UserInterface
    plan_only: bool = False
    in_background: bool = False


def take_up_request(goal: Goal, settings: Settings, flags: Mapping[str, Any], needs_agent: bool = True) -> bool:
    """Record the edits of the plan, and the flags that were given. Returns whether `--yes` covers the draft."""
    goal.mark_used()
    was_edited = goal.plan_edited()
    open_goal.take_edits(goal, settings)
    says_yes = open_goal.says_yes(goal, flags, was_edited)
    configure(goal, settings, replace(goal.state.flags, **flags), needs_agent and not is_done(goal))
    return says_yes


def is_done(goal: Goal) -> bool:
    _, gaps = goal.verdict()
    return not gaps


def awaits_planner(goal: Goal) -> bool:
    """Whether there is no draft to approve, or one that has still to be filled in."""
    return not goal.state.planning.draft or filling.is_due(goal.state)


def approve(command: RunCommand) -> None:
    command.terminal.show_plan(command.goal)
    command.goal.record(on.Approved())


def end_run(command: RunCommand, settings: Settings, first_event: int) -> None:
    """Record the end of a run, and write the proof, the report and the lessons."""
    goal = command.goal
    goal.record(on.RunEnded())
    goal.save_snapshot()
    with suppress(OSError):  # `done` and `report` write these again, so they must not change how the run ends
        if goal.state.plan:
            write_proof(goal, settings, goal.mask)
        write_report(goal)
    offer_lessons(command, since=first_event)


def offer_lessons(command: RunCommand, since: int) -> None:
    proposed = propose_lessons(command.goal, since)
    if proposed:
        command.terminal.remark(f"{count(proposed, 'lesson')} proposed from this run: goalward learn list")


def merge_when_done(command: RunCommand) -> Standing:
    try:
        settings = load_settings(command.goal.repo.root)  # they may have changed during the run
        merged = merge(command.goal, settings, command.terminal.remark, unattended=True)
    except UserError as error:
        error.fix = aimed(command.goal, error.fix)
        reason = f"the goal is done, but was not merged. {error}"
        if error.status == EXIT_STATUS["waiting"]:
            return Standing("waiting", reason, "goalward merge")
        return Standing("stopped", reason, "goalward merge")
    command.terminal.say(f"✓ {merged.message}")
    return Standing("done", merged.message, "goalward clear")
