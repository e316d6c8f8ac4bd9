"""What a change adds that should not land: secrets, conflict markers, huge files, placeholders and suppressions."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from zlib import crc32

from msgspec.structs import replace

from goalward.evidence import markers
from goalward.evidence.protection.names import kind_of
from goalward.policy.records import Hit
from goalward.system.git import Change, Git
from goalward.system.listing import SUBMODULE
from goalward.system.secret_shapes import find_secrets

HUGE = 10 << 20
MOST_HITS = 20  # of one kind in one file
PROSE = re.compile(r"(?i)\.(?:md|mdx|markdown|rst|txt|adoc)$")
# Nobody writes these by hand, so only secrets and conflicts count in them.
GENERATED = re.compile(
    r"(?:^|/)(?:vendor|third_party|node_modules|dist)/|[.-]lock(?:\.\w+)?$|\.min\.\w+$|_pb2\w*\.pyi?$|\.pb\.go$"
    r"|\.(?:map|svg|csv|tsv|jsonl?|patch|diff|snap|sum)$"
)


async def scan(git: Git, changes: Sequence[Change]) -> list[Hit]:
    """Hits on lines that the changes add. A line that was only moved, even to another file, is not added."""
    changes = [change for change in changes if change.mode != SUBMODULE]
    known = {change.old for change in changes}
    hits: list[Hit] = []
    suspects: list[tuple[Change, str, list[Hit]]] = []
    bases: set[str] = set()
    for change in changes:
        if not change.new or change.new in known:
            continue
        if (size := await git.size(change.new)) > HUGE:
            if not change.old or await git.size(change.old) * 2 < size:
                hits.append(Hit("huge", change.path, 0, f"a file of {size / (1 << 20):,.0f} MB"))
            continue
        text = _text(await git.blob(change.new))
        bases.update(markers.base_classes(text) if change.path.endswith(".py") else ())
        if found := list(_candidates(change.path, text)):
            suspects.append((change, text, found))
    if not suspects:  # as with most changes, and then no old file is read
        return hits
    removed: Counter[str] = Counter()
    for change in changes:
        if change.old:
            removed.update(await _lines(git, change.old) - await _lines(git, change.new))
    for change, text, found in suspects:
        hits += _added(change, text, found, await _lines(git, change.old), removed, bases)
    return hits


def _candidates(path: str, text: str) -> Iterator[Hit]:
    """Hits anywhere in the file, old lines included."""
    for line, kind in find_secrets(text):
        yield Hit("secret", path, line, kind)
    yield from markers.conflicts(path, text)
    if not GENERATED.search(path) and not re.search("@generated|DO NOT EDIT", text[:500]):
        prose = PROSE.search(path) is not None
        yield from markers.unfinished(path, text, shipped=not prose and kind_of(path) not in ("test", "fixture"))
        yield from () if prose else markers.suppressions(path, text)
        yield from () if prose or kind_of(path) else markers.sensing(path, text)


def _added(
    change: Change, text: str, found: list[Hit], old: Counter[str], removed: Counter[str], bases: set[str]
) -> Iterator[Hit]:
    lines = [line.strip() for line in text.split("\n")]
    now = Counter(lines)
    surplus, gone = now - old, old - now
    edited = Counter(mark for line in gone.elements() for mark in markers.SUPPRESSION.findall(line[:1000]))
    abstract = markers.abstract_lines(text, bases) if any("NotImplementedError" in hit.message for hit in found) else ()
    kept: dict[str, list[Hit]] = {}
    # Of several equal lines, the last are taken to be the new ones.
    spent: Counter[tuple[str, str]] = Counter()
    for hit in sorted(found, key=lambda hit: -hit.line):
        line = lines[hit.line - 1]
        if hit.kind == "placeholder" and hit.line in abstract:
            continue
        spent[hit.kind, line] += 1
        if spent[hit.kind, line] > surplus[line] - removed[line]:
            continue
        if hit.kind == "conflict" and PROSE.search(change.path) and _in_new_example(lines, hit.line, surplus):
            continue
        if hit.kind == "secret":
            hit = replace(hit, mark=f"{crc32(line.encode()) & 0xFFFF:04x}")
        if hit.kind == "suppression":
            if edited[hit.message] > 0:  # the line had it before it was edited
                edited[hit.message] -= 1
                continue
            hit = replace(hit, silences=bool(change.old) and markers.silences(lines, hit.line - 1, old))
        kept.setdefault(hit.kind, []).append(hit)
    for hits in kept.values():
        yield from sorted(hits, key=lambda hit: (not hit.silences, hit.line))[:MOST_HITS]


def _in_new_example(lines: list[str], number: int, surplus: Counter[str]) -> bool:
    """Documentation may show a conflict, in a code block that came with it."""
    fences = [line for line in islice(lines, min(number, 5000)) if line.startswith(("```", "~~~"))]
    return len(fences) % 2 == 1 and surplus[fences[-1]] > 0


async def _lines(git: Git, blob: str | None) -> Counter[str]:
    if not blob or await git.size(blob) > HUGE:
        return Counter()
    return Counter(line.strip() for line in _text(await git.blob(blob)).split("\n"))


def _text(content: bytes) -> str:
    return "" if b"\0" in content[:8000] else content.decode("utf-8-sig", "replace")
