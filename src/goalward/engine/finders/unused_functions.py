"""Finds new functions that the product never names. Their tests can pass although they were never wired in.

A private one gets an objection. A public one gets only a note, since a library's users may be its callers.
"""

import asyncio
import re

from goalward.engine.changed_functions import functions_changed_by
from goalward.engine.context import Run
from goalward.engine.finders.attempt import Attempt
from goalward.evidence.protection.names import kind_of
from goalward.evidence.scans import PROSE
from goalward.git.command import GitError, fields
from goalward.languages import syntax
from goalward.languages.source import Function
from goalward.plan.model import Task
from goalward.policy.records import Objection

WORD = re.compile(r"[\w$]+")
# The start of a name that is put together when the program runs, as in `getattr(self, f"_visit_{kind}")`.
PREFIX = re.compile(r"""["'`](\w{3,})(?:\$?\{|%s|["'`]\s*\+)""")


async def find_unused_functions(run: Run, attempt: Attempt) -> list[Objection]:
    objections = []
    for changed in await functions_changed_by(run.git, attempt.changes):
        function = changed.function
        if not changed.is_new or function.visibility != "private" or function.exemption == "test":
            continue
        if await _is_named(run, attempt.work.tree, changed.path, function):
            continue
        if not _is_left_to_later_task(run, attempt, changed.path, function):
            title = f"no product code calls the new private function `{function.name}`"
            remedy = "Call it where the task needs it, and test it through that caller. If nothing needs it, remove it."
            objections.append(Objection("unused", changed.path, title, remedy, function.line))
    return objections


async def public_functions_that_only_tests_call(run: Run, attempt: Attempt) -> tuple[str, ...]:
    """Their names. One that the plan asks for by name is what the user wanted, and a later task may call any."""
    task = attempt.task
    if run.state.is_merge(task.id):
        return ()
    goal = run.state.current
    asked_for = set(WORD.findall(f"{goal.title} {goal.body} {task.title} {task.body}"))
    names = []
    for changed in await functions_changed_by(run.git, attempt.changes):
        function = changed.function
        if not changed.is_new or not function.is_public or function.exemption or function.short_name in asked_for:
            continue
        if await _is_named(run, attempt.work.tree, changed.path, function):
            continue
        elsewhere = await asyncio.to_thread(_files_with_word, run, attempt.work.tree, function.short_name)
        is_documented = any(map(PROSE.search, elsewhere))
        if not is_documented and "test" in map(kind_of, elsewhere):
            names.append(function.name)
    if names and _later_tasks(run, attempt):
        return ()
    return tuple(names)


async def _is_named(run: Run, tree: str, path: str, function: Function) -> bool:
    """Whether anything but tests, comments, prose and the function itself has its name."""
    name = function.short_name.lstrip("#")
    own_code = await _uses_of_names(run, tree, path, besides=function)
    if name in WORD.findall(own_code) or name.startswith(tuple(PREFIX.findall(own_code))):
        return True
    for other in await asyncio.to_thread(_files_with_word, run, tree, name):
        if other == path or kind_of(other) in ("test", "fixture") or PROSE.search(other):
            continue
        if name in WORD.findall(await _uses_of_names(run, tree, other)):
            return True
    return False


async def _uses_of_names(run: Run, tree: str, path: str, besides: Function | None = None) -> str:
    data = await run.git.read(tree, path) or b""
    return await asyncio.to_thread(syntax.uses_of_names, path, data, besides)


def _files_with_word(run: Run, tree: str, word: str) -> list[str]:
    try:
        listing = run.git.plumbing.run("grep", "--no-color", "-lzwIF", "-e", word, tree, "--")
    except GitError as error:
        if error.code == 1:  # there is none
            return []
        raise
    return [found.removeprefix(f"{tree}:") for found in fields(listing)]


def _is_left_to_later_task(run: Run, attempt: Attempt, path: str, function: Function) -> bool:
    """Whether a task that comes after this one speaks of the function, or will write to its file."""
    later = _later_tasks(run, attempt)
    return any(function.short_name in f"{task.title} {task.body}" or path in task.files for task in later)


def _later_tasks(run: Run, attempt: Attempt) -> list[Task]:
    graph = run.state.index.graph
    return [task for task in run.state.specs.values() if graph.needs(task.id, attempt.task.id)]
