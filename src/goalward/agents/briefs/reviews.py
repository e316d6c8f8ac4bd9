"""The briefs of those who review work: candidates, the branch, or both at once."""

from msgspec import Struct

from goalward.agents.briefs import neighbours
from goalward.agents.briefs.examples import examples_review
from goalward.agents.briefs.facts import Facts, Surroundings, about_call
from goalward.agents.briefs.planning import critique
from goalward.agents.briefs.templates import render
from goalward.plan.model import Check, Task
from goalward.policy.objections.disputes import awaiting_ruling
from goalward.policy.records import Call, Candidate, Dispute, Finding
from goalward.policy.redaction import redacted
from goalward.policy.reviews import findings, lenses, scale
from goalward.policy.state import State
from goalward.policy.tasks.state import Progress
from goalward.store.settings import Settings

MOST_WAIVED = 30
MOST_NOTICED = 30
MOST_EARLIER_TASKS = 60


class Reading(Struct, frozen=True):
    """What a reviewer is told of one candidate."""

    candidate: Candidate
    task: Task
    progress: Progress
    check: Check | None
    disputes: list[Dispute]
    still_open: list[Finding]
    suspected: list[Finding]


def review(state: State, settings: Settings, call: Call, around: Surroundings) -> str:
    """The brief of a reviewer: of the plan, of candidates, or of the branch at a milestone or at the end."""
    if call.purpose == "critique":
        return critique(state, call, around)
    if call.purpose == "examples":
        return examples_review(state, call, around)
    state = redacted(state)
    readings = [_reading(state, candidate) for candidate in call.candidates if candidate.task in state.specs]
    lens = lenses.lens_of(call)
    is_of_whole = bool(lens) or call.purpose == "milestone"
    still_open = [tracked.finding for tracked in findings.shown(state, lens or "milestone")] if is_of_whole else []
    shown = still_open + [finding for reading in readings for finding in reading.still_open]
    waived = [tracked.finding for tracked in state.reviews.findings.values() if tracked.state == "waived"]
    facts = about_call(state, call, around) | {
        "readings": readings,
        "still_open": still_open,
        "low_findings": neighbours.low_findings_for_reviewer(state, None if is_of_whole else around.changed, shown),
        "to_come": neighbours.still_to_come(state, call),
        "waived": waived[-MOST_WAIVED:],
    }
    if not is_of_whole:
        return render("review_task", **facts, own_lenses=settings.lenses if scale.lenses_read_each_task(state) else {})
    facts |= _about_whole(state, call)
    template = "review_closing" if lens == lenses.CLOSING else "review_branch"
    return render(template, **facts, lens=lens, own_focus=settings.lenses.get(lens))


def _reading(state: State, candidate: Candidate) -> Reading:
    task = candidate.task
    progress = state.tasks[task]
    return Reading(
        candidate,
        state.specs[task],
        progress,
        state.check_of(task),
        disputes=awaiting_ruling(state, task),
        still_open=[tracked.finding for tracked in findings.shown(state, "task", task)],
        suspected=[tracked.finding for tracked in state.open_findings(progress.suspected)],
    )


def _about_whole(state: State, call: Call) -> Facts:
    """What a review of the whole is told of the tasks that it does not read as candidates."""
    earlier = []
    noticed = []
    for task, progress in state.tasks.items():
        if task not in call.tasks and progress.phase in ("landed", "queued"):
            earlier.append((state.specs[task], progress))
            noticed += [f"{task}: {note}" for note in progress.remarks.notes]
    return {
        "partly_reviewed": call.since != state.branch.fork,
        "earlier": earlier[-MOST_EARLIER_TASKS:],
        "cancelled": [state.specs[task] for task, progress in state.tasks.items() if _was_dropped(progress)],
        "noticed": noticed[-MOST_NOTICED:],
    }


def _was_dropped(progress: Progress) -> bool:
    """Whether the user has cancelled the task, so that its work is not missing."""
    return progress.phase == "cancelled" and not progress.replacements and not progress.fixes
