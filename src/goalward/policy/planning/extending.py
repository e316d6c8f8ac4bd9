"""Tasks that join a plan after its approval. A replan needs no approval, because it can only add work."""

from collections.abc import Callable, Collection, Iterable, Sequence

from msgspec.structs import replace

from goalward.plan.joining import Ids, gist, join, renamed
from goalward.plan.model import Plan, Task
from goalward.plan.validate import require_sound, resolve
from goalward.plan.values import prose
from goalward.policy.events import Event, Extended, Replanned
from goalward.policy.records import Call, Question
from goalward.policy.state import State
from goalward.policy.tasks.index import with_replacements

NO_TERMS = Task("", "")
MOST_QUESTIONS = 12  # in a whole goal


def extension(state: State, call: Call, proposed: tuple[Task, ...], asked: Sequence[Question] = ()) -> list[Event]:
    """The events that a replan's tasks and questions lead to. Raises ValueError if the plan cannot take them."""
    plan = state.plan
    assert plan
    if call.task and call.task not in state.failed:  # the user has dealt with it meanwhile
        return [Replanned(call, 0)]
    taken_ids = [task.id for task in plan.tasks + (state.planning.draft or plan).tasks]
    new = join(taken_ids, proposed, _find_repeats(state, call))
    questions = _new_questions(state, call, asked, proposed, new)
    if not new:
        return [Replanned(call, 0, questions)]
    resolved = resolve(replace(plan, tasks=plan.tasks + new)).tasks[-len(new) :]
    tasks = _within_approval(plan, resolved, state.specs.get(call.task, NO_TERMS))
    _require_no_cycle(state, plan, tasks, call.task)
    tasks = tuple(_with_assumptions(task, questions) for task in tasks)
    return [Extended(tasks, replaces=call.task, by="planner"), Replanned(call, len(tasks), questions)]


def _new_questions(
    state: State, call: Call, asked: Sequence[Question], proposed: Sequence[Task], new: Sequence[Task]
) -> tuple[Question, ...]:
    """The questions that were not asked before, numbered on from those, and with the ids that their tasks now have.

    One that names no task is about all the new ones or, if there are none, about the task that failed.
    """
    known = {question.question.casefold() for question in state.planning.questions.values()}
    unasked = [question for question in asked if question.question.casefold() not in known]
    ids = {name: name for name in state.tasks if name != call.task} | _ids_by_title(proposed, new)
    by_default = tuple(task.id for task in new) or call.tasks
    numbers = Ids(state.planning.questions)
    questions = []
    for question in unasked[: max(MOST_QUESTIONS - len(known), 0)]:
        tasks = tuple(ids[name] for name in question.tasks if name in ids)
        questions.append(replace(question, id=numbers.claim("Q1"), tasks=tasks or by_default))
    return tuple(questions)


def _with_assumptions(task: Task, questions: Sequence[Question]) -> Task:
    """The task with what its builder is to assume. The goal's own words are the user's, and stay as approved."""
    lines = [question.line for question in questions if task.id in question.tasks]
    return replace(task, body=prose([task.body, "", *lines])) if lines else task


def _require_no_cycle(state: State, plan: Plan, new: tuple[Task, ...], replaced: str) -> None:
    """What needed the replaced task will need the new ones, so none of those may need that in turn."""
    new_ids = tuple(task.id for task in new)
    tasks = []
    for task in with_replacements(plan.tasks + new, state.tasks):
        tasks.append(replace(task, after=new_ids) if task.id == replaced else task)
    require_sound(replace(plan, tasks=tuple(tasks)))


