"""The course of `run` and `plan new`: open the goal, plan, ask, coordinate, and say how it ended."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Literal

from msgspec import Struct

from goalward.cli import background
from goalward.cli.approving import ask_for_approval, can_ask, show_plan
from goalward.cli.common import print_json, say
from goalward.commands import open_goal
from goalward.commands.coordinator import configure, coordinator_of, drive
from goalward.commands.goal_input import read_wish
from goalward.commands.lessons import propose_lessons
from goalward.commands.rules import rules_for
from goalward.engine.context import start_jobs
from goalward.engine.loop import coordinate
from goalward.errors import UserError
from goalward.evidence.proof import write_proof
from goalward.policy import events as on
from goalward.policy.records import Flags
from goalward.policy.status import EXIT_STATUS, Standing
from goalward.system.goals import Goal
from goalward.system.jobs import Jobs
from goalward.system.repo import Repo
from goalward.system.settings import Settings, load_settings
from goalward.text import count
from goalward.views import status, summary
from goalward.views.notify import notify, notifying
from goalward.views.progress import progress
from goalward.views.report import write_report
from goalward.views.steps import steps


class Invocation(Struct, frozen=True):
    text: str | None
    file: Path | None
    name: str | None
    checks: tuple[str, ...]
    flags: Callable[[Flags], Flags]  # puts the flags that were given over the earlier ones
    yes: bool = False
    as_json: bool = False
    detach: bool = False
    background: Literal["detached", "stand-in"] | None = None
    plan_only: bool = False


def run_goal(asked: Invocation) -> int:
    is_new = asked.text is not None or asked.file is not None
    if asked.checks and not is_new:
        raise UserError("--check belongs to a new goal.", "To add a criterion to this one, edit its plan file.")
    repo = Repo.find(Path.cwd(), create=is_new, besides=asked.file)
    settings = load_settings(repo.root)
    jobs = start_jobs(repo.root, settings)
    wish = read_wish(repo, settings, asked.text, asked.file, asked.checks) if is_new else None
    needs_agent = not (asked.plan_only and wish and wish.plan)
    if wish:
        rules_for(settings, asked.flags(Flags()), needs_agent)
    repo.preflight()
    goal = Goal(repo, open_goal.name_for(repo, wish, asked.name)) if wish else Goal.find(asked.name, repo)
    if not asked.background and not asked.plan_only:
        background.relieve_stand_in(goal)
    course = Course(goal, settings, jobs, asked)
    with coordinator_of(goal):
        if wish:
            open_goal.begin(goal, wish)
        try:
            course.follow(needs_agent)
        except KeyboardInterrupt:
            course.summarise()
            raise
    return course.finish()


class Course:
    def __init__(self, goal: Goal, settings: Settings, jobs: Jobs, asked: Invocation) -> None:
        self.goal, self.state, self.settings, self.jobs, self.asked = goal, goal.state, settings, jobs, asked
        self.to_detach = self.has_run = False

    def follow(self, needs_agent: bool) -> None:
        goal, state, asked = self.goal, self.state, self.asked
        if asked.background == "stand-in" and (state.stopped or state.paused):  # while it was starting
            return
        goal.mark_used()
        edited = goal.plan_edited()
        open_goal.take_edits(goal, self.settings)
        unfinished = bool(goal.verdict()[1])
        configure(goal, self.settings, asked.flags(state.flags), needs_agent and unfinished)
        if not goal.verdict()[1]:  # new flags may ask for more, or for less
            self._propose_lessons(goal.number)  # from a last waiver
            return
        yes = not asked.plan_only and (asked.yes or (state.flags.yes and not state.plan and not edited))
        if yes and state.draft:
            self._approve()
        if not (yes and asked.detach):
            goal.record(on.RunStarted())
        # A stand-in has nobody to ask, and goes on with the plan that is approved, as the run before it would have.
        if yes or (asked.background and state.plan) or self._obtain_approval():
            self.to_detach = asked.detach
            if not asked.detach and not asked.plan_only:
                self._build(self._approve if yes else None)

    def _approve(self) -> None:
        show_plan(self.goal, err=self.asked.as_json)
        self.goal.record(on.Approved())

    def _obtain_approval(self) -> bool:
        state, will_ask = self.state, can_ask() and not self.asked.plan_only
        while state.draft or not state.plan:
            if not state.draft or (will_ask and not state.plan):
                self._coordinate()  # the planner, and the user's own checks on the code as it is
            if state.draft and not will_ask:
                show_plan(self.goal, err=self.asked.as_json)
            if not (state.draft and will_ask and ask_for_approval(self.goal, self.settings)):
                return False
        return True

    def _coordinate(self, approve: Callable[[], None] | None = None) -> None:
        goal, asked = self.goal, self.asked
        work = partial(coordinate, patient=asked.background == "detached", approve=approve)
        in_terminal = not asked.background and not asked.plan_only
        with (
            background.outliving_the_terminal(goal) if in_terminal else nullcontext(),
            progress(goal, err=asked.as_json),
            notifying(goal, self.settings),
        ):
            drive(goal, self.settings, work, self.jobs)

    def _build(self, approve: Callable[[], None] | None) -> None:
        goal, since = self.goal, self.goal.number
        self._coordinate(approve)
        goal.record(on.RunEnded())
        goal.save_snapshot()
        self.has_run = True
        with suppress(OSError):  # `done` and `report` write these again, so they must not change how the run ends
            if self.state.plan:
                write_proof(goal, self.settings, self.jobs.mask)
            write_report(goal)
        self._propose_lessons(since)

    def _propose_lessons(self, since: int) -> None:
        if proposed := propose_lessons(self.goal, since):
            say(f"{count(proposed, 'lesson')} proposed from this run: goalward learn list", err=True)

    def finish(self) -> int:
        """What follows once the goal's lock is free."""
        goal, asked = self.goal, self.asked
        if self.to_detach:
            background.detach(goal)
            hints = steps(goal, ("Follow it", "goalward watch"), ("End it", "goalward stop"))
            started = "\n".join([f"{goal.name} is running in the background.", *hints])
            print_json(summary.as_json(goal, goal.standing())) if asked.as_json else say(started)
            return 0
        merges = self.state.flags.merge and not asked.plan_only and not goal.verdict()[1]
        standing = self.summarise(self._merge() if merges else None)
        if self.has_run:
            notify(goal, self.settings, standing)
        if asked.plan_only and (self.state.draft or self.state.plan):
            return 0
        return EXIT_STATUS[standing.state]

    def _merge(self) -> Standing:
        from goalward.engine.merging import merge

        try:
            merged = merge(self.goal, self.settings, partial(say, err=True), unattended=True)
        except UserError as error:
            reason = f"the goal is done, but was not merged. {error}"
            return Standing("waiting" if error.status == 3 else "stopped", reason, "goalward merge")
        say(f"✓ {merged.message}", err=self.asked.as_json)
        return Standing("done", merged.message, "goalward clear")

    def summarise(self, standing: Standing | None = None) -> Standing:
        standing = standing or self.goal.standing(running=False)
        print_json(summary.as_json(self.goal, standing)) if self.asked.as_json else say(
            status.ending(self.goal, standing)
        )
        return standing
