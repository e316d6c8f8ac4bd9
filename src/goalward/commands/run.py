"""`run` and `plan new`: open the goal, have it planned and approved, run the loop, and say how it ended."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from goalward.commands import background, open_goal
from goalward.commands.coordinator import configure, coordinator_of, drive
from goalward.commands.done import catch_up_with_settings
from goalward.commands.goal_input import GoalInput, read_goal_input
from goalward.commands.hook_trial import require_passing_hook
from goalward.commands.mend import write_setting
from goalward.commands.open_run import start_jobs
from goalward.commands.pending_revision import plan_revision, settle_revision
from goalward.commands.rules import rules_for
from goalward.commands.run_stages import (
    RunCommand,
    UserInterface,
    approve,
    awaits_planner,
    end_run,
    is_done,
    merge_when_done,
    offer_lessons,
    take_up_request,
)
from goalward.engine.context import Run
from goalward.engine.loop import coordinate
from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.policy import events as on
from goalward.policy.checks.lacks import stopped_before_any_work
from goalward.policy.records import Flags
from goalward.policy.wording import EXIT_STATUS
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.store.settings_file import load_settings
from goalward.views.notify import notify, notifying
from goalward.views.progress import progress
from goalward.views.reserve import reserve_lines

Work = Callable[[Run], Awaitable[None]]
BAD_SET_UP = 2  # the exit status


class RunRequest(Struct, frozen=True):
    """The arguments of `run` or `plan new`. With neither a text nor a file, a goal that exists goes on."""

    name: str | None = None
    text: str | None = None
    file: Path | None = None
    checks: tuple[str, ...] = ()
    flags: Mapping[str, Any] = {}  # those that were given, which go over the goal's earlier `Flags`
    detach: bool = False
    plan_only: bool = False
    given: GoalInput | None = None  # in place of a text or a file, as from an issue

    @property
    def is_new(self) -> bool:
        return self.text is not None or self.file is not None or self.given is not None


def run_goal(request: RunRequest, terminal: UserInterface) -> int:
    """Take a goal as far as the request allows. Returns the exit status."""
    if request.checks and not request.is_new:
        raise UserError(
            "--check needs the words or the plan of a new goal.",
            "To add a check to a goal that exists, edit its plan file.",
        )
    repo = Repo.find(Path.cwd(), create=request.is_new, besides=request.file)
    settings = load_settings(repo.root)
    jobs = start_jobs()
    given = _new_goal(repo, settings, request)
    repo.preflight()
    goal = open_goal.goal_for(repo, given, request.name)
    command = RunCommand(goal, settings, jobs, terminal, request.plan_only)
    if not request.plan_only:
        background.take_back(goal)
    with coordinator_of(goal):
        is_approved = _begin(command, request, given)
        builds_here = is_approved and not request.detach and not request.plan_only
        if builds_here:
            _build(command)
    if is_approved and request.detach:
        background.detach(goal)
        terminal.show_detached(goal)
        return 0
    status = _finish(command, has_built=builds_here)
    if _has_mended_settings(command):
        return run_goal(replace(request, name=goal.name, text=None, file=None, given=None, checks=()), terminal)
    return status


def _has_mended_settings(command: RunCommand) -> bool:
    """Offer to write the setting for want of which the run has stopped."""
    lack = command.goal.state.run.stopped_for
    if not (lack and lack.setting and command.terminal.can_ask() and command.terminal.ask_to_mend(lack)):
        return False
    write_setting(command.goal.repo.root, lack)
    return True


def _new_goal(repo: Repo, settings: Settings, request: RunRequest) -> GoalInput | None:
    """Read the new goal, if the request has one. A missing agent is refused now, before anything is stored."""
    if not request.is_new:
        return None
    given = request.given or read_goal_input(repo, settings, request.text, request.file, request.checks)
    rules_for(settings, Flags(**request.flags), _needs_agent(request, given))
    return given


def _needs_agent(request: RunRequest, given: GoalInput | None) -> bool:
    """Whether an agent will be called. None is for a plan that is only read in."""
    return not (request.plan_only and given and given.plan)


def _begin(command: RunCommand, request: RunRequest, given: GoalInput | None) -> bool:
    """Try the commit hook, record a new goal, and get it ready. Returns whether there is approved work to do."""
    goal = command.goal
    needs_agent = _needs_agent(request, given)
    if given and request.text and not goal.state.name:
        given = _with_issues(goal.repo, given, request.text, command.terminal)
    if needs_agent:
        require_passing_hook(goal, command.settings, replace(goal.state.flags, **request.flags))
    if given:
        open_goal.begin(goal, given)
    return _get_ready(command, request, needs_agent)


def _with_issues(repo: Repo, given: GoalInput, words: str, terminal: UserInterface) -> GoalInput:
    if "#" not in words and "/issues/" not in words:
        return given
    from goalward.commands.issue_input import mentioned_issues  # here, since it loads a Markdown parser

    return replace(given, issues=mentioned_issues(repo, words, terminal.remark))


def run_in_background(name: str | None, terminal: UserInterface) -> int:
    """Run the loop for a `run` that has gone. That has recorded the request, so a stop or a pause since then holds."""
    goal = Goal.find(name)
    settings = load_settings(goal.repo.root)
    command = RunCommand(goal, settings, start_jobs(), terminal, in_background=True)
    with coordinator_of(goal):
        configure(goal, settings)
        _build(command)
    return _finish(command, has_built=True)


def _get_ready(command: RunCommand, request: RunRequest, needs_agent: bool) -> bool:
    """Take up the flags and the edits of the plan, and start a run. Returns whether there is approved work to do."""
    goal = command.goal
    state = goal.state
    says_yes = take_up_request(goal, command.settings, request.flags, needs_agent)
    if is_done(goal):  # asked again, since new flags may call for more, or for less
        offer_lessons(command, since=goal.number)  # from a last waiver
        return False
    goal.record(on.RunStarted(tries_machine=not request.plan_only))
    for line in reserve_lines(state, command.settings):
        command.terminal.remark(line)
    if state.planning.revision:
        plan_it = partial(_run_loop, command, work=plan_revision)
        if not settle_revision(goal, command.settings, command.terminal, plan_it, bool(request.flags.get("yes"))):
            return False
    if not says_yes or request.plan_only:
        return _obtain_approval(command)
    if not awaits_planner(goal):
        approve(command)
    return True


def _obtain_approval(command: RunCommand) -> bool:
    """Have the plan written and ask the user about it. Their answers to its questions may send it back."""
    state = command.goal.state
    terminal = command.terminal
    can_ask = terminal.can_ask() and not command.plan_only
    while state.planning.draft or not state.plan:
        if awaits_planner(command.goal) or (can_ask and not state.plan):
            _run_loop(command)  # the planner, and the user's own checks on the code as it is
        if awaits_planner(command.goal) or state.run.stopped_for:
            return False
        if not can_ask:
            terminal.show_plan(command.goal)
            return False
        if not terminal.ask_for_approval(command.goal, command.settings):
            return False
    return True


def _run_loop(command: RunCommand, approval: Callable[[], None] | None = None, work: Work | None = None) -> None:
    """Run the loop, and show what happens. After Ctrl-C, say where the goal stands."""
    goal = command.goal
    try:
        with ExitStack() as stack:
            if not command.in_background and not command.plan_only:
                stack.enter_context(background.detaching_on_hang_up(goal))
            stack.enter_context(progress(goal, err=command.terminal.as_json))
            stack.enter_context(notifying(goal, command.settings))
            work = work or partial(coordinate, patient=command.in_background, approve=approval)
            drive(goal, command.settings, work, command.jobs)
    except KeyboardInterrupt:
        command.terminal.show_ending(goal, goal.standing(running=False))
        raise


def _build(command: RunCommand) -> None:
    """Run the loop to its end."""
    goal = command.goal
    first_event = goal.number
    # With --yes, the loop also has the plan written, and goes straight on.
    approves_first_plan = goal.state.flags.yes and awaits_planner(goal)
    _run_loop(command, partial(approve, command) if approves_first_plan else None)
    end_run(command, catch_up_with_settings(goal, command.settings), first_event)


def _finish(command: RunCommand, has_built: bool) -> int:
    """Merge if that was asked for, and tell the user how the run ended. The goal's lock is free by now."""
    goal = command.goal
    if goal.state.flags.merge and not command.plan_only and is_done(goal):
        standing = merge_when_done(command)
    else:
        standing = goal.standing(running=False)
    command.terminal.show_ending(goal, standing)
    if has_built:
        notify(goal, command.settings, standing)
    if command.plan_only and (goal.state.planning.draft or goal.state.plan):
        return 0
    if standing.state == "stopped" and stopped_before_any_work(goal.state):
        return BAD_SET_UP
    return EXIT_STATUS[standing.state]
