"""What a revision changes in the approved plan, as the user sees it before approving."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from msgspec.structs import replace

from goalward.plan.model import Criterion, Example, Plan, Task
from goalward.policy.planning.revisions import dropped_criteria
from goalward.policy.state import State
from goalward.text import count
from goalward.views import issues
from goalward.views.plan_entries import check_lines, criterion_lines, example_lines, heading, task_lines
from goalward.views.style import brief, capped, listed, quoted, section

Entry = TypeVar("Entry", Criterion, Task, Example)


def difference(state: State, old: Plan, new: Plan) -> list[str]:
    """What is dropped comes first. Commands and permissions are shown in full."""
    assert state.planning.revision
    words = [line for text in state.planning.revision.changes for line in text.split("\n") if line.strip()]
    tasks = [task for task in _new_or_altered(old.tasks, new.tasks) if not _has_only_lost(state, task)]
    examples = replace(new, examples=tuple(_new_or_altered(old.examples, new.examples)))
    criteria = _new_or_altered(old.criteria, new.criteria)
    kept = [criterion.id for criterion in new.criteria if criterion in old.criteria]
    return [
        f"Change to: {brief(new.title, 200)}",
        *capped([quoted(brief(line, 400)) for line in words[:200]], 8),
        *section("From GitHub", issues.for_approval(state.planning.revision.issues)),
        *dropped(old, new),
        *section("Checks of landed tasks that no longer have to pass", _lifted_checks(state, new)),
        *section("Tasks that are dropped", _dropped_tasks(old, new)),
        *section("New criteria", (line for criterion in criteria for line in criterion_lines(criterion))),
        *section("New and altered tasks", (line for task in tasks for line in task_lines(task))),
        *section("New hidden examples", example_lines(state, examples)),
        *section("Still to hold", _unchanged(kept, old, new)),
        *section("Starts from", _start(state)),
    ]


def dropped(old: Plan, new: Plan) -> list[str]:
    """The criteria that the approval would lift."""
    lines = (line for criterion in dropped_criteria(old, new) for line in criterion_lines(criterion))
    return section("! Criteria that are DROPPED, and no longer have to hold", lines)


def _new_or_altered(old: Sequence[Entry], new: Sequence[Entry]) -> list[Entry]:
    known = set(old)
    return [entry for entry in new if entry not in known]


def _has_only_lost(state: State, task: Task) -> bool:
    """Whether it differs from the approved task only by what is shown as dropped."""
    was = state.specs.get(task.id)
    if not was:
        return False
    has_landed = state.tasks[task.id].phase == "landed"
    check = None if has_landed and not task.check else was.check
    return task == replace(was, check=check, covers=task.covers, after=task.after)


def _lifted_checks(state: State, new: Plan) -> Iterator[str]:
    for task in new.tasks:
        was = state.specs.get(task.id)
        if was and was.check and not task.check and state.tasks[task.id].phase == "landed":
            yield heading(was, [])
            yield from check_lines(was.check)


def _dropped_tasks(old: Plan, new: Plan) -> Iterator[str]:
    kept = {task.id for task in new.tasks}
    return (heading(task, []) for task in old.tasks if task.id not in kept)


def _unchanged(criteria: list[str], old: Plan, new: Plan) -> Iterator[str]:
    if criteria:
        yield f"  {listed(criteria, 50)}"
    kept = len(set(old.examples) & set(new.examples))
    if old.examples:
        yield f"  {kept:,} of {count(len(old.examples), 'hidden example')}"


def _start(state: State) -> Iterator[str]:
    revision = state.planning.revision
    if revision and revision.restart:
        yield f"  {brief(revision.restart.branch)} at {revision.restart.commit[:7]}, which has the goal's work so far"
