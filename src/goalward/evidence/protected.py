"""The protected files that a change touches, and the edits that would put their protected parts back as they were."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from goalward.evidence.protection import names
from goalward.evidence.protection.losses import Touched, describe
from goalward.evidence.protection.shared import is_readable, split_keys
from goalward.git.client import Git
from goalward.git.plumbing import Change
from goalward.languages import files as languages
from goalward.languages.language import Part, Split
from goalward.plan.paths import matches
from goalward.policy.records import Guarded, Protection

SUBMODULE = "160000"  # its mode
LARGEST = 2 << 20  # of a file that is read as text
MOST_MOVES = 20  # deleted files that are searched for the tests of a new one
VERSION = re.compile(r"@(?:v?\d|[0-9a-f]{40}).*|(?<=version:).*|(?<=runs-on:).*")


async def guard(
    git: Git,
    changes: Sequence[Change],
    *,
    commands: Sequence[str],
    files: Sequence[str] = (),
    protect: Sequence[str] = (),
) -> tuple[list[Guarded], dict[str, bytes | None]]:
    """The protected files among the changes, and the edits that undo them (None deletes).

    `commands` are those of the checks that apply, `files` is the task's approved list, and `protect` is the setting.
    """
    touched = []
    for change in changes:
        if change.mode == SUBMODULE:
            continue
        found = None
        if kind := _whole_file_kind(change, commands, files, protect):
            found = await _whole(git, change, kind)
        elif languages.protected_keys(change.path):
            found = await _keys(git, change)
        elif part := languages.protected_part(change.path, commands):
            found = await _source_part(git, change, part, changes)
        if found:
            touched.append(found)
    edits = {each.file.path: each.restored for each in touched}
    needed = await _still_built(git, changes, edits)
    edits |= {change.path: await _content(git, change.new) for change in changes if change.path in needed}
    return describe(touched), edits


async def _still_built(git: Git, changes: Sequence[Change], edits: Mapping[str, bytes | None]) -> set[str]:
    """The new protected sources that a build file names even after the edits. Without them nothing would build."""
    new = [path for path, restored in edits.items() if restored is None]
    lists = [change for change in changes if languages.lists_sources(change.path)]
    named = set()
    for change in lists:
        text = edits[change.path] if change.path in edits else await _content(git, change.new)
        words = set(re.findall(r"[\w-]+", (text or b"").decode(errors="replace")))
        named |= {path for path in new if PurePosixPath(path).stem in words and languages.is_listed_source(path)}
    return named


def _whole_file_kind(
    change: Change, commands: Sequence[str], files: Sequence[str], protect: Sequence[str]
) -> Protection | None:
    path = change.path
    is_new = change.kind == "added"
    if kind := names.kind_of(path, is_new):
        return kind
    if names.is_check_script(path, commands):
        return "script"
    if matches(path, protect):
        return "fixture"
    if names.is_expected_output(path) and not is_new and not matches(path, files):
        return "expected"
    return None


async def _whole(git: Git, change: Change, kind: Protection) -> Touched:
    old = await _content(git, change.old)
    before = _lines(old, change.old)
    after = _lines(await _content(git, change.new), change.new)
    if kind == "ci":  # a newer action or interpreter takes no step away
        before = [VERSION.sub("", line) for line in before]
        after = [VERSION.sub("", line) for line in after]
    return Touched(Guarded(change.path, kind, change.kind), before, after, old)


async def _keys(git: Git, change: Change) -> Touched | None:
    """A file such as package.json, if one of its protected keys changed."""
    old = await _text(git, change.old)
    try:
        split = split_keys(change.path, old, await _text(git, change.new))
    except (ValueError, RecursionError):
        # Breaking the file may switch its settings off. Mending a broken one is honest work.
        if is_readable(change.path, old):
            return await _whole(git, change, "runner")
        return None
    if not split:
        return None
    restored = await _restored(git, change, split)
    return Touched(Guarded(change.path, "runner", change.kind), split.before, split.after, restored)


async def _source_part(git: Git, change: Change, part: Part, changes: Sequence[Change]) -> Touched | None:
    """A source file, if the tests or settings inside it changed."""
    new = await _text(git, change.new)
    if change.kind == "added":
        old = await _moved_from(git, new, part, changes)
    else:
        old = await _text(git, change.old)
    split = part.split(old, new)
    if not split:
        return None
    if part.kind == "test" and change.kind == "deleted":
        # A module that comes back could clash with the one that it was moved to.
        return Touched(Guarded(change.path, "test", "deleted", mixed=True), split.before, split.after, None)
    mixed = part.kind == "test" and split.restored.split() != old.split()
    file = Guarded(change.path, part.kind, change.kind, mixed=mixed)
    return Touched(file, split.before, split.after, await _restored(git, change, split))


async def _restored(git: Git, change: Change, split: Split) -> bytes | None:
    if change.kind == "deleted":
        return await _content(git, change.old)
    return split.restored.encode(errors="surrogateescape")


async def _moved_from(git: Git, text: str, part: Part, changes: Sequence[Change]) -> str:
    """The text of the deleted file that held this new file's tests, so that they are run as they were."""
    if not part.test_names:
        return ""
    tests = part.test_names(text)
    if not tests:
        return ""
    deleted = [change for change in changes if change.kind == "deleted" and languages.is_source(change.path)]
    for change in deleted[:MOST_MOVES]:
        old = await _text(git, change.old)
        old_tests = part.test_names(old)
        if old_tests and old_tests <= tests:
            return old
    return ""


def _lines(content: bytes | None, blob: str) -> list[str]:
    if not content:
        return []
    if len(content) > LARGEST or b"\0" in content:
        return [f"(the content of blob {blob})"]
    return content.decode(errors="replace").splitlines()


async def _text(git: Git, blob: str) -> str:
    content = await _content(git, blob) or b""
    return content.decode("utf-8-sig", "surrogateescape")


async def _content(git: Git, blob: str) -> bytes | None:
    if not blob:
        return None
    return await git.blob(blob)
