"""How builds, refusals, landings and the user's directions change a task."""

from msgspec.structs import replace

from goalward.policy import events as on
from goalward.policy.calls.health import is_providers_fault
from goalward.policy.objections.disputes import disputed
from goalward.policy.queue.fold import unstack, withdraw
from goalward.policy.records import Call, Dispute, Failure, Refusal, Usage, Work
from goalward.policy.reviews import findings, milestones
from goalward.policy.state import State
from goalward.policy.tasks import attempts
from goalward.policy.tasks.state import BuilderSession, Progress

ENDS_SESSION = ("overflow", "session", "wedged", "crash")


def build_started(state: State, call: Call) -> None:
    progress = state.tasks[call.task]
    progress.call = call.id
    progress.agent = call.choice.agent
    progress.run = state.run.number
    progress.began_at = state.run.elapsed
    progress.fault = None
    progress.upon = {task: state.work_of(task).commit for task in call.upon}
    progress.unswept = {entry.task: state.work_of(entry.task).commit for entry in state.queue.unswept_in(call.commit)}
    state.move(call.task, "running")


def build_ended(state: State, call: Call, event: on.CallEnded, was_wanted: bool) -> None:
    """Keep the builder's work, whatever else happened, and move the task on."""
    progress = state.tasks[call.task]
    progress.build_seconds += event.seconds
    _keep_work(progress, event.work)
    _keep_session(progress, call, event)
    if progress.phase != "running" or progress.call != call.id:  # the user has moved it on meanwhile
        return
    if event.question:
        progress.question = event.question
        state.move(call.task, "blocked")
    elif not event.failure:
        _hold(state, call, event.refusal)
    elif not was_wanted or is_providers_fault(event.failure) or attempts.forgive_failure(state, call, event.failure):
        state.move(call.task, "pending")
    else:
        _hold(state, call, _refusal_for(event.failure, event.work))


def _keep_work(progress: Progress, work: Work | None) -> None:
    if not work:
        progress.advanced = False
        return
    is_unchanged = progress.work and progress.work.tree == work.tree
    progress.advanced = bool(work.paths) and not is_unchanged
    progress.work = work
    progress.remarks = replace(progress.remarks, objections=())  # they were about the last work
    if work.dispute and progress.refusal:
        objections = progress.refusal.objections
        _remember(progress, [Dispute(objection, work.dispute) for objection in objections])


def _remember(progress: Progress, disputes: list[Dispute]) -> None:
    """Keep disputes for later attempts, so that the builder need not repeat them."""
    by_id = {dispute.objection.id: dispute for dispute in (*progress.disputes, *disputes)}
    progress.disputes = tuple(by_id.values())


def _keep_session(progress: Progress, call: Call, event: on.CallEnded) -> None:
    if event.failure and event.failure.kind in ENDS_SESSION:
        progress.session = None
    elif event.session:
        before = progress.session.used if progress.session and call.session else Usage()
        progress.session = BuilderSession(call.choice.agent, event.session, _sum(before, event.usage))


def _sum(first: Usage, second: Usage) -> Usage:
    return Usage(
        (first.tokens_in or 0) + (second.tokens_in or 0),
        (first.tokens_out or 0) + (second.tokens_out or 0),
        (first.cost or 0) + (second.cost or 0),
        (first.cached or 0) + (second.cached or 0),
    )


def _refusal_for(failure: Failure, work: Work | None) -> Refusal:
    reason = failure.message or failure.kind
    if work and work.denial:
        reason += f". {work.denial}"
    return Refusal("agent", reason)


def _hold(state: State, call: Call, refusal: Refusal | None) -> None:
    """Hold the attempt as a candidate or, with a refusal, until it is known whether the fault is its own."""
    progress = state.tasks[call.task]
    progress.built_at = state.run.elapsed
    if refusal:
        progress.fault = (call.commit, refusal)
    elif not progress.turn:
        state.turns += 1
        progress.turn = state.turns
    state.move(call.task, "held")


def claimed(state: State, event: on.Claimed) -> None:
    if event.task in state.tasks and state.tasks[event.task].phase == "claimed":
        state.move(event.task, "landed" if event.holds else "pending")


