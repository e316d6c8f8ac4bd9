"""What a user can tell a goal, whether or not it is running. Each of these only appends events to the journal."""

from msgspec.structs import replace

from goalward.errors import UserError
from goalward.plan.fields import task_from_fields
from goalward.plan.joining import fresh_id
from goalward.plan.model import Plan, Task
from goalward.plan.validate import resolve, validate
from goalward.plan.values import one_line, prose
from goalward.policy import events as on
from goalward.policy.examples.results import named
from goalward.policy.records import Question
from goalward.policy.state import State
from goalward.store.goals import Goal
from goalward.store.plan_files import without_secrets
from goalward.text import shorten

ASK_FOR_MORE = 'Ask for more with: goalward revise "What to change"'


def find_task(state: State, name: str) -> str:
    """The id of the task that the user named, in upper or lower case."""
    if not state.plan:
        raise UserError(
            "The plan is not approved yet, so its tasks cannot be used.", "Approve it first: goalward plan approve"
        )
    for task in state.tasks:
        if task.casefold() == name.casefold():
            return task
    raise UserError(f"The goal {state.name} has no task {name!r}.", "`goalward status` lists its tasks.")


def pause(goal: Goal) -> None:
    goal.tell(on.Paused())


def steer(goal: Goal, name: str, text: str) -> None:
    """Have a task's builder start again from its work so far, with these words."""
    task = find_open_task(goal.state, name)
    goal.tell(on.Steered(task, _users_words(goal, text)))


def answer(goal: Goal, name: str, text: str) -> None:
    """Answer a task's question, or one of the planner's."""
    state = goal.state
    if name.upper() in state.planning.questions and name not in state.tasks:
        answer_planner(goal, name.upper(), text)
        return
    task = find_open_task(state, name)
    if state.tasks[task].phase != "blocked":
        raise UserError(f"{task} has asked no question.", f'To redirect it: goalward steer {task} "..."')
    steer(goal, task, text)


def answer_planner(goal: Goal, name: str, text: str) -> None:
    """Answer one of the planner's questions. Tasks that were built on another assumption are amended."""
    text = one_line(goal.mask.text(_users_words(goal, text)))  # it goes into the plan file too
    question = goal.state.planning.questions[name]
    events: list[on.Event] = [on.Clarified(name, text)]
    if goal.state.plan and text != (question.answer or question.default):
        events += _amendments(goal.state, question, text)
    change_plan(goal, *events)


def _amendments(state: State, question: Question, text: str) -> list[on.Event]:
    """Steer the affected tasks that are unfinished, and add a task that amends those that have landed."""
    words = f"{question.question} The answer is: {text} (The plan had assumed: {question.answer or question.default})"
    affected = [task for task in question.tasks if task in state.tasks] or list(state.tasks)
    events: list[on.Event] = [on.Steered(task, words) for task in affected if task in state.unfinished]
    landed = tuple(task for task in affected if state.tasks[task].phase == "landed")
    if landed:
        title = shorten(f"Follow the answer: {text}", 72)
        body = prose(f"{words}\n\nBring the work of {', '.join(landed)} into line with that.")
        amendment = Task(_free_id(state), title, body, files=_files_of(state, landed), after=landed)
        events.append(on.Extended((amendment,)))
    return events


def _files_of(state: State, tasks: tuple[str, ...]) -> tuple[str, ...]:
    files = [path for task in tasks for path in state.specs[task].files]
    return tuple(dict.fromkeys(files))


def retry(goal: Goal, name: str) -> None:
    """Give a task a fresh set of attempts."""
    task = find_open_task(goal.state, name)
    if goal.state.tasks[task].phase not in ("failed", "cancelled", "blocked", "pending"):
        raise UserError(f"{task} is under way.", f'To redirect it: goalward steer {task} "..."')
    goal.tell(on.Steered(task))


def retry_failed(goal: Goal) -> list[str]:
    """Give every failed task a fresh set of attempts. Returns their ids."""
    tasks = [task for task, progress in goal.state.tasks.items() if progress.phase == "failed"]
    goal.tell(*map(on.Steered, tasks))
    return tasks


def cancel(goal: Goal, name: str) -> None:
    goal.tell(on.Cancelled(find_open_task(goal.state, name)))


def waive(goal: Goal, name: str, reason: str) -> None:
    """Accept a finding as it is, or strike a hidden example."""
    examples = named(goal.state, [name])
    known = {finding.casefold(): finding for finding in goal.state.reviews.findings}
    if name.casefold() not in known and not examples:
        raise UserError(f"There is no finding {name!r}.", "`goalward review` lists them.")
    if not reason.strip():
        raise UserError("A finding cannot be waived without a reason.", 'Give one: --reason "..."')
    if examples:
        goal.tell(on.ExampleStruck(examples[0].id, _users_words(goal, reason)))
    else:
        goal.tell(on.Waived(known[name.casefold()], _users_words(goal, reason)))


def add_task(goal: Goal, fields: dict[str, object]) -> Task:
    """Append a task to the plan. Being the user's own, it needs no further approval."""
    plan = without_secrets(_plan_with_task(goal.state, fields), goal.mask.text)
    task = plan.tasks[-1]
    if goal.state.plan:
        change_plan(goal, on.Extended((task,)))
    else:
        change_plan(goal, on.Drafted(plan, by_user=True))
    return task


def _plan_with_task(state: State, fields: dict[str, object]) -> Plan:
    plan = state.planning.draft or state.plan
    if not plan:
        raise UserError("The goal has no plan yet.", "Wait for the planner, or go on with: goalward run")
    try:
        task = task_from_fields({"id": _free_id(state)} | fields)
        plan = resolve(replace(plan, tasks=(*plan.tasks, task)))
    except ValueError as error:
        raise UserError(f"The task cannot be added: {error}.", "See: goalward plan add --help") from None
    for problem in validate(plan):
        if problem.severity == "error":
            raise UserError(f"The task cannot be added: {problem.message}", "`goalward status` lists the tasks.")
    return plan


def change_plan(goal: Goal, *events: on.Event) -> None:
    """Record events that change the plan, and write its file again unless that holds edits of the user's."""
    was_edited = goal.plan_edited()
    goal.tell(*events)
    goal.save_plan(overwrite=not was_edited)


def find_open_task(state: State, name: str) -> str:
    """The named task, provided that it has neither landed nor been replaced."""
    task = find_task(state, name)
    progress = state.tasks[task]
    if progress.phase == "landed":
        raise UserError(f"{task} has landed already, so it cannot be changed.", ASK_FOR_MORE)
    if progress.replacements:
        raise UserError(f"{task} was {progress.reason}.", ASK_FOR_MORE)
    return task


def _free_id(state: State) -> str:
    taken = [task.id for task in (state.planning.draft or state.current).tasks]
    return fresh_id(f"T{len(state.current.tasks) + 1}", taken)


def _users_words(goal: Goal, text: str) -> str:
    """Text from the command line, as valid Unicode."""
    if not text.strip():
        raise UserError("The text is empty.", "Put it in quotes after the task's id.")
    return text.encode(errors="replace").decode().strip()
