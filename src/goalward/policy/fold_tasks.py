"""How events change tasks, agent calls and the landing queue."""

from functools import singledispatch

from msgspec.structs import replace

from goalward.policy import attempts, findings, health
from goalward.policy import events as on
from goalward.policy.limits import PRICE_IN, PRICE_OUT
from goalward.policy.records import Call, Refusal, Remarks, Usage
from goalward.policy.state import Entry, Phase, Session, Spent, State


@singledispatch
def fold(event: on.Event, state: State) -> None:
    """Events with no rule of their own only move the clock."""


@fold.register
def _(event: on.CallStarted, state: State) -> None:
    call = state.calls[event.call.id] = event.call
    state.call_count += 1
    if call.purpose == "build":
        progress = state.tasks[call.task]
        progress.call, progress.agent, progress.run, progress.fault = call.id, call.choice.agent, state.run, None
        progress.upon = {task: state.work_of(task).commit for task in call.upon}
        state.move(call.task, "running")


@fold.register
def _(event: on.CallTaken, state: State) -> None:
    if call := state.calls.get(event.call):
        state.calls[call.id] = replace(call, owner=event.owner)


@fold.register
def _(event: on.CallReleased, state: State) -> None:
    if event.call in state.calls:
        state.unwanted.add(event.call)


@fold.register
def _(event: on.CallPlaced, state: State) -> None:
    if event.call in state.calls:
        state.places[event.call] = event


@fold.register
def _(event: on.CallEnded, state: State) -> None:
    if not (call := state.calls.pop(event.call, None)):
        return
    state.places.pop(call.id, None)
    wanted = call.id not in state.unwanted
    state.unwanted.discard(call.id)
    _count(state, call, event)
    health.observe(state, call.choice.agent, event.failure)
    if call.purpose == "build":
        if call.task in state.tasks:
            _built(state, call, event, wanted)
    elif event.unusable or (event.failure and wanted and not health.is_providers_fault(event.failure)):
        why = event.failure.message if event.failure else event.unusable
        state.complaints.setdefault(call.key, []).append((call.choice.agent, why))


def _count(state: State, call: Call, event: on.CallEnded) -> None:
    usage = event.usage
    totals = [state.spent, state.spent_by_role.setdefault(call.role, Spent())]
    totals.append(state.spent_by_agent.setdefault(call.choice.agent, Spent()))
    for spent in totals + ([state.tasks[call.task].spent] if call.task in state.tasks else []):
        spent.calls += 1
        spent.seconds += event.seconds
        spent.tokens += (usage.tokens_in or 0) + (usage.tokens_out or 0)
        spent.cost += usage.cost or 0
        if usage.cost is None:
            spent.unpriced += 1
            spent.assumed_cost += ((usage.tokens_in or 0) * PRICE_IN + (usage.tokens_out or 0) * PRICE_OUT) / 1e6


def _built(state: State, call: Call, event: on.CallEnded, wanted: bool) -> None:
    task, progress, failure, work = call.task, state.tasks[call.task], event.failure, event.work
    progress.advanced = bool(work and work.paths and not (progress.work and progress.work.tree == work.tree))
    progress.work = work or progress.work
    before = progress.session.used if progress.session and call.session else Usage()
    if failure and failure.kind in ("overflow", "session", "wedged", "crash"):
        progress.session = None
    elif event.session:
        progress.session = Session(call.choice.agent, event.session, _sum(before, event.usage))
    if progress.phase != "running" or progress.call != call.id:  # the user moved it on meanwhile
        return
    if event.question:
        progress.question = event.question
        state.move(task, "blocked")
    elif failure and (
        not wanted or health.is_providers_fault(failure) or attempts.forgive_failure(state, call, failure)
    ):
        state.move(task, "pending")
    else:
        refusal = event.refusal
        if failure:
            refusal = Refusal(
                "agent", ". ".join(filter(None, (failure.message or failure.kind, work.denial if work else "")))
            )
        progress.fault = (call.commit, refusal) if refusal else None
        if not refusal and not progress.turn:
            progress.turn = state.turns = state.turns + 1
        state.move(task, "held")


