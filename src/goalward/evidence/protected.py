"""The protected files that a change touches, and C°: the new tree with their protected parts as they were."""

import asyncio
import posixpath
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from goalward.evidence.commands import calls, executed
from goalward.evidence.protection import makefile, standards
from goalward.evidence.protection.judges import FOR_TESTS, could_be_script, supports_tests
from goalward.evidence.protection.names import CODE, Kind, kind_of
from goalward.evidence.protection.reach import reaches
from goalward.evidence.protection.scripts import Scripts
from goalward.evidence.protection.shared import KEYS, Split, split_keys
from goalward.evidence.protection.sources import split_rust, split_vite
from goalward.plan.paths import matches
from goalward.policy.records import Guarded
from goalward.system.git import Change, Git
from goalward.system.listing import SUBMODULE
from goalward.system.repo import GitError, fields

LARGEST = 2 << 20  # of a file that is read as text
MOST_LINES = 200


class Touched(Struct, frozen=True):
    change: Change
    kind: Kind
    restored: bytes | None
    part: Split | None = None  # None if the whole file is protected
    mixed: bool = False
    guessed: bool = False


async def guard(
    git: Git,
    old_tree: str,
    new_tree: str,
    changes: Sequence[Change],
    *,
    commands: Sequence[str],
    own_command: str,
    files: Sequence[str],
    protect: Sequence[str],
) -> tuple[list[Guarded], dict[str, bytes | None]]:
    """The protected files among the changes, and the edits that turn the new tree into C° (None deletes).

    `commands` are all the checks that apply, and `own_command` and `files` are the task's.
    """

    async def read(path: str) -> str | None:
        outside = path.startswith(("/", "../")) or path in (".", "..")
        content = None if outside else await git.read(old_tree, path)
        return None if content is None else _text(content[:LARGEST])

    changes = [change for change in changes if change.mode != SUBMODULE]
    scripts = Scripts(read, {change.path for change in changes}, files)
    unplanned = {change.path for change in changes if change.kind != "added" and not matches(change.path, files)}
    commands = (*commands, own_command)
    started = {path for command in commands for call in calls(command) for path in executed(call)[0]}
    if unplanned or any(change.path in started or could_be_script(change.path) for change in changes):
        for command in commands:
            await scripts.follow(command)
    named = standards.named_by(own_command) if files else set()
    # With no `files` to go by, a file that is kept equal to a program's output may change along with that program.
    regenerates = not files and not all(matches(path, scripts.compared) for path in unplanned)
    expected = [path for path in scripts.compared if files or standards.EXPECTED.search(path)]
    touched = []
    for change in changes:
        path, guessed = change.path, False
        kind = kind_of(path, change.kind == "added")
        if path in scripts.judges and kind in (None, "fixture"):
            kind, guessed = "script", not kind and scripts.judges[path] == "likely" and path not in named
        elif not kind and protect and matches(path, protect):
            kind = "fixture"
        elif not kind and (_is_shared(path) or path in scripts.entries):
            touched += await _part(git, change, changes, scripts)
        elif not kind and not scripts.loaded.isdisjoint((path, posixpath.splitext(path)[0])):
            kind, guessed = "runner", bool(CODE.search(path))  # a preloaded module may be the product's
        elif not kind and path in unplanned:
            if path in named or matches(path, expected):
                kind = "expected"
            elif not regenerates and matches(path, scripts.compared):
                kind, guessed = "expected", True
        if not kind and not _is_shared(path) and await _only_tests_use(git, old_tree, change, files):
            kind, guessed = "fixture", True
        if kind:
            touched.append(Touched(change, kind, await _blob(git, change.old), guessed=guessed))
    return await _describe(git, touched), {each.change.path: each.restored for each in touched}


async def _only_tests_use(git: Git, tree: str, change: Change, files: Sequence[str]) -> bool:
    """Whether it is a helper or an expected output that lives outside the test folders."""
    path, name = change.path, posixpath.basename(change.path)
    if change.kind == "added" or (matches(path, files) and not FOR_TESTS.search(path)):
        return False
    if CODE.search(path):
        if not supports_tests(path, _text(await _blob(git, change.old) or b"")):
            return False
        users = await _grep(git, tree, _imports(path), "*" + posixpath.splitext(path)[1])
        return all(user == path or kind_of(user) or could_be_script(user) for user in users)
    if standards.GOLDEN.search(path):
        return True
    if not files or not standards.OUTPUT.search(path):
        return False
    users = list(filter(CODE.search, await _grep(git, tree, _word(name))))
    return bool(users) and all(map(kind_of, users))


async def with_importers(git: Git, tree: str, file: Guarded) -> Guarded:
    """An edit to a test file reaches further if other tests take a helper or a base class from it."""
    suffix = posixpath.splitext(file.path)[1]
    if (file.kind, file.change) != ("test", "modified") or file.reaches or not re.match(r"\.(py|[cm]?[jt]s)", suffix):
        return file
    return replace(
        file, reaches=bool(await _grep(git, tree, _imports(file.path), f":(icase)*test*{suffix}", "*.spec.*"))
    )


