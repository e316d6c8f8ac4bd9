"""Telling the findings that were there before from the new ones."""

import hashlib
import os
import re
from collections import Counter
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from goalward.probes.security.findings import NOT_SCANNED, ScanFinding


def anchored(found: list[ScanFinding], root: Path) -> list[ScanFinding]:
    """The findings, each known by the text of its line, which not every scanner reports.

    A file that was not scanned is known by its whole content, since any change to it may hide a new finding.
    """

    @cache
    def lines_of(file: str) -> list[bytes]:
        return (root / file).read_bytes().splitlines() if os.path.isfile(root / file) else []

    return [replace(one, anchor=_anchor(one, lines_of(one.file))) for one in found]


def _anchor(finding: ScanFinding, lines: list[bytes]) -> str:
    if finding.rule == NOT_SCANNED:
        return hashlib.sha256(b"\n".join(lines)).hexdigest() if lines else ""
    if finding.commit:  # its line is one of that commit's
        return f"{finding.commit} {finding.line}"
    if finding.line and 0 < finding.line <= len(lines):
        return lines[finding.line - 1].decode(errors="replace")
    return finding.anchor


def mark_old(found: list[ScanFinding], earlier: list[ScanFinding]) -> list[ScanFinding]:
    """Mark as old what was found earlier too. Each earlier finding excuses one, so a copy of old code is new."""
    unused = Counter(_identity(one) for one in earlier if _can_be_old(one))
    marked = []
    for finding in found:
        if _can_be_old(finding) and unused[_identity(finding)] > 0:
            unused[_identity(finding)] -= 1
            finding = replace(finding, state="old")
        marked.append(finding)
    return marked


def _can_be_old(finding: ScanFinding) -> bool:
    """What was not scanned is old only if it is a file that is known not to have changed."""
    if finding.rule == NOT_SCANNED:
        return bool(finding.anchor)
    return finding.state != "suppressed"


def _identity(finding: ScanFinding) -> tuple[str, ...]:
    """What stays the same when a finding's line moves or is indented."""
    if finding.rule == NOT_SCANNED:  # its title may hold the path of the folder that was scanned
        return finding.tool, finding.rule, finding.file, finding.anchor
    title = re.sub(r"(?i)\b(lines?|col|column) \d+", "", finding.title)
    return finding.tool, finding.rule, finding.severity, finding.file, title, "".join(finding.anchor.split())
