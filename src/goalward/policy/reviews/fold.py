"""How reviews, waivers and judgements change the state."""

from goalward.policy import events as on
from goalward.policy.reviews import findings
from goalward.policy.state import State
from goalward.policy.tasks.fold import cancelled, revive


def reviewed(state: State, event: on.Reviewed) -> None:
    call = event.call
    reviews = state.reviews
    if call.purpose == "task":
        _candidate_reviewed(state, event)
    elif call.purpose == "milestone":
        reviews.milestone_reviewed = call.commit
        findings.take(state, event.findings, "milestone", call.tree)
    else:
        reviews.by_lens[call.subject] = call
        if call.tree == state.branch.tree and not state.unfinished:  # it has done the job of any milestone
            reviews.milestone = None
            reviews.milestone_reviewed = call.commit
        if reviews.by_lens.keys() >= set(state.rules.lenses):
            reviews.wanted = False
        findings.take(state, event.findings, call.subject, call.tree)
        drop_needless_fixes(state)


def _candidate_reviewed(state: State, event: on.Reviewed) -> None:
    call = event.call
    if call.task not in state.unfinished or state.work_of(call.task).commit != call.subject:
        return  # it is no longer the task's candidate
    progress = state.tasks[call.task]
    if call.id in progress.outdated_reviews and any(finding.blocks for finding in event.findings):
        return  # the fault may be in the work beneath, so it is read again on top of the mended work
    progress.reviewed = call.subject
    progress.ruled = event.questions
    progress.disputes_heard = event.disputes
    progress.reviewer = call.owner or call.choice.agent
    progress.findings = findings.take(state, event.findings, "task", call.id, call.task)


def review_requested(state: State, event: on.ReviewRequested) -> None:
    reviews = state.reviews
    reviews.by_lens = {}
    reviews.judgement = None
    reviews.requests += 1
    reviews.wanted = True


def waived(state: State, event: on.Waived) -> None:
    tracked = state.reviews.findings[event.finding]
    tracked.state = "waived"
    tracked.waiver = event.reason
    drop_needless_fixes(state)
    if tracked.task in state.failed:
        revive(state, tracked.task)


def judged(state: State, event: on.Judged) -> None:
    state.reviews.judgement = event


def drop_needless_fixes(state: State) -> None:
    """Cancel the fix tasks of findings that are no longer open."""
    for tracked in state.reviews.findings.values():
        if tracked.state == "open":
            continue
        for task in tracked.fix_tasks:
            cancelled(state, on.Cancelled(task, f"its finding is {tracked.state}"))
