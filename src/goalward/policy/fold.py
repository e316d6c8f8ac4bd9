"""How each event changes the state: the goal, its plan and its evidence. Tasks and calls are in `fold_tasks`."""

from msgspec.structs import replace

from goalward.policy import events as on
from goalward.policy import findings, fold_tasks
from goalward.policy.by_hand import agent_calls, calls_to_reassign
from goalward.policy.fold_basis import take_basis
from goalward.policy.fold_merge import end_merge
from goalward.policy.fold_tasks import fold
from goalward.policy.state import Drafting, Load, Progress, State

QUICK = 0.25  # seconds; a check this short is all start-up, and more of them at once would gain nothing


def apply(state: State, event: on.Event, at: float, elapsed: float = 0) -> None:
    state.updated_at, state.elapsed = at, max(state.elapsed, elapsed)
    fold(event, state)


@fold.register
def _(event: on.Opened, state: State) -> None:
    state.name, state.outline, state.from_words = event.name, event.outline, event.from_words
    state.base = state.tip = state.milestone_reviewed = event.base
    state.base_tree = state.tree = event.tree
    state.on_branch.add(event.base)
    state.checkout, state.source_branch = event.checkout, event.source_branch


@fold.register
def _(event: on.Configured, state: State) -> None:
    if event.rules.setup:
        take_basis(on.BasisSeen(replace(state.basis, setup=event.rules.setup)), state)
    state.flags, state.rules = event.flags, event.rules
    state.unwanted.update(call.id for call in calls_to_reassign(state))


@fold.register
def _(event: on.RunStarted, state: State) -> None:
    state.run += 1
    end_merge(state)  # its command has died
    if event.checks_only:
        return
    state.paused, state.stopped, state.obstacle, state.exhausted = False, "", "", ""
    state.unwanted.update(call.id for call in state.calls.values() if call.purpose == "errand")  # their command died
    state.complaints.clear()
    state.replans.clear()
    state.baseline_keys.clear()
    if state.judgement and state.judgement.decision == "abort":
        state.judgement = None
    for health in state.health.values():
        health.logged_out, health.crashes, health.shunned_until = False, 0, 0
    for task in list(state.failed):
        fold_tasks.revive(state, task)


@fold.register
def _(event: on.Paused, state: State) -> None:
    state.paused = True


@fold.register
def _(event: on.Stopped, state: State) -> None:
    state.stopped = event.reason
    state.unwanted.update(call.id for call in agent_calls(state))


@fold.register
def _(event: on.Obstructed, state: State) -> None:
    state.obstacle = event.reason


@fold.register
def _(event: on.Moved, state: State) -> None:
    state.amended_from = state.amended_from or state.tip
    state.tip, state.tree, state.green = event.commit, event.tree, False
    state.on_branch.add(event.commit)
    state.baseline_keys.clear()
    for task, commit in event.landed.items():
        if task in state.tasks:
            fold_tasks.withdraw(state, task, "landed")
            state.tasks[task].commit = commit
    for task in event.lost:
        state.tasks[task].commit = None
        fold_tasks.withdraw(state, task, "pending")
    fold_tasks.unstack(state, 0)


@fold.register
def _(event: on.Merged, state: State) -> None:
    state.merged = event


@fold.register
def _(event: on.Proposed, state: State) -> None:
    drafting = state.drafting
    if event.area:
        drafting.parts[event.area] = event.plan
    else:
        state.drafting = Drafting(event.plan, event.areas, critique=() if drafting.revise else None)
        state.questions = {q.id: q for q in event.questions} | {k: q for k, q in state.questions.items() if q.answer}


@fold.register
def _(event: on.Critiqued, state: State) -> None:
    state.drafting.critique = event.findings
    state.drafting.revise = any(finding.blocks for finding in event.findings)


@fold.register
def _(event: on.Drafted, state: State) -> None:
    state.draft = None if event.plan == state.plan else event.plan
    state.rounds = max(state.rounds, 1)
    state.drafting.revise = False
    if event.source:
        state.source, state.source_digest = event.source, event.digest


@fold.register
def _(event: on.Approved, state: State) -> None:
    if not (plan := state.draft):
        return
    end_merge(state)
    before, specs = state.plan, {task.id: task for task in plan.tasks}
    while state.queue:  # checks, groups and needs may all have changed
        fold_tasks.withdraw(state, state.queue[0].task, "held")
    for old in before.tasks if before else ():
        if old.id not in specs:
            fold(on.Cancelled(old.id), state)
        elif specs[old.id] != old and old.id in state.unfinished:
            redirected = (old.title, old.body) != (specs[old.id].title, specs[old.id].body)
            if redirected or old.id in state.failed:
                fold(on.Steered(old.id), state)
    if before and (before.body, before.criteria) != (plan.body, plan.criteria):
        state.reviews, state.judgement = {}, None
    state.draft, state.exhausted = None, ""
    state.set_plan(plan)
    known, state.tasks = state.tasks, {task: state.tasks.get(task) or Progress() for task in specs}
    for task in plan.tasks:
        progress = state.tasks[task.id]
        if task.id not in known:
            state.move(task.id, "claimed" if task.claimed_done else "pending")
        elif progress.replacements and specs.keys().isdisjoint(progress.replacements):  # nothing stands for it now
            progress.replacements = ()
            fold(on.Steered(task.id), state)


