"""How reviews, waivers and judgements change the state."""

from goalward.policy import events as on
from goalward.policy.records import Candidate, Finding
from goalward.policy.reviews import attribution, findings, lenses, milestones
from goalward.policy.state import State
from goalward.policy.tasks.fold import cancelled, revive


def reviewed(state: State, event: on.Reviewed) -> None:
    call = event.call
    if call.purpose == "task":
        _candidates_reviewed(state, event)
    elif call.purpose == "milestone":
        milestones.review_ended(state, call)
        findings.take(state, event.findings, "milestone", call.tree)
    else:
        _whole_reviewed(state, event, event.findings)
        drop_needless_fixes(state)


def _whole_reviewed(state: State, event: on.Reviewed, found: tuple[Finding, ...]) -> None:
    call = event.call
    reviews = state.reviews
    lens = lenses.lens_of(call)
    reviews.by_lens[lens] = call
    reviews.specialists = tuple(name for name in dict.fromkeys(reviews.specialists + event.specialists) if name != lens)
    if call.tree == state.branch.tree and not state.unfinished:  # it has done the job of any milestone
        reviews.milestone = None
        reviews.milestone_reviewed = call.commit
    if reviews.by_lens.keys() >= set(state.rules.lenses):
        reviews.wanted = False
    if call.tree == state.branch.tree:
        findings.take(state, found, lens, call.tree)
    else:
        findings.take_ahead(state, found, lens, call.tree)


def _candidates_reviewed(state: State, event: on.Reviewed) -> None:
    """Give each finding to the candidate that it is about, or else to the branch.

    Where that is not clear, the finding is kept on the branch, and each candidate that it may be about is read alone.
    """
    call = event.call
    own: dict[str, list[Finding]] = {candidate.task: [] for candidate in call.candidates}
    suspected: dict[str, list[Finding]] = {task: [] for task in own}
    on_branch = []
    for finding in event.findings:
        among = attribution.suspects(state, event, finding)
        if attribution.is_settled(state, event, finding, among):
            own[among[0]].append(finding)
            if call.closes and findings.is_open_on_branch(state, finding):  # its fix has not mended it
                on_branch.append(finding)
            continue
        on_branch.append(finding)
        for task in among:
            suspected[task].append(finding)
    if call.closes:
        _whole_reviewed(state, event, tuple(on_branch))
    else:
        findings.note(state, tuple(on_branch), "task", call.id)
    for candidate in call.candidates:
        if _is_current(state, candidate):
            _candidate_reviewed(state, event, candidate, own[candidate.task], suspected[candidate.task])
        elif len(call.candidates) > 1 and candidate.task in state.unfinished:
            _keep_for_next_reviewer(state, call.id, candidate.task, own[candidate.task])


def _keep_for_next_reviewer(state: State, call: str, task: str, own: list[Finding]) -> None:
    """The task was built again while a shared review read it. What blocked its old work may well be in the new."""
    progress = state.tasks[task]
    ids = findings.note(state, tuple(finding for finding in own if finding.blocks), "task", call, task)
    if state.open_findings(ids):
        progress.findings = tuple(dict.fromkeys(progress.findings + ids))
        progress.reviewed = ""


def _is_current(state: State, candidate: Candidate) -> bool:
    """Whether it is still its task's candidate."""
    return candidate.task in state.unfinished and state.work_of(candidate.task).commit == candidate.snapshot


def _candidate_reviewed(
    state: State, event: on.Reviewed, candidate: Candidate, own: list[Finding], suspected: list[Finding]
) -> None:
    call = event.call
    progress = state.tasks[candidate.task]
    if call.id in progress.outdated_reviews and any(finding.blocks for finding in own):
        return  # the fault may be in the work beneath, so it is read again on top of the mended work
    progress.findings = findings.take(state, tuple(own), "task", call.id, candidate.task)
    for name in set(progress.findings).intersection(progress.suspected):
        tracked = state.reviews.findings[name]
        if not tracked.task and not tracked.fix_tasks:  # now it is known whose it is
            tracked.task = candidate.task
            tracked.source = "task"
    ids = tuple(findings.identify(state, finding).id for finding in suspected)
    progress.suspected = tuple(tracked.finding.id for tracked in state.open_findings(ids))
    if progress.suspected and not state.open_findings(progress.findings):
        progress.reviewed = ""
        return
    progress.reviewed = candidate.snapshot
    progress.ruled = event.questions
    progress.disputes_heard = event.disputes
    progress.reviewer = call.owner or call.choice.agent


def review_requested(state: State, event: on.ReviewRequested) -> None:
    reviews = state.reviews
    reviews.by_lens = {}
    reviews.specialists = ()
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
