"""Reads a planner's reply to a revision, which gives only what is added and what is dropped.

A ValueError says, in words for the planner, what is wrong. Whatever the reply does not name under `drop` stays as it
is, so no slip of the planner's can lose a criterion or a task.
"""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from goalward.plan.joining import Ids, covering, gist, join, with_criteria, without
from goalward.plan.model import Criterion, Example, Plan, Task
from goalward.plan.paths import matches
from goalward.plan.shell import cannot_fail
from goalward.plan.validate import require_sound, resolve
from goalward.plan.values import one_line, prose
from goalward.policy.events import Approved, Event, RevisionPlanned
from goalward.policy.examples.proposed import with_examples
from goalward.policy.planning import planner_replies, revisions
from goalward.policy.planning.planner_replies import Reply
from goalward.policy.planning.state import Revision
from goalward.policy.records import Call
from goalward.policy.state import State
from goalward.text import shorten

LATER_CHANGE = "The user has since asked for this change, which wins over all earlier words that it contradicts:"


def take_difference(state: State, call: Call, reply: Reply) -> list[Event]:
    """The events that the reply leads to: none, if the user has changed or withdrawn the request meanwhile."""
    revision = state.planning.revision
    if not revision or not revisions.is_current(state, call) or not revisions.can_be_planned(state):
        return []
    plan = _revised(state, revision, reply)
    if revisions.is_approved_in_advance(state, plan):
        return [RevisionPlanned(plan), Approved()]
    return [RevisionPlanned(plan)]


def tests_of_the_goal(state: State) -> list[str]:
    """The tests, fixtures and expected outputs that the goal's own tasks have added."""
    paths = []
    for progress in state.tasks.values():
        if progress.work and progress.phase in ("landed", "queued"):
            added = (file for file in progress.work.guarded if file.change == "added")
            paths += [file.path for file in added if file.kind in ("test", "fixture", "expected")]
    return list(dict.fromkeys(paths))


def _revised(state: State, revision: Revision, reply: Reply) -> Plan:
    old = state.current
    dropped = _dropped_ids(old, reply)
    criteria, criterion_ids = _criteria(old, dropped, reply)
    own_tests = tests_of_the_goal(state)
    given = [covering(_rewriting(task, own_tests), criterion_ids) for task in planner_replies.tasks(state, reply)]
    plan = replace(old, criteria=criteria, tasks=_staying_tasks(state, dropped, criteria))
    plan = with_criteria(_with_given_tasks(state, plan, dropped, given), revision.criteria)
    if plan == old:
        raise ValueError("it changes nothing. If the code has the change already, add a criterion that shows it")
    if not plan.tasks:
        raise ValueError("it leaves the plan with no task")
    plan = _with_proof(old, plan, revision)
    words = [f"{LATER_CHANGE}\n\n{text}" for text in revision.changes]
    body = prose("\n\n".join([old.body, *words]))
    return require_sound(replace(plan, body=body, examples=_examples(state, plan, reply)))


def _dropped_ids(plan: Plan, reply: Reply) -> set[str]:
    if not reply.get("drop"):
        return set()
    known = {entry.id.casefold(): entry.id for entry in plan.entries}
    named = {name.casefold(): name for name in planner_replies.dropped(reply)}
    if unknown := named.keys() - known.keys():
        raise ValueError(f"`drop` names {shorten(named[min(unknown)], 64)}, which is no task or criterion")
    return {known[key] for key in named}


def _criteria(old: Plan, dropped: set[str], reply: Reply) -> tuple[tuple[Criterion, ...], dict[str, str]]:
    """The criteria that stay, and then the new ones. Also their ids, by the planner's names in lower case."""
    criteria = [criterion for criterion in old.criteria if criterion.id not in dropped]
    criterion_ids = {criterion.id.casefold(): criterion.id for criterion in criteria}
    for new in planner_replies.criteria(reply, first_number=len(old.criteria) + 1):
        known = next((criterion for criterion in criteria if _demand(criterion) == _demand(new)), None)
        if not known:
            known = replace(new, id=Ids(other.id for other in criteria).claim(new.id))
            criteria.append(known)
        criterion_ids[new.id.casefold()] = known.id
    return tuple(criteria), criterion_ids


