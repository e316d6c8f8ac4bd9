"""A night: several goals in one process, under one `-j` and one budget. What goes wrong with one spares the others."""

import asyncio
import resource
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from goalward.commands import background, open_goal
from goalward.commands.changed_settings import take_up_settings
from goalward.commands.coordinator import configure
from goalward.commands.done import catch_up_with_settings
from goalward.commands.goal_input import GoalInput
from goalward.commands.hook_trial import require_passing_hook
from goalward.commands.interruptions import INTERRUPTED
from goalward.commands.night_goals import NightGoals
from goalward.commands.open_run import open_run
from goalward.commands.rules import rules_for
from goalward.commands.run import RunRequest
from goalward.commands.run_stages import (
    RunCommand,
    UserInterface,
    approve,
    awaits_planner,
    end_run,
    is_done,
    merge_when_done,
    take_up_request,
)
from goalward.commands.turns import Turns
from goalward.engine.company import Company
from goalward.engine.loop import coordinate
from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.policy import events as on
from goalward.policy.records import Flags, SharedLimits
from goalward.policy.run.limits import over_time
from goalward.policy.run.sharing import needs_no_turn
from goalward.policy.status import waits_for_person
from goalward.policy.wording import standing_for
from goalward.store.goals import Goal
from goalward.store.merge_order import merge_order
from goalward.store.nights import Night, night_for, nights
from goalward.store.settings import Settings
from goalward.views.notify import notify, notifying
from goalward.views.progress import progress_of_several
from goalward.views.reserve import reserve_lines
from goalward.views.status_all import Listing, limits_line

LIMITS = ("time", "cost", "tokens")
SHARED_FLAGS = ("jobs", *LIMITS)  # these are the night's, and every other flag is each goal's
OPEN_FILES = 8192  # a Mac starts with 256, and each goal keeps several open


class NightInterface(UserInterface, Protocol):
    """How a night talks to its user."""

    def ask_for_approvals(self, goals: Sequence[Goal], settings: Settings) -> bool: ...

    def show_all_detached(self, listing: Listing) -> None: ...

    def show_all_endings(self, listing: Listing) -> None: ...


