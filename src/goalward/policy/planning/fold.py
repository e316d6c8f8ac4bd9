"""How drafts, approvals and additions change the plan and its tasks."""

from msgspec.structs import replace

from goalward.plan.joining import with_criteria
from goalward.plan.model import Plan
from goalward.policy import events as on
from goalward.policy.branch.fold import end_merge
from goalward.policy.checks import trust
from goalward.policy.examples.state import FIXES_EXAMPLES
from goalward.policy.planning.revision_fold import take_approved
from goalward.policy.planning.state import Drafting, Filling
from goalward.policy.queue.fold import unstack, withdraw
from goalward.policy.state import State
from goalward.policy.tasks.fold import cancelled, steered
from goalward.policy.tasks.state import Progress


def proposed(state: State, event: on.Proposed) -> None:
    planning = state.planning
    planning.note_agents(event.plan.tasks)
    if event.area:
        planning.drafting.parts[event.area] = event.plan
        return
    planning.learnt = event.learnt or planning.learnt
    critique = () if planning.drafting.revise else None  # a revision is not reviewed again
    planning.drafting = Drafting(event.plan, event.areas, critique=critique)
    answered = {name: question for name, question in planning.questions.items() if question.answer}
    planning.questions = {question.id: question for question in event.questions} | answered


def critiqued(state: State, event: on.Critiqued) -> None:
    state.planning.drafting.critique = event.findings
    state.planning.drafting.revise = any(finding.blocks for finding in event.findings)


def drafted(state: State, event: on.Drafted) -> None:
    planning = state.planning
    trust.note_draft(state, event.plan, is_the_users=event.by_user or bool(event.source))
    planning.draft = None if event.plan == state.plan else event.plan
    if planning.revision and planning.revision.is_planned and not planning.draft:  # the user has edited it away
        planning.revision = None
    planning.rounds = max(planning.rounds, 1)
    planning.drafting.revise = False
    if event.source:
        planning.source = event.source
        planning.source_digest = event.digest
    if event.source and not state.plan:  # what was filled in belongs to the file's last version
        planning.filling = Filling()


def filling_wanted(state: State, event: on.FillingWanted) -> None:
    state.planning.filling = Filling(is_wanted=True, assumed_order=event.assumed_order)


def filled(state: State, event: on.Filled) -> None:
    planning = state.planning
    planning.filling = Filling(supplied=event.supplied, reason=event.reason)
    if not planning.draft:
        return
    tasks = {task.id: task for task in planning.draft.tasks}
    for supplied in event.supplied:
        task = tasks[supplied.task]
        after = task.after if supplied.after is None else supplied.after
        tasks[task.id] = replace(
            task, files=task.files or supplied.files, check=task.check or supplied.check, after=after
        )
    planning.draft = replace(planning.draft, tasks=tuple(tasks.values()))


def approved(state: State, event: on.Approved) -> None:
    plan = state.planning.draft
    if not plan:
        return
    end_merge(state)
    state.calls.unwanted.update(call.id for call in state.calls.open.values() if call.purpose == "fill")
    while state.queue.entries:  # checks, groups and needs may all have changed
        withdraw(state, state.queue.entries[0].task, "held")
    if state.plan:
        _leave_plan(state, state.plan, plan)
    state.planning.draft = None
    state.planning.exhausted = ""
    new_tasks = [task.id for task in plan.tasks if task.id not in state.tasks]
    _enter_plan(state, plan)
    take_approved(state, new_tasks)


def _leave_plan(state: State, old: Plan, new: Plan) -> None:
    """Cancel the tasks that the new plan lacks, restart those that it redirects, and void what it outdates."""
    new_tasks = {task.id: task for task in new.tasks}
    for was in old.tasks:
        now = new_tasks.get(was.id)
        if not now:
            cancelled(state, on.Cancelled(was.id))
        elif now != was and was.id in state.unfinished:
            is_redirected = (was.title, was.body) != (now.title, now.body)
            if is_redirected or was.id in state.failed:
                steered(state, on.Steered(was.id))
    if (old.body, old.criteria) != (new.body, new.criteria):
        state.reviews.by_lens = {}
        state.reviews.judgement = None


