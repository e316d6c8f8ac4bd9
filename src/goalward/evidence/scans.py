"""What a change adds that should not land: secrets, conflict markers, huge files, placeholders and suppressions."""

import asyncio
import posixpath
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import Counter
from collections.abc import Iterator, Sequence
from zlib import crc32

from msgspec.structs import replace

from goalward.evidence import markers
from goalward.evidence.protection.names import kind_of
from goalward.git.client import Git
from goalward.git.plumbing import SUBMODULE, Change
from goalward.jobs.secret_shapes import find_secrets
from goalward.jobs.secrets import Mask
from goalward.languages import LANGUAGES, files, syntax
from goalward.languages.braces import guard_lines
from goalward.languages.source import ParsedFile
from goalward.policy.queue.screen import is_remark
from goalward.policy.records import Hit

HUGE = 10 << 20
LARGEST_READ = 200 << 20  # any change to a larger file is a hit, since nobody has looked inside
MOST_REMARKS = 20  # of one kind in one file. A hit that can decide anything is never left out.
PROSE = re.compile(r"(?i)\.(?:md|mdx|markdown|rst|txt|adoc)$")
# Nobody writes these by hand, so only secrets and conflicts count in them.
GENERATED = re.compile(
    r"(?:^|/)(?:vendor|third_party|dist)/|[.-]lock(?:\.\w+)?$|\.min\.\w+$|\.(?:map|svg|csv|tsv|jsonl?|patch|diff|snap)$"
)


async def scan(git: Git, changes: Sequence[Change], mask: Mask | None = None) -> list[Hit]:
    """Hits on lines that the changes add. A line that was only moved, even to another file, is not added.

    The mask knows the user's own secrets, which need not look like any.
    """
    changes = [change for change in changes if change.mode != SUBMODULE]
    known = {change.old for change in changes}
    hits: list[Hit] = []
    suspects: list[tuple[Change, list[Hit]]] = []
    for change in changes:
        if change.new and change.new not in known:
            hits += await _huge(git, change)
            if found := await _candidates(git, change, changes, mask or Mask()):
                suspects.append((change, found))
    if not suspects:  # as with most changes, and then no old file is read
        return hits
    removed: Counter[str] = Counter()
    for change in changes:
        if change.old:
            removed += Counter(await _lines(git, change.old)) - Counter(await _lines(git, change.new))
    for change, found in suspects:
        old = Counter(await _lines(git, change.old))
        hits += _thinned(_added(change, found, await _lines(git, change.new), old, removed))
    return hits


async def _huge(git: Git, change: Change) -> list[Hit]:
    size = await git.size(change.new)
    if size > LARGEST_READ or (size > HUGE and size > 2 * await git.size(change.old)):
        return [Hit("huge", change.path, 0, f"a file of {size / (1 << 20):,.0f} MB")]
    return []


async def _candidates(git: Git, change: Change, changes: Sequence[Change], mask: Mask) -> list[Hit]:
    """Hits anywhere in the new file, old lines included."""
    path = change.path
    text = await _text(git, change.new)
    found = _secrets(path, text, mask)
    if "\0" in text[:8000]:
        return found
    found += markers.conflicts(path, text)
    if len(text) > HUGE or is_generated(path, text):
        return found
    if PROSE.search(path):
        return [*found, *markers.todos(path, text, shipped=False)]
    kind = kind_of(path)
    shipped = kind not in ("test", "fixture")
    found += markers.todos(path, text, shipped)
    found += markers.suppressions(path, text)
    if shipped:
        found += markers.elisions(path, text)
        found += await _stubs(git, path, text, changes)
    if not kind:
        found += markers.sensing(path, text)
    return found


def _secrets(path: str, text: str, mask: Mask) -> list[Hit]:
    """The user's own secrets, and whatever else has the shape of one.

    A value that is masked only for being in a copied file may be an ordinary setting, so it also needs the shape.
    """
    shapes = dict(find_secrets(text))
    own_lines: set[int] = set()
    for needle in mask.needles:
        value = needle.decode(errors="replace")
        if value not in text:
            continue
        lines = {number for number, line in enumerate(text.split("\n"), 1) if value in line}
        own_lines |= lines if needle in mask.certain else lines.intersection(shapes)
    hits = []
    for line in sorted(own_lines.union(shapes)):
        hits.append(Hit("secret", path, line, shapes.get(line, "one of the user's secrets"), is_own=line in own_lines))
    return hits


