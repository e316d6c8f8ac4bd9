"""Finds what is wrong with a plan as a whole. Errors stop it; the warnings are in `advice.py`."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from goalward.plan.advice import Found, advice, placed_entries, unchecked_tasks
from goalward.plan.github import asks_github
from goalward.plan.graph import cycles, known_after
from goalward.plan.joining import with_criteria
from goalward.plan.model import Criterion, Place, Plan, Problem, Reading, Task
from goalward.plan.shell import runs_browser_probe
from goalward.plan.values import ID, nearest
from goalward.text import shorten

MOST_TASKS = 50_000
MOST_IDS_TO_COMPARE = 200  # to suggest one for a misspelt id, which takes time in their square


def validate(plan: Plan, lines: Mapping[Place, int] | None = None) -> list[Problem]:
    """Errors, then warnings. `lines` says where in its file each part of the plan stands."""
    if len(plan.tasks) > MOST_TASKS:
        return [Problem("error", None, f"the plan has over {MOST_TASKS:,} tasks: split it into several goals")]
    errors = chain(
        _bad_ids(plan),
        _unknown_ids(plan),
        _repeated_examples(plan),
        _cycles(plan.tasks),
        _ui_without_browser(plan),
        _github_checks(plan.tasks),
    )
    warnings = chain(advice(plan), unchecked_tasks(plan))
    problems = [Problem("error", _line(place, lines), message) for place, message in errors]
    problems += [Problem("warning", _line(place, lines), message) for place, message in warnings]
    return problems


def _line(place: Place | None, lines: Mapping[Place, int] | None) -> int | None:
    """The line of a field or, if that is not written out, of its entry's heading."""
    if not place or not lines:
        return None
    kind, index, _ = place
    return lines.get(place) or lines.get((kind, index, ""))


def validated(reading: Reading) -> Reading:
    """The reading with what is wrong with its plan."""
    plan = resolve(reading.plan)
    if reading.partial:  # every reference to the part that was not read would look wrong
        return replace(reading, plan=plan, of_plan=())
    return replace(reading, plan=plan, of_plan=tuple(validate(plan, reading.places)))


def with_given(reading: Reading, criteria: Sequence[Criterion]) -> Reading:
    """The reading with criteria from outside its file, which its tasks may cover."""
    if not criteria:
        return reading
    return validated(replace(reading, plan=with_criteria(reading.plan, criteria)))


def require_sound(plan: Plan) -> Plan:
    """Raises ValueError with the first few errors."""
    errors = [problem.message for problem in validate(plan) if problem.severity == "error"]
    if errors:
        raise ValueError("; ".join(errors[:10]))
    return plan


def resolve(plan: Plan) -> Plan:
    """The plan with each `after`, `covers` and `group` in the letter case of what it names."""
    task_ids = {task.id.lower(): task.id for task in plan.tasks}
    criterion_ids = {criterion.id.lower(): criterion.id for criterion in plan.criteria}
    groups = {task.group.lower(): task.group for task in reversed(plan.tasks)}  # the first spelling wins
    tasks = []
    for task in plan.tasks:
        after = _respelt(task.after, task_ids)
        covers = _respelt(task.covers, criterion_ids)
        tasks.append(replace(task, after=after, covers=covers, group=groups[task.group.lower()]))
    examples = tuple(replace(example, after=_respelt(example.after, task_ids)) for example in plan.examples)
    return replace(plan, tasks=tuple(tasks), examples=examples)


def _respelt(ids: tuple[str, ...], spellings: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(spellings.get(id.lower(), id) for id in ids))


def _bad_ids(plan: Plan) -> Found:
    seen = set()
    for kind, index, entry in placed_entries(plan):
        if not ID.fullmatch(entry.id):
            yield (kind, index, ""), f"{shorten(entry.id)!r} cannot be an id: use letters, digits, `-`, `_` and `.`"
        elif (kind, entry.id.lower()) in seen:
            yield (kind, index, ""), f"duplicate id {entry.id}: give each {kind} its own"
        seen.add((kind, entry.id.lower()))


def _repeated_examples(plan: Plan) -> Found:
    seen = set()
    for index, example in enumerate(plan.examples):
        if example.id.lower() in seen:
            yield ("example", index, ""), f"duplicate id {example.id}: give each example its own"
        seen.add(example.id.lower())


def _unknown_ids(plan: Plan) -> Found:
    task_ids = {task.id for task in plan.tasks}
    criterion_ids = {criterion.id for criterion in plan.criteria}
    for index, task in enumerate(plan.tasks):
        references = [("after", task.after, "task", task_ids), ("covers", task.covers, "criterion", criterion_ids)]
        for field, named, kind, known in references:
            for id in named:
                if id not in known:
                    hint = _suggestion(plan, task, id, known)
                    yield ("task", index, field), f"{task.id}: `{field}` names the unknown {kind} {id}{hint}"


def _suggestion(plan: Plan, task: Task, unknown: str, known: Collection[str]) -> str:
    if len(plan.tasks) + len(known) >= MOST_IDS_TO_COMPARE:
        return ""
    near = nearest(unknown, set(known) - {task.id})
    return f": did you mean {near}?" if near else ""


def _cycles(tasks: Sequence[Task]) -> Found:
    found = cycles(known_after(tasks))
    fix = "remove one `after`"
    if not found and any(task.group for task in tasks):
        found = cycles(_after_between_units(tasks))
        fix = "a group lands as one, so put the tasks between its members into it"
    first_index: dict[str, int] = {}
    for index, task in enumerate(tasks):
        first_index.setdefault(task.id, index)
        first_index.setdefault(_unit(task), index)
    for cycle in found:
        yield ("task", first_index[cycle[0]], "after"), f"dependency cycle: {_cycle_in_words(cycle)}; {fix}"


def _unit(task: Task) -> str:
    """The name of what lands as one: the task's group, or the task alone."""
    return f"group {task.group}" if task.group else task.id


def _after_between_units(tasks: Sequence[Task]) -> dict[str, list[str]]:
    units = {task.id: _unit(task) for task in tasks}
    after: dict[str, list[str]] = {}
    for id, needs in known_after(tasks).items():
        other_units = [units[need] for need in needs if units[need] != units[id]]
        after.setdefault(units[id], []).extend(other_units)
    return after


def _cycle_in_words(cycle: list[str]) -> str:
    if len(cycle) > 12:
        cycle = [*cycle[:6], "…", *cycle[-5:]]
    return " after ".join([*cycle, cycle[0]])


def _ui_without_browser(plan: Plan) -> Found:
    browsing = {criterion.id for criterion in plan.criteria if _has_browser_check(criterion)}
    for index, task in enumerate(plan.tasks):
        if task.ui == "yes" and not _has_browser_check(task) and browsing.isdisjoint(task.covers):
            fix = "give it, or a criterion that it covers, a `goalward probe browser` check; or say in `ui` why not"
            yield ("task", index, "ui"), f"{task.id} is UI work that no browser checks: {fix}"


def _has_browser_check(entry: Criterion | Task) -> bool:
    return bool(entry.check and runs_browser_probe(entry.check.command))


def _github_checks(tasks: Sequence[Task]) -> Found:
    for index, task in enumerate(tasks):
        if task.check and asks_github(task.check.command):
            yield ("task", index, "check"), f"{task.id}: GitHub sees only the finished branch: make this a criterion"
