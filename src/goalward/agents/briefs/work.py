"""The brief of a builder."""

from goalward.agents.briefs import neighbours
from goalward.agents.briefs.facts import Surroundings, about_task
from goalward.agents.briefs.templates import render
from goalward.policy.records import Finding, Refusal
from goalward.policy.redaction import redacted
from goalward.policy.reviews import findings
from goalward.policy.state import State
from goalward.store.settings import Settings


def build(state: State, settings: Settings, task_id: str, around: Surroundings) -> str:
    """The brief of a builder. Its size does not grow with the plan."""
    state = redacted(state)
    covers = state.specs[task_id].covers
    refusal = state.tasks[task_id].refusal
    return render(
        "build",
        **about_task(state, task_id),
        plan=state.current,
        issues=state.issues,
        criteria=sorted(state.criteria, key=lambda criterion: criterion.id not in covers),
        around=around,
        self_review=settings.self_review,
        refusal=refusal,
        learnt=neighbours.learnt(state),
        handovers=neighbours.handovers(state, task_id),
        low_findings=neighbours.low_findings_for_builder(state, task_id),
        findings=_findings_to_mend(state, refusal),
    )


def goal_condition(state: State, task_id: str) -> str:
    """When the builder of a `mode: loop` task may stop, for its CLI's own goal mode. Any other task has no condition.

    Nor has one whose last attempt changed nothing: a CLI that is too old for the mode, or may not use it, does no work.
    """
    work = state.tasks[task_id].work
    if state.specs[task_id].mode != "loop" or (work and not work.paths):
        return ""
    return render("goal_mode", task=task_id).strip()


def _findings_to_mend(state: State, refusal: Refusal | None) -> list[Finding]:
    if not refusal or refusal.objections:  # its detail lists those already
        return []
    return [finding for finding in refusal.findings if not findings.is_waived(state, finding)]