class NightCommand:
    """One `run` of several goals."""

    def __init__(self, repo: Repo, settings: Settings, terminal: NightInterface, goals: NightGoals) -> None:
        self._repo = repo
        self._settings = settings
        self._terminal = terminal
        self._goals = goals
        self._hook_trials: dict[str, UserError | None] = {}  # by commit
        self._in_background = False

    def run(self, wanted: Sequence[tuple[Goal, GoalInput | None]], request: RunRequest) -> int:
        """Take the goals as far as they go. One that comes with an input is new. Returns the exit status."""
        for earlier in nights(self._repo):
            if any(earlier.has(goal) for goal, _ in wanted):
                background.take_back(earlier)
        for goal, given in wanted:
            with self._goals.sparing_the_others(goal):
                self._take(goal, given, request)
        taken = self._goals.held
        if not taken:
            return self._finish(None)
        night = night_for(
            self._repo, taken, {name: request.flags[name] for name in SHARED_FLAGS if name in request.flags}
        )
        with night.marked_running():
            self._start(night, request)
            self._obtain_approvals(night)
            detaches = request.detach and any(map(_may_be_built, self._goals.held))
            if not detaches:
                self._build(night)
        if not detaches:
            return self._finish(night)
        self._goals.release(*self._goals.held)
        background.detach(night)
        self._terminal.show_all_detached(self._goals.listing())
        return 0

    def go_on_in_background(self, night: Night) -> int:
        """Run the loops for a `run` that has gone. That has recorded the request, so a stop since then holds."""
        self._in_background = True
        with night.marked_running():
            self._goals.wanted = night.taken_goals()
            for goal in self._goals.wanted:
                with self._goals.sparing_the_others(goal):
                    self._goals.hold(goal)
                    configure(goal, _for_each_goal(self._settings, night))
            self._build(night)
        return self._finish(night)

    # Getting ready

    def _take(self, goal: Goal, given: GoalInput | None, request: RunRequest) -> None:
        """Become the goal's coordinator, unless it is done."""
        self._goals.wanted.append(goal)
        if not given and is_done(goal) and not request.flags.get("merge"):
            return
        background.take_back(goal)
        self._goals.hold(goal)
        self._try_hook(goal, replace(goal.state.flags, **request.flags))
        if given:
            open_goal.begin(goal, given)

    def _try_hook(self, goal: Goal, flags: Flags) -> None:
        """Try the pre-commit hook once for all the goals that start from one commit."""
        if goal.state.calls.count:
            return
        commit = goal.state.branch.tip or self._repo.start_commit()[0]
        if commit not in self._hook_trials:
            self._hook_trials[commit] = None
            try:
                require_passing_hook(goal, self._settings, flags)
            except UserError as error:
                self._hook_trials[commit] = error
        if refusal := self._hook_trials[commit]:
            raise refusal

    def _start(self, night: Night, request: RunRequest) -> None:
        """Record each goal's flags and the start of its run, so that a stop before its turn holds."""
        own_flags = {name: value for name, value in request.flags.items() if name not in SHARED_FLAGS}
        for goal in self._goals.held:
            with self._goals.sparing_the_others(goal):
                says_yes = take_up_request(goal, _for_each_goal(self._settings, night), own_flags)
                if is_done(goal):
                    self._goals.release(goal)
                    continue
                goal.record(on.RunStarted(tries_machine=True))
                has_draft = not awaits_planner(goal) and not goal.state.planning.revision  # that has its own rules
                if has_draft and says_yes:
                    approve(self._command(goal))
        company = self._company(night)
        company.line_up(self._goals.held)
        if self._goals.held:
            self._terminal.say(limits_line(len(self._goals.held), company.limits))
        said = (line for goal in self._goals.held for line in reserve_lines(goal.state, self._settings))
        for line in dict.fromkeys(said):
            self._terminal.remark(line)

    def _obtain_approvals(self, night: Night) -> None:
        """Have the missing plans written, and ask about all at once. The user's answers may send some back."""
        unplanned = [goal for goal in self._goals.held if _lacks_plan(goal) and not goal.state.flags.yes]
        while True:
            self._take_turns(night, unplanned, is_last=False)
            self._goals.release(*(goal for goal in self._goals.held if goal.state.run.stopped))
            drafted = [goal for goal in self._goals.held if goal.state.planning.draft]
            if not self._terminal.can_ask():
                for goal in drafted:
                    self._terminal.show_plan(goal)
                return
            if not drafted or self._terminal.ask_for_approvals(drafted, self._settings):
                return
            unplanned = [goal for goal in drafted if _lacks_plan(goal)]

    # Working

    def _build(self, night: Night) -> None:
        """Give every goal that may be built its turn, and merge those that ask for it."""
        goals = self._goals
        for goal in goals.held:
            if not _may_be_built(goal) and not (self._in_background and _lacks_plan(goal)):
                goals.release(goal)
        while goals.held:
            self._take_turns(night, goals.held, is_last=True)
            self._catch_up()
            if self._merge() and self._in_background:  # those that wait for answers had made way for that
                for goal in filter(_still_asks, goals.sound()):
                    with goals.sparing_the_others(goal):
                        goals.hold(goal)
        self._merge()

    def _company(self, night: Night) -> Company:
        nodes = tuple(dict.fromkeys(node for goal in self._goals.held for node in goal.state.flags.nodes))
        rules = rules_for(self._settings, Flags(nodes=nodes, **night.record.flags), needs_agent=False)
        limits = SharedLimits(rules.jobs, rules.time, rules.cost, rules.tokens)
        members = night.goals(self._goals.wanted)
        before = {goal.name: night.record.members[goal.name].before for goal in members}
        return Company(members, limits, before, night.record.seconds)

    def _take_turns(self, night: Night, goals: Sequence[Goal], is_last: bool) -> None:
        """Run the goals' loops, and show what happens. After Ctrl-C, say where they stand."""
        if not goals:
            return
        company = self._company(night)
        company.line_up(goals)

        def keep_time(at_least: float = 1) -> None:
            if company.clock() >= night.record.seconds + at_least:
                night.record.seconds = company.clock()
                with suppress(OSError):  # each loop notices a full disk
                    night.save()

        def stays_for_people() -> bool:
            return self._in_background and not self._to_merge()

        try:
            with ExitStack() as stack:
                stack.callback(keep_time, at_least=0)
                if not self._in_background:
                    stack.enter_context(background.detaching_on_hang_up(night))
                stack.enter_context(progress_of_several(goals, err=self._terminal.as_json))
                Turns(company, goals, partial(self._turn, company, is_last)).take_all(stays_for_people, keep_time)
        except KeyboardInterrupt:
            self._terminal.show_all_endings(self._goals.listing())
            raise

    async def _turn(self, company: Company, is_last: bool, goal: Goal) -> None:
        """Run one goal's loop. After its last turn the goal is free, so that the user can merge it at once."""
        with self._goals.sparing_the_others(goal):
            company.line_up([goal])
            if limit := over_time(goal.state):
                goal.record(on.Stopped(standing_for(limit).reason))
            needs_turn = not needs_no_turn(goal.state)
            if needs_turn:
                await self._run_loop(company, goal)
            if not is_last:
                return
            if needs_turn:
                end_run(self._command(goal), self._settings, self._goals.first_events[goal])
            self._goals.release(goal)
            if needs_turn and goal.state.run.stopped != INTERRUPTED:
                await asyncio.to_thread(notify, goal, self._settings, goal.standing(running=False))

    async def _run_loop(self, company: Company, goal: Goal) -> None:
        approves = goal.state.flags.yes and awaits_planner(goal)
        approval = partial(approve, self._command(goal)) if approves else None
        take_up_settings(goal, self._settings)
        try:
            with notifying(goal, self._settings):
                async with open_run(goal, self._settings, company=company) as run:
                    await coordinate(run, patient=self._in_background, approve=approval)
        finally:
            goal.clock = lambda: 0  # its running time stands still while the others go on

    def _command(self, goal: Goal) -> RunCommand:
        return RunCommand(goal, self._settings, None, self._terminal)

    # Ending

    def _catch_up(self) -> None:
        """Run a goal's checks again if the settings have changed during its run."""
        for goal in self._goals.sound():
            with self._goals.sparing_the_others(goal), goal.locked(patience=0) as held:
                current = catch_up_with_settings(goal, self._settings) if held else self._settings
                if current is not self._settings:
                    end_run(self._command(goal), current, self._goals.first_events[goal])

    def _to_merge(self) -> list[Goal]:
        """The goals whose turn is over, and that are to be merged now."""
        goals = self._goals
        asking = [goal for goal in goals.sound() if goal.state.flags.merge and goal not in goals.merges]
        return [goal for goal in asking if goal not in goals.held and is_done(goal)]

    def _merge(self) -> bool:
        """Returns whether there was anything to merge."""
        order = merge_order(self._to_merge())
        for place in order:
            with self._goals.sparing_the_others(place.goal):
                self._goals.merges[place.goal] = merge_when_done(self._command(place.goal))
        return bool(order)

    def _finish(self, night: Night | None) -> int:
        """Say how the goals have ended, and return the exit status. A night whose goals are all done is forgotten."""
        listing = self._goals.listing()
        if night and all(map(is_done, night.goals(self._goals.wanted))):
            night.forget()
        elif night:
            night.record.has_ended = True
            night.save()
        self._goals.require_a_start()
        self._terminal.show_all_endings(listing)
        return self._goals.exit_status(listing)


def allow_many_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _for_each_goal(settings: Settings, night: Night) -> Settings:
    """The settings without what the night's flags go over."""
    flags = night.record.flags
    limits = replace(settings.limits, **{name: None for name in LIMITS if name in flags})
    return replace(settings, jobs=flags.get("jobs", settings.jobs), limits=limits)


def _lacks_plan(goal: Goal) -> bool:
    return not goal.state.plan and awaits_planner(goal)


def _may_be_built(goal: Goal) -> bool:
    """Whether the plan is approved, or will be as soon as it is written."""
    state = goal.state
    return not state.planning.draft if state.plan else state.flags.yes and _lacks_plan(goal)


def _still_asks(goal: Goal) -> bool:
    return not goal.state.run.stopped and not goal.state.run.paused and bool(waits_for_person(goal.state))
