"""A night: several goals in one process, under one `-j` and one budget. What goes wrong with one spares the others."""

import asyncio
import resource
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Protocol

from msgspec.structs import replace

from goalward.commands import background, open_goal
from goalward.commands.changed_settings import take_up_settings
from goalward.commands.coordinator import configure, coordinator_of
from goalward.commands.done import catch_up_with_settings
from goalward.commands.goal_input import GoalInput
from goalward.commands.hook_trial import require_passing_hook
from goalward.commands.open_run import open_run
from goalward.commands.rules import rules_for
from goalward.commands.run import (
    RunCommand,
    RunRequest,
    UserInterface,
    approve,
    awaits_planner,
    end_run,
    is_done,
    merge_when_done,
)
from goalward.commands.turns import Turns
from goalward.engine.company import Company
from goalward.engine.loop import coordinate
from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.hints import errors_name_goal
from goalward.policy import events as on
from goalward.policy.records import Flags, SharedLimits
from goalward.policy.run.limits import over_time
from goalward.policy.run.sharing import needs_no_turn
from goalward.policy.status import waits_for_person
from goalward.policy.wording import EXIT_STATUS, Standing, standing_for
from goalward.store.goals import Goal
from goalward.store.nights import Night, night_for, nights
from goalward.store.settings import Settings
from goalward.views.merge_order import merge_order
from goalward.views.notify import notify, notifying
from goalward.views.progress import progress_of_several
from goalward.views.status_all import Listing, limits_line

LIMITS = ("time", "cost", "tokens")
SHARED_FLAGS = ("jobs", *LIMITS)  # these are the night's, and every other flag is each goal's
OPEN_FILES = 8192  # a Mac starts with 256, and each goal keeps several open
LOCK_PATIENCE = 0.5  # seconds, for all goals together


class NightInterface(UserInterface, Protocol):
    """How a night talks to its user."""

    def ask_for_approvals(self, goals: Sequence[Goal], settings: Settings) -> bool: ...

    def show_all_detached(self, listing: Listing) -> None: ...

    def show_all_endings(self, listing: Listing) -> None: ...


