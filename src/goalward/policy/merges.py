"""A merge as a task with two parents: the goal's tip, and the commit that it is to be joined with.

The task is built, screened, queued and reviewed like any other. It differs in three ways: it is in no plan, its gate
compares it with each of its parents, and it does not land. Whoever asked for it takes the commit that passed.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from goalward.plan.model import Check
from goalward.policy import events as on
from goalward.policy.comparison import Objection
from goalward.policy.queue import landable
from goalward.policy.records import Outcome, Refusal
from goalward.policy.state import State

KEEP_BOTH_SIDES_TESTS = "Keep the tests of both sides as they wrote them, and make the code pass them."
CHANGED_NOTHING = Refusal("check", "the attempt changed nothing", "The conflicts are still there.")


def end_if_overtaken(state: State) -> Iterator[on.MergeEnded]:
    """End a merge whose goal has since moved, or has been given more to do."""
    merge = state.merge
    if not merge:
        return
    if state.tip != merge.tip or state.unfinished - {merge.task.id}:
        yield on.MergeEnded()


def accepted_commit(state: State) -> str:
    """The merge commit, once it has passed its gate and its review."""
    entries = landable(state)
    if not state.merge or not entries:
        return ""
    return entries[0].commit


def failing_check(check: Check, label: str, outcome: Outcome) -> Refusal | None:
    """Every check of the goal has to pass on a merge, since no final proof follows it."""
    if outcome.passed:
        return None
    if check.hidden:
        return Refusal("check", f"{label} fails: it is hidden")
    return Refusal("check", f"{label} fails: {outcome.reason}", f"$ {check.command}\n{outcome.output}")


def weakening(check: Check, label: str, from_parent: list[Objection], by_other_side: list[Objection]) -> Refusal | None:
    """Refuse what the ratchet objects to, seen from one parent, unless the other side had done the same itself.

    If the user deleted `test_old`, a merge without it is right. If it also lacks the goal's `test_new`, it is refused.
    """
    for objection in _beyond(by_other_side, from_parent):
        if check.hidden:
            return Refusal("faked", f"it tampers with {label}, a hidden check", KEEP_BOTH_SIDES_TESTS)
        return Refusal("faked", f"it {objection.reason} ({label})", KEEP_BOTH_SIDES_TESTS)
    return None


def _beyond(known: list[Objection], found: list[Objection]) -> Iterator[Objection]:
    """The objections among `found`, or the parts of them, that are not in `known`."""
    known_by_rule = {objection.rule: objection for objection in known}
    for objection in found:
        old = known_by_rule.get(objection.rule)
        if not old:
            yield objection
        elif new_tests := tuple(test for test in objection.tests if test not in old.tests):
            yield replace(objection, tests=new_tests)
        elif not set(objection.files) <= set(old.files):
            yield objection