def _enter_plan(state: State, plan: Plan) -> None:
    """Make it the approved plan. Tasks that were there before keep their progress."""
    known = state.tasks
    state.tasks = {task.id: known.get(task.id) or Progress() for task in plan.tasks}
    state.set_plan(plan)
    for task in plan.tasks:
        progress = state.tasks[task.id]
        if task.id not in known:
            state.move(task.id, "claimed" if task.claimed_done else "pending")
        elif progress.replacements and state.tasks.keys().isdisjoint(progress.replacements):
            progress.replacements = ()  # nothing stands for it now
            steered(state, on.Steered(task.id))


def plan_saved(state: State, event: on.PlanSaved) -> None:
    planning = state.planning
    if not event.pending:
        planning.plan_digests.clear()
    planning.plan_digests.append(event.digest)
    planning.unsaved.clear()


def criteria_added(state: State, event: on.CriteriaAdded) -> None:
    state.outline = with_criteria(state.outline, event.criteria)
    if state.planning.draft:
        state.planning.draft = with_criteria(state.planning.draft, event.criteria)
    if state.plan:
        state.set_plan(with_criteria(state.plan, event.criteria))
    if any(not criterion.check for criterion in event.criteria):
        state.reviews.judgement = None
    unstack(state, 0)


def guess_dropped(state: State, event: on.GuessDropped) -> None:
    def without_it(plan: Plan) -> Plan:
        return replace(plan, criteria=tuple(each for each in plan.criteria if each != event.criterion))

    planning = state.planning
    planning.guesses = {name: kind for name, kind in planning.guesses.items() if name != event.criterion.id}
    planning.failed_guesses += (event.criterion,)
    state.outline = without_it(state.outline)
    if planning.draft:
        planning.draft = without_it(planning.draft)
    if state.plan:
        state.set_plan(without_it(state.plan))
    unstack(state, 0)


def extended(state: State, event: on.Extended) -> None:
    if not state.plan or any(task.id in state.tasks for task in event.tasks):
        return
    ids = tuple(task.id for task in event.tasks)
    if event.by == "user" and not event.fixes:
        trust.note_users_commands(state, event.tasks)
    if event.by == "pull request":
        trust.note_pull_request_text(state)
    state.planning.unsaved += ids
    if event.by == "planner":
        state.planning.note_agents(event.tasks)
    if draft := state.planning.draft:
        state.planning.draft = replace(draft, tasks=draft.tasks + event.tasks)
    state.set_plan(replace(state.plan, tasks=state.plan.tasks + event.tasks))
    _add_progress(state, event, ids)
    if event.fixes == FIXES_EXAMPLES:
        state.examples.fix_tasks += ids
        state.examples.assigned = True
    if tracked := state.reviews.findings.get(event.fixes):
        tracked.fix_tasks += ids
        tracked.assigned = True
        if tracked.source != "milestone":
            state.reviews.fix_rounds.add(state.branch.tree)


def _add_progress(state: State, event: on.Extended, ids: tuple[str, ...]) -> None:
    """Make the new tasks pending, in place of the task that they replace."""
    replaced = state.tasks.get(event.replaces)
    depth = 0
    if replaced:
        replaced.replacements = ids
        depth = replaced.depth + 1
    for task in ids:
        state.tasks[task] = Progress(fixes=event.fixes, depth=depth, added_by="reviewer" if event.fixes else event.by)
    for task in ids:
        withdraw(state, task, "pending")  # a group that gains a task has to wait for it
    if replaced:
        cancelled(state, on.Cancelled(event.replaces, f"replaced by {', '.join(ids)}"))


def replanned(state: State, event: on.Replanned) -> None:
    call = event.call
    planning = state.planning
    planning.rounds += 1
    planning.landings_unplanned = 0
    planning.questions |= {question.id: question for question in event.questions}
    if call.task in state.tasks:
        state.tasks[call.task].rescued = True
    elif call.purpose == "unmet":
        planning.replans.append((call.tree, call.subject))
        planning.exhausted = "" if event.added else call.tree


def clarified(state: State, event: on.Clarified) -> None:
    """Put the answer in place of the assumption. A draft that assumed otherwise goes back to its planner."""
    planning = state.planning
    asked = planning.questions[event.question]
    answered = replace(asked, answer=event.answer)
    planning.questions[asked.id] = answered
    if state.plan:
        state.set_plan(replace(state.plan, body=state.plan.body.replace(asked.line, answered.line)))
    elif planning.draft:
        planning.draft = replace(planning.draft, body=planning.draft.body.replace(asked.line, answered.line))
        if event.answer != asked.default:
            planning.drafting = Drafting(planning.draft, critique=(), revise=True)
            planning.draft = None
