"""What is wrong with a plan as a whole: errors stop it, warnings are advice."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise

from msgspec.structs import replace

from goalward.plan.github import asks_github
from goalward.plan.graph import Graph, cycles
from goalward.plan.joining import with_criteria
from goalward.plan.model import Criterion, Place, Plan, Problem, Reading, Task
from goalward.plan.paths import overlap
from goalward.plan.shell import OLD_FINDINGS, cannot_fail, hides_failures, spares_old_findings
from goalward.plan.values import ID, nearest
from goalward.text import shorten

MOST_TASKS = 50_000
NO_CHECK = "the plan has no check: a goal is only done once a check has run, so add one here or with --check"
SERIAL_RUN = 4  # this many tasks in a row, with no file in common, are worth a question

Found = Iterator[tuple[Place | None, str]]


def validate(plan: Plan, lines: Mapping[Place, int] | None = None) -> list[Problem]:
    """Errors, then warnings."""
    if len(plan.tasks) > MOST_TASKS:
        return [Problem("error", None, f"the plan has over {MOST_TASKS:,} tasks: split it into several goals")]

    def line(place: Place | None) -> int | None:
        return lines.get(place) or lines.get((place[0], place[1], "")) if lines and place else None

    errors = [*_ids(plan), *_references(plan), *_cycles(plan.tasks), *_unseen_ui(plan), *_remote(plan.tasks)]
    warnings = [*advice(plan), *_unchecked(plan)]
    return [Problem("error", line(place), message) for place, message in errors] + [
        Problem("warning", line(place), message) for place, message in warnings
    ]


def advice(plan: Plan) -> Found:
    """The warnings, apart from the one that each task without a check gets."""
    return chain(_weak_checks(plan), _uncovered(plan), _outside(plan.tasks), _serial(plan.tasks))


def validated(reading: Reading) -> Reading:
    """The reading with what is wrong with its plan."""
    plan = resolve(reading.plan)
    # In a plan that was read only in part, every reference to the rest would look wrong.
    return replace(reading, plan=plan, of_plan=() if reading.partial else tuple(validate(plan, reading.places)))


def with_given(reading: Reading, criteria: Sequence[Criterion]) -> Reading:
    """The reading with criteria from outside its file, which its tasks may cover."""
    return validated(replace(reading, plan=with_criteria(reading.plan, criteria))) if criteria else reading


def require_sound(plan: Plan) -> Plan:
    """Raises ValueError with the first few errors."""
    if errors := [problem.message for problem in validate(plan) if problem.severity == "error"]:
        raise ValueError("; ".join(errors[:10]))
    return plan


def resolve(plan: Plan) -> Plan:
    """The plan with each `after`, `covers` and `group` in the letter case of what it names."""
    tasks, criteria = ({item.id.lower(): item.id for item in items} for items in (plan.tasks, plan.criteria))
    groups = {task.group.lower(): task.group for task in reversed(plan.tasks)}

    def spelt(ids: tuple[str, ...], known: dict[str, str]) -> tuple[str, ...]:
        return ids and tuple(dict.fromkeys(known.get(id.lower(), id) for id in ids))

    resolved = (
        replace(t, after=spelt(t.after, tasks), covers=spelt(t.covers, criteria), group=groups[t.group.lower()])
        for t in plan.tasks
    )
    return replace(plan, tasks=tuple(resolved))


def _items(plan: Plan) -> Iterator[tuple[str, int, Criterion | Task]]:
    yield from (("criterion", index, criterion) for index, criterion in enumerate(plan.criteria))
    yield from (("task", index, task) for index, task in enumerate(plan.tasks))


def _ids(plan: Plan) -> Found:
    seen = set()
    for kind, index, item in _items(plan):
        if not ID.fullmatch(item.id):
            yield (kind, index, ""), f"{shorten(item.id)!r} cannot be an id: use letters, digits, `-`, `_` and `.`"
        elif (kind, item.id.lower()) in seen:
            yield (kind, index, ""), f"duplicate id {item.id}: give each {kind} its own"
        seen.add((kind, item.id.lower()))


def _references(plan: Plan) -> Found:
    tasks, criteria = ({item.id for item in items} for items in (plan.tasks, plan.criteria))
    for index, task in enumerate(plan.tasks):
        for field, ids, kind, known in (
            ("after", task.after, "task", tasks),
            ("covers", task.covers, "criterion", criteria),
        ):
            for id in ids:
                if id not in known:
                    near = nearest(id, known - {task.id}) if len(plan.tasks) + len(known) < 200 else ""
                    hint = f": did you mean {near}?" if near else ""
                    yield ("task", index, field), f"{task.id}: `{field}` names the unknown {kind} {id}{hint}"


def _cycles(tasks: Sequence[Task]) -> Found:
    first: dict[str, int] = {}
    unit = {task.id: f"group {task.group}" if task.group else task.id for task in tasks}
    after: dict[str, list[str]] = {}
    between_units: dict[str, list[str]] = {}
    for index, task in enumerate(tasks):
        first.setdefault(task.id, index)
        first.setdefault(own := unit[task.id], index)
        after[task.id] = [id for id in task.after if id in unit]
        between_units.setdefault(own, []).extend(unit[id] for id in after[task.id] if unit[id] != own)
    found, fix = cycles(after), "remove one `after`"
    if not found and any(task.group for task in tasks):
        found, fix = cycles(between_units), "a group lands as one, so put the tasks between its members into it"
    for cycle in found:
        shown = cycle if len(cycle) <= 12 else [*cycle[:6], "…", *cycle[-5:]]
        yield ("task", first[cycle[0]], "after"), f"dependency cycle: {' after '.join([*shown, cycle[0]])}; {fix}"


def _unseen_ui(plan: Plan) -> Found:
    def browses(item: Criterion | Task) -> bool:
        return bool(item.check and re.search(r"goalward\W{1,9}probe\s+browser\b", item.check.command))

    browsing = {criterion.id for criterion in plan.criteria if browses(criterion)}
    for index, task in enumerate(plan.tasks):
        if task.ui == "yes" and not browses(task) and browsing.isdisjoint(task.covers):
            fix = "give it, or a criterion that it covers, a `goalward probe browser` check; or say in `ui` why not"
            yield ("task", index, "ui"), f"{task.id} is UI work that no browser looks at: {fix}"


def _remote(tasks: Sequence[Task]) -> Found:
    for index, task in enumerate(tasks):
        if task.check and asks_github(task.check.command):
            yield ("task", index, "check"), f"{task.id}: GitHub sees only the finished branch: make this a criterion"


def _has_check(plan: Plan) -> bool:
    return any(item.check for _, _, item in _items(plan))


def _unchecked(plan: Plan) -> Found:
    for index, task in enumerate(plan.tasks if _has_check(plan) else ()):
        if not task.check:
            yield ("task", index, ""), f"{task.id} has no check of its own"


def _weak_checks(plan: Plan) -> Found:
    if not _has_check(plan):
        yield None, NO_CHECK
    for kind, index, item in _items(plan):
        if not item.check:
            continue
        if spares_old_findings(item.check.command):
            yield (kind, index, "check"), f"{item.id}: {OLD_FINDINGS}: add --all if the goal is to fix them"
        if not item.check.expect and cannot_fail(item.check.command):
            yield (kind, index, "check"), f"{item.id}: the check `{shorten(item.check.command, 60)}` cannot fail"
        elif hides_failures(item.check.command):
            yield (kind, index, "check"), f"{item.id}: only the check's last line can fail it: start it with `set -e`"


def _uncovered(plan: Plan) -> Found:
    if covered := {id for task in plan.tasks for id in task.covers}:
        for index, criterion in enumerate(plan.criteria):
            if criterion.id not in covered:
                yield ("criterion", index, ""), f"no task covers {criterion.id}"


def _outside(tasks: Sequence[Task]) -> Found:
    for index, task in enumerate(tasks):
        for field, paths in ("files", task.files), ("rewrites", task.rewrites), ("forbid", task.forbid):
            for path in paths:
                if path.startswith(("/", "~/", "../", "..\\")) or path[1:3] in (":\\", ":/"):
                    yield ("task", index, field), f"{task.id}: write {shorten(path)} from the root of the repository"


def _serial(tasks: Sequence[Task]) -> Found:
    """The longest stretch of the longest chain in which no file explains the order."""
    index = {task.id: at for at, task in enumerate(tasks)}
    longest = [tasks[index[id]] for id in Graph(tasks).longest_chain()] if len(tasks) >= SERIAL_RUN else []
    runs = [longest[:1]]
    for before, task in pairwise(longest):
        if before.files and task.files and not task.group and not overlap(before.files[:50], task.files[:50]):
            runs[-1].append(task)
        else:
            runs.append([task])
    if len(run := max(runs, key=len)) >= SERIAL_RUN:
        stretch = f"{len(run):,} tasks from {run[0].id} to {run[-1].id} run one after another yet write different files"
        yield ("task", index[run[1].id], "after"), f"{stretch}: drop each `after` that is not needed"
