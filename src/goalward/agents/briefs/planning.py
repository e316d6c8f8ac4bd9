"""The briefs of planners, of the plan's reviewer and of the judge."""

from msgspec.structs import replace

from goalward.agents.briefs.facts import Facts, Surroundings, about_call, about_task
from goalward.agents.briefs.filling import filling
from goalward.agents.briefs.standing import MOST_TASKS, results_of, standing_of, tasks_in_full
from goalward.agents.briefs.templates import render
from goalward.plan import markdown
from goalward.plan.model import Plan
from goalward.plan.validate import validate
from goalward.policy.calls.by_hand import agents_among
from goalward.policy.calls.routing import choices
from goalward.policy.planning.differences import tests_of_the_goal
from goalward.policy.planning.proposals import assemble
from goalward.policy.planning.state import Revision
from goalward.policy.records import Call
from goalward.policy.redaction import redacted, without_hidden_criteria
from goalward.policy.reviews import scale
from goalward.policy.state import State
from goalward.policy.strength import grounds
from goalward.text import shorten

NOTES_FROM = 11  # tasks
LONGEST_BODY = 1000  # characters of each task, for the planner of a revision


def plan(state: State, call: Call, around: Surroundings) -> str:
    """The brief of a planner: for a first plan, one area of it, its revision, or more tasks during the run."""
    state = redacted(state)
    facts = about_call(state, call, around)
    if call.purpose == "fill":
        return filling(state, facts)
    # Notes are asked for only where a reviewer will check them.
    facts["wants_notes"] = call.purpose in ("draft", "area") and state.rules.reviews_every_change
    facts["notes_from"] = scale.LARGE if state.rules.review == "standard" else NOTES_FROM
    facts["guesses"] = list(state.planning.guesses)
    facts["builders"] = list(dict.fromkeys(choice.agent for choice in agents_among(choices(state, "build"))))
    facts["wants_examples"] = state.rules.review != "off"  # or nobody could strike a wrong one
    if call.purpose == "change":
        return _change(state, facts)
    if state.plan:
        return _more_tasks(state, call, facts)
    if call.purpose == "area":
        assert state.planning.drafting.plan
        facts |= _about_draft(state, state.planning.drafting.plan)
        return render("plan_area", **facts, area=call.subject, areas=state.planning.drafting.areas)
    if call.purpose == "revise":
        facts |= _about_whole_draft(state)
        return render("plan_revision", **facts, findings=state.planning.drafting.critique)
    return render("plan_first", **facts, results=results_of(state, state.checks.baseline))


def critique(state: State, call: Call, around: Surroundings) -> str:
    """The brief of the reviewer who reads a plan before anything is built."""
    state = redacted(state)
    return render("critique", **about_call(state, call, around), **_about_whole_draft(state), notes=around.notes)


def judge(state: State, call: Call, around: Surroundings) -> str:
    """The brief of the judge, who says whether the goal is met."""
    state = redacted(state)
    facts = about_call(state, call, around)
    facts["is_only_witness"] = grounds(state) == "judged"
    facts["imported_tasks"] = tasks_in_full(state) if state.planning.imported else []
    return render("judge", **facts, standing=standing_of(state))


def _more_tasks(state: State, call: Call, facts: Facts) -> str:
    failed_task: Facts = {"task": None}
    if call.task in state.specs:
        failed_task = about_task(state, call.task)
    return render(
        "plan_more",
        **facts,
        **failed_task,
        questions=_questions(state),
        purpose=call.purpose,
        standing=standing_of(state),
    )


def _change(state: State, facts: Facts) -> str:
    revision = state.planning.revision or Revision()  # it may have just been withdrawn
    unfinished_last = sorted(state.current.tasks, key=lambda task: task.id in state.unfinished)
    tasks = [replace(task, body=shorten(task.body, LONGEST_BODY)) for task in unfinished_last[-MOST_TASKS:]]
    return render(
        "plan_change",
        **facts,
        **_about_draft(state, replace(state.current, tasks=tuple(tasks))),
        standing=standing_of(state) if state.plan and not revision.restart else None,
        own_tests=tests_of_the_goal(state)[:MOST_TASKS],
        is_merged=bool(revision.restart),
        changes=revision.changes,
        added_checks=[criterion.check.command for criterion in revision.criteria if criterion.check],
    )


def _about_whole_draft(state: State) -> Facts:
    whole = assemble(state)
    warnings = [problem.message for problem in validate(whole) if problem.severity == "warning"]
    return _about_draft(state, whole) | {"warnings": warnings}


def _about_draft(state: State, draft: Plan) -> Facts:
    entries = Plan(draft.title, criteria=draft.criteria, tasks=draft.tasks)  # the brief has the goal's prose already
    return {
        "draft": markdown.render(without_hidden_criteria(entries)),
        "questions": _questions(state),
    }


def _questions(state: State) -> list[str]:
    return [question.line.removeprefix("- ") for question in state.planning.questions.values()]
