"""Objects to a new private function that the product never names. Its tests can pass while it was never wired in."""

import asyncio
import re
from collections.abc import Iterable

from goalward.engine.context import Run
from goalward.engine.finders.attempt import Attempt
from goalward.evidence.protection.names import kind_of
from goalward.evidence.scans import PROSE, _is_generated
from goalward.git.command import GitError, fields
from goalward.languages import syntax
from goalward.languages.source import Function, Source, changed_functions
from goalward.policy.records import Objection

WORD = re.compile(r"[\w$]+")
# The start of a name that is put together when the program runs, as in `getattr(self, f"_visit_{kind}")`.
PREFIX = re.compile(r"""["'`](\w{3,})(?:\$?\{|%s|["'`]\s*\+)""")


async def find_unused_functions(run: Run, attempt: Attempt) -> list[Objection]:
    before = await _sources(run, {change.path: change.old for change in attempt.changes})
    after = await _sources(run, {change.path: change.new for change in attempt.changes})
    objections = []
    for changed in changed_functions(before, after):
        function = changed.function
        if not changed.is_new or function.visibility != "private" or function.exemption == "test":
            continue
        if await _is_named(run, attempt, changed.path, function, after[changed.path]):
            continue
        if not _is_left_to_later_task(run, attempt, changed.path, function):
            title = f"nothing but tests can be calling the new private function {function.name}"
            remedy = "Call it where the task needs it, and test it through that caller. If nothing needs it, remove it."
            objections.append(Objection("unused", changed.path, title, remedy, function.line))
    return objections


async def _sources(run: Run, blobs: dict[str, str]) -> dict[str, Source]:
    """Those of the files that are the product's source, written by hand, and that parse."""
    sources = {}
    for path, blob in blobs.items():
        if not syntax.grammar_of(path) or kind_of(path) or await run.git.size(blob) > syntax.LARGEST:
            continue
        data = await run.git.blob(blob)
        if _is_generated(path, data[:500].decode(errors="replace")):
            continue
        if source := await asyncio.to_thread(syntax.read, path, data):
            sources[path] = source
    return sources


async def _is_named(run: Run, attempt: Attempt, path: str, function: Function, source: Source) -> bool:
    """Whether anything but tests, comments, prose and the function itself has its name."""
    tree = attempt.work.tree
    name = function.short_name.lstrip("#")
    own_code = await _product_code(run, tree, path, source, besides=function)
    if name in WORD.findall(own_code) or name.startswith(tuple(PREFIX.findall(own_code))):
        return True
    for other in await asyncio.to_thread(_files_with_word, run, tree, name):
        if other == path or kind_of(other) in ("test", "fixture") or PROSE.search(other):
            continue
        parsed = await asyncio.to_thread(syntax.read, other, await run.git.read(tree, other) or b"")
        if name in WORD.findall(await _product_code(run, tree, other, parsed or Source())):
            return True
    return False


async def _product_code(run: Run, tree: str, path: str, source: Source, besides: Function | None = None) -> str:
    """A file's text, without its comments, its own tests and one more function."""
    data = await asyncio.to_thread(syntax.code_of, path, await run.git.read(tree, path) or b"")
    left_out = [function for function in source.functions if function.exemption == "test" or function == besides]
    return _without(data, left_out).decode(errors="replace")


def _without(data: bytes, functions: Iterable[Function]) -> bytes:
    for function in sorted(functions, key=lambda function: function.start, reverse=True):
        data = data[: function.start] + data[function.end :]
    return data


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
