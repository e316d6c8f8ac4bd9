"""What becomes of a candidate's objections: which send it back, which are disputed, and which wait for the user.

A rule that can be wrong must neither be skipped nor end the run. So the builder mends what an objection names, or
disputes it, and then a reviewer rules.
"""

from msgspec.structs import replace

from goalward.policy.objections.from_work import objections_to_work
from goalward.policy.records import Dispute, Finding, Objection, Refusal
from goalward.policy.reviews.findings import identify, is_waived
from goalward.policy.state import State

MOST_SHOWN = 20


def standing(state: State, task: str) -> list[Objection]:
    """Every objection to the task's candidate that the user has not waived. The gate's count once it has passed."""
    found = [*objections_to_work(state, task), *state.tasks[task].remarks.objections]
    distinct = {(objection.id, objection.line): objection for objection in found}
    return [objection for objection in distinct.values() if not is_waived(state, _as_finding(state, objection))]


def disputed(state: State, task: str) -> list[Dispute]:
    """The standing objections that the builder has disputed, in its last reply or in an earlier one."""
    if not state.tasks[task].work:
        return []
    earlier = {dispute.objection.id: dispute.reason for dispute in state.tasks[task].disputes}
    latest = state.work_of(task).dispute
    disputes = []
    for objection in standing(state, task):
        reason = latest or earlier.get(objection.id)
        if reason and objection.is_disputable:
            disputes.append(Dispute(objection, reason))
    return disputes


def unanswered(state: State, task: str) -> list[Objection]:
    """The standing objections that the builder has neither mended nor disputed."""
    answered = {dispute.objection.id for dispute in disputed(state, task)}
    return [objection for objection in standing(state, task) if objection.id not in answered]


def awaiting_ruling(state: State, task: str) -> list[Dispute]:
    """The disputes that a reviewer has to rule on. With review off there is nobody to ask."""
    if state.rules.review == "off":
        return []
    return disputed(state, task)


def refusal_before_checks(state: State, task: str) -> Refusal | None:
    """The refusal of a candidate with an objection that no dispute can lift.

    Any other objection waits for the gate, so that it goes back together with those that the gate finds.
    """
    objections = unanswered(state, task)
    if all(objection.is_disputable for objection in objections):
        return None
    return _refusal(state, objections)


def refusal_after_checks(state: State, task: str) -> Refusal | None:
    """The refusal of a candidate that has passed its gate, if an objection is unanswered or needs a waiver."""
    if objections := unanswered(state, task):
        return _refusal(state, objections)
    if state.rules.review != "off":
        return None
    serious = [dispute for dispute in disputed(state, task) if dispute.objection.lifted_by == "ruling"]
    if not serious:
        return None
    refusal = _refusal(state, [dispute.objection for dispute in serious])
    reason = (
        f"{refusal.reason}. The builder disputes that, and review is off, so it waits for "
        f"`goalward waive {refusal.findings[0].id}`. Its reason: {serious[0].reason}"
    )
    return replace(refusal, kind="unwaived", reason=reason)


def with_objections(state: State, task: str, refusal: Refusal) -> Refusal:
    """A refusal for another reason, with the objections that are known by then, so that one turn can mend all."""
    objections = unanswered(state, task)[:MOST_SHOWN]
    if not objections:
        return refusal
    detail = f"{refusal.detail}\n\nAlso:\n{_described(objections)}".lstrip("\n")
    return replace(refusal, detail=detail, objections=tuple(objections))


def _refusal(state: State, objections: list[Objection]) -> Refusal:
    """Those that a dispute alone cannot lift also become findings, since that is what `waive` takes."""
    shown = objections[:MOST_SHOWN]
    reason = shown[0].summary
    if len(objections) > 1:
        reason += f" (and {len(objections) - 1} more)"
    findings = tuple(_as_finding(state, objection) for objection in shown if objection.lifted_by != "dispute")
    return Refusal("objection", reason, _described(shown), findings, tuple(shown))


def _described(objections: list[Objection]) -> str:
    lines = []
    for objection in objections:
        line = f"- {objection.summary}. {objection.remedy}"
        if not objection.is_disputable:
            line += " This cannot be disputed."
        lines.append(line)
    return "\n".join(lines)


def _as_finding(state: State, objection: Objection) -> Finding:
    return identify(state, Finding("high", objection.title, objection.path, objection.line))
