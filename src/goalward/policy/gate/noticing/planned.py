"""What the plan leaves to later tasks: the tests of a task's code, or the body of a placeholder.

The question is only put off. The task that writes the tests answers for the functions that were left to it.
"""

import re
from collections.abc import Callable, Collection, Iterable

from goalward.languages import files
from goalward.plan.model import Task
from goalward.plan.paths import matches
from goalward.policy.gate.noticing.subjects import Subject
from goalward.policy.gate.scope import EVERYWHERE
from goalward.policy.state import State

TEST_FOLDER = re.compile(r"(?i)(?:^|/)(?:\w*tests?_*|specs?|e2e)(?:/|$)")


def changed_tests(state: State, task: str) -> tuple[str, ...]:
    """The test files that the task, or the rest of its group, has added or edited."""
    paths = []
    for member in state.index.group(task):
        if work := state.tasks[member].work:
            paths += [file.path for file in work.guarded if file.kind == "test" and file.change != "deleted"]
    return tuple(dict.fromkeys(paths))


def is_left_to_later(state: State, task: str, subject: Subject, checked: Collection[str]) -> bool:
    """Whether a task that is still to come answers for the subject. `checked` are this task and those ahead of it."""
    author = subject.author or task
    if subject.is_stub or subject.is_placeholder:
        for later in _all_after(state, author):
            if _is_to_come(state, later, checked) and matches(subject.path, state.specs[later].files or EVERYWHERE):
                return True
    if not subject.is_new_and_public:
        return False
    return any(_is_to_come(state, writer, checked) for writer in _test_writers(state, author))


def left_their_tests_to(state: State, task: str) -> list[str]:
    """The earlier tasks whose tests this one has to write."""
    if not _may_write_tests(state.specs[task]):
        return []
    if not _has_tests(state, task) and any(later in state.unfinished for later in _test_writers(state, task)):
        return []  # it leaves them to a later task, with its own
    takes_all = _lists_only_tests(state.specs[task])
    earlier = _walk(
        task,
        step=lambda one: state.index.tasks[one].after,
        goes_past=lambda one: takes_all or not _has_tests(state, one),
    )
    earlier -= set(state.index.group(task))
    return sorted(one for one in earlier if state.tasks[one].work and not _has_tests(state, one))


def _test_writers(state: State, task: str) -> set[str]:
    """The later tasks that may write the tests of one that has none of its own.

    They are those in each chain after it, up to the first that has tests, and any that lists nothing but tests.
    """
    if _has_tests(state, task):
        return set()
    chains = _walk(task, state.index.graph.dependents.__getitem__, lambda one: not _has_tests(state, one))
    writers = {later for later in chains if _may_write_tests(state.specs[later])}
    writers |= {later for later in _all_after(state, task) if _lists_only_tests(state.specs[later])}
    return writers - set(state.index.group(task))


def _all_after(state: State, task: str) -> set[str]:
    return _walk(task, state.index.graph.dependents.__getitem__, lambda one: True)


def _walk(start: str, step: Callable[[str], Iterable[str]], goes_past: Callable[[str], bool]) -> set[str]:
    """The tasks that steps lead to from the start."""
    found: set[str] = set()
    pending = [start]
    while pending:
        reached = set(step(pending.pop())) - found
        found |= reached
        pending += filter(goes_past, reached)
    return found


def _is_to_come(state: State, task: str, checked: Collection[str]) -> bool:
    return task in state.unfinished and task not in checked


def _has_tests(state: State, task: str) -> bool:
    return _lists_tests(state.specs[task]) or bool(changed_tests(state, task))


def _may_write_tests(task: Task) -> bool:
    """A task without a list of files may write anything."""
    return not task.files or _lists_tests(task)


def _lists_tests(task: Task) -> bool:
    return any(map(_stands_for_tests, task.files))


def _lists_only_tests(task: Task) -> bool:
    return bool(task.files) and all(map(_stands_for_tests, task.files))


def _stands_for_tests(pattern: str) -> bool:
    return files.is_test(pattern) or TEST_FOLDER.search(pattern) is not None
