"""The warnings about a plan: what is allowed, and probably not what its author wants."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from goalward.plan.graph import Graph
from goalward.plan.model import Check, Criterion, Place, Plan, Task
from goalward.plan.paths import overlap
from goalward.plan.shell import cannot_fail, hides_failures, is_whole_suite
from goalward.text import shorten

NO_CHECK = "the plan has no check: a goal is only done once a check has run, so add one here or with --check"
SERIAL_RUN = 4  # this many tasks in a row, with no file in common, are worth a question
MOST_FILES_TO_COMPARE = 50

Found = Iterator[tuple[Place | None, str]]  # where each problem is, and its message


def advice(plan: Plan, guards: Collection[str] = ()) -> Found:
    """The warnings, apart from the one that each task without a check gets. `guards` are criteria that need no task."""
    yield from _weak_checks(plan)
    yield from _uncovered_criteria(plan, guards)
    yield from _paths_outside_repository(plan.tasks)
    yield from _needless_order(plan.tasks)


def unchecked_tasks(plan: Plan) -> Found:
    """A plan with no check at all has one warning for that, and not one for each task."""
    if not _has_check(plan):
        return
    for index, task in enumerate(plan.tasks):
        if not task.check and task.mode != "direct":
            yield ("task", index, ""), f"{task.id} has no check of its own"


def placed_entries(plan: Plan) -> Iterator[tuple[str, int, Criterion | Task]]:
    """Each criterion and task, with its kind and its index among those of that kind."""
    for index, criterion in enumerate(plan.criteria):
        yield "criterion", index, criterion
    for index, task in enumerate(plan.tasks):
        yield "task", index, task


def _has_check(plan: Plan) -> bool:
    return any(entry.check for entry in plan.entries)


def _weak_checks(plan: Plan) -> Found:
    if not _has_check(plan):
        yield None, NO_CHECK
    for kind, index, entry in placed_entries(plan):
        if entry.check:
            for weakness in _weaknesses(entry.check):
                yield (kind, index, "check"), f"{entry.id}: {weakness}"


def _weaknesses(check: Check) -> Iterator[str]:
    if not check.expect and cannot_fail(check.command):
        yield f"the check `{shorten(check.command, 60)}` cannot fail"
    elif hides_failures(check.command):
        yield "only the check's last line can fail it: start it with `set -e`"


def _uncovered_criteria(plan: Plan, guards: Collection[str]) -> Found:
    covered = {id for task in plan.tasks for id in task.covers}
    if not covered:  # the plan does not use `covers`
        return
    for index, criterion in enumerate(plan.criteria):
        if criterion.id not in covered and criterion.id not in guards and not _runs_whole_suite(criterion):
            yield ("criterion", index, ""), f"no task covers {criterion.id}"


def _runs_whole_suite(criterion: Criterion) -> bool:
    return criterion.check is not None and is_whole_suite(criterion.check.command)


def _paths_outside_repository(tasks: Sequence[Task]) -> Found:
    for index, task in enumerate(tasks):
        for field, paths in {"files": task.files, "rewrites": task.rewrites, "forbid": task.forbid}.items():
            for path in filter(_starts_outside, paths):
                yield ("task", index, field), f"{task.id}: write {shorten(path)} from the root of the repository"


def _starts_outside(path: str) -> bool:
    has_drive_letter = path[1:3] in (":\\", ":/")
    return has_drive_letter or path.startswith(("/", "~/", "../", "..\\"))


def _needless_order(tasks: Sequence[Task]) -> Found:
    """The longest stretch of the longest chain in which no file explains the order."""
    if len(tasks) < SERIAL_RUN:
        return
    index = {task.id: number for number, task in enumerate(tasks)}
    chain = [tasks[index[id]] for id in Graph(tasks).longest_chain()]
    runs = [chain[:1]]
    for before, task in pairwise(chain):
        if _could_run_beside(before, task):
            runs[-1].append(task)
        else:
            runs.append([task])
    run = max(runs, key=len)
    if len(run) >= SERIAL_RUN:
        stretch = f"{len(run):,} tasks from {run[0].id} to {run[-1].id} run one after another yet write different files"
        yield ("task", index[run[1].id], "after"), f"{stretch}: drop each `after` that is not needed"


def _could_run_beside(before: Task, task: Task) -> bool:
    if not before.files or not task.files or task.group:
        return False
    return not overlap(before.files[:MOST_FILES_TO_COMPARE], task.files[:MOST_FILES_TO_COMPARE])