def _sum(first: Usage, second: Usage) -> Usage:
    return Usage(
        (first.tokens_in or 0) + (second.tokens_in or 0),
        (first.tokens_out or 0) + (second.tokens_out or 0),
        (first.cost or 0) + (second.cost or 0),
    )


@fold.register
def _(event: on.Claimed, state: State) -> None:
    if event.task in state.tasks and state.tasks[event.task].phase == "claimed":
        state.move(event.task, "landed" if event.holds else "pending")


@fold.register
def _(event: on.Steered, state: State) -> None:
    progress = state.tasks.get(event.task)
    if not progress or progress.phase == "landed" or progress.replacements:
        return
    if event.text:
        asked = f"You asked: {progress.question}\nThe answer: " if progress.phase == "blocked" else ""
        progress.directions += (asked + event.text,)
    if progress.phase in ("failed", "cancelled"):
        progress.forgiven, progress.setbacks, progress.rescued = progress.failures, 0, False
        progress.failed_agents = progress.crashed = ()
    progress.question = progress.reason = ""
    withdraw(state, event.task, "pending")


@fold.register
def _(event: on.Cancelled, state: State) -> None:
    if event.task in state.unfinished:
        state.tasks[event.task].reason = event.reason
        findings.take(state, (), "task", "cancelled", event.task)
        withdraw(state, event.task, "cancelled")


@fold.register
def _(event: on.Queued, state: State) -> None:
    for task in event.tasks:
        state.queue.append(Entry(task))
        state.move(task, "queued")


@fold.register
def _(event: on.Stacked, state: State) -> None:
    onto = state.tip
    for entry in state.queue:
        if not entry.commit:
            if (entry.task, onto) == (event.task, event.onto) and state.work_of(entry.task).commit == event.work:
                entry.onto, entry.commit, entry.tree = onto, event.commit, event.tree
            return
        onto = entry.commit


@fold.register
def _(event: on.GateOpened, state: State) -> None:
    tasks = set(event.tasks)
    batch = [entry for entry in state.queue if entry.task in tasks]
    for entry in batch:
        entry.gate = batch[-1].commit


@fold.register
def _(event: on.GateDoubted, state: State) -> None:
    for entry in state.queue:
        entry.doubted |= entry.gate == event.commit


@fold.register
def _(event: on.GatePassed, state: State) -> None:
    for entry in state.queue:
        if entry.gate == event.commit:
            entry.passed, entry.doubted, state.green = True, False, event.green
            state.tasks[entry.task].remarks = event.remarks.get(entry.task, Remarks())


@fold.register
def _(event: on.GateSplit, state: State) -> None:
    batch = [entry for entry in state.queue if entry.gate == event.commit]
    for entry in batch:
        entry.gate, entry.doubted, entry.batch_limit = "", False, (len(batch) + 1) // 2


@fold.register
def _(event: on.Faulted, state: State) -> None:
    progress = state.tasks.get(event.task)
    if progress and progress.phase == "queued" and state.work_of(event.task).commit == event.work:
        withdraw(state, event.task, "held")
        progress.fault = (event.onto, event.refusal)
        if all(state.recent):  # one fault accounts for the batches that were halved, so the rest may share a gate again
            state.queue = [entry if entry.commit else Entry(entry.task) for entry in state.queue]


@fold.register
def _(event: on.Excused, state: State) -> None:
    progress = state.tasks[event.task]
    was_candidate = progress.fault and progress.fault[1].kind not in ("agent", "hook")
    progress.fault = None
    state.move(event.task, "held" if was_candidate else "pending")


