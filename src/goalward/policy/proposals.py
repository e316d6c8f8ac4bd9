"""From planners' replies to a plan. A ValueError says, in words for the planner, why a reply cannot be used."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from msgspec.structs import replace

from goalward.plan.closing import objects
from goalward.plan.fields import criterion_from_fields, task_from_fields
from goalward.plan.joining import Ids, fresh_id, gist, join
from goalward.plan.model import Criterion, Plan, Task
from goalward.plan.shell import cannot_fail
from goalward.plan.validate import require_sound, resolve
from goalward.plan.values import one_line
from goalward.policy.events import Drafted, Event, Proposed
from goalward.policy.extending import extension
from goalward.policy.records import Call, Question
from goalward.policy.state import State
from goalward.text import shorten

Reply = dict[str, Any]
MOST_QUESTIONS, MOST_AREAS = 4, 20
ASSUMPTIONS = "## Assumptions\n\n"


def take_proposal(state: State, call: Call, reply: Reply) -> list[Event]:
    """The events that a planner's reply leads to."""
    if reply and not reply.keys() & {"tasks", "criteria", "areas", "drop"}:
        raise ValueError('the JSON object has no "tasks"')
    tasks = _tasks(state, reply)
    if state.plan:
        return extension(state, call, tasks)
    if call.purpose == "area":
        assert state.drafting.plan
        require_sound(_with_area(state.drafting.plan, tasks))
        return [Proposed(Plan(call.subject, tasks=tasks), area=call.subject)]
    areas, earlier = _areas(reply), assemble(state) if call.purpose == "revise" else state.outline
    if "drop" in reply:  # a revision that gives only what changes
        changed = {task.id: task for task in earlier.tasks + tasks}
        dropped = set(map(str, reply["drop"])) if isinstance(reply["drop"], list) else {str(reply["drop"])}
        tasks = tuple(task for task in changed.values() if task.id not in dropped)
    criteria, names = _criteria(state, earlier, reply)
    # Criteria alone will do: the next round plans for those that are unmet.
    if not (tasks or areas or earlier.tasks) and criteria == state.outline.criteria:
        raise ValueError("it has no tasks")
    covering = (_covering(task, names) for task in tasks or (() if areas else earlier.tasks))
    plan = require_sound(resolve(replace(earlier, criteria=criteria, tasks=tuple(covering))))
    if plan == earlier and not areas:  # what its reviewer found stays open, for the user to see
        return [Drafted(plan)]
    if not areas and not _can_be_proved(state, plan):
        raise ValueError("nothing in it has a check that can fail, so it could never be shown to be done")
    questions = tuple(state.questions.values()) or tuple(islice(_questions(reply), MOST_QUESTIONS))
    return [Proposed(plan, areas, questions)]


def assemble(state: State) -> Plan:
    """The planner's plan with each area's tasks, and with the assumptions as they now stand."""
    drafting = state.drafting
    assert drafting.plan
    plan, shared = drafting.plan, len(drafting.plan.tasks)
    for area in drafting.areas:
        plan = _with_area(plan, drafting.parts[area].tasks, shared)
    if questions := list(state.questions.values()):
        words = plan.body.partition(f"{ASSUMPTIONS}- {questions[0].id}: {questions[0].question}")[0].rstrip()
        lines = "\n".join(one_line(question.line) for question in questions)
        plan = replace(plan, body=f"{words}\n\n{ASSUMPTIONS}{lines}".lstrip("\n"))
    return plan


def _with_area(plan: Plan, tasks: tuple[Task, ...], shared: int | None = None) -> Plan:
    """An area's tasks may need each other and the first `shared` of the plan's, so that no cycle spans areas."""
    visible = {task.id.casefold(): task.id for task in plan.tasks[:shared] + tasks}
    criteria = {criterion.id.casefold(): criterion.id for criterion in plan.criteria}
    own = [
        replace(
            _covering(task, criteria),
            after=tuple(visible[need.casefold()] for need in task.after if need.casefold() in visible),
            group=task.group and f"{task.group.casefold()}-{len(plan.tasks)}",
        )
        for task in tasks
    ]
    known = {gist(task): task.id for task in plan.tasks}
    joined = join((task.id for task in plan.tasks), own, lambda task: known.get(gist(task)))
    return replace(plan, tasks=plan.tasks + joined)


