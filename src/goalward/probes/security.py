"""`probe security`: a scanner's findings, of which only the new ones block."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, structs

from goalward.errors import UserError
from goalward.probes.core import Failed, Probe, Waiting, read_file
from goalward.probes.findings import SCORES, Finding, findings
from goalward.probes.programs import git, last_lines, run
from goalward.probes.sarif import Log, parse_log
from goalward.text import count, shorten

MAX_MEGABYTES = 100
MAX_SHOWN = 50


class Options(Struct, frozen=True):
    sarif: tuple[Path, ...] = ()
    scan: str | None = None
    baseline: tuple[Path, ...] = ()
    base: str | None = None
    everything: bool = False
    handoff: bool = False
    timeout: float = 1200


def examine(probe: Probe, options: Options) -> None:
    if not (options.sarif or options.scan or options.handoff):
        raise UserError("There is nothing to read.", "Give --sarif FILE, --scan COMMAND or --handoff.")
    if options.base and not (options.scan or options.handoff):
        raise UserError("--base needs a scanner to run on that commit.", "Add --scan, or use --baseline FILE.")
    here, base = Path.cwd(), find_base(options.base)
    if options.handoff and not options.scan:
        logs = hand_off(probe, options.sarif, base)
    else:
        logs = scan(probe, options, here, "scanner.log") if options.scan else list(map(read_log, options.sarif))
    if foreign := foreign_names(probe, logs):
        raise Failed(f"The report is about {foreign[0][:12]}, which is not this tree.", "Scan this tree.")

    found = [finding for log in logs for finding in findings(log, here)]
    if options.everything:
        found = [structs.replace(one, state="new") if one.state == "old" else one for one in found]
    elif options.baseline:
        found = without(found, [one for path in options.baseline for one in findings(read_log(path), here)])
    elif options.scan and base and any(one.blocks for one in found):
        found = without(anchored(found, here), scan_base(probe, options, base))
    elif base and not options.handoff and any(one.blocks for one in found):
        probe.record(None, "findings that were there before block too, unless there is a --baseline or a --scan")
    conclude(probe, logs, sorted(found, key=lambda one: -SCORES[one.severity]))


def conclude(probe: Probe, logs: Sequence[Log], found: Sequence[Finding]) -> None:
    # An anchor is a line of source, which may be the very secret that was found.
    listed = [{key: value for key, value in structs.asdict(one).items() if key != "anchor"} for one in found]
    probe.save_json("findings.json", {"findings": listed})
    tally: Counter[str] = Counter(one.severity if one.state == "new" else one.state for one in found)
    probe.facts.update({name: tally[name] for name in (*SCORES, "old", "suppressed")}, findings=listed)
    for one in [one for one in found if one.state == "new"][:MAX_SHOWN]:
        place = f"{one.file}:{one.line}" if one.line else one.file
        words = shorten(probe.mask.text(one.title), 300)
        probe.record(False if one.blocks else None, f"{one.severity} {place} {one.rule}: {words}")
    if spared := sum(one.state == "old" and one.severity != "low" for one in found):
        probe.record(None, f"not fixed: {count(spared, 'old finding')}, which only --all would make block")
    tools = ", ".join(dict.fromkeys(one.tool.driver.name for log in logs for one in log.runs))
    blocking = sum(one.blocks for one in found)
    summary = f"{count(blocking, 'blocking finding')}, {tally['old']} old, {tally['suppressed']} suppressed"
    probe.record(not blocking, f"{tools}: {summary}")


def read_log(path: Path) -> Log:
    return parse_log(read_file(path, MAX_MEGABYTES), str(path))


def find_base(given: str | None) -> str | None:
    if not (name := given or os.environ.get("GOALWARD_BASE")):
        return None
    if not (base := git("merge-base", "--end-of-options", name, "HEAD")) and given:
        raise UserError(f"{given} is not a commit that shares history with HEAD.", "Check --base.")
    return base


def foreign_names(probe: Probe, logs: Sequence[Log]) -> list[str]:
    """What runs say they scanned, where that is neither this tree nor a commit of it."""

    def ours(name: str) -> bool:
        tree = git("rev-parse", "--verify", f"{name}^{{tree}}") if re.fullmatch("[0-9a-f]{7,64}", name) else None
        return not probe.checkout or tree == probe.checkout.tree

    named = [log.names(one) for log in logs for one in log.runs]
    return [names[0] for names in named if names and not any(map(ours, names))]


def scan(probe: Probe, options: Options, root: Path, log_name: str) -> list[Log]:
    """Run the scanner. Its report is in the --sarif files, or else in $SARIF, or else on its standard output."""
    report = probe.scratch / f"{log_name}.sarif"
    paths = [root / path for path in options.sarif]
    before = list(map(written, paths))
    result = run(["/bin/sh", "-c", options.scan or ""], options.timeout, {"SARIF": str(report)}, root)
    probe.save(log_name, result.log)
    ending = f"The scanner exited with status {result.status}.\n{last_lines(result.log)}".strip()
    if result.status in (126, 127):
        raise UserError(ending, "Install the scanner, or correct --scan.")
    for path, earlier in zip(paths, before, strict=True):
        if written(path) == earlier:
            raise Failed(f"The scan did not write {path.name}. {ending}", "Have it write that file, or drop --sarif.")
    try:
        paths = paths or ([report] if report.exists() else [])
        logs = list(map(read_log, paths)) or [parse_log(result.out, "The scanner's output")]
    except UserError as error:
        raise Failed(f"{error.cause}\n{ending}", "Have it print SARIF 2.1.0, or write that to $SARIF.") from None
    # Scanners exit non-zero when they find something. If they found nothing, or were killed, they crashed.
    if result.status and not (0 < result.status < 128 and any(findings(log, root) for log in logs)):
        raise Failed(ending, "Run the scanner by hand to see why it fails.")
    return logs


def written(path: Path) -> int | None:
    return path.stat().st_ctime_ns if path.exists() else None


def scan_base(probe: Probe, options: Options, base: str) -> list[Finding]:
    """The findings of the base commit, under the names that their files have now."""
    here, copy = Path.cwd(), probe.scratch / "base"
    root = copy / (git("rev-parse", "--show-prefix") or "")
    git("clone", "--quiet", "--shared", "--no-checkout", git("rev-parse", "--show-toplevel") or ".", str(copy))
    if git("checkout", "--quiet", "--detach", base, cwd=copy) is None or not root.is_dir():
        probe.record(None, f"every finding counts as new: this folder could not be checked out at {base[:12]}")
        return []
    # The scanner itself may be installed in an ignored folder.
    for name in (".venv", "venv", "node_modules"):
        if (here / name).is_dir() and not (root / name).exists():
            (root / name).symlink_to(here / name)
    there = structs.replace(options, scan=(options.scan or "").replace(str(here), str(root)))
    try:
        found = anchored([one for log in scan(probe, there, root, "base.log") for one in findings(log, root)], root)
    except UserError as error:
        probe.record(None, f"every finding counts as new, since {base[:12]} could not be scanned: {error.cause}")
        return []
    moves = (git("diff", "--relative", "-M", "--diff-filter=R", "--name-status", "-z", base) or "").split("\0")
    renamed = dict(zip(moves[1::3], moves[2::3], strict=True))
    return [structs.replace(one, file=renamed.get(one.file, one.file)) for one in found]


def anchored(found: Sequence[Finding], root: Path) -> list[Finding]:
    """The findings, each known by the text of its line, which not every scanner reports."""
    files = {name: root / name for name in {one.file for one in found}}
    lines = {name: path.read_bytes().splitlines() for name, path in files.items() if path.is_file()}
    return [
        structs.replace(one, anchor=lines[one.file][one.line - 1].decode(errors="replace"))
        if one.line and 0 < one.line <= len(lines.get(one.file, ()))
        else one
        for one in found
    ]


def without(found: Sequence[Finding], baseline: Sequence[Finding]) -> list[Finding]:
    """Mark as old what the baseline has. Each of its findings excuses one, so a copy of old code is new."""

    def key(one: Finding) -> tuple[str, ...]:
        words = re.sub(r"(?i)\b(lines?|col|column) \d+", "", one.title)
        return one.tool, one.rule, one.severity, one.file, words, "".join(one.anchor.split())

    spare = Counter(key(one) for one in baseline if one.state != "suppressed")
    marked = []
    for one in found:
        old = one.state != "suppressed" and spare[key(one)] > 0
        spare[key(one)] -= old
        marked.append(structs.replace(one, state="old") if old else one)
    return marked


def hand_off(probe: Probe, reports: Sequence[Path], base: str | None) -> list[Log]:
    """Write what an outside scanner needs, and return its reports once they are about this tree."""
    checkout = probe.committed()
    since = base or git("hash-object", "-t", "tree", os.devnull) or ""
    diff = git("diff-tree", "-r", "-p", "-M", since, "HEAD") or ""
    files = (git("diff-tree", "-r", "--name-only", "-z", "--diff-filter=d", since, "HEAD") or "").split("\0")[:-1]
    patch = probe.save("handoff.diff", f"{diff}\n")
    scope = {"tree": checkout.tree, "commit": checkout.commit, "base": base, "files": files, "diff": patch.name}
    path = probe.save_json("handoff.json", scope)
    probe.facts["handoff"] = str(path)
    where = " and ".join(map(str, reports)) or "a file that you then give with --sarif"
    fix = f'Give {path} to the scanner. Save its SARIF, with "properties": {{"tree": "{checkout.tree}"}}, as {where}.'
    if not reports or not all(report.exists() for report in reports):
        raise Waiting("The outside scanner has not reported yet.", fix)
    logs = list(map(read_log, reports))
    if foreign_names(probe, logs) or not all(log.names(one) for log in logs for one in log.runs):
        raise Waiting(f"The report does not name tree {checkout.tree[:12]}.", fix)
    return logs