class NightCommand:
    """One `run` of several goals. It holds each one's lock until that has had its turn."""

    def __init__(self, repo: Repo, settings: Settings, terminal: NightInterface) -> None:
        self._repo = repo
        self._settings = settings
        self._terminal = terminal
        self._goals: list[Goal] = []
        self._locks: dict[Goal, ExitStack] = {}
        self._lock_deadline = 0.0
        self._first_events: dict[Goal, int] = {}
        self._hook_trials: dict[str, UserError | None] = {}  # by commit
        self._merges: dict[Goal, Standing] = {}
        self._in_background = False
        self.errors: dict[str, UserError] = {}  # by the name of a goal, or of an issue that could not become one
        self.left_out: list[Goal] = []  # shown at the end, and of no weight for the exit status

    def run(self, wanted: Sequence[tuple[Goal, GoalInput | None]], request: RunRequest) -> int:
        """Take the goals as far as they go. One that comes with an input is new. Returns the exit status."""
        for earlier in nights(self._repo):
            if any(earlier.has(goal) for goal, _ in wanted):
                background.take_back(earlier)
        for goal, given in wanted:
            with self._sparing_the_others(goal):
                self._take(goal, given, request)
        taken = list(self._locks)
        if not taken:
            return self._finish(None)
        night = night_for(
            self._repo, taken, {name: request.flags[name] for name in SHARED_FLAGS if name in request.flags}
        )
        with night.marked_running():
            self._start(night, request)
            self._obtain_approvals(night)
            detaches = request.detach and any(map(_may_be_built, self._locks))
            if not detaches:
                self._build(night)
        if not detaches:
            return self._finish(night)
        for goal in list(self._locks):
            self._release(goal)
        background.detach(night)
        self._terminal.show_all_detached(self._listing())
        return 0

    def go_on_in_background(self, night: Night) -> int:
        """Run the loops for a `run` that has gone. That has recorded the request, so a stop since then holds."""
        self._in_background = True
        with night.marked_running():
            self._goals = night.taken_goals()
            for goal in self._goals:
                with self._sparing_the_others(goal):
                    self._hold(goal)
                    configure(goal, _for_each_goal(self._settings, night))
            self._build(night)
        return self._finish(night)

    # Getting ready

    @contextmanager
    def _sparing_the_others(self, goal: Goal) -> Iterator[None]:
        """If the block fails, let go of this goal and keep the error for the end."""
        try:
            with errors_name_goal(goal.name):
                yield
        except Exception as error:  # even a fault of our own
            if not isinstance(error, UserError):
                error = UserError(f"{type(error).__name__}: {error}", f"Go on with: goalward run -g {goal.name}", 1)
            self.errors[goal.name] = error
            self._release(goal)

    def _hold(self, goal: Goal) -> None:
        self._lock_deadline = self._lock_deadline or time.monotonic() + LOCK_PATIENCE
        lock = ExitStack()
        lock.enter_context(coordinator_of(goal, patience=max(self._lock_deadline - time.monotonic(), 0.03)))
        self._locks[goal] = lock
        self._first_events[goal] = goal.number

    def _release(self, goal: Goal) -> None:
        if goal in self._locks:
            self._locks.pop(goal).close()

    def _take(self, goal: Goal, given: GoalInput | None, request: RunRequest) -> None:
        """Become the goal's coordinator, unless it is done."""
        self._goals.append(goal)
        if not given and is_done(goal) and not request.flags.get("merge"):
            return
        background.take_back(goal)
        self._hold(goal)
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
        for goal in list(self._locks):
            with self._sparing_the_others(goal):
                goal.mark_used()
                was_edited = goal.plan_edited()
                open_goal.take_edits(goal, self._settings)
                flags = replace(goal.state.flags, **own_flags)
                configure(goal, _for_each_goal(self._settings, night), flags, needs_agent=not is_done(goal))
                if is_done(goal):
                    self._release(goal)
                    continue
                goal.record(on.RunStarted(tries_machine=True))
                has_draft = not awaits_planner(goal) and not goal.state.planning.revision  # that has its own rules
                if has_draft and open_goal.says_yes(goal, request.flags, was_edited):
                    approve(self._command(goal))
        company = self._company(night)
        for goal in self._locks:
            goal.record_all(partial(company.news_for, goal, time.time()))
        if self._locks:
            self._terminal.say(limits_line(len(self._locks), company.limits))

    def _obtain_approvals(self, night: Night) -> None:
        """Have the missing plans written, and ask about all at once. The user's answers may send some back."""
        unplanned = [goal for goal in self._locks if _lacks_plan(goal) and not goal.state.flags.yes]
        while True:
            self._take_turns(night, unplanned, is_last=False)
            for goal in [goal for goal in self._locks if goal.state.run.stopped]:
                self._release(goal)
            drafted = [goal for goal in self._locks if goal.state.planning.draft]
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
        for goal in list(self._locks):
            if not _may_be_built(goal) and not (self._in_background and _lacks_plan(goal)):
                self._release(goal)
        while True:
            self._take_turns(night, list(self._locks), is_last=True)
            self._catch_up()
            self._merge()
            asking = [goal for goal in self._goals if self._in_background and self._still_asks(goal)]
            if not asking:
                return
            for goal in asking:  # they made way for the merges
                with self._sparing_the_others(goal):
                    self._hold(goal)

    def _still_asks(self, goal: Goal) -> bool:
        run = goal.state.run
        is_halted = run.stopped or run.paused or goal.name in self.errors or goal.state.planning.draft
        return not is_halted and bool(waits_for_person(goal.state))

    def _company(self, night: Night) -> Company:
        nodes = tuple(dict.fromkeys(node for goal in self._locks for node in goal.state.flags.nodes))
        rules = rules_for(self._settings, Flags(nodes=nodes, **night.record.flags), needs_agent=False)
        limits = SharedLimits(rules.jobs, rules.time, rules.cost, rules.tokens)
        members = night.goals(self._goals)
        before = {goal.name: night.record.members[goal.name].before for goal in members}
        return Company(members, limits, before, night.record.seconds)

    def _take_turns(self, night: Night, goals: Sequence[Goal], is_last: bool) -> None:
        """Run the goals' loops, and show what happens. After Ctrl-C, say where they stand."""
        if not goals:
            return
        company = self._company(night)

        def keep_time(at_least: float = 1) -> None:
            if company.clock() >= night.record.seconds + at_least:
                night.record.seconds = company.clock()
                with suppress(OSError):  # each loop notices a full disk
                    night.save()

        def stays_for_people() -> bool:
            ended = (goal for goal in goals if goal.name not in company.unfinished)
            return self._in_background and not any(map(self._is_to_be_merged, ended))

        try:
            with ExitStack() as stack:
                stack.callback(keep_time, at_least=0)
                if not self._in_background:
                    stack.enter_context(background.detaching_on_hang_up(night))
                stack.enter_context(progress_of_several(goals, err=self._terminal.as_json))
                Turns(company, goals, partial(self._turn, company, is_last)).take_all(stays_for_people, keep_time)
        except KeyboardInterrupt:
            self._terminal.show_all_endings(self._listing())
            raise

    async def _turn(self, company: Company, is_last: bool, goal: Goal) -> None:
        """Run one goal's loop. After its last turn the goal is free, so that the user can merge it at once."""
        with self._sparing_the_others(goal):
            goal.record_all(partial(company.news_for, goal, time.time()))
            if limit := over_time(goal.state):
                goal.record(on.Stopped(standing_for(limit).reason))
            needs_turn = not needs_no_turn(goal.state)
            if needs_turn:
                await self._run_loop(company, goal)
            if is_last and needs_turn:
                end_run(self._command(goal), self._settings, self._first_events[goal])
                self._release(goal)
                await asyncio.to_thread(notify, goal, self._settings, goal.standing(running=False))
            elif is_last:
                self._release(goal)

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
        for goal, first_event in self._first_events.items():
            with self._sparing_the_others(goal), goal.locked(patience=0) as held:
                current = catch_up_with_settings(goal, self._settings) if held else self._settings
                if current is not self._settings:
                    end_run(self._command(goal), current, first_event)

    def _is_to_be_merged(self, goal: Goal) -> bool:
        is_ours = goal in self._first_events and goal.name not in self.errors
        return is_ours and goal.state.flags.merge and goal not in self._merges and is_done(goal)

    def _merge(self) -> None:
        for place in merge_order(list(filter(self._is_to_be_merged, self._goals))):
            with self._sparing_the_others(place.goal):
                self._merges[place.goal] = merge_when_done(self._command(place.goal))

    def _listing(self) -> Listing:
        standings = {}
        for goal in (*self._goals, *self.left_out):
            if goal.state.name and goal.name not in self.errors:
                with self._sparing_the_others(goal):
                    goal.refresh()
                    standings[goal] = self._merges.get(goal) or goal.standing(False if goal in self._locks else None)
        return Listing(standings, {name: str(error) for name, error in self.errors.items()})

    def _finish(self, night: Night | None) -> int:
        """Say how the goals have ended, and return the exit status. As for one goal, a question outweighs a failure."""
        listing = self._listing()
        states = [standing.state for goal, standing in listing.standings.items() if goal not in self.left_out]
        if night and set(states) == {"done"} and all(map(is_done, night.goals(self._goals))):
            night.forget()
        elif night:
            night.record.has_ended = True
            night.save()
        self._terminal.show_all_endings(listing)
        if self.errors and set(states) <= {"done"} and not self._has_worked():
            return min(error.status for error in self.errors.values())
        if self.left_out and not states and not self.errors:
            return EXIT_STATUS["waiting"]
        return max([EXIT_STATUS[state] for state in states] + [1 if self.errors else 0])

    def _has_worked(self) -> bool:
        return any(goal.name not in self.errors for goal in self._first_events)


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
