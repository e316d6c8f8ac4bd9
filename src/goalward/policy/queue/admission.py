"""The landing queue: who joins it, who is blamed, and who lands."""

from collections.abc import Iterator
from itertools import takewhile

from goalward.policy import events as on
from goalward.policy.calls.routing import gave_up
from goalward.policy.objections import disputes
from goalward.policy.planning import revisions
from goalward.policy.queue.screen import screen
from goalward.policy.queue.state import Entry
from goalward.policy.queue.waiting import awaited_work
from goalward.policy.records import Finding, Refusal
from goalward.policy.state import State
from goalward.policy.tasks import no_change
from goalward.policy.tasks.attempts import is_last_attempt


def admit(state: State) -> Iterator[on.Event]:
    """Queue, refuse or excuse each held candidate for which that can be decided."""
    for task in list(state.held):
        progress = state.tasks[task]
        if progress.phase != "held":  # it has just moved on with its group
            continue
        if progress.fault:
            yield from _settle_fault(state, task, *progress.fault)
        elif unit := _ready_unit(state, task):
            yield from _screen_unit(state, unit)


def _settle_fault(state: State, task: str, onto: str, refusal: Refusal) -> Iterator[on.Event]:
    """Blame a candidate once what it failed on has landed. If that has left the queue, it may have been the cause."""
    if onto in state.branch.commits:
        yield on.Refused(task, refusal)
    elif all(entry.commit != onto for entry in state.queue.entries):
        yield on.Excused(task)
    elif _may_go_back_early(state, task, onto):
        yield on.Refused(task, refusal, is_early=True)


def _may_go_back_early(state: State, task: str, onto: str) -> bool:
    """Whether the builder need not wait for a sweep of the work beneath: once, unless this was its last attempt."""
    if state.tasks[task].went_back_early or is_last_attempt(state, task):
        return False
    commits = [entry.commit for entry in state.queue.entries]
    beneath = state.queue.entries[: commits.index(onto) + 1]
    return all(entry.passed for entry in beneath) and any(entry.forecasts for entry in beneath)


def _ready_unit(state: State, task: str) -> list[str]:
    """The task with the rest of its group, once they are all built and what they need or were built on is queued."""
    unit = state.index.group(task)
    if any(member not in state.held or state.tasks[member].fault for member in unit):
        return []
    needs = {need for member in unit for need in state.index.tasks[member].after}.difference(unit)
    if any(need in state.unfinished and state.tasks[need].phase != "queued" for need in needs):
        return []
    if any(awaited_work(state, member) for member in unit):
        return []
    return state.index.landing_order(unit)


def _screen_unit(state: State, unit: list[str]) -> list[on.Event]:
    refused: list[on.Event] = []
    for member in unit:
        if refusal := screen(state, member):
            refused.append(on.Refused(member, refusal))
    return refused or [on.Queued(tuple(unit))]


def needs_review(state: State, task: str) -> bool:
    """Whether a reviewer still has to read this very candidate, or to rule on a question or a dispute."""
    progress = state.tasks[task]
    questions = set(progress.remarks.questions)
    disputed = {dispute.objection.id for dispute in disputes.awaiting_ruling(state, task)}
    if not questions and not disputed and not _is_always_reviewed(state, task):
        return False
    if progress.reviewed != state.work_of(task).commit:
        return True
    return not questions.issubset(progress.ruled) or not disputed.issubset(progress.disputes_heard)


def _is_always_reviewed(state: State, task: str) -> bool:
    """No final review follows a merge, so even `fast` reads one, unless git made it by itself."""
    if state.branch.merge and state.is_merge(task):
        return state.rules.review != "off" and state.work_of(task).tree != state.branch.merge.combination.tree
    return state.rules.reviews_every_change or no_change.needs_ruling(state, task)


def _blocking_findings(state: State, task: str) -> tuple[Finding, ...]:
    """What blocks in the review of this very candidate."""
    progress = state.tasks[task]
    if progress.reviewed != state.work_of(task).commit:
        return ()
    return tuple(tracked.finding for tracked in state.open_findings(progress.findings))


def refuse_reviewed(state: State) -> Iterator[on.Refused]:
    """Send back candidates with an objection or a blocking finding, and set aside those that get no review."""
    for task in [entry.task for entry in state.queue.entries if entry.passed]:
        if state.tasks[task].phase == "queued" and (refusal := _review_refusal(state, task)):
            yield on.Refused(task, refusal)


def _review_refusal(state: State, task: str) -> Refusal | None:
    if refusal := disputes.refusal_after_checks(state, task):
        return refusal
    if found := _blocking_findings(state, task):
        if _may_be_about_work_beneath(state, task):
            return None
        return Refusal("findings", f"the reviewer found: {found[0].title}", findings=found)
    if not state.calls.complaints or not needs_review(state, task):
        return None
    if why := gave_up(state, "task", task, state.work_of(task).commit):
        return Refusal("unreviewed", f"no reviewer gave a usable reply ({why})")
    return None


def _may_be_about_work_beneath(state: State, task: str) -> bool:
    """Whether the queued work that the task was built on may yet be sent back, for the very fault that was found."""
    if not state.rules.reviews_every_change:
        return False
    ahead = takewhile(lambda other: other != task, (entry.task for entry in state.queue.entries))
    beneath = [other for other in ahead if other in state.tasks[task].upon and other not in state.index.group(task)]
    return any(needs_review(state, other) or _blocking_findings(state, other) for other in beneath)


def landable(state: State) -> list[Entry]:
    """The front of the queue, up to the last tree on which the checks ran, as far as reviews allow."""

    def is_clear(entry: Entry) -> bool:
        if revisions.holds_back(state, entry.task):
            return False
        if not entry.passed or entry.forecasts or disputes.refusal_after_checks(state, entry.task):
            return False
        return not needs_review(state, entry.task) and not _blocking_findings(state, entry.task)

    cleared = list(takewhile(is_clear, state.queue.entries))
    while cleared and cleared[-1].gate != cleared[-1].commit:
        cleared.pop()
    return cleared


def landing_of(entries: list[Entry]) -> on.Landed:
    """The event that says that these candidates have landed."""
    unchanged = tuple(entry.task for entry in entries if entry.is_empty)
    return on.Landed({entry.task: entry.top for entry in entries}, entries[-1].tree, unchanged)