@fold.register
def _(event: on.PlanSaved, state: State) -> None:
    state.plan_digests = [*state.plan_digests, event.digest] if event.pending else [event.digest]
    state.unsaved.clear()


@fold.register
def _(event: on.Extended, state: State) -> None:
    if not state.plan or any(task.id in state.tasks for task in event.tasks):
        return
    ids = tuple(task.id for task in event.tasks)
    state.unsaved += ids
    if state.draft:
        state.draft = replace(state.draft, tasks=state.draft.tasks + event.tasks)
    state.set_plan(replace(state.plan, tasks=state.plan.tasks + event.tasks))
    if replaced := state.tasks.get(event.replaces):
        replaced.replacements = ids
    for task in ids:
        depth = replaced.depth + 1 if replaced else 0
        state.tasks[task] = Progress(fixes=event.fixes, depth=depth, added_by="reviewer" if event.fixes else event.by)
    for task in ids:
        fold_tasks.withdraw(state, task, "pending")  # a group that gains a task has to wait for it
    if replaced:
        fold(on.Cancelled(event.replaces, f"replaced by {', '.join(ids)}"), state)
    if tracked := state.findings.get(event.fixes):
        tracked.fix_tasks, tracked.assigned = tracked.fix_tasks + ids, True
        if tracked.source != "milestone":
            state.fix_rounds.add(state.tree)


@fold.register
def _(event: on.Replanned, state: State) -> None:
    call = event.call
    state.rounds += 1
    state.landings_unplanned = 0
    if call.task in state.tasks:
        state.tasks[call.task].rescued = True
    elif call.purpose == "unmet":
        state.replans.append((call.tree, call.subject))
        state.exhausted = "" if event.added else call.tree


@fold.register
def _(event: on.Clarified, state: State) -> None:
    asked = state.questions[event.question]
    answered = state.questions[asked.id] = replace(asked, answer=event.answer)
    if state.plan:
        state.set_plan(replace(state.plan, body=state.plan.body.replace(asked.line, answered.line)))
    elif state.draft:
        state.draft = replace(state.draft, body=state.draft.body.replace(asked.line, answered.line))
        if event.answer != asked.default:
            state.drafting, state.draft = Drafting(state.draft, critique=(), revise=True), None


@fold.register
def _(event: on.CheckStarted, state: State) -> None:
    state.checks[event.job] = event


@fold.register
def _(event: on.CheckEnded, state: State) -> None:
    state.checks.pop(event.job, None)
    if not event.evidence:
        return
    seen = Load(1 if event.seconds < QUICK else event.cpu / event.seconds, event.memory)
    known = state.loads.get(event.kind, seen)
    if event.kind:  # a busy machine makes a check look light, so believe its heaviest run
        cores = known.cores if event.seconds < QUICK else max(known.cores, seen.cores)
        state.loads[event.kind] = Load(cores, max(known.memory, seen.memory))
    else:
        state.loads[""] = Load((3 * known.cores + seen.cores) / 4, (3 * known.memory + seen.memory) // 4)


@fold.register
def _(event: on.Proved, state: State) -> None:
    if event.stage == "base":
        state.baseline = replace(event, results=(state.baseline.results if state.baseline else {}) | event.results)
        state.baseline_keys.update(event.results)
        if state.tree == event.tree:
            state.green = all(result.outcome.passed for result in event.results.values())
    elif event.stage == "milestone":
        state.checkpoint = event
        before = state.baseline.results if state.baseline else {}
        if any(key in before and before[key].outcome.passed > now.outcome.passed for key, now in event.results.items()):
            state.landings_unplanned = len(state.tasks) + state.rules.review_every  # worth a planner's look at once
    else:
        state.proof, state.proof_run = event, state.run
        findings.take(state, event.findings, "proof", event.tree)
        fold_tasks.drop_needless_fixes(state)


@fold.register
def _(event: on.Reviewed, state: State) -> None:
    call = event.call
    if call.purpose == "task":
        if call.task in state.unfinished and state.work_of(call.task).commit == call.subject:
            progress = state.tasks[call.task]
            progress.reviewed, progress.ruled = call.subject, event.questions
            progress.reviewer = call.owner or call.choice.agent
            progress.findings = findings.take(state, event.findings, "task", call.id, call.task)
    elif call.purpose == "milestone":
        state.milestone_reviewed = call.commit
        findings.take(state, event.findings, "milestone", call.tree)
    else:
        state.reviews[call.subject] = call
        state.review_wanted &= not state.reviews.keys() >= set(state.rules.lenses)
        findings.take(state, event.findings, call.subject, call.tree)
        fold_tasks.drop_needless_fixes(state)


@fold.register
def _(event: on.ReviewRequested, state: State) -> None:
    state.reviews, state.judgement = {}, None
    state.review_requests += 1
    state.review_wanted = True


@fold.register
def _(event: on.Waived, state: State) -> None:
    tracked = state.findings[event.finding]
    tracked.state, tracked.waiver = "waived", event.reason
    fold_tasks.drop_needless_fixes(state)
    if tracked.task in state.failed:
        fold_tasks.revive(state, tracked.task)


@fold.register
def _(event: on.Judged, state: State) -> None:
    state.judgement = event
