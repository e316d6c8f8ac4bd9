"""From a check's finished job to its outcome."""

import hashlib
import os
import re
import stat
from pathlib import Path

from goalward.evidence.excerpt import excerpt
from goalward.evidence.runners import collect
from goalward.plan.model import Check
from goalward.policy.records import FAILING, Outcome, Report
from goalward.policy.screen import listed
from goalward.policy.testids import excuses, shown
from goalward.system.disk import remove
from goalward.system.jobs import JobResult
from goalward.system.output import tail
from goalward.system.secrets import Mask, MaskedStream
from goalward.system.workspace import Workspace
from goalward.text import duration, shorten

EXPECTS_FAILURE = r"(^|[;&|(]\s*)!\s|\|\s*grep\b"
CANNOT_RUN = re.compile(
    r"(?mi)^\S*(?:sh|make|env): .{0,300}(?:not found|no such file|cannot open|can't open)|can't open file"
    r"|^\S*python[\d.]*: (?:No module named|Error while finding module)|no rule to make target|no makefile found"
    r"|missing script|no test specified|could not read package\.json|could not determine executable to run"
    r"|file or directory not found|^ERROR: not found: |no tests ran|^Ran 0 tests|no tests found|no test files found"
    r"|^Could not find '|start directory is not importable|failed to import test module|failed to spawn"
    r"|no test target named|could not find `Cargo\.toml`|error: no such command|no Go files in|matched no packages"
    r"|go\.mod file not found|does not contain main module|directory not found|can't cd to|requireStack: \[\]"
)
NO_TEST = "its test runner found no test to run"
EXCERPT = 6000
MOST_ARTIFACT_BYTES = 200 << 20


def read(check: Check, result: JobResult, job: Path, private: Path, place: Workspace, mask: Mask) -> Outcome:
    """`private` is the folder that the check wrote its artifacts and its runners' logs to."""
    stdout, stderr = job / "stdout", job / "stderr"
    report = collect(private, place.path, place.untracked) if private.is_dir() else None
    if report:
        report = Report({mask.text(test): outcome for test, outcome in report.tests.items()}, report.complete)
    reason = _objection(check, result, report, stdout)
    output = excerpt(stdout, stderr, EXCERPT)
    unrunnable = bool(reason) and could_not_run(result.status, output)
    if unrunnable and output.strip() and not (report or check.hidden):  # then one line is the whole story
        reason += ": " + shorten(next(filter(CANNOT_RUN.search, output.splitlines()), output.strip()), 200)
    artifacts = _keep_artifacts(private / "artifacts", job / "artifacts", mask)
    worth_keeping = bool(artifacts) or (bool(reason) and len(output) > EXCERPT // 2)
    if not worth_keeping:
        remove(str(job))
    return Outcome(
        passed=not reason,
        status=result.status,
        reason=reason,
        report=report,
        output=output,
        could_not_run=reason == NO_TEST or unrunnable,
        seconds=result.seconds,
        artifacts=artifacts,
        job=job.name if worth_keeping else "",
    )


def could_not_run(status: int, output: str) -> bool:
    """Whether a check failed for want of a command, script, target or test, and so judged nothing."""
    return status in (126, 127) or (status != 0 and CANNOT_RUN.search(output[-20_000:]) is not None)


def _objection(check: Check, result: JobResult, report: Report | None, stdout: Path) -> str:
    """Why the check did not pass. What its runners reported outweighs its exit status."""
    if result.end != "exited":
        return f"it timed out after {duration(result.seconds)}"
    tests = report.tests if report else {}
    failing = [test for test, outcome in tests.items() if outcome in FAILING]
    unexcused = [test for test in failing if not excuses(test, check.excepted)]
    if result.status or not re.search(EXPECTS_FAILURE, check.command):
        if unexcused:
            return f"{listed(list(map(shown, unexcused)))} failed"
        # Where a runner cannot be told to excuse tests, its status counts only if another command may have set it.
        if result.status and not (failing and not re.search(r"&&|;|\n", check.command)):
            return f"it exited with status {result.status}"
        if report and not report.complete:
            return "its test runner ended before it had run every test"
        if report and not failing and "passed" not in tests.values():
            return "every test was skipped" if tests else NO_TEST
    if not check.expect:
        return ""
    from goalward.plan.conditions import unmet

    return "; ".join(unmet(check.expect, tail(str(stdout), 4_000_000)))


def _keep_artifacts(source: Path, target: Path, mask: Mask) -> dict[str, str]:
    """Copy regular files only: a link could lead to something that the check was not allowed to read."""
    hashes, room = {}, MOST_ARTIFACT_BYTES
    for parent, _, names in () if source.is_symlink() or source.parent.is_symlink() else os.walk(source):
        for path in (Path(parent, name) for name in sorted(names)):
            status = path.lstat()
            if not stat.S_ISREG(status.st_mode) or status.st_size > room or not os.access(path, os.R_OK):
                continue
            room -= status.st_size
            copy, stream, digest = target / path.relative_to(source), MaskedStream(mask), hashlib.sha256()
            copy.parent.mkdir(0o700, parents=True, exist_ok=True)
            copy.touch(0o600)
            with path.open("rb") as reader, copy.open("wb") as writer:
                while True:
                    digest.update(masked := stream.feed(chunk := reader.read(1 << 20)))
                    writer.write(masked)
                    if not chunk:
                        break
            hashes[str(path.relative_to(source))] = digest.hexdigest()
    return hashes
