"""Reading the parts of a planner's JSON reply. A ValueError says, in words for the planner, what is wrong."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from goalward.plan.closing import objects
from goalward.plan.fields import criterion_from_fields, task_from_fields
from goalward.plan.joining import Ids
from goalward.plan.model import Criterion, Task
from goalward.plan.values import one_line
from goalward.policy.records import Question, Supplied
from goalward.policy.state import State
from goalward.text import shorten

Reply = dict[str, Any]
MOST_QUESTIONS = 4
MOST_AREAS = 20
LONGEST_LEARNT = 1500  # characters


def tasks(state: State, reply: Reply) -> tuple[Task, ...]:
    """The reply's tasks. One with no id gets a free one, and an agent that the user has not named is ignored."""
    listed = _objects(reply, "tasks")
    ids = Ids([*state.tasks, *(str(fields["id"]) for fields in listed if "id" in fields)])
    builders = {choice.agent for choice in state.rules.roles.get("build", ())}
    by_id: dict[str, Task] = {}
    for number, fields in enumerate(listed, 1):
        name = shorten(str(fields.get("id", number)), 64)
        if "id" not in fields:
            fields["id"] = ids.claim("T1")
        try:
            task = task_from_fields(fields, lenient=True)
        except ValueError as error:
            raise ValueError(f"task {name}: {error}") from None
        if task.id.casefold() in by_id:
            raise ValueError(f"duplicate id {task.id}: give each task its own")
        by_id[task.id.casefold()] = task if task.agent in builders else replace(task, agent="")
    return tuple(by_id.values())


def supplied(reply: Reply, asked: Iterable[str]) -> list[Supplied]:
    """The files, checks and order that the reply gives to the tasks that it was asked about. The rest is not read."""
    if "tasks" not in reply:
        raise ValueError('the JSON object has no "tasks"')
    ids = {name.casefold(): name for name in asked}
    answers = []
    for fields in _objects(reply, "tasks"):
        if name := ids.get(str(fields.get("id")).casefold()):
            answers.append(_supplied(name, fields))
    return answers


def _supplied(name: str, fields: Reply) -> Supplied:
    wanted = {key: fields[key] for key in ("files", "check", "after") if key in fields}
    try:
        task = task_from_fields({"id": name} | wanted, lenient=True)
    except ValueError as error:
        raise ValueError(f"task {name}: {error}") from None
    return Supplied(name, task.files, task.check, task.after if "after" in wanted else None)


def has_criteria(reply: Reply) -> bool:
    return bool(_objects(reply, "criteria"))


def criteria(reply: Reply, first_number: int) -> list[Criterion]:
    """The reply's criteria. Those with no id are numbered from `first_number`."""
    numbered = enumerate(_objects(reply, "criteria"), first_number)
    return [criterion_from_fields({"id": f"AC-{number}"} | fields, lenient=True) for number, fields in numbered]


def dropped(reply: Reply) -> set[str]:
    """The ids of the tasks that a revision takes out."""
    named = reply["drop"]
    if isinstance(named, list):
        return set(map(str, named))
    return {str(named)}


def areas(reply: Reply) -> dict[str, str]:
    """The scope of each area that the reply leaves to a sub-planner, by the area's name."""
    listed = _objects(reply, "areas")
    if len(listed) > MOST_AREAS:
        raise ValueError(f"it has over {MOST_AREAS} areas")
    names = Ids(())
    scopes = {}
    for area in listed:
        name = names.claim(_line(area.get("name", "area"), 60) or "area")
        scopes[name] = _line(area.get("scope", ""), 4000)
    return scopes


def learnt(reply: Reply) -> str:
    """What the planner wants builders to know of the repository. It is optional, so what is not text is passed over."""
    said = reply.get("learnt")
    if isinstance(said, list):
        said = " ".join(item for item in said if isinstance(item, str))
    return _line(said, LONGEST_LEARNT) if isinstance(said, str) else ""


def questions(reply: Reply) -> tuple[Question, ...]:
    """The reply's first few questions. Questions never stop the work, and neither does one that is badly put."""
    listed = reply.get("questions")
    if not isinstance(listed, list):
        return ()
    found: list[Question] = []
    for item in listed:
        fields = item if isinstance(item, dict) else {"question": item}
        if fields.get("question") and len(found) < MOST_QUESTIONS:
            found.append(_question(f"Q{len(found) + 1}", fields))
    return tuple(found)


def _question(name: str, fields: Reply) -> Question:
    default = fields.get("default")
    assumed = "" if default is None else _line(default, 300)
    affected = fields["tasks"] if isinstance(fields.get("tasks"), list) else []
    return Question(name, _line(fields["question"], 300), assumed or "as the plan has it", tuple(map(str, affected)))


def _objects(reply: Reply, key: str) -> list[Reply]:
    """The objects that the reply lists under this key, without their empty fields."""
    found = objects(reply.get(key) or [], key)
    return [{name: value for name, value in item.items() if value not in (None, "")} for item in found]


def _line(value: object, width: int) -> str:
    return shorten(one_line(str(value)), width)
