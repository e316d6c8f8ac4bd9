"""Sorting changed files into the product, and the kinds of file that are protected as a whole or in part."""

import posixpath
import re
from collections.abc import Collection, Sequence
from functools import partial

from goalward.evidence.protection import makefile, standards
from goalward.evidence.protection.losses import Touched
from goalward.evidence.protection.names import CODE, has_doctests, kind_of
from goalward.evidence.protection.scripts import Scripts
from goalward.evidence.protection.shared import KEYS, is_shared, split_keys
from goalward.evidence.protection.sources import split_doctests, split_rust, split_vite
from goalward.evidence.protection.users import only_tests_use
from goalward.plan.paths import matches
from goalward.policy.records import Guarded, Protection
from goalward.system.git import Change, Git

LARGEST = 2 << 20  # of a file that is read as text
VERSION = re.compile(r"@(?:v?\d|[0-9a-f]{40}).*|(?<=version:).*|(?<=runs-on:).*")


async def sort(
    git: Git,
    old_tree: str,
    changes: Sequence[Change],
    commands: Sequence[str],
    own_command: str,
    files: Sequence[str],
    protect: Sequence[str],
) -> list[Touched]:
    async def read(path: str) -> str | None:
        outside = path.startswith(("/", "../")) or path in (".", "..")
        content = None if outside else await git.read(old_tree, path)
        return None if content is None else _text(content[:LARGEST])

    scripts = Scripts(read, {change.path for change in changes}, files)
    for command in commands:
        await scripts.follow(command)
    unplanned = {change.path for change in changes if change.kind != "added" and not matches(change.path, files)}
    named = standards.named_by(own_command) if files else set()
    expected = [path for path in scripts.compared if files or standards.EXPECTED.search(path)]
    touched = []
    for change in changes:
        path, whole = change.path, partial(_whole, git, change)
        kind = kind_of(path, change.kind == "added")
        if path in scripts.judges and kind in (None, "fixture"):
            touched += await whole("script", guessed=scripts.judges[path] == "likely" and not (kind or path in named))
        elif kind or matches(path, protect):
            touched += await whole(kind or "fixture")
        elif is_shared(path) or path in scripts.entries:
            touched += await _part(git, change, changes, scripts.entries.get(path, set()), matches(path, files))
        elif not scripts.loaded.isdisjoint((path, posixpath.splitext(path)[0])):
            touched += await whole("runner", guessed=bool(CODE.search(path)))  # the product may be preloaded too
        elif path in unplanned and (path in named or matches(path, expected)):
            touched += await whole("expected")
        elif path in unplanned and matches(path, scripts.compared):  # and there are no `files` to go by
            touched += await whole("expected", generated=True)
        elif path in unplanned and files and matches(path, scripts.given):
            touched += await whole("expected", guessed=True)
        elif await only_tests_use(git, old_tree, change, files):
            touched += await whole("fixture", guessed=True)
        elif has_doctests(path, commands):
            touched += await _part(git, change, changes, (), listed=False)
    return touched


async def _whole(
    git: Git, change: Change, kind: Protection, guessed: bool = False, generated: bool = False
) -> list[Touched]:
    old, new = await _blob(git, change.old), await _blob(git, change.new)
    file = Guarded(change.path, kind, change.kind, guessed=guessed, generated=generated)
    before, after = _lines(old, change.old), _lines(new, change.new)
    if kind == "ci":  # a newer action or interpreter takes no step away
        before, after = ([VERSION.sub("", line) for line in lines] for lines in (before, after))
    return [Touched(file, before, after, old)]


async def _part(
    git: Git, change: Change, changes: Sequence[Change], entries: Collection[str], listed: bool
) -> list[Touched]:
    """The file, if its protected part changed. `entries` are its targets or scripts that a check runs."""
    name, original = posixpath.basename(change.path), await _blob(git, change.old)
    old, new = _text(original), await _text_of(git, change.new)
    kind: Protection = "runner"
    if name.endswith(".rs"):
        kind, split = "test", split_rust
        old = await _moved_from(git, new, changes) if original is None else old
    elif name.endswith(".py"):
        kind, split = "test", split_doctests
    elif name.startswith("vite.config."):
        split = split_vite
    elif name in KEYS:
        split = partial(split_keys, name, scripts=entries)
    else:
        kind, split = "script", partial(makefile.split_makefile, targets=entries, listed=listed)
    try:
        part = split(old, new)
    except (ValueError, RecursionError):
        # Mending a broken file is honest work. Breaking one may switch its settings off.
        return await _whole(git, change, kind) if _readable(name, old) else []
    if part is None:
        return []
    restored: bytes | None = part.restored.encode(errors="surrogateescape")
    if change.kind == "deleted":
        # A Rust module that comes back could clash with the one that it was moved to.
        restored = None if kind == "test" else original
    elif original is None and name in makefile.NAMES and not part.restored.strip():
        restored = None
    mixed = kind == "test" and (change.kind == "deleted" or part.restored.split() != old.split())
    return [Touched(Guarded(change.path, kind, change.kind, mixed=mixed), part.before, part.after, restored)]


def _readable(name: str, text: str) -> bool:
    try:
        return name not in KEYS or split_keys(name, text, text, ()) is None
    except (ValueError, RecursionError):
        return False


async def _moved_from(git: Git, text: str, changes: Sequence[Change]) -> str:
    """The deleted Rust file that held this new file's tests, so that they are run as they were."""
    tests = re.compile(r"test\]\s*(?:async )?fn (\w+)")
    if names := set(tests.findall(text)):
        for change in [each for each in changes if each.kind == "deleted" and each.path.endswith(".rs")][:20]:
            old = await _text_of(git, change.old)
            if (held := set(tests.findall(old))) and held <= names:
                return old
    return ""


def _lines(content: bytes | None, blob: str | None) -> list[str]:
    if content and (len(content) > LARGEST or b"\0" in content):
        return [f"(the content of blob {blob})"]
    return (content or b"").decode(errors="replace").splitlines()


async def _text_of(git: Git, blob: str | None) -> str:
    return _text(await _blob(git, blob))


async def _blob(git: Git, blob: str | None) -> bytes | None:
    return await git.blob(blob) if blob else None


def _text(content: bytes | None) -> str:
    return (content or b"").decode("utf-8-sig", "surrogateescape")
