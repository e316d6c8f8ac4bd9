"""From planners' replies to a plan. A ValueError says, in words for the planner, why a reply cannot be used."""

from msgspec.structs import replace

from goalward.plan.joining import covering, fresh_id, gist, join
from goalward.plan.model import Criterion, Plan, Task
from goalward.plan.shell import cannot_fail
from goalward.plan.validate import require_sound, resolve
from goalward.plan.values import one_line
from goalward.policy.events import Drafted, Event, Proposed
from goalward.policy.examples.proposed import with_examples
from goalward.policy.planning import planner_replies
from goalward.policy.planning.differences import take_difference
from goalward.policy.planning.extending import extension
from goalward.policy.planning.guesses import corrected
from goalward.policy.planning.planner_replies import Reply
from goalward.policy.records import Call
from goalward.policy.redaction import hidden_check
from goalward.policy.state import State

ASSUMPTIONS = "## Assumptions\n\n"


def take_proposal(state: State, call: Call, reply: Reply) -> list[Event]:
    """The events that a planner's reply leads to."""
    if reply and not reply.keys() & {"tasks", "criteria", "areas", "drop", "questions"}:
        raise ValueError('the JSON object has no "tasks"')
    if call.purpose == "change":
        return take_difference(state, call, reply)
    tasks = planner_replies.tasks(state, reply)
    if state.plan:
        return extension(state, call, tasks, planner_replies.questions(reply))
    if call.purpose == "area":
        assert state.planning.drafting.plan
        require_sound(_with_area(state.planning.drafting.plan, tasks, shared=state.planning.drafting.plan.tasks))
        return [Proposed(Plan(call.subject, tasks=tasks), area=call.subject)]
    earlier = assemble(state) if call.purpose == "revise" else state.outline
    return [_whole_plan(state, earlier, tasks, reply)]


def _whole_plan(state: State, earlier: Plan, tasks: tuple[Task, ...], reply: Reply) -> Event:
    """What a first plan, or a revision of the `earlier` one, leads to."""
    areas = planner_replies.areas(reply)
    if "drop" in reply:
        tasks = _revised(earlier.tasks, tasks, planner_replies.dropped(reply))
    if not tasks and not areas:
        tasks = earlier.tasks
    criteria, criterion_ids = _criteria(state, corrected(state, earlier, reply), reply)
    # Criteria alone will do: the next round plans for those that are unmet.
    if not tasks and not areas and criteria == state.outline.criteria:
        raise ValueError("it has no tasks")
    tasks = tuple(covering(task, criterion_ids) for task in tasks)
    plan = require_sound(resolve(replace(earlier, criteria=criteria, tasks=tasks)))
    if state.rules.review != "off":
        plan = with_examples(plan, reply.get("examples"))
    if not areas:
        if plan == earlier:  # what its reviewer found stays open, for the user to see
            return Drafted(plan)
        _require_a_check_that_can_fail(state, plan)
    questions = tuple(state.planning.questions.values()) or planner_replies.questions(reply)
    learnt = planner_replies.learnt(reply)
    if any(one_line(example.check.command) in learnt for example in plan.examples):  # builders would read it
        learnt = ""
    return Proposed(plan, areas, questions, learnt=learnt)


def _revised(earlier: tuple[Task, ...], changed: tuple[Task, ...], dropped: set[str]) -> tuple[Task, ...]:
    """The tasks after a revision that gives only what changes."""
    by_id = {task.id: task for task in earlier + changed}
    return tuple(task for task in by_id.values() if task.id not in dropped)


def assemble(state: State) -> Plan:
    """The planner's plan with each area's tasks, and with the assumptions as they now stand."""
    drafting = state.planning.drafting
    assert drafting.plan
    plan = drafting.plan
    for area in drafting.areas:
        plan = _with_area(plan, drafting.parts[area].tasks, shared=drafting.plan.tasks)
    questions = list(state.planning.questions.values())
    if not questions:
        return plan
    old_section = f"{ASSUMPTIONS}- {questions[0].id}: {questions[0].question}"
    words = plan.body.partition(old_section)[0].rstrip()
    lines = "\n".join(one_line(question.line) for question in questions)
    return replace(plan, body=f"{words}\n\n{ASSUMPTIONS}{lines}".lstrip("\n"))


def _with_area(plan: Plan, tasks: tuple[Task, ...], shared: tuple[Task, ...]) -> Plan:
    """The plan with an area's tasks. They may need only each other and the `shared` ones, so no cycle spans areas."""
    task_ids = {task.id.casefold(): task.id for task in shared + tasks}
    criterion_ids = {criterion.id.casefold(): criterion.id for criterion in plan.criteria}
    own = []
    for task in tasks:
        after = tuple(task_ids[need.casefold()] for need in task.after if need.casefold() in task_ids)
        group = f"{task.group.casefold()}-{len(plan.tasks)}" if task.group else ""  # unlike any other area's
        own.append(replace(covering(task, criterion_ids), after=after, group=group))
    known = {gist(task): task.id for task in plan.tasks}
    joined = join((task.id for task in plan.tasks), own, lambda task: known.get(gist(task)))
    return replace(plan, tasks=plan.tasks + joined)


def _criteria(state: State, earlier: Plan, reply: Reply) -> tuple[tuple[Criterion, ...], dict[str, str]]:
    """The user's criteria, which no reply changes, and then the planner's. Also the ids for `covering`."""
    criteria = list(earlier.criteria)
    if planner_replies.has_criteria(reply):
        criteria = [criterion for criterion in criteria if _is_the_users(state, criterion)]
    ids = {criterion.id.casefold(): criterion.id for criterion in criteria}
    for new in planner_replies.criteria(reply, first_number=len(criteria) + 1):
        known = next((criterion for criterion in criteria if _restates(new, criterion)), None)
        if not known:
            known = replace(new, id=fresh_id(new.id, (other.id for other in criteria)))
            criteria.append(known)
        ids[new.id.casefold()] = known.id
    return tuple(criteria), ids


def _is_the_users(state: State, criterion: Criterion) -> bool:
    return bool(hidden_check(criterion)) or any(criterion.id == given.id for given in state.outline.criteria)


def _restates(new: Criterion, known: Criterion) -> bool:
    if not new.check:
        return new.title in (known.title, known.id)
    if not known.check:
        return False
    return new.check.command == known.check.command and new.check.expect in ("", known.check.expect)


def _require_a_check_that_can_fail(state: State, plan: Plan) -> None:
    if any(each.check and each in plan.criteria for each in state.outline.criteria):  # those are taken on trust
        return
    checks = [criterion.check for criterion in plan.criteria] + [task.check for task in plan.tasks]
    if not any(check and (check.expect or not cannot_fail(check.command)) for check in checks):
        raise ValueError("nothing in it has a check that can fail, so it could never be shown to be done")
