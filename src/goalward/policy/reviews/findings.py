"""Following findings from one review to the next. A finding is known by its content, never by its place in a list."""

import re
from zlib import crc32

from msgspec.structs import replace

from goalward.policy.records import Finding
from goalward.policy.reviews.state import Tracked
from goalward.policy.state import State

RANK = {"low": 0, "medium": 1, "high": 2, "critical": 3}
NEAR = 3  # lines
ALIKE = 0.75  # the share of their words that two titles have in common


def identify(state: State, finding: Finding) -> Finding:
    """The finding under the id that it already has, if it is known, or else under a new one."""
    name = f"F-{crc32(repr(_content(finding)).encode()):08x}"[:8]
    while name in state.reviews.findings:
        if _content(state.reviews.findings[name].finding) == _content(finding):
            return replace(finding, id=name)
        name += "x"
    for tracked in state.reviews.findings.values():
        # Only open findings are matched loosely, so that a waiver covers its own words and no others.
        if tracked.state == "open" and _rewords(finding, tracked.finding):
            return replace(finding, id=tracked.finding.id, title=tracked.finding.title)
    return replace(finding, id=name)


def _content(finding: Finding) -> tuple[str, list[str]]:
    return finding.file.removeprefix("./"), _words(finding)


def _words(finding: Finding) -> list[str]:
    return re.findall(r"\w+", finding.title.casefold())


def _rewords(new: Finding, known: Finding) -> bool:
    """Whether the new finding is the known one: its reviewer says so, or it has nearly the same place and words."""
    if new.file != known.file:
        return False
    if new.id == known.id:
        return True
    is_near = abs((known.line or 0) - (new.line or 0)) <= NEAR
    new_words = set(_words(new))
    known_words = set(_words(known))
    return is_near and len(new_words & known_words) >= ALIKE * len(new_words | known_words)


def is_waived(state: State, finding: Finding) -> bool:
    """Whether the user has waived it. A waiver does not cover a finding that comes back as more severe."""
    tracked = state.reviews.findings.get(finding.id)
    if not tracked or tracked.state != "waived":
        return False
    return RANK[finding.severity] <= RANK[tracked.finding.severity]


def take(state: State, reported: tuple[Finding, ...], source: str, seen: str, task: str = "") -> tuple[str, ...]:
    """Record one review's findings, and close those that it was shown and no longer reports. Returns their ids.

    `seen` names what was reviewed, and `task` is given if that was one task's candidate.
    """
    seen = f"{seen}:{state.reviews.requests}"
    ids: dict[str, None] = {}
    for unnamed in reported:
        finding = identify(state, unnamed)
        ids[finding.id] = None
        if not is_waived(state, finding):
            _open(state, Tracked(finding, source, seen, task))
    for tracked in shown(state, source, task):
        stays_on_record = task and not tracked.finding.blocks  # nobody was asked to fix a candidate's low finding
        if tracked.seen != seen and not stays_on_record:
            tracked.state = "fixed"
    return tuple(ids)


def _open(state: State, report: Tracked) -> None:
    """Track a finding as open, whether it is new, still there or back again."""
    tracked = state.reviews.findings.setdefault(report.finding.id, report)
    is_later_review = tracked.seen != report.seen
    if is_later_review or RANK[report.finding.severity] > RANK[tracked.finding.severity]:
        tracked.finding = report.finding
    has_landed = tracked.task and not report.task
    if tracked.state != "open" or has_landed:
        tracked.source = report.source
        tracked.task = report.task
    if is_later_review and not report.task and state.unfinished.isdisjoint(tracked.fix_tasks):
        tracked.assigned = False  # it has outlived its fixes, and needs another
    tracked.state = "open"
    tracked.seen = report.seen
    tracked.waiver = ""


def shown(state: State, source: str, task: str = "") -> list[Tracked]:
    """The open findings that a review from this source has to confirm or let go."""
    if task:
        own = (state.reviews.findings[name] for name in state.tasks[task].findings)
        return [tracked for tracked in own if tracked.state == "open" and tracked.task == task]
    on_the_branch = (
        tracked for tracked in state.reviews.findings.values() if tracked.state == "open" and not tracked.task
    )
    return [tracked for tracked in on_the_branch if _responsible(state, tracked.source) == source]


def low_findings(state: State) -> list[Tracked]:
    """The open findings that do not block, in work that has landed or is about to. No task is made for these."""
    found = []
    for tracked in state.reviews.findings.values():
        if tracked.state != "open" or tracked.finding.blocks:
            continue
        progress = state.tasks.get(tracked.task)
        if not tracked.task or (progress and progress.phase in ("queued", "landed")):
            found.append(tracked)
    return found


def _responsible(state: State, source: str) -> str:
    """Who looks again at a finding from this source. The first lens stands in for reviews that do not recur."""
    lenses = state.rules.lenses
    if source == "proof" or source in lenses:
        return source
    return lenses[0] if lenses else ""
