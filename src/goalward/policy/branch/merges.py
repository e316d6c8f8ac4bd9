"""A merge as a task with two parents: the goal's tip, and the commit that it is to be joined with.

The task is built, screened, queued and reviewed like any other. It differs in three ways: it is in no plan, its gate
compares it with each of its parents, and it does not land. Whoever asked for it takes the commit that passed.
"""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from goalward.plan.model import Check
from goalward.policy import events as on
from goalward.policy.checks.evidence import CheckRun, Evidence, Needed, for_each
from goalward.policy.checks.proof import final_checks
from goalward.policy.gate.comparison import Breach
from goalward.policy.gate.span import Span, compare
from goalward.policy.queue.admission import landable
from goalward.policy.records import Merge, Outcome, Refusal
from goalward.policy.redaction import unless_hidden
from goalward.policy.state import State

KEEP_BOTH_SIDES_TESTS = "Keep the tests of both sides as they wrote them, and make the code pass them."
CHANGED_NOTHING = Refusal("check", "the attempt changed nothing", "The conflicts are still there.")


def end_if_overtaken(state: State) -> Iterator[on.MergeEnded]:
    """End a merge whose goal has since moved, or has been given more to do."""
    merge = state.branch.merge
    if not merge:
        return
    if state.branch.tip != merge.tip or state.unfinished - {merge.task.id}:
        yield on.MergeEnded()


def accepted_commit(state: State) -> str:
    """The merge commit, once it has passed its gate and its review."""
    entries = landable(state)
    if not state.branch.merge or not entries:
        return ""
    return entries[0].commit


class Side(Struct, frozen=True):
    """A merge as seen from one of its parents."""

    from_parent: Span
    other_sides_work: Span  # from where the two parted


def rule(state: State, merge: Merge, commit: str, sides: list[Side], evidence: Evidence) -> on.GatePassed | on.Faulted:
    """Rule on a merge commit. Where git made it by itself, there are no `sides` to hold it against."""
    if state.branch.merge != merge or not state.queue.at_gate(commit):
        raise Needed  # nothing: its step is about to be cancelled
    work = state.work_of(merge.task.id)
    labels = final_checks(state, merge.tip)
    if merge.conflicts and work.tree == merge.combination.tree:
        return on.Faulted(merge.task.id, work.commit, merge.tip, CHANGED_NOTHING)
    runs = [CheckRun(check, commit, work.tree, label) for check, label in labels.items()]
    refusal = _first_failure(runs, evidence) or _first_weakening(sides, labels, evidence)
    if refusal:
        return on.Faulted(merge.task.id, work.commit, merge.tip, refusal)
    return on.GatePassed(commit, green=state.queue.green)


def _first_failure(runs: list[CheckRun], evidence: Evidence) -> Refusal | None:
    outcomes = for_each(runs, lambda run: evidence.settled(run, None, must_pass=True))
    for run, outcome in zip(runs, outcomes, strict=True):
        if refusal := failing_check(run.check, run.label, outcome):
            return refusal
    return None


def failing_check(check: Check, label: str, outcome: Outcome) -> Refusal | None:
    """Refuse a merge on which any check of the goal fails, since no final proof follows it."""
    if outcome.passed:
        return None
    in_full = Refusal("check", f"{label} fails: {outcome.reason}", f"$ {check.command}\n{outcome.output}")
    return unless_hidden(check, in_full, instead=Refusal("check", f"{label} fails: it is hidden"))


def _first_weakening(sides: list[Side], labels: dict[Check, str], evidence: Evidence) -> Refusal | None:
    for side in sides:
        if not side.from_parent.change.guarded and not side.from_parent.change.unknown:
            continue
        for check, label in labels.items():
            found = compare(side.from_parent, check, label, evidence, sure=True, must_pass=True).breaches
            if not found:
                continue
            known = compare(side.other_sides_work, check, label, evidence, sure=True).breaches
            if refusal := weakening(check, label, found, known):
                return refusal
    return None


def weakening(check: Check, label: str, from_parent: list[Breach], by_other_side: list[Breach]) -> Refusal | None:
    """Refuse what the ratchet objects to, seen from one parent, unless the other side had done the same itself.

    If the user deleted `test_old`, a merge without it is right. If it also lacks the goal's `test_new`, it is refused.
    """
    for breach in _beyond(by_other_side, from_parent):
        reason = unless_hidden(check, f"{breach.reason} ({label})", instead=f"tampers with {label}, a hidden check")
        return Refusal("faked", f"it {reason}", KEEP_BOTH_SIDES_TESTS)
    return None


def _beyond(known: list[Breach], found: list[Breach]) -> Iterator[Breach]:
    """The breaches among `found`, or the parts of them, that are not in `known`."""
    known_by_rule = {breach.rule: breach for breach in known}
    for breach in found:
        old = known_by_rule.get(breach.rule)
        if not old:
            yield breach
        elif new_tests := tuple(test for test in breach.tests if test not in old.tests):
            yield replace(breach, tests=new_tests)
        elif not set(breach.files) <= set(old.files):
            yield breach