def _demand(criterion: Criterion) -> object:
    check = criterion.check
    return (check.command, check.expect) if check else criterion.title


def _staying_tasks(state: State, dropped: set[str], criteria: Sequence[Criterion]) -> tuple[Task, ...]:
    """The plan's tasks, less their ties to dropped criteria. One that has landed loses its check if that is dropped."""
    old = state.current
    criterion_ids = {criterion.id.casefold(): criterion.id for criterion in criteria}
    lifted = {criterion.check.command for criterion in old.criteria if criterion.check and criterion.id in dropped}
    tasks = []
    for task in old.tasks:
        is_lifted = task.id in dropped or (task.check and task.check.command in lifted)
        check = None if is_lifted and _has_landed(state, task.id) else task.check
        tasks.append(covering(replace(task, check=check), criterion_ids))
    return tuple(tasks)


def _with_given_tasks(state: State, plan: Plan, dropped: set[str], given: Sequence[Task]) -> Plan:
    """The plan with the planner's tasks, and without those that it drops.

    A task that is dropped and given again keeps its id, and with that its work and the tasks that need it.
    """
    leaving = {task.id for task in plan.tasks if task.id in dropped and not _has_landed(state, task.id)}
    altered = {task.id: task for task in given if task.id in leaving}
    standing = {(gist(task), task.body): task.id for task in plan.tasks if task.id not in dropped}
    others = [task for task in given if task.id not in altered]
    new = join((task.id for task in plan.tasks), others, lambda task: standing.get((gist(task), task.body)))
    tasks = tuple(altered.get(task.id, task) for task in plan.tasks) + new
    plan = resolve(replace(plan, tasks=tasks))
    require_sound(plan)  # first, since only tasks without a cycle can hand on their needs
    return replace(plan, tasks=without(plan.tasks, _with_forerunners(state, leaving - altered.keys())))


def _has_landed(state: State, task: str) -> bool:
    return task in state.tasks and state.tasks[task].phase == "landed"


def _with_forerunners(state: State, gone: set[str]) -> set[str]:
    """These tasks, and the failed ones for which only they stood. Those would otherwise be tried again."""
    found = set(gone)
    for name, progress in reversed(state.tasks.items()):
        if progress.replacements and found.issuperset(progress.replacements):
            found.add(name)
    return found


def _rewriting(task: Task, own_tests: Collection[str]) -> Task:
    """The task with leave to rewrite those of the goal's own tests that it expects to write."""
    listed = [path for path in own_tests if matches(path, task.files) and not matches(path, task.rewrites)]
    return replace(task, rewrites=(*task.rewrites, *listed))


def _with_proof(old: Plan, plan: Plan, revision: Revision) -> Plan:
    """The plan with the change itself as a criterion for the judge, if it adds work that nothing else would show."""
    old_tasks = {task.id for task in old.tasks}
    added: Sequence[Task | Criterion] = [
        *(task for task in plan.tasks if task.id not in old_tasks),
        *(criterion for criterion in plan.criteria if criterion not in old.criteria),
    ]
    if not added or any(map(_could_fail, added)):
        return plan
    words = one_line(" ".join(revision.changes))
    return with_criteria(plan, [Criterion("AC-1", shorten(f"The change is made: {words}", 200))])


def _could_fail(entry: Task | Criterion) -> bool:
    if not entry.check:
        return isinstance(entry, Criterion)
    return bool(entry.check.expect) or not cannot_fail(entry.check.command)


def _examples(state: State, plan: Plan, reply: Reply) -> tuple[Example, ...]:
    """The examples whose tasks stay, and then the new ones. One that the change outdates is a reviewer's to strike."""
    tasks = {task.id for task in plan.tasks}
    examples = [example for example in plan.examples if tasks.issuperset(example.after)]
    if state.rules.review == "off":
        return tuple(examples)
    ids = Ids(example.id for example in plan.examples)
    for example in with_examples(replace(plan, examples=()), reply.get("examples")).examples:
        if all(example.check != other.check for other in examples):
            examples.append(replace(example, id=ids.claim(example.id)))
    return tuple(examples)
