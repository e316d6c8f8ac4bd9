"""The one planner call that gives an imported plan the `files`, `check` and order that its file does not state.

The plan is the user's. A reply is read only for those three fields of open tasks, and adds to what the file states.
"""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from goalward.plan.graph import cycles, in_order, known_after
from goalward.plan.model import Plan, Task
from goalward.plan.shell import cannot_fail
from goalward.plan.validate import require_sound, resolve
from goalward.policy import events as on
from goalward.policy.calls.by_hand import agents_among
from goalward.policy.calls.health import usable
from goalward.policy.calls.routing import call_id, choices, choose
from goalward.policy.planning import planner_replies
from goalward.policy.planning.planner_replies import Reply
from goalward.policy.records import Call, Choice, Supplied
from goalward.policy.state import State

MOST_TASKS = 300  # open ones that the planner is asked about, since one reply has to hold them all

Order = Mapping[str, Sequence[str]]  # by task: the part of `after` that only its place in the file gave


def open_tasks(plan: Plan) -> list[Task]:
    return [task for task in plan.tasks if not task.claimed_done]


def lacks_anything(plan: Plan, assumed_order: Order) -> bool:
    """Whether a task that an agent will build has no files or no check, or waits for another only by assumption."""
    tasks = open_tasks(plan)
    for_agents = [task for task in tasks if task.mode != "direct"]
    if any(not task.files or not task.check for task in for_agents):
        return True
    ids = {task.id for task in tasks}
    return any(not ids.isdisjoint(assumed_order.get(task.id, ())) for task in for_agents)


def is_due(state: State) -> bool:
    """Whether the draft waits for the call. Without an agent that works, it goes to approval as it is."""
    return _is_wanted(state) and any(usable(state, choice) for choice in _planners(state))


def _is_wanted(state: State) -> bool:
    """No longer once the user has approved the draft, or has given it to a planner for a revision."""
    planning = state.planning
    return bool(planning.draft and planning.filling.is_wanted) and not state.plan and not planning.revision


def _planners(state: State) -> tuple[Choice, ...]:
    return agents_among(choices(state, "plan"))


def fill(state: State, now: float) -> Iterator[on.Event]:
    """Start the call. It is not made again after a bad reply, since the plan can run without one."""
    if not is_due(state) or state.calls.open:
        return
    at = (state.branch.tip, state.branch.tree)
    call = Call(call_id(state, "plan", "fill"), "plan", "fill", Choice(""), *at, subject=state.planning.source_digest)
    if complaints := state.calls.complaints_about(call):
        yield on.Filled(reason=complaints[-1].why)
    elif choice := choose(state, _planners(state), now):
        yield on.CallStarted(replace(call, choice=choice))


def take_filling(state: State, call: Call, reply: Reply) -> list[on.Event]:
    """The events that the planner's reply leads to. Raises ValueError if the plan cannot take it."""
    planning = state.planning
    if not _is_wanted(state) or call.subject != planning.source_digest:  # or its file has changed meanwhile
        return []
    assert planning.draft
    asked = [task.id for task in open_tasks(planning.draft)[:MOST_TASKS]]
    answers = planner_replies.supplied(reply, asked)
    filled = require_sound(filled_in(planning.draft, planning.filling.assumed_order, answers))
    pairs = zip(planning.draft.tasks, filled.tasks, strict=True)
    supplied = tuple(_difference(old, new) for old, new in pairs if old != new)
    return [on.Filled(supplied, reason="" if supplied else "the planner had nothing to add")]


def filled_in(plan: Plan, assumed_order: Order, answers: Sequence[Supplied]) -> Plan:
    """The plan with those answers that fill a gap."""
    by_task = {answer.task: answer for answer in answers}
    reordered = {answer.task for answer in answers if answer.after is not None}
    kept_order = _order_of_the_others(plan.tasks, reordered)
    tasks = []
    for task in plan.tasks:
        answer = by_task.get(task.id, Supplied(task.id))
        if answer.after is None:
            after = kept_order.get(task.id, task.after)
        else:
            assumed = assumed_order.get(task.id, ())
            after = (*(need for need in task.after if need not in assumed), *answer.after)
        tasks.append(replace(_with_files_and_check(task, answer), after=after))
    return resolve(replace(plan, tasks=tuple(tasks)))


def _with_files_and_check(task: Task, answer: Supplied) -> Task:
    if task.mode == "direct":
        return task
    offered = answer.check if answer.check and not cannot_fail(answer.check.command) else None
    return replace(task, files=task.files or answer.files, check=task.check or offered)


def _order_of_the_others(tasks: Sequence[Task], reordered: set[str]) -> dict[str, tuple[str, ...]]:
    """The `after` of each open task whose order the planner did not give, such that it waits for as much as before.

    If C came after B and B after A, and B is now free of A, then C has to name A itself.
    """
    after = known_after(tasks)
    done = {task.id for task in tasks if task.claimed_done}
    needs: dict[str, tuple[str, ...]] = {}
    for name in in_order(after):
        through = [other for need in after[name] if need in reordered for other in needs[need]]
        needs[name] = tuple(dict.fromkeys([*after[name], *through]))
    return {name: needed for name, needed in needs.items() if name not in done}


def _difference(old: Task, new: Task) -> Supplied:
    return Supplied(
        new.id,
        files=() if old.files else new.files,
        check=None if old.check else new.check,
        after=None if old.after == new.after else new.after,
    )


def filled_as_before(state: State, plan: Plan, assumed_order: Order) -> Plan:
    """A new version of an approved plan's file, with what was filled in for the tasks of the same title.

    The order is kept only while the file has the same tasks. Otherwise nobody has said what needs the new ones.
    """
    titles = {task.id: task.title for task in state.current.tasks if not state.tasks[task.id].added_by}
    ids = {task.title: task.id for task in plan.tasks}
    earlier = {each.task: each for each in state.planning.filling.supplied if titles.get(each.task) in ids}
    answers = [Supplied(ids[titles[name]], each.files, each.check) for name, each in earlier.items()]
    filled = filled_in(plan, {}, answers)
    if titles != {task.id: task.title for task in plan.tasks}:
        return filled
    orders = {task.id: task.after for task in plan.tasks}
    orders |= {name: each.after for name, each in earlier.items() if each.after is not None}
    reordered = filled_in(filled, assumed_order, [Supplied(name, after=after) for name, after in orders.items()])
    return filled if cycles(known_after(reordered.tasks)) else reordered
