"""Reading from git which functions of the product a change adds or alters."""

import asyncio
from collections.abc import Sequence

from goalward.evidence.protection.names import kind_of
from goalward.evidence.scans import is_generated
from goalward.git.client import Git
from goalward.git.plumbing import Change
from goalward.languages import syntax
from goalward.languages.source import ChangedFunction, ParsedFile, changed_functions


async def functions_changed_by(git: Git, changes: Sequence[Change]) -> list[ChangedFunction]:
    before = await _sources(git, {change.path: change.old for change in changes})
    after = await _sources(git, {change.path: change.new for change in changes})
    return changed_functions(before, after)


async def _sources(git: Git, blobs: dict[str, str]) -> dict[str, ParsedFile]:
    """Those of the files that are the product's source, written by hand, and that parse."""
    sources = {}
    for path, blob in blobs.items():
        if not syntax.grammar_of(path) or kind_of(path) or await git.size(blob) > syntax.LARGEST:
            continue
        data = await git.blob(blob)
        if is_generated(path, data[:500].decode(errors="replace")):
            continue
        if source := await asyncio.to_thread(syntax.read, path, data):
            sources[path] = source
    return sources