def steered(state: State, event: on.Steered) -> None:
    progress = state.tasks.get(event.task)
    if not progress or progress.phase == "landed" or progress.replacements:
        return
    if event.text and progress.phase == "blocked":
        progress.directions += (f"You asked: {progress.question}\nThe answer: {event.text}",)
    elif event.text:
        progress.directions += (event.text,)
    if progress.phase in ("failed", "cancelled"):
        _give_fresh_attempts(progress)
    progress.question = ""
    progress.reason = ""
    withdraw(state, event.task, "pending")


def _give_fresh_attempts(progress: Progress) -> None:
    progress.forgiven = progress.failures
    progress.setbacks = 0
    progress.objected = 0
    progress.rescued = False
    progress.failed_agents = ()
    progress.crashed = ()


def cancelled(state: State, event: on.Cancelled) -> None:
    if event.task in state.unfinished:
        state.tasks[event.task].reason = event.reason
        findings.take(state, (), "task", "cancelled", event.task)
        withdraw(state, event.task, "cancelled")


def excused(state: State, event: on.Excused) -> None:
    """Forget a fault that other work may have caused. Only what was a candidate is still one."""
    progress = state.tasks[event.task]
    was_candidate = progress.fault and progress.fault[1].kind not in ("agent", "hook")
    progress.fault = None
    state.move(event.task, "held" if was_candidate else "pending")


def refused(state: State, event: on.Refused) -> None:
    task = event.task
    refusal = event.refusal
    progress = state.tasks[task]
    progress.refusal = refusal
    _remember(progress, disputed(state, task))
    if any(finding.id not in progress.findings for finding in refusal.findings):
        progress.findings = findings.take(state, refusal.findings, "task", progress.call, task)
    if refusal.awaits_others or refusal.lack:
        withdraw(state, task, "failed")
        return
    if event.is_early:
        progress.went_back_early = True
    elif not attempts.forgive_refusal(state, task, refusal):
        progress.failures += 1
        progress.failed_agents += (progress.agent,)
    state.queue.remember(landed=False)
    withdraw(state, task, "pending" if attempts.has_attempts(state, task) else "failed")


def landed(state: State, event: on.Landed) -> None:
    front = state.queue.entries[: len(event.commits)]
    # The user may have changed the queue while the branch was moving.
    is_queue_intact = [(entry.task, entry.top) for entry in front] == list(event.commits.items())
    if is_queue_intact:
        del state.queue.entries[: len(event.commits)]
    for task, commit in event.commits.items():
        state.branch.tip = commit
        state.branch.commits.add(commit)
        if task in state.tasks:
            if not is_queue_intact:
                withdraw(state, task, "landed")
            _land(state, task, None if task in event.unchanged else commit)
    state.branch.tree = event.tree
    if not is_queue_intact:
        unstack(state, 0)
    state.planning.landings_unplanned += len(event.commits)
    findings.close_mended(state)
    milestones.count_landings(state, list(event.commits))


def _land(state: State, task: str, commit: str | None) -> None:
    progress = state.tasks[task]
    progress.commit = commit
    progress.disputes = tuple(disputed(state, task))
    progress.session = None
    progress.refusal = None
    progress.upon = {}
    progress.unswept = {}
    state.move(task, "landed")
    state.queue.remember(landed=True)
    if progress.reviewed != state.work_of(task).commit:  # its findings are about an earlier attempt
        findings.take(state, (), "task", "landed", task)
    for other in progress.remarks.retires:
        if other in state.tasks:
            state.tasks[other].retired_by = task


def revive(state: State, task: str) -> None:
    """Put a failed task back if what stopped it may have gone: a missing review, a set-up, a finding or a limit."""
    progress = state.tasks[task]
    kind = progress.refusal.kind if progress.refusal else ""
    if progress.refusal and (progress.refusal.awaits_others or progress.refusal.lack):
        state.move(task, "held")
    elif kind == "set-up":
        progress.forgiven = progress.failures
        state.move(task, "held")
    elif _findings_are_closed(state, progress):
        progress.failures -= 1
        state.move(task, "held")
    elif attempts.has_attempts(state, task):
        state.move(task, "pending")


def _findings_are_closed(state: State, progress: Progress) -> bool:
    """Whether the task was last refused for findings, and none of them is open any more."""
    if not progress.refusal or not progress.refusal.findings:
        return False
    return not state.open_findings(progress.findings)
