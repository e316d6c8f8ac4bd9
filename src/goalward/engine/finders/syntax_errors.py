"""Objects to a changed file that does not parse. A green suite says nothing of a file that no test loads."""

import asyncio
import posixpath
import re
import shlex

from goalward.engine.context import Run
from goalward.engine.finders.attempt import Attempt
from goalward.engine.finders.tools import ask_tool
from goalward.evidence.protection.names import kind_of
from goalward.git.plumbing import Change
from goalward.git.trees import is_file
from goalward.languages import syntax
from goalward.languages.data_files import data_error
from goalward.languages.globs import matches
from goalward.languages.grammar import Grammar
from goalward.policy.records import Objection

# Files here may be broken on purpose, or be filled in before anything parses them.
SAMPLES = "{,_,__}{fixture,template,snippet}{,s}{,__}/**"
TITLE = "the file does not parse"
MOST_FILES = 20  # that a tool is asked about, one by one


async def find_syntax_errors(run: Run, attempt: Attempt) -> list[Objection]:
    suspects = [change for change in attempt.changes if await _is_newly_broken(run, change, attempt)]
    objections = []
    for change in suspects[:MOST_FILES]:
        data = await run.git.blob(change.new)
        if grammar := syntax.grammar_of(change.path):
            objections += await _source_objections(run, attempt, change.path, data, grammar)
        else:
            objections += _data_objections(change.path, data)
    return objections


async def _is_newly_broken(run: Run, change: Change, attempt: Attempt) -> bool:
    """Whether the file does not parse, though it did before or is new. A moved file is not new."""
    if not change.entry or not is_file(change.entry) or not await _is_broken(run, change.path, change.new):
        return False
    if change.old:
        return not await _is_broken(run, change.path, change.old)
    for other in attempt.changes:
        has_same_name = posixpath.basename(other.path) == posixpath.basename(change.path)
        is_origin = other.kind == "deleted" and (other.old == change.new or has_same_name)
        if is_origin and await _is_broken(run, other.path, other.old):
            return False
    return True


async def _is_broken(run: Run, path: str, blob: str) -> bool:
    if await run.git.size(blob) > syntax.LARGEST:
        return False
    data = await run.git.blob(blob)
    if data.startswith(b"version https://git-lfs"):
        return False
    if syntax.grammar_of(path):
        return await asyncio.to_thread(syntax.error_line, path, data) is not None
    return await asyncio.to_thread(data_error, path, data) is not None


async def _source_objections(run: Run, attempt: Attempt, path: str, data: bytes, grammar: Grammar) -> list[Objection]:
    """Our parser may be older than the project's language, so the project's own tool has the last word."""
    answer = await ask_tool(run, attempt, "syntax", f"file={shlex.quote(f'./{path}')}; {grammar.syntax_check}")
    if answer.status == 0:
        return []
    line = syntax.error_line(path, data) or 0
    if not re.search(grammar.rejection, answer.output):
        return [_objection(path, line, "", is_certain=False)]
    said = next(each for each in answer.output.splitlines() if re.search(grammar.rejection, each))
    return [_objection(path, line, said.strip(), is_certain=not syntax.may_be_beyond_tool(grammar, data))]


def _data_objections(path: str, data: bytes) -> list[Objection]:
    """Among fixtures, data that does not parse is what a test of bad input needs."""
    error = data_error(path, data)
    if not error or _is_sample(path):
        return []
    return [_objection(path, error.line, error.message, error.is_certain)]


def _objection(path: str, line: int, said: str, is_certain: bool) -> Objection:
    remedy = "Mend its syntax."
    if said:
        remedy += f" The parser says: {said[:200]}"
    if is_certain and not _is_sample(path):
        return Objection("syntax", path, TITLE, remedy, line, lifted_by="waiver")
    return Objection("syntax", path, TITLE, remedy, line)


def _is_sample(path: str) -> bool:
    return kind_of(path) == "fixture" or "{{" in path or matches(path, SAMPLES)
