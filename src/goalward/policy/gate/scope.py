"""What the plan says about which files are a task's product.

Only intent tells the code under test from the standard that it is held to, since a check reads both.
"""

from goalward.policy.records import Record
from goalward.policy.state import State

EVERYWHERE = ("**",)


class Scope(Record, frozen=True):
    """Path patterns that say which of a task's changed files count as the product."""

    listed: tuple[str, ...] = ()  # the `files` that a person approved for this work
    listed_by_others: tuple[str, ...] = ()  # those of the other approved tasks, if this one has none
    presumed: tuple[str, ...] = ()  # where new files and source count, although no person listed them


def scope_of(state: State, task: str) -> Scope:
    """Nobody approves the `files` of a task that an agent added, so they only narrow what is presumed."""
    if state.is_merge(task):  # its `files` are the conflicts, and it may have to mend any code
        return Scope(state.specs[task].files, presumed=EVERYWHERE)
    listed = _approved_list(state, forerunner(state, task))
    own = state.specs[task].files
    if not listed:
        return Scope(listed_by_others=approved_files(state), presumed=own or EVERYWHERE)
    if _is_approved(state, task):
        return Scope(listed + own)
    return Scope(listed, presumed=own)


def approved_files(state: State) -> tuple[str, ...]:
    """The `files` of all the tasks that a person approved."""
    patterns: list[str] = []
    for task in state.tasks:
        if _is_approved(state, task):
            patterns += state.specs[task].files
    return tuple(patterns)


def forerunner(state: State, task: str) -> str:
    """The first of the tasks that this one replaces, or else itself."""
    if state.tasks[task].depth:
        for name, other in state.tasks.items():
            if task in other.replacements:
                return forerunner(state, name)
    return task


def _approved_list(state: State, task: str) -> tuple[str, ...]:
    """The task's approved `files`. A group is checked as one change, so its tasks share their lists."""
    spec = state.specs[task]
    if not spec.files or not _is_approved(state, task):
        return ()
    if not spec.group:
        return spec.files
    patterns: list[str] = []
    for member in state.index.graph.groups[spec.group]:
        if _is_approved(state, member):
            patterns += state.specs[member].files
    return tuple(patterns)


def _is_approved(state: State, task: str) -> bool:
    return state.tasks[task].added_by in ("", "user")
