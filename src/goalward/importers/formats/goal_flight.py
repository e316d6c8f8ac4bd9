"""goal-flight's queue: numbered `/goal slug` chunks in parts (SCOPE, ACCEPTANCE...), and a table of progress."""

import re
from collections import defaultdict
from collections.abc import Container

from msgspec import Struct

from goalward.importers import stated
from goalward.importers.draft import Draft, check_of
from goalward.importers.outline import Outline
from goalward.importers.tables import rows
from goalward.plan.model import Task
from goalward.plan.syntax import without_bullet

CHUNK = re.compile(r"(?:\d+[.)]\s+`?[/\\]goal\s+|#\d+[.:]?\s+`?)(?P<slug>[^\s`]+)(?P<tags>.*)")
PART = re.compile(r"[#*\s]*(SCOPE|CHECKLIST|ACCEPTANCE|FORBIDDEN|PRECONDITION|REFERENCE|STATUS|LANE)S?\b[*:\s]*(.*)")
PARALLEL = re.compile(r"\[parallel-safe:\s*([^][]*)\]")


class ChunkProgress(Struct, frozen=True):
    """What the progress table says about a chunk."""

    tags: str = ""
    done: bool = False


def read(outline: Outline, draft: Draft) -> None:
    chunks = {heading: match for heading in outline.headings if (match := CHUNK.match(heading.text))}
    if not chunks or not any(map(PART.match, outline.lines)):
        return
    slugs = {match["slug"] for match in chunks.values()}
    table = _progress(outline, slugs)
    for heading, end in outline.sections(list(chunks)):
        slug = chunks[heading]["slug"]
        progress = table.get(slug, ChunkProgress())
        tags = chunks[heading]["tags"] + progress.tags
        parts = _parts(outline.lines[heading.index + 1 : end])
        task = Task(
            slug,
            next(filter(None, parts["SCOPE"]), slug),
            outline.take_section(heading, end),
            check=check_of(map(stated.bare_command, parts["ACCEPTANCE"])),
            after=_slugs_in(" ".join(parts["PRECONDITION"]), slugs),
            forbid=_forbidden_paths(parts["FORBIDDEN"]),
            milestone="[milestone]" in tags,
            mode="direct" if "[controller-direct]" in tags else "",
            claimed_done=progress.done,
        )
        group = PARALLEL.search(tags)
        draft.add(task, line=heading.index + 1, stage=group and group[1])
    _add_preconditions(outline, draft)


def _progress(outline: Outline, slugs: Container[str]) -> dict[str, ChunkProgress]:
    progress = {}
    for row in rows(outline):
        status = dict(zip(row.columns, row.cells, strict=False)).get("status")
        label = " ".join(row.cells[:2])
        named = _slugs_in(label, slugs)
        if named and status is not None:
            progress[named[0]] = ChunkProgress(label, done=re.match(r"(?i)\W*done\b", status) is not None)
    return progress


def _slugs_in(text: str, slugs: Container[str]) -> tuple[str, ...]:
    return tuple(word for word in re.findall(r"[\w{}-]+(?:\.\w+)*", text) if word in slugs)


def _parts(lines: list[str]) -> dict[str, list[str]]:
    """The lines of each part, without their bullets. Fences count for nothing, since a chunk may be inside one."""
    parts: dict[str, list[str]] = defaultdict(list)
    name = ""
    for line in lines:
        if part := PART.match(line):
            name, line = part.groups()
        parts[name].append(without_bullet(line))
    return parts


def _forbidden_paths(lines: list[str]) -> tuple[str, ...]:
    """The lines that are only a path, or a phrase such as "Editing db/**". The others are prose."""
    words = [re.sub(r"(?i)^(?:edit|chang|modify|touch)(?:ing)?\s+", "", line).strip("`.") for line in lines]
    return tuple(dict.fromkeys(filter(None, map(stated.path, words))))


def _add_preconditions(outline: Outline, draft: Draft) -> None:
    """A command among the preconditions of all chunks has to pass throughout, which makes it a criterion."""
    for item in outline.items:
        if "preconditions" in item.heading and stated.bare_command(item.text):
            draft.add_criterion(item.text)
