"""How strong a verdict is: what shows each task's work, and whether any check tells the end from the start."""

from collections import Counter
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from goalward.policy.checks.state import check_key
from goalward.policy.examples import results
from goalward.policy.records import Noticing
from goalward.policy.state import State
from goalward.policy.tasks.state import Progress

Grounds = Literal["checked", "judged"]


class Strength(Struct, frozen=True):
    """What is known about a landed task, beyond that its checks pass."""

    noticed: int = 0  # changed functions whose blanking made a test fail
    unnoticed: int = 0
    not_tried: int = 0
    examples: int = 0  # hidden examples that try it, and pass
    disputes: int = 0

    @property
    def has_evidence(self) -> bool:
        return bool(self.noticed or self.examples)


def strengths(state: State) -> dict[str, Strength]:
    """By id, the strength of each task that has landed."""
    passed = _examples_passed(state)
    by_task = noticing_by_task(state)
    found = {}
    for task, progress in state.tasks.items():
        if progress.phase != "landed":
            continue
        noticing = by_task[task]
        found[task] = Strength(
            noticed=len(noticing.noticed),
            unnoticed=len(noticing.unnoticed),
            not_tried=len(noticing.not_tried),
            examples=passed[task],
            disputes=len(progress.disputes),
        )
    return found


def noticing_by_task(state: State) -> dict[str, Noticing]:
    """What is known of each landed task's functions. A later task's tests may have tried those that it left."""
    own = {task: progress.remarks.noticing for task, progress in state.tasks.items() if progress.phase == "landed"}
    noticed = {name for noticing in own.values() for name in noticing.noticed}
    tried = noticed.union(*(noticing.unnoticed for noticing in own.values()))
    for task, noticing in own.items():
        if tried.isdisjoint(noticing.not_tried):
            continue
        later = tuple(name for name in noticing.not_tried if name in noticed)
        left = tuple(name for name in noticing.not_tried if name not in tried)
        own[task] = replace(noticing, noticed=noticing.noticed + later, not_tried=left)
    return own


def _examples_passed(state: State) -> Counter[str]:
    """By task. An example that could be about any of several tasks is evidence for none of them."""
    passed: Counter[str] = Counter()
    for example in results.passing(state, state.branch.tree):
        tried = results.tasks_tried(state, example)
        if example.after or len(tried) == 1:
            passed.update(tried)
    return passed


def grounds(state: State) -> Grounds:
    """What "done" rests on. Where no check tells the end from the start, that is a judge's word.

    For example, a scanner that fails only on new findings passes before and after a goal that has fixed none.
    """
    if not state.planning.judged_unless_shown or _a_criterion_failed_at_the_start(state):
        return "checked"
    if any(_shows_its_change(state, task, progress) for task, progress in state.tasks.items()):
        return "checked"
    return "judged"


def _a_criterion_failed_at_the_start(state: State) -> bool:
    at_the_start = state.checks.baseline.results if state.checks.baseline else {}
    for criterion in state.criteria:
        result = at_the_start.get(check_key(criterion.check)) if criterion.check else None
        if result and not result.outcome.passed:
            return True
    return False


def _shows_its_change(state: State, task: str, progress: Progress) -> bool:
    """Whether its own check failed before it, or it brought tests and they notice its code."""
    work = progress.work
    if progress.phase != "landed" or not work or not work.paths:
        return False
    if state.specs[task].check and not progress.remarks.passed_before and not progress.retired_by:
        return True
    return bool(progress.remarks.noticing.noticed) and any(file.kind == "test" for file in work.guarded)
