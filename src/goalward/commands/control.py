"""What a user can tell a goal, whether or not it is running."""

from collections.abc import Callable

from msgspec.structs import replace

from goalward.errors import UserError
from goalward.plan.model import Task
from goalward.policy import events as on
from goalward.policy.state import State
from goalward.system.goals import Goal
from goalward.system.settings import load_settings
from goalward.text import shorten


def find_task(state: State, name: str) -> str:
    if not state.plan:
        raise UserError("The plan is not approved yet, so it has no tasks.", "goalward plan approve")
    for task in state.tasks:
        if task.casefold() == name.casefold():
            return task
    raise UserError(f"The goal {state.name} has no task {name!r}.", "`goalward status` lists its tasks.")


def _open_task(state: State, name: str) -> str:
    task = find_task(state, name)
    progress = state.tasks[task]
    if progress.phase == "landed" or progress.replacements:
        fate = "has landed" if progress.phase == "landed" else f"was {progress.reason}"
        raise UserError(f"{task} {fate}.", 'Ask for more with: goalward plan add "What to change"')
    return task


def _mask(goal: Goal) -> Callable[[str], str]:
    from goalward.system.access import mask_for

    return mask_for(goal.repo.root, load_settings(goal.repo.root)).text


def _words(goal: Goal, text: str) -> str:
    if not text.strip():
        raise UserError("The text is empty.", "Put it in quotes after the task's id.")
    return _mask(goal)(text.encode(errors="replace").decode().strip())


def steer(goal: Goal, name: str, text: str) -> None:
    goal.tell(on.Steered(_open_task(goal.state, name), _words(goal, text)))


def answer(goal: Goal, name: str, text: str) -> None:
    state = goal.state
    if name.upper() in state.questions and name not in state.tasks:
        return clarify(goal, name.upper(), text)
    task = _open_task(state, name)
    if state.tasks[task].phase != "blocked":
        raise UserError(f"{task} has asked nothing.", f'To redirect it: goalward steer {task} "..."')
    return steer(goal, task, text)


def clarify(goal: Goal, name: str, text: str) -> None:
    """Answer one of the planner's questions. Tasks that were built on the assumption are amended."""
    from goalward.plan.values import one_line, prose

    state, text = goal.state, one_line(_words(goal, text))
    asked, edited = state.questions[name], goal.plan_edited()
    events: list[on.Event] = [on.Clarified(name, text)]
    if state.plan and text != (asked.answer or asked.default):
        words = f"{asked.question} The answer is: {text} (The plan had assumed: {asked.answer or asked.default})"
        affected = [task for task in asked.tasks if task in state.tasks] or list(state.tasks)
        events += [on.Steered(task, words) for task in affected if task in state.unfinished]
        if landed := tuple(task for task in affected if state.tasks[task].phase == "landed"):
            files = tuple(dict.fromkeys(path for task in landed for path in state.specs[task].files))
            body = f"{words}\n\nBring the work of {', '.join(landed)} into line with that."
            title = shorten(f"Follow the answer: {text}", 72)
            events.append(on.Extended((Task(_free_id(state), title, prose(body), files=files, after=landed),)))
    goal.tell(*events)
    goal.save_plan(overwrite=not edited)


def retry(goal: Goal, name: str) -> None:
    task = _open_task(goal.state, name)
    if goal.state.tasks[task].phase not in ("failed", "cancelled", "blocked", "pending"):
        raise UserError(f"{task} is under way.", f'To redirect it: goalward steer {task} "..."')
    goal.tell(on.Steered(task))


def cancel(goal: Goal, name: str) -> None:
    goal.tell(on.Cancelled(_open_task(goal.state, name)))


def waive(goal: Goal, name: str, reason: str) -> None:
    known = {finding.casefold(): finding for finding in goal.state.findings}
    if name.casefold() not in known:
        raise UserError(f"There is no finding {name!r}.", "`goalward review` lists them.")
    if not reason.strip():
        raise UserError("A waiver needs a reason.", 'Give one: --reason "..."')
    goal.tell(on.Waived(known[name.casefold()], _words(goal, reason)))


def _free_id(state: State) -> str:
    from goalward.plan.joining import fresh_id

    return fresh_id(f"T{len(state.current.tasks) + 1}", [task.id for task in (state.draft or state.current).tasks])


def add_task(goal: Goal, fields: dict[str, object]) -> Task:
    """The user's own task needs no further approval."""
    from goalward.plan.fields import task_from_fields
    from goalward.plan.validate import resolve, validate
    from goalward.system.plan_files import without_secrets

    state = goal.state
    if not (plan := state.draft or state.plan):
        raise UserError("The goal has no plan yet.", "Wait for the planner, or go on with: goalward run")
    try:
        plan = resolve(replace(plan, tasks=(*plan.tasks, task_from_fields({"id": _free_id(state)} | fields))))
    except ValueError as error:
        raise UserError(f"The task cannot be added: {error}.", "See: goalward plan add --help") from None
    if errors := [problem.message for problem in validate(plan) if problem.severity == "error"]:
        raise UserError(f"The task cannot be added: {errors[0]}", "`goalward status` lists the tasks.")
    edited, plan = goal.plan_edited(), without_secrets(plan, _mask(goal))
    goal.tell(on.Extended(plan.tasks[-1:]) if state.plan else on.Drafted(plan))
    goal.save_plan(overwrite=not edited)
    return plan.tasks[-1]