@fold.register
def _(event: on.Refused, state: State) -> None:
    task, progress, refusal = event.task, state.tasks[event.task], event.refusal
    progress.refusal = refusal
    if refusal.findings and not all(finding.id in progress.findings for finding in refusal.findings):
        progress.findings = findings.take(state, refusal.findings, "task", progress.call, task)
    if refusal.kind == "unreviewed":
        return withdraw(state, task, "failed")
    if not attempts.forgive_refusal(state, task, refusal):
        progress.failures += 1
        progress.failed_agents += (progress.agent,)
    state.recent = [*state.recent[-7:], False]
    return withdraw(state, task, "pending" if attempts.has_attempts(state, task) else "failed")


@fold.register
def _(event: on.Landed, state: State) -> None:
    in_order = [entry.commit for entry in state.queue[: len(event.commits)]] == list(event.commits.values())
    if in_order:
        del state.queue[: len(event.commits)]
    at_milestone = False
    for task, commit in event.commits.items():
        state.tip = commit
        state.on_branch.add(commit)
        if task in state.tasks:
            if not in_order:  # the user changed the queue while the branch was moving
                withdraw(state, task, "landed")
            _land(state, task, commit)
            at_milestone |= state.specs[task].milestone
    state.tree = event.tree
    if not in_order:
        unstack(state, 0)
    state.landings_unplanned += len(event.commits)
    state.landings_unreviewed += len(event.commits)
    if at_milestone or state.landings_unreviewed >= state.rules.review_every:
        state.milestone, state.landings_unreviewed = (state.tip, state.tree), 0


def _land(state: State, task: str, commit: str) -> None:
    progress, work = state.tasks[task], state.work_of(task)
    progress.commit, progress.session, progress.refusal, progress.upon = commit, None, None, {}
    state.move(task, "landed")
    state.recent = [*state.recent[-7:], True]
    if progress.reviewed != work.commit:
        findings.take(state, (), "task", "landed", task)
    for other in progress.remarks.retires:
        if other in state.tasks:
            state.tasks[other].retired_by = task


def revive(state: State, task: str) -> None:
    """Put a failed task back if what stopped it may have gone: a missing review, a finding, a set-up, a limit."""
    progress = state.tasks[task]
    kind = progress.refusal.kind if progress.refusal else ""
    if kind == "set-up":
        progress.forgiven = progress.failures
    if kind in ("unreviewed", "set-up") or (kind == "findings" and not state.open_findings(progress.findings)):
        progress.failures -= kind == "findings"
        state.move(task, "held")
    elif attempts.has_attempts(state, task):
        state.move(task, "pending")


def drop_needless_fixes(state: State) -> None:
    for tracked in state.findings.values():
        for task in tracked.fix_tasks if tracked.state != "open" else ():
            fold(on.Cancelled(task, f"its finding is {tracked.state}"), state)


def withdraw(state: State, task: str, phase: Phase) -> None:
    """Take a task out of whatever it is in. Its group, and candidates that need it, leave the queue with it."""
    progress = state.tasks[task]
    progress.fault = None
    state.unwanted.update(call.id for call in state.calls.values() if call.task == task and phase != "held")
    leaving = {task, *state.index.group(task)}
    for entry in state.queue:
        if entry.task not in leaving and not leaving.isdisjoint(state.index.tasks[entry.task].after):
            leaving.update(state.index.group(entry.task))
    first = next((position for position, entry in enumerate(state.queue) if entry.task in leaving), len(state.queue))
    unstack(state, first)
    for entry in state.queue[first:]:
        if entry.task in leaving:
            state.move(entry.task, "held")
    state.queue = [entry for entry in state.queue if entry.task not in leaving]
    state.move(task, phase)


def unstack(state: State, first: int) -> None:
    """Void everything that was worked out for the queue from this position on."""
    shared = state.queue[first].gate if first < len(state.queue) else ""
    for position, entry in enumerate(state.queue):
        if position >= first:
            entry.onto = entry.commit = entry.tree = ""
        if position >= first or entry.gate == shared:
            entry.gate, entry.passed, entry.doubted = "", False, False