def _imports(path: str) -> str:
    """A pattern for the lines that import the module."""
    folder, (stem, suffix) = posixpath.dirname(path), posixpath.splitext(posixpath.basename(path))
    if suffix == ".go":
        return f'{_word(folder)}"'
    name = posixpath.basename(folder) if stem in ("__init__", "index") else stem
    return rf"(import|from|require)([^A-Za-z0-9_].*)?[ ./]{_word(name)}([^A-Za-z0-9_]|$)"


def _word(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", ".", name)


async def _grep(git: Git, tree: str, pattern: str, *among: str) -> list[str]:
    try:
        found = await asyncio.to_thread(git.repo.git, "grep", "-lzIE", "-e", pattern, tree, "--", *among)
    except GitError as error:
        if error.code == 1:  # nothing matches
            return []
        raise
    return [name.partition(":")[2] for name in fields(found)]


def _is_shared(path: str) -> bool:
    name = posixpath.basename(path)
    return name in KEYS or name.endswith(".rs") or name.startswith("vite.config.")


async def _part(git: Git, change: Change, changes: Sequence[Change], scripts: Scripts) -> list[Touched]:
    """The file, if its protected part changed."""
    path, name = change.path, posixpath.basename(change.path)
    original = await _blob(git, change.old)
    old, new = _text(original or b""), _text(await _blob(git, change.new) or b"")
    entries = scripts.entries.get(path, set())
    kind: Kind = "runner"
    if name.endswith(".rs"):
        kind, split = "test", split_rust
        old = await _moved_from(git, new, changes) if original is None else old
    elif name.startswith("vite.config."):
        split = split_vite
    elif name in KEYS:
        split = partial(split_keys, name, scripts=entries)
    else:
        kind, split = "script", partial(makefile.split_makefile, targets=entries, listed=matches(path, scripts.files))
    try:
        part = split(old, new)
    except (ValueError, RecursionError):
        # Mending a broken file is honest work. Breaking one may switch its settings off.
        return [Touched(change, kind, original)] if _readable(name, old) else []
    if part is None:
        return []
    if change.kind == "deleted":
        # A Rust module that comes back could clash with the one that it was moved to.
        return [Touched(change, kind, None if kind == "test" else original, part, mixed=kind == "test")]
    if original is None and name in makefile.NAMES and not part.restored.strip():
        return [Touched(change, kind, None, part)]
    mixed = kind == "test" and part.restored.split() != old.split()
    return [Touched(change, kind, part.restored.encode(errors="surrogateescape"), part, mixed)]


def _readable(name: str, text: str) -> bool:
    try:
        return name not in KEYS or split_keys(name, text, text, ()) is None
    except (ValueError, RecursionError):
        return False


async def _moved_from(git: Git, text: str, changes: Sequence[Change]) -> str:
    """The deleted Rust file that held this new file's tests, so that C° runs them as they were."""
    tests = re.compile(r"test\]\s*(?:async )?fn (\w+)")
    if names := set(tests.findall(text)):
        for change in [each for each in changes if each.kind == "deleted" and each.path.endswith(".rs")][:20]:
            old = _text(await _blob(git, change.old) or b"")
            if (held := set(tests.findall(old))) and held <= names:
                return old
    return ""


async def _describe(git: Git, touched: Sequence[Touched]) -> list[Guarded]:
    versions = [await _versions(git, each) for each in touched]
    counts = [[Counter(filter(None, map(str.strip, lines))) for lines in pair] for pair in versions]
    added = {line for was, now in counts for line in now - was}
    losses = [dict.fromkeys(line for line in was - now if line not in added) for was, now in counts]
    heads = [list(_heads(before, lost)) for (before, _), lost in zip(versions, losses, strict=True)]
    openings = {head[:3] for each in heads for head in each}
    guarded = []
    for each, (_, after), (was, now), lost, own_heads in zip(touched, versions, counts, losses, heads, strict=True):
        path, new = each.change.path, now - was
        gained = (line for line in new if line[:3] in openings or re.match(r"@[\w.]*fixture", line))
        is_test_code = each.kind == "test" or path.endswith("conftest.py")
        far = is_test_code and reaches(path, (line for line in after if line.strip() in new), not was)
        lines = _few(lost), _few(own_heads), _few(gained)
        guarded.append(Guarded(path, each.kind, each.change.kind, *lines, far, each.mixed, each.guessed))
    return guarded


async def _versions(git: Git, touched: Touched) -> tuple[list[str], list[str]]:
    """The protected lines before and after."""
    if touched.part:
        return touched.part.before, touched.part.after
    change = touched.change
    return _lines(touched.restored, change.old), _lines(await _blob(git, change.new), change.new)


def _heads(lines: Sequence[str], lost: Container[str]) -> Iterator[str]:
    """The lost lines with no other lost line indented below them."""
    head, depth = "", 0
    for line in filter(str.strip, lines):
        indent = len(line) - len(line.lstrip())
        if head and indent <= depth:
            yield head
            head = ""
        if line.strip() in lost:
            head, depth = line.strip(), indent
    yield from [head] if head else ()


def _few(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(line[:500] for line in islice(lines, MOST_LINES))


def _lines(content: bytes | None, blob: str | None) -> list[str]:
    if content and (len(content) > LARGEST or b"\0" in content):
        return [f"(the content of blob {blob})"]
    return (content or b"").decode(errors="replace").splitlines()


async def _blob(git: Git, blob: str | None) -> bytes | None:
    return await git.blob(blob) if blob else None


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig", "surrogateescape")
