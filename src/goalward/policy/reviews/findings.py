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
    ids = note(state, reported, source, seen, task)
    for tracked in _no_longer_reported(state, source, seen, task):
        tracked.state = "fixed"
    return ids


def take_ahead(state: State, reported: tuple[Finding, ...], source: str, tree: str) -> None:
    """The same for the review of a tree that is still in the queue. What it mends counts as fixed once it lands."""
    note(state, reported, source, tree)
    for tracked in _no_longer_reported(state, source, tree):
        tracked.mended_in = tree


def close_mended(state: State) -> None:
    """Close the findings that were no longer found in the tree which is now the branch's."""
    for tracked in state.reviews.findings.values():
        if tracked.state == "open" and tracked.mended_in == state.branch.tree:
            tracked.state = "fixed"


def note(state: State, reported: tuple[Finding, ...], source: str, seen: str, task: str = "") -> tuple[str, ...]:
    """Record findings, and close none. Returns their ids."""
    ids: dict[str, None] = {}
    for unnamed in reported:
        finding = identify(state, unnamed)
        ids[finding.id] = None
        if not is_waived(state, finding):
            _open(state, Tracked(finding, source, _in_this_round(state, seen), task))
    return tuple(ids)


def _in_this_round(state: State, seen: str) -> str:
    return f"{seen}:{state.reviews.requests}"


def _no_longer_reported(state: State, source: str, seen: str, task: str = "") -> list[Tracked]:
    left_out = [tracked for tracked in shown(state, source, task) if tracked.seen != _in_this_round(state, seen)]
    if task:  # nobody was asked to fix a candidate's low finding, so it stays on record
        return [tracked for tracked in left_out if tracked.finding.blocks]
    return left_out


def is_open_on_branch(state: State, finding: Finding) -> bool:
    tracked = state.reviews.findings.get(identify(state, finding).id)
    return bool(tracked and tracked.state == "open" and not tracked.task)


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
    tracked.mended_in = ""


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
