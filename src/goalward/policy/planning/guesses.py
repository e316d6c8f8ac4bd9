"""The checks that were detected, and not given. A planner may replace any of them, and drop a linter."""

from collections.abc import Iterator

from msgspec.structs import replace

from goalward.plan.closing import objects
from goalward.plan.fields import criterion_from_fields
from goalward.plan.model import Criterion, Plan
from goalward.plan.shell import cannot_fail
from goalward.plan.values import one_line
from goalward.policy.checks.state import check_key
from goalward.policy.events import GuessDropped
from goalward.policy.planning.planner_replies import Reply
from goalward.policy.state import State
from goalward.text import shorten


def drop_failing_linters(state: State) -> Iterator[GuessDropped]:
    """Drop each detected linter that fails at the start, unless a task says that it covers it.

    A newer version of a linter often finds fault with old code. In case the goal is to mend that after all,
    the closing reviewer or the judge is asked about it.
    """
    plan = state.plan or state.planning.draft
    if not plan or not state.checks.baseline:
        return
    for guess in state.outline.criteria:
        if state.planning.guesses.get(guess.id) != "lint" or not guess.check or guess not in plan.criteria:
            continue
        result = state.checks.baseline.results.get(check_key(guess.check))
        if not result or result.outcome.passed or result.outcome.unprepared:
            continue
        if not any(guess.id in task.covers for task in plan.tasks):
            yield GuessDropped(guess)


def corrected(state: State, plan: Plan, reply: Reply) -> Plan:
    """The plan with the reply's corrections. A ValueError says, in words for the planner, why one is refused."""
    guesses = state.planning.guesses
    criteria = {criterion.id: criterion for criterion in plan.criteria}
    for fields in objects(reply.get("corrections") or [], "corrections"):
        name = str(fields.get("id"))
        if name not in guesses:
            raise ValueError(f"{shorten(name, 64)} is no guess, so it cannot be corrected")
        if fields.get("check"):
            criteria[name] = _replacement(state, name, fields["check"])
        elif guesses[name] == "test":
            raise ValueError(f"{name} runs the tests, so it may be replaced but not dropped")
        else:
            criteria.pop(name, None)
    return replace(plan, criteria=tuple(criteria.values()))


def _replacement(state: State, name: str, command: object) -> Criterion:
    """A criterion that shows whoever approves the plan what it stands for."""
    guess = next(criterion for criterion in state.outline.criteria if criterion.id == name)
    new = criterion_from_fields({"id": name, "title": guess.title, "check": command}, lenient=True)
    if not new.check or cannot_fail(new.check.command):
        raise ValueError(f"the check that replaces {name} cannot fail")
    title = shorten(one_line(new.check.command), 80)
    return replace(new, title=f"{title}, in place of the detected {guess.title}")
