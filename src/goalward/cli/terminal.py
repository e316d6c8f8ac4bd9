"""What a run says to its user, and the one conversation that it has with them: the approval of the plan."""

import sys
from collections.abc import Sequence

import click
from msgspec import Struct
from msgspec.structs import replace

from goalward.cli.common import print_json, say
from goalward.commands import control, open_goal
from goalward.errors import UserError
from goalward.plan.model import Criterion, Plan
from goalward.plan.values import one_line
from goalward.policy import events as on
from goalward.policy.checks.state import check_key
from goalward.policy.records import Lack
from goalward.policy.wording import Standing
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.store.settings_file import load_settings
from goalward.text import count, printable
from goalward.views import status, status_all, summary
from goalward.views.approval import plan_for_approval
from goalward.views.steps import steps

TESTS_SHOWN = 20


class Terminal(Struct, frozen=True):
    """With `as_json`, standard output gets one JSON object, and everything else goes to standard error."""

    as_json: bool

    def say(self, text: str) -> None:
        say(text, err=self.as_json)

    def remark(self, text: str) -> None:
        say(text, err=True)

    def show_plan(self, goal: Goal) -> None:
        self.say(_plan_text(goal))

    def show_detached(self, goal: Goal, how: str = "is running in the background") -> None:
        if self.as_json:
            print_json(summary.as_json(goal, goal.standing()))
            return
        hints = steps(goal, ("Follow it", "goalward watch"), ("End it", "goalward stop"))
        say("\n".join([f"{goal.name} {how}.", *hints]))

    def show_ending(self, goal: Goal, standing: Standing) -> None:
        if self.as_json:
            print_json(summary.as_json(goal, standing))
        else:
            say(status.ending(goal, standing))

    def show_all_detached(self, listing: status_all.Listing) -> None:
        self.show_all_endings(listing)
        self.say(
            "They go on in the background.\n  Follow them: goalward status --all\n  End them:    goalward stop --all"
        )

    def show_all_endings(self, listing: status_all.Listing) -> None:
        if self.as_json:
            print_json(status_all.as_json(listing) | {"errors": listing.errors})
        elif listing.standings or listing.errors:
            say(status_all.as_text(listing))
        else:
            say("Every goal is done and merged.")

    def can_ask(self) -> bool:
        return sys.stdin.isatty() and sys.stderr.isatty()

    def ask_to_mend(self, lack: Lack) -> bool:
        """A bare Enter opens no credential to the jobs."""
        question = f"Add {lack.entries[-1]} to `{lack.setting}` in goalward.toml, and go on?"
        return click.confirm(printable(question), default=lack.setting == "writable", err=True)

    def ask_for_approval(self, goal: Goal, settings: Settings) -> bool:
        """Returns False if the user declines. An answer that the planner did not assume sends the plan back first."""
        if not goal.state.plan:
            _ask_planners_questions(goal)
            _offer_exceptions(goal)
        return _confirm(goal, settings)

    def ask_for_approvals(self, goals: Sequence[Goal], settings: Settings) -> bool:
        """Show all plans, and ask once. Returns False if an answer to a planner has sent a plan back first."""
        first_plans = [goal for goal in goals if not goal.state.plan]
        for goal in first_plans:
            _ask_planners_questions(goal, about=f"\n{goal.name}: ")
        if not all(goal.state.planning.draft for goal in goals):
            return False
        for goal in first_plans:
            _offer_exceptions(goal, about=f"{goal.name}: ")
        shown = {goal: goal.state.planning.draft for goal in goals}
        for goal in goals:
            say(f"\n{_plan_text(goal)}", err=True)
        choice = _choose(f"\nRun {count(len(goals), 'plan')}?", "yes", "each", "no")
        for goal in goals:
            if choice == "each" or (choice == "yes" and not _approve_if_unchanged(goal, settings, shown[goal])):
                _confirm(goal, settings)
        return True


def _confirm(goal: Goal, settings: Settings) -> bool:
    """Ask about one goal's draft until it is approved. Returns False if the user declines."""
    shown = None
    while goal.state.planning.draft:
        if goal.state.planning.draft != shown:
            say(_plan_text(goal), err=True)
            shown = goal.state.planning.draft
        choice = _choose("Make this change?" if goal.state.planning.revision else "Run this plan?", "yes", "edit", "no")
        if choice == "no":
            return False
        if choice == "edit":
            _read_plan_again(goal, settings, edit=True)
        else:
            _approve_if_unchanged(goal, settings, shown)
    return True


def _approve_if_unchanged(goal: Goal, settings: Settings, shown: Plan | None) -> bool:
    """A change may also come from the user's own editor or from `plan add`: either way, they see it first."""
    if not _read_plan_again(goal, settings, edit=False) or goal.state.planning.draft != shown:
        return False
    goal.record(on.Approved())
    return True


def _plan_text(goal: Goal) -> str:
    return plan_for_approval(goal, load_settings(goal.repo.root))


def _ask_planners_questions(goal: Goal, about: str = "") -> None:
    questions = [question for question in goal.state.planning.questions.values() if not question.answer]
    if questions:
        say(f"{about}The planner has questions. Press Enter to accept the answer in brackets.", err=True)
    for question in questions:
        text = click.prompt(printable(f"{question.id} {question.question}"), default=question.default, err=True)
        control.answer_planner(goal, question.id, one_line(text) or question.default)


def _choose(question: str, *choices: str) -> str:
    """One of the choices, which may be typed as its first letter. Enter takes the first."""
    prompt = f"{question} {', '.join(choices[:-1])} or {choices[-1]}"
    while True:
        typed = click.prompt(prompt, choices[0][0], type=str, err=True).strip().lower()
        for choice in choices:
            if typed in (choice, choice[0]):
                return choice


def _read_plan_again(goal: Goal, settings: Settings, edit: bool) -> bool:
    """Take up changes to the plan's file, with `edit` after opening it in an editor. Returns whether it is valid."""
    try:
        if edit:
            click.edit(filename=str(goal.plan_file))
        goal.refresh()
        open_goal.take_edits(goal, settings)
    except (UserError, click.ClickException) as error:
        say(f"✗ {error}", err=True)
        return False
    return True


def _offer_exceptions(goal: Goal, about: str = "") -> None:
    """Ask whether the goal has to fix the tests that fail already. Those that it need not fix go under `except`."""
    draft = goal.state.planning.draft
    baseline = goal.state.checks.baseline
    if not draft or not baseline:
        return
    criteria = tuple(_with_exceptions(criterion, baseline, about) for criterion in draft.criteria)
    if criteria != draft.criteria:
        goal.record(on.Drafted(replace(draft, criteria=criteria)))
        goal.save_plan()


def _with_exceptions(criterion: Criterion, baseline: on.Proved, about: str) -> Criterion:
    check = criterion.check
    if not check:
        return criterion
    result = baseline.results.get(check_key(check))
    if not result or not result.failing or result.outcome.passed:
        return criterion
    say(f"\n{about}{count(len(result.failing), 'test')} of {criterion.id} already fail:", err=True)
    say("\n".join(f"  {test}" for test in result.failing[:TESTS_SHOWN]), err=True)
    if click.confirm("Does this goal have to fix them?", default=True, err=True):
        return criterion
    excepted = tuple(dict.fromkeys(check.excepted + result.failing))
    return replace(criterion, check=replace(check, excepted=excepted))
