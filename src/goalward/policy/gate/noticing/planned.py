"""What the plan leaves to later tasks: the tests of a task's code, or the body of a placeholder.

The question is only put off. The task that writes the tests answers for the functions that were left to it.
"""

import re
from collections.abc import Collection

from goalward.languages import files
from goalward.plan.model import Task
from goalward.plan.paths import matches
from goalward.policy.gate.noticing.subjects import Subject
from goalward.policy.gate.span import PATH_IN_COMMAND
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
            if _is_to_come(state, later, checked) and matches(subject.path, state.specs[later].files):
                return True
    if not subject.is_new_and_public:
        return False
    return any(_is_to_come(state, writer, checked) for writer in test_writers(state, author))


def left_their_tests_to(state: State, task: str) -> list[str]:
    """The earlier tasks whose tests the plan has this one write."""
    if not _is_to_write_tests(state.specs[task]):
        return []
    earlier = set(state.index.tasks[task].after)
    pending = list(earlier)
    while pending:
        more = set(state.index.tasks[pending.pop()].after) - earlier
        earlier |= more
        pending += more
    return sorted(other for other in earlier if state.tasks[other].work and task in test_writers(state, other))


def test_writers(state: State, task: str) -> set[str]:
    """The later tasks that write the tests of one that has none of its own.

    They are the first in each chain after it that list tests, and any that lists nothing else.
    """
    if _lists_tests(state.specs[task]) or changed_tests(state, task):
        return set()
    writers = {later for later in _all_after(state, task) if _lists_only_tests(state.specs[later])}
    for later in _all_after(state, task, stop_at_tests=True):
        if _is_to_write_tests(state.specs[later]):
            writers.add(later)
    return writers - set(state.index.group(task))


def _all_after(state: State, task: str, stop_at_tests: bool = False) -> set[str]:
    found: set[str] = set()
    pending = [task]
    while pending:
        for later in set(state.index.graph.dependents[pending.pop()]) - found:
            found.add(later)
            if not (stop_at_tests and _is_to_write_tests(state.specs[later])):
                pending.append(later)
    return found


def _is_to_come(state: State, task: str, checked: Collection[str]) -> bool:
    return task in state.unfinished and task not in checked


def _is_to_write_tests(task: Task) -> bool:
    """A task without a list shows it by a check that names a test file."""
    if task.files or not task.check:
        return _lists_tests(task)
    return any(map(files.is_test, PATH_IN_COMMAND.findall(task.check.command)))


def _lists_tests(task: Task) -> bool:
    return any(map(_stands_for_tests, task.files))


def _lists_only_tests(task: Task) -> bool:
    return bool(task.files) and all(map(_stands_for_tests, task.files))


def _stands_for_tests(pattern: str) -> bool:
    return files.is_test(pattern) or TEST_FOLDER.search(pattern) is not None
