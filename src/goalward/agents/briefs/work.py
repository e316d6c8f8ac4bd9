"""The briefs of builders, and of those who review their work."""

from goalward.agents.briefs import neighbours
from goalward.agents.briefs.examples import examples_review
from goalward.agents.briefs.facts import Surroundings, about_call, about_task
from goalward.agents.briefs.planning import critique
from goalward.agents.briefs.templates import render
from goalward.policy.objections.disputes import awaiting_ruling
from goalward.policy.records import Call, Finding, Refusal
from goalward.policy.redaction import redacted
from goalward.policy.reviews import findings
from goalward.policy.state import State
from goalward.store.settings import Settings

MOST_WAIVED = 30
MOST_NOTICED = 30


def build(state: State, settings: Settings, task_id: str, around: Surroundings) -> str:
    """The brief of a builder. Its size does not grow with the plan."""
    state = redacted(state)
    covers = state.specs[task_id].covers
    refusal = state.tasks[task_id].refusal
    return render(
        "build",
        **about_task(state, task_id),
        plan=state.current,
        criteria=sorted(state.criteria, key=lambda criterion: criterion.id not in covers),
        around=around,
        self_review=settings.self_review,
        refusal=refusal,
        handovers=neighbours.handovers(state, task_id),
        low_findings=neighbours.low_findings_for_builder(state, task_id),
        findings=_findings_to_mend(state, refusal),
    )


def review(state: State, settings: Settings, call: Call, around: Surroundings) -> str:
    """The brief of a reviewer: of the plan, of one candidate, or of the branch at a milestone or at the end."""
    if call.purpose == "critique":
        return critique(state, call, around)
    if call.purpose == "examples":
        return examples_review(state, call, around)
    state = redacted(state)
    source = call.subject if call.purpose == "final" else call.purpose
    waived = [tracked.finding for tracked in state.reviews.findings.values() if tracked.state == "waived"]
    facts = about_call(state, call, around)
    still_open = [tracked.finding for tracked in findings.shown(state, source, call.task)]
    facts["still_open"] = still_open
    facts["low_findings"] = neighbours.low_findings_for_reviewer(state, call.task, around.changed, still_open)
    facts["to_come"] = neighbours.still_to_come(state, call.task)
    facts["waived"] = waived[-MOST_WAIVED:]
    if call.purpose == "task":
        facts["disputes"] = awaiting_ruling(state, call.task)
        return render("review_task", **facts, **about_task(state, call.task))
    return render(
        "review_branch",
        **facts,
        lens=call.subject,
        own_focus=settings.lenses.get(call.subject),
        partly_reviewed=call.since != state.branch.base,
        noticed=_noticed_at_gates(state)[-MOST_NOTICED:],
    )


def _findings_to_mend(state: State, refusal: Refusal | None) -> list[Finding]:
    if not refusal or refusal.objections:  # its detail lists those already
        return []
    return [finding for finding in refusal.findings if not findings.is_waived(state, finding)]


def _noticed_at_gates(state: State) -> list[str]:
    noticed = []
    for task_id, progress in state.tasks.items():
        noticed += [f"{task_id}: {note}" for note in progress.remarks.notes]
    return noticed
