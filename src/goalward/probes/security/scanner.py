"""Running a `--scan` command, and making sure that it came to its end and scanned what it was given."""

import os
import re
from pathlib import Path

from msgspec import Struct

from goalward.errors import UserError
from goalward.probes.errors import Failed
from goalward.probes.git import git
from goalward.probes.probe import Probe
from goalward.probes.programs import EndedProgram, run
from goalward.probes.security.sarif import Log, parse_log, read_log
from goalward.text import last_lines, printable

COMMAND_NOT_RUN = (126, 127)  # the shell's statuses
FOUND_SOMETHING = 1
# Python, Go and Rust exit with ordinary statuses after a crash, and a pipe hides any status.
CRASH = r"(?m)^(Traceback \(most recent call last\)|panic: |(?i:fatal error)|thread '.*' .*panicked)"
# Some scanners exit 0 with an empty report when there was nothing to read, and say so only on standard error.
NOTHING_READ = (
    r"(?i)no such file or directory|\bno (\w+ ){0,2}files found|skipping directory|nothing to scan|on 0 files"
)


class Scanner(Struct, frozen=True):
    """A command that scans the folder in which it runs."""

    command: str
    reports: tuple[Path, ...]  # where it writes; if this is empty, it writes to $SARIF or to its standard output
    timeout: float

    def words(self) -> list[str]:
        """The words of the command that could be paths, with variables and `~` expanded."""
        expanded = os.path.expandvars(self.command)
        return [os.path.expanduser(word) for word in re.findall(r"""[^\s;&|<>()='"]+""", expanded)]


class Scan(Struct, frozen=True):
    """A scan that came to its end."""

    logs: list[Log]
    stderr: str


def run_scanner(probe: Probe, scanner: Scanner, root: Path, name: str) -> Scan:
    """Scan the folder `root`. What the scanner says is kept as the artifact NAME.log."""
    own_report = probe.scratch / f"{name}.sarif"
    reports = [root / path for path in scanner.reports]
    written_before = [written_at(path) for path in reports]
    result = run(["/bin/sh", "-c", scanner.command], scanner.timeout, {"SARIF": str(own_report)}, root)
    probe.save(f"{name}.log", result.stderr)
    if result.status in COMMAND_NOT_RUN:
        raise UserError(_ending(result), "Install the scanner, or correct --scan.")
    for path, earlier in zip(reports, written_before, strict=True):
        if written_at(path) == earlier:
            cause = f"The scan did not write {path.name}. {_ending(result)}"
            raise Failed(cause, "Have it write that file, or drop --sarif.")
    if not reports and own_report.exists():
        reports = [own_report]
    logs = _read_reports(reports, result)
    if not _ended_normally(result, logs):
        fix = "Run the scanner by hand to see why. If that status only means findings, turn that off with its own flag."
        raise Failed(_ending(result), fix)
    return Scan(logs, printable(result.stderr))


def written_at(path: Path) -> int | None:
    return path.stat().st_ctime_ns if path.exists() else None


def _ending(result: EndedProgram) -> str:
    return f"The scanner exited with status {result.status}.\n{last_lines(result.stderr)}".strip()


def _read_reports(reports: list[Path], result: EndedProgram) -> list[Log]:
    try:
        if reports:
            return [read_log(path) for path in reports]
        return [parse_log(result.stdout, "The scanner's output")]
    except UserError as error:
        raise Failed(
            f"{error.cause}\n{_ending(result)}", "Have it print SARIF 2.1.0, or write that to $SARIF."
        ) from None


def _ended_normally(result: EndedProgram, logs: list[Log]) -> bool:
    """Scanners exit 1 when they find something. Any other status is a crash, unless the report itself gives it."""
    if re.search(CRASH, printable(result.stderr)):
        return False
    if result.status == 0:
        return True
    runs = [one for log in logs for one in log.runs]
    if result.status == FOUND_SOMETHING and any(one.results for one in runs):
        return True
    return any(invocation.exit_code == result.status for one in runs for invocation in one.invocations)


def require_coverage(scanner: Scanner, scan: Scan, base: str | None) -> None:
    """Fail if the scan of this folder shows that it missed what it was pointed at. An empty report proves nothing."""
    fix = "Point the scanner at the folders that hold the sources."
    for line in scan.stderr.splitlines():
        if re.search(NOTHING_READ, line) and not _is_about_another_folder(line):
            raise Failed(f"The scanner did not read all that it was given: {line.strip()}", fix)
    for word in scanner.words()[1:]:
        if _was_removed(word, base):
            raise Failed(f"The scan names {word}, which has been moved or removed.", fix)


def _is_about_another_folder(line: str) -> bool:
    """Whether the line names a path outside this folder, such as a cache or a settings file that the scanner lacks."""
    paths = re.findall(r"""(?<![^\s'"(])/[^\s'":]+""", line)
    return any(not Path(path).is_relative_to(Path.cwd()) for path in paths)


def _was_removed(word: str, base: str | None) -> bool:
    """Whether the word is a path that the base had, and that is gone. A scanner that is told to be quiet hides that."""
    if not base or os.path.lexists(word):
        return False
    return git("cat-file", "-e", f"{base}:./{word}") is not None
