"""goal-flight's queue: numbered `/goal slug` chunks in parts (SCOPE, ACCEPTANCE...), and a table of progress."""

import re
from collections import defaultdict

from goalward.plan.formats import leftovers, sentences
from goalward.plan.formats.draft import Draft
from goalward.plan.formats.outline import Outline
from goalward.plan.formats.tables import rows
from goalward.plan.syntax import BULLET

CHUNK = re.compile(r"(?:\d+[.)]\s+`?[/\\]goal\s+|#\d+[.:]?\s+`?)(?P<slug>[^\s`]+)(?P<rest>.*)")
PART = re.compile(r"[#*\s]*(SCOPE|CHECKLIST|ACCEPTANCE|FORBIDDEN|PRECONDITION|REFERENCE|STATUS|LANE)S?\b[*:\s]*(.*)")


def read(outline: Outline, draft: Draft) -> None:
    found = {heading: match for heading in outline.headings if (match := CHUNK.match(heading.text))}
    if not found or not any(map(PART.match, outline.lines)):
        return
    slugs = {match["slug"] for match in found.values()}
    progress = {}
    for row in rows(outline):
        cell = dict(zip(row.columns, row.cells, strict=False))
        if "status" in cell and (slug := next((w for w in _words(" ".join(row.cells[:2])) if w in slugs), None)):
            progress[slug] = (" ".join(row.cells[:2]), cell["status"])
    for heading, end in outline.sections(list(found)):
        slug = found[heading]["slug"]
        label, status = progress.get(slug, ("", ""))
        tags, parts = found[heading]["rest"] + label, _parts(outline.lines[heading.index + 1 : end])
        group = re.search(r"\[parallel-safe:\s*([^][]*)\]", tags)
        forbidden = (re.sub(r"(?i)^(?:edit|chang|modify|touch)(?:ing)?\s+", "", line) for line in parts["FORBIDDEN"])
        draft.add(
            slug,
            next(filter(None, parts["SCOPE"]), slug),
            outline.take_section(heading, end),
            line=heading.index + 1,
            stage=group and group[1],
            commands=sentences.commands(parts["ACCEPTANCE"]),
            after=[word for line in parts["PRECONDITION"] for word in _words(line) if word in slugs],
            files=sentences.files(parts["SCOPE"] + parts["CHECKLIST"]),
            forbid=tuple(dict.fromkeys(filter(None, (sentences.path(line.strip("`.")) for line in forbidden)))),
            milestone="[milestone]" in tags,
            mode="direct" if "[controller-direct]" in tags else "",
            claimed_done=re.match(r"(?i)\W*done\b", status) is not None,
        )
    for item in outline.items:
        if "preconditions" in item.heading and sentences.whole_commands(item.text):
            draft.add_criterion(item.text)
    leftovers.finish(outline, draft)


def _words(text: str) -> list[str]:
    return re.findall(r"[\w{}-]+(?:\.\w+)*", text)


def _parts(lines: list[str]) -> dict[str, list[str]]:
    """The lines of each part, without their bullets. Fences count for nothing, since a chunk may be inside one."""
    parts: dict[str, list[str]] = defaultdict(list)
    current: list[str] = []
    for line in lines:
        if part := PART.match(line):
            current, line = parts[part[1]], part[2]
        current.append(line[bullet.end() :].strip() if (bullet := BULLET.match(line)) else line.strip())
    return parts