def _find_repeats(state: State, call: Call) -> Callable[[Task], str | None]:
    """A function that names the known task which a proposed one only restates, perhaps with other terms."""
    known_ids = Ids(state.tasks)
    standing: dict[object, str] = {}  # still to come, or dropped by the user
    tried: dict[object, str] = {}
    for name, task in state.specs.items():
        progress = state.tasks[name]
        if progress.phase == "landed" or progress.replacements or name == call.task:
            tried[gist(task), task.body] = name
        else:
            standing[gist(task)] = name
            standing[name, task.title] = name

    def repeated(task: Task) -> str | None:
        if known := standing.get(gist(task)) or standing.get((task.id, task.title)):
            return known
        # The same words under a new id ask for the same again: a goal may advance by one step each round.
        if task.id not in known_ids and call.purpose != "progress":
            return None
        return tried.get((gist(task), task.body))

    return repeated


def _within_approval(plan: Plan, tasks: tuple[Task, ...], terms: Task) -> tuple[Task, ...]:
    """The tasks with no more freedom than the user has approved. They inherit `terms`, of the task they replace."""
    criteria = {criterion.id for criterion in plan.criteria}
    groups = {task.group for task in plan.tasks}
    may_search = any(task.web for task in plan.tasks)
    confined = []
    for task in tasks:
        own_group = "" if task.group in groups else task.group
        inheriting = replace(
            task,
            rewrites=terms.rewrites,
            forbid=tuple(dict.fromkeys(terms.forbid + task.forbid)),
            after=tuple(need for need in dict.fromkeys(terms.after + task.after) if need != terms.id),
            covers=tuple(name for name in dict.fromkeys(terms.covers + task.covers) if name in criteria),
            group=terms.group or own_group,
            web=task.web and may_search,
        )
        confined.append(inheriting)
    return tuple(confined)


def carried_over(state: State, plan: Plan, unseen: Collection[str], by_title: bool = False) -> Plan:
    """A new version of the plan, with the tasks that were added to the goal and that its author had not seen.

    No task takes over another's id, and with it that one's progress. `by_title` is for formats whose ids may be
    mere positions, which shift when a task is inserted.
    """
    earlier = (state.planning.draft or state.current).tasks
    added = [task for task in earlier if task.id in unseen]
    new_ids = _ids_by_title(plan.tasks, earlier if by_title else added)
    reserved = [*new_ids.values(), *unseen]
    if by_title:
        reserved += [name for name, progress in state.tasks.items() if progress.work or progress.phase != "pending"]
    new_ids |= _free_ids([task for task in plan.tasks if task.id not in new_ids], reserved, (*earlier, *plan.tasks))
    plan = replace(plan, tasks=tuple(renamed(task, new_ids) for task in plan.tasks))
    return _with_tasks(plan, added)


def _ids_by_title(tasks: Iterable[Task], earlier: Iterable[Task]) -> dict[str, str]:
    """For each task whose title an earlier one had, that one's id. Tasks with equal titles are paired in order."""
    earlier_ids: dict[str, list[str]] = {}
    for task in earlier:
        earlier_ids.setdefault(task.title, []).append(task.id)
    return {task.id: earlier_ids[task.title].pop(0) for task in tasks if earlier_ids.get(task.title)}


def _free_ids(tasks: Iterable[Task], reserved: Iterable[str], everyone: Iterable[Task]) -> dict[str, str]:
    """A new id for each of these tasks whose own is reserved."""
    reserved_ids = Ids(reserved)
    ids = Ids(task.id for task in everyone)
    return {task.id: ids.claim(task.id) for task in tasks if task.id in reserved_ids}


def _with_tasks(plan: Plan, added: Sequence[Task]) -> Plan:
    """The plan with those tasks that it lacks, less their references to what it no longer has."""
    own = {task.id for task in plan.tasks}
    known = own | {task.id for task in added}
    criteria = {criterion.id for criterion in plan.criteria}
    tasks = list(plan.tasks)
    for task in added:
        if task.id in own:
            continue
        after = tuple(need for need in task.after if need in known)
        covers = tuple(name for name in task.covers if name in criteria)
        tasks.append(replace(task, after=after, covers=covers))
    return replace(plan, tasks=tuple(tasks))
