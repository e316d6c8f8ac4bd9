"""Whom a finding is about, when its reviewer has read several candidates or the whole goal."""

from goalward.policy.events import Reviewed
from goalward.policy.records import Finding
from goalward.policy.state import State
from goalward.policy.tasks.state import Progress

WHOLE_GOAL = "goal"  # what a reviewer gives as the task of a finding that is about no single one


def suspects(state: State, review: Reviewed, finding: Finding) -> list[str]:
    """Those of the review's candidates that a finding may be about. With none, it is about the branch.

    The reviewer's word counts first, and then who changed the finding's file.
    """
    read = [candidate.task for candidate in review.call.candidates if _is_unlanded(state, candidate.task)]
    if _is_about_one_candidate(state, review):
        return read
    named = finding.task.casefold()
    for task in state.tasks:
        if task.casefold() == named:
            return [task] if task in read else []
    if named == WHOLE_GOAL:
        return []
    writers = _writers(state, finding.file)
    if not writers:
        return read
    return [task for task in read if task in writers]


def is_settled(state: State, review: Reviewed, finding: Finding, among: list[str]) -> bool:
    """Whether a finding with these suspects is surely about the one that is left."""
    if len(among) != 1:
        return False
    if _is_about_one_candidate(state, review) or finding.task.casefold() == among[0].casefold():
        return True
    return _writers(state, finding.file) == among


def _is_about_one_candidate(state: State, review: Reviewed) -> bool:
    """Whether the reviewer was asked about nothing else. A closing review was, if other tasks have work in it."""
    call = review.call
    if len(call.candidates) != 1:
        return False
    if not call.closes or review.questions or review.disputes:
        return True
    return not any(progress.commit or progress.phase == "queued" for progress in _others(state, call.task))


def _others(state: State, task: str) -> list[Progress]:
    return [progress for other, progress in state.tasks.items() if other != task]


def _is_unlanded(state: State, task: str) -> bool:
    return task in state.tasks and state.tasks[task].phase != "landed"


def _writers(state: State, file: str) -> list[str]:
    path = file.removeprefix("./")
    return [task for task, progress in state.tasks.items() if progress.work and path in progress.work.paths]