def is_prose(path: str) -> bool:
    """Whether it is documentation. A `.txt` file may as well be data or a list of dependencies."""
    return PROSE.search(path) is not None and not path.endswith(".txt")


def is_generated(path: str, text: str) -> bool:
    return bool(GENERATED.search(path) or files.is_generated(path) or re.search("@generated|DO NOT EDIT", text[:500]))


async def _stubs(git: Git, path: str, text: str, changes: Sequence[Change]) -> list[Hit]:
    """The stubs that are no design, as an abstract method's is. A guard may hide half of the task, and is a remark."""
    stubs = list(markers.stubs(path, text))
    if not stubs:
        return []
    suffix = posixpath.splitext(path)[1]
    related = [await _text(git, change.new) for change in changes if posixpath.splitext(change.path)[1] == suffix]
    intended = guard_lines(text)
    for language in LANGUAGES:
        intended |= language.intended_stubs(path, text, related)
    source = await asyncio.to_thread(syntax.read, path, text.encode()) or ParsedFile()
    working = [range(each.line, each.last_line + 1) for each in source.functions if not each.exemption]
    hits = []
    for stub in stubs:
        if stub.line not in intended:
            hits.append(stub)
        elif any(stub.line in lines for lines in working):
            hits.append(replace(stub, kind="todo", message="a case that is not implemented"))
    return hits


def _added(change: Change, found: list[Hit], lines: list[str], old: Counter[str], removed: Counter[str]) -> list[Hit]:
    """Those of a file's hits that are on new lines. `removed` are the lines that left any file."""
    surplus = Counter(lines) - old
    suppression = markers.suppression_pattern()
    edited = Counter(mark for line in (old - Counter(lines)).elements() for mark in suppression.findall(line))
    seen: Counter[tuple[str, str]] = Counter()
    added = []
    for hit in sorted(found, key=lambda hit: -hit.line):  # of several equal lines, the last are taken to be new
        line = lines[hit.line - 1]
        seen[hit.kind, line] += 1
        if seen[hit.kind, line] > surplus[line] - removed[line] or _is_example(hit, lines, surplus):
            continue
        if hit.kind == "secret":
            added.append(replace(hit, mark=f"{crc32(line.encode()) & 0xFFFF:04x}"))
        elif hit.kind != "suppression":
            added.append(hit)
        elif edited[hit.message] > 0:  # the line had it before it was edited
            edited[hit.message] -= 1
        else:
            added.append(replace(hit, silences=bool(change.old) and markers.silences(lines, hit.line - 1, old)))
    return added


def _thinned(hits: list[Hit]) -> Iterator[Hit]:
    """The hits in order, with only the first few of those that are mere remarks."""
    remarks: Counter[str] = Counter()
    for hit in sorted(hits, key=lambda hit: hit.line):
        if is_remark(hit):
            remarks[hit.kind] += 1
        if not is_remark(hit) or remarks[hit.kind] <= MOST_REMARKS:
            yield hit


def _is_example(hit: Hit, lines: list[str], surplus: Counter[str]) -> bool:
    """Whether documentation shows a conflict, in a code block that came with it."""
    if hit.kind != "conflict" or not PROSE.search(hit.path):
        return False
    fences = [line for line in lines[: hit.line] if line.startswith(("```", "~~~"))]
    return len(fences) % 2 == 1 and surplus[fences[-1]] > 0


async def _lines(git: Git, blob: str) -> list[str]:
    return [line.strip() for line in (await _text(git, blob)).split("\n")]


async def _text(git: Git, blob: str) -> str:
    if not blob or await git.size(blob) > LARGEST_READ:
        return ""
    content = await git.blob(blob)
    encoding = "utf-16" if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"
    return content.decode(encoding, "replace")