def _objects(reply: Reply, key: str) -> list[Reply]:
    found = objects(reply.get(key) or [], key)
    return [{name: value for name, value in item.items() if value is not None and value != ""} for item in found]


def _tasks(state: State, reply: Reply) -> tuple[Task, ...]:
    listed, tasks = _objects(reply, "tasks"), dict[str, Task]()
    ids = Ids([*state.tasks, *(str(fields["id"]) for fields in listed if "id" in fields)])
    builders = {choice.agent for choice in state.rules.roles.get("build", ())}
    for number, fields in enumerate(listed, 1):
        try:
            task = task_from_fields(fields if "id" in fields else fields | {"id": ids.claim("T1")}, lenient=True)
        except ValueError as error:
            raise ValueError(f"task {shorten(str(fields.get('id', number)), 64)}: {error}") from None
        if task.id.casefold() in tasks:
            raise ValueError(f"duplicate id {task.id}: give each task its own")
        tasks[task.id.casefold()] = task if task.agent in builders else replace(task, agent="")
    return tuple(tasks.values())


def _covering(task: Task, names: dict[str, str]) -> Task:
    """`names` leads from what the planner calls a criterion, in lower case, to its id."""
    covers = (names[name.casefold()] for name in task.covers if name.casefold() in names)
    return replace(task, covers=tuple(dict.fromkeys(covers)))


def _criteria(state: State, earlier: Plan, reply: Reply) -> tuple[tuple[Criterion, ...], dict[str, str]]:
    """The user's criteria, which no reply changes, and then the planner's. Also the names for `_covering`."""
    listed, users = _objects(reply, "criteria"), {criterion.id for criterion in state.outline.criteria}
    criteria = [c for c in earlier.criteria if not listed or c.id in users or (c.check and c.check.hidden)]
    names = {criterion.id.casefold(): criterion.id for criterion in criteria}
    for number, fields in enumerate(listed, len(criteria) + 1):
        new = criterion_from_fields({"id": f"AC-{number}"} | fields, lenient=True)
        if not (known := next((known for known in criteria if _restates(new, known)), None)):
            criteria.append(known := replace(new, id=fresh_id(new.id, (other.id for other in criteria))))
        names[new.id.casefold()] = known.id
    return tuple(criteria), names


def _restates(new: Criterion, known: Criterion) -> bool:
    if not new.check:
        return new.title in (known.title, known.id)
    theirs = known.check
    return bool(theirs and new.check.command == theirs.command and new.check.expect in ("", theirs.expect))


def _can_be_proved(state: State, plan: Plan) -> bool:
    checks = [item.check for items in (plan.criteria, plan.tasks) for item in items if item.check]
    users = any(criterion.check for criterion in state.outline.criteria)
    return users or any(check.expect or not cannot_fail(check.command) for check in checks)


def _areas(reply: Reply) -> dict[str, str]:
    listed, names = _objects(reply, "areas"), Ids(())
    if len(listed) > MOST_AREAS:
        raise ValueError(f"it has over {MOST_AREAS} areas")
    return {
        names.claim(_line(area.get("name", "area"), 60) or "area"): _line(area.get("scope", ""), 4000)
        for area in listed
    }


def _questions(reply: Reply) -> Iterator[Question]:
    """Questions never stop the work, and neither does one that is badly put."""
    listed = reply["questions"] if isinstance(reply.get("questions"), list) else []
    entries = (item if isinstance(item, dict) else {"question": item} for item in listed)
    for number, fields in enumerate((fields for fields in entries if fields.get("question")), 1):
        default, tasks = fields.get("default"), fields.get("tasks")
        yield Question(
            f"Q{number}",
            _line(fields["question"], 300),
            _line("" if default is None else default, 300) or "as the plan has it",
            tuple(map(str, tasks)) if isinstance(tasks, list) else (),
        )


def _line(value: object, width: int) -> str:
    return shorten(one_line(str(value)), width)
