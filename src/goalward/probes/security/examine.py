"""The options of `probe security`, and its outcome."""

import os
from collections import Counter
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from goalward.errors import UserError
from goalward.probes.errors import Failed
from goalward.probes.git import git
from goalward.probes.probe import Probe
from goalward.probes.security.base_scan import findings_at_base
from goalward.probes.security.findings import LEAST_SCORE, ScanFinding, findings_in
from goalward.probes.security.handoff import hand_off, other_tree_in
from goalward.probes.security.old_findings import anchored, mark_old
from goalward.probes.security.sarif import Log, read_log
from goalward.probes.security.scanner import Scanner, require_coverage, run_scanner
from goalward.text import count, shorten

MAX_SHOWN = 50
# A finding's anchor is left out: it is a line of source, which may be the very secret that was found.
PUBLISHED_FIELDS = ("severity", "tool", "rule", "file", "line", "title", "state")


class Options(Struct, frozen=True):
    sarif: tuple[Path, ...] = ()
    scan: str | None = None
    baseline: tuple[Path, ...] = ()
    base: str | None = None
    everything: bool = False
    handoff: bool = False
    timeout: float = 1200

    @property
    def scanner(self) -> Scanner | None:
        return Scanner(self.scan, self.sarif, self.timeout) if self.scan else None


def examine(probe: Probe, options: Options) -> None:
    """Read the scanner's reports, and fail on each new finding of medium severity or more."""
    _validate(options)
    base = _find_base(options.base)
    # It is read first, in case the scanner writes over it.
    baseline = findings_in([read_log(path) for path in options.baseline], Path.cwd())
    logs = _obtain_reports(probe, options, base)
    _require_this_tree(probe, logs)
    _require_some_code(logs)
    found = findings_in(logs, Path.cwd())
    if options.everything:
        found = [_as_new(finding) for finding in found]
    elif options.baseline:
        found = mark_old(found, baseline)
    elif base and any(finding.blocks for finding in found):
        found = _compared_with_base(probe, options, found, base)
    found.sort(key=lambda finding: LEAST_SCORE[finding.severity], reverse=True)
    _publish(probe, found)
    _record(probe, logs, found)


def _validate(options: Options) -> None:
    if not (options.sarif or options.scan or options.handoff):
        raise UserError("This probe needs a report or a scanner.", "Give --sarif FILE, --scan COMMAND or --handoff.")
    if options.base and not (options.scan or options.handoff):
        raise UserError("--base needs a scanner to run on that commit.", "Add --scan, or use --baseline FILE.")
    if set(map(os.path.realpath, options.sarif)) & set(map(os.path.realpath, options.baseline)):
        raise UserError(
            "--sarif and --baseline name the same file, so no finding would count as new.",
            "Give --baseline an earlier copy.",
        )


def _find_base(given: str | None) -> str | None:
    """The commit at which HEAD left the given one, or the goal's base."""
    name = given or os.environ.get("GOALWARD_BASE")
    if not name:
        return None
    base = git("merge-base", "--end-of-options", name, "HEAD")
    if given and not base:
        raise UserError(f"{given} is not a commit that shares history with HEAD.", "Check --base.")
    return base


def _obtain_reports(probe: Probe, options: Options, base: str | None) -> list[Log]:
    if options.scanner:
        scan = run_scanner(probe, options.scanner, Path.cwd(), "scanner")
        require_coverage(options.scanner, scan, base)
        return scan.logs
    if options.handoff:
        return hand_off(probe, options.sarif, base)
    return [read_log(path) for path in options.sarif]


def _require_this_tree(probe: Probe, logs: list[Log]) -> None:
    other_tree = probe.checkout and other_tree_in(logs, probe.checkout.tree)
    if other_tree:
        raise Failed(f"The report is about {other_tree[:12]}, which is not this tree.", "Scan this tree.")


def _require_some_code(logs: list[Log]) -> None:
    """Bandit counts the lines that it read, and reports success when there were none."""
    for log in logs:
        for run in log.runs:
            match run.properties.metrics:
                case {"_totals": {"loc": 0}}:
                    raise Failed(f"{run.tool.driver.name} read no line of code.", "Point it at the sources.")


def _as_new(finding: ScanFinding) -> ScanFinding:
    return replace(finding, state="new") if finding.state == "old" else finding


def _compared_with_base(probe: Probe, options: Options, found: list[ScanFinding], base: str) -> list[ScanFinding]:
    if options.scanner:
        return mark_old(anchored(found, Path.cwd()), findings_at_base(probe, options.scanner, base))
    if not options.handoff:
        probe.remark("findings that were there before block too, unless there is a --baseline or a --scan")
    return found


def _publish(probe: Probe, found: list[ScanFinding]) -> None:
    """Keep the findings as an artifact, and their counts as facts."""
    listed = [{name: getattr(finding, name) for name in PUBLISHED_FIELDS} for finding in found]
    probe.save_json("findings.json", {"findings": listed})
    tally: Counter[str] = Counter()
    for finding in found:
        tally[finding.severity if finding.state == "new" else finding.state] += 1
    for name in (*LEAST_SCORE, "old", "suppressed"):
        probe.facts[name] = tally[name]
    probe.facts["findings"] = listed


def _record(probe: Probe, logs: list[Log], found: list[ScanFinding]) -> None:
    new = [finding for finding in found if finding.state == "new"]
    for finding in new[:MAX_SHOWN]:
        _record_finding(probe, finding)
    spared = sum(finding.state == "old" and finding.severity != "low" for finding in found)
    if spared:
        probe.remark(f"not fixed: {count(spared, 'old finding')}, which would fail this probe only with --all")
    tools = ", ".join(dict.fromkeys(run.tool.driver.name for log in logs for run in log.runs))
    blocking = sum(finding.blocks for finding in found)
    others = f"{probe.facts['old']} old, {probe.facts['suppressed']} suppressed"
    probe.record(not blocking, f"{tools}: {count(blocking, 'blocking finding')}, {others}")


def _record_finding(probe: Probe, finding: ScanFinding) -> None:
    place = f"{finding.file}:{finding.line}" if finding.line else finding.file
    text = f"{finding.severity} {place} {finding.rule}: {shorten(probe.mask.text(finding.title), 300)}"
    if finding.blocks:
        probe.record(False, text)
    else:
        probe.remark(text)
