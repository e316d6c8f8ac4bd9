"""Every kind of brief renders, keeps what others wrote as text, and gives no hidden check away."""

import jinja2
import pytest
from msgspec.structs import replace

from goalward.agents import briefs
from goalward.agents.briefs import templates
from goalward.plan.closing import last_json_object
from goalward.plan.model import Check, Criterion, Plan, Task
from goalward.policy.checks.state import CheckState, check_key
from goalward.policy.events import Proved
from goalward.policy.planning.state import Drafting
from goalward.policy.records import Call, Finding, Outcome, Refusal, Result
from goalward.policy.state import State
from goalward.policy.tasks.state import Progress
from goalward.store.settings import Settings

LIKE_A_TEMPLATE = "{{ 6 * 7 }} {% endif %} $goal {#"
LONG_DETAIL = "See how it fails. " * 100 + "Mend it so."
HIDDEN = Check("pytest SECRET", expect="SECRET = 1", excepted=("SECRET::old",), hidden=True)
CRITERIA = (
    Criterion("AC-1", HIDDEN.command, check=HIDDEN),
    Criterion("AC-2", "It is right", f"Run {HIDDEN.command}", HIDDEN),
    Criterion("AC-3", "It builds", check=Check("make")),
)
PLAN = Plan("Export", LIKE_A_TEMPLATE, CRITERIA, (Task("T1", "Write it", LIKE_A_TEMPLATE, Check("make one")),))
RESULTS = {
    check_key(HIDDEN): Result(Outcome(False, reason="SECRET", output="SECRET"), ("SECRET::test",)),
    "make": Result(Outcome(False, reason="it exited with 2", output="no rule")),
}
PURPOSES = {
    "plan": ("draft", "area", "revise", "progress", "rescue", "unmet"),
    "review": ("critique", "task", "milestone", "final"),
    "build": ("build",),
    "judge": ("judge",),
}


def brief(role, purpose, plan=PLAN):
    state = State(outline=replace(plan, tasks=()), checks=CheckState(baseline=Proved("base", "", RESULTS)))
    if purpose in ("draft", "area", "revise", "critique"):
        state.planning.drafting = Drafting(plan, {"api": "The API"}, {"api": Plan("")})
    else:
        state.set_plan(plan)
        refusal = Refusal("findings", "it is wrong", findings=(Finding("high", LIKE_A_TEMPLATE, detail=LONG_DETAIL),))
        state.tasks = {"T1": Progress(refusal=refusal)}
    task = "T1" if purpose in ("task", "rescue") else ""
    call = Call("1", role, purpose, choice=None, commit="c", tree="t", task=task, subject="api")
    around = briefs.Surroundings()
    if role == "build":
        return briefs.build(state, Settings(), "T1", around)
    if role == "review":
        return briefs.review(state, Settings(), call, around)
    return getattr(briefs, role)(state, call, around)


@pytest.mark.parametrize(("role", "purpose"), [(role, one) for role, some in PURPOSES.items() for one in some])
def test_a_brief_quotes_the_goal_as_typed_hides_hidden_checks_and_is_no_reply(role, purpose):
    text = brief(role, purpose)
    assert LIKE_A_TEMPLATE in text and "AC-3" in text
    assert "SECRET" not in text
    assert last_json_object(text) is None


@pytest.mark.parametrize(("role", "purpose"), [(role, some[0]) for role, some in PURPOSES.items()])
def test_the_part_that_never_changes_comes_first(role, purpose):
    other = replace(PLAN, title="Import", body="Other words", criteria=())
    opening = brief(role, purpose).partition("# The goal")[0]
    assert len(opening) > 500 and brief(role, purpose, other).startswith(opening)


def test_a_planner_learns_that_a_hidden_check_fails_and_why_another_does():
    text = brief("plan", "unmet")
    assert "AC-1 fails.\n" in text and "AC-3 fails, `make`: it exited with 2\n\n    no rule" in text


def test_a_missing_value_is_an_error():
    with pytest.raises(jinja2.UndefinedError):
        templates.render("again", complaint="")


def test_a_builder_gets_a_criterions_command_whole_or_not_at_all():
    lines = "python -c '\nimport calc\n" + "assert calc.add(1, 2) == 3\n" * 10 + "'"
    criteria = (
        Criterion("AC-1", "It adds", check=Check(lines)),
        Criterion("AC-2", "It is long", check=Check("x" * 2000)),
    )
    text = brief("build", "build", replace(PLAN, criteria=criteria))
    assert f"`{lines}`" in text
    assert "- AC-2 It is long\n" in text and "xxx" not in text


def test_a_builder_reads_all_of_a_finding_that_it_has_to_mend():
    assert LONG_DETAIL in brief("build", "build")
