"""Objects to a new private function that the product never names. Its tests can pass while it was never wired in."""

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
    graph = run.state.index.graph
    later = [task for task in run.state.specs.values() if graph.needs(task.id, attempt.task.id)]
    return any(function.short_name in f"{task.title} {task.body}" or path in task.files for task in later)
