"""Showing the plan, and the one conversation that a run has with its user."""

import sys

import click
from msgspec.structs import replace

from goalward.cli.common import say
from goalward.commands import control, open_goal
from goalward.errors import UserError
from goalward.plan.values import one_line
from goalward.policy import events as on
from goalward.policy.state import check_key
from goalward.system.goals import Goal
from goalward.system.settings import Settings, load_settings
from goalward.text import count, printable
from goalward.views.approval import plan_for_approval


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def show_plan(goal: Goal, err: bool = False) -> None:
    say(plan_for_approval(goal, load_settings(goal.repo.root)), err=err)


def ask_for_approval(goal: Goal, settings: Settings) -> bool:
    """False if the user declines. An answer that differs from the planner's assumption sends the plan back first."""
    state = goal.state
    questions = [question for question in state.questions.values() if not question.answer and not state.plan]
    if questions:
        say("The planner could not tell from the repository. Enter takes its recommendation.", err=True)
    for question in questions:
        text = click.prompt(printable(f"{question.id} {question.question}"), default=question.default, err=True)
        control.answer_planner(goal, question.id, one_line(text) or question.default)
    _offer_exceptions(goal)
    shown = None
    while state.draft:
        if state.draft != shown:
            show_plan(goal, err=True)
            shown = state.draft
        if (choice := _choice()) == "no":
            return False
        try:
            if choice == "edit":
                click.edit(filename=str(goal.plan_file))
            goal.refresh()
            open_goal.take_edits(goal, settings)
        except (UserError, click.ClickException) as error:
            say(f"✗ {error}", err=True)
            continue
        # A change may also come from the user's own editor or from `plan add`: either way, they see it first.
        if choice == "yes" and state.draft == shown:
            goal.record(on.Approved())
    return True


def _choice() -> str:
    while True:
        typed = click.prompt("Run this plan? yes, edit or no", "y", type=str, err=True).strip().lower()
        for choice in ("yes", "edit", "no"):
            if typed in (choice, choice[0]):
                return choice


def _offer_exceptions(goal: Goal) -> None:
    state = goal.state
    if not state.draft or state.plan or not state.baseline:
        return
    criteria = list(state.draft.criteria)
    for position, criterion in enumerate(criteria):
        result = criterion.check and state.baseline.results.get(check_key(criterion.check))
        if criterion.check and result and result.failing and not result.outcome.passed:
            say(f"\n{count(len(result.failing), 'test')} of {criterion.id} already fail:", err=True)
            say("\n".join(f"  {test}" for test in result.failing[:20]), err=True)
            if not click.confirm("Does this goal have to fix them?", default=True, err=True):
                excepted = tuple(dict.fromkeys(criterion.check.excepted + result.failing))
                criteria[position] = replace(criterion, check=replace(criterion.check, excepted=excepted))
    if tuple(criteria) != state.draft.criteria:
        goal.record(on.Drafted(replace(state.draft, criteria=tuple(criteria))))
        goal.save_plan()
