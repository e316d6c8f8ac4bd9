"""From a check's finished job to its outcome."""

import hashlib
import os
import re
import stat
from pathlib import Path

from goalward.evidence.excerpt import excerpt
from goalward.evidence.runners import add_result, collect
from goalward.git.workspaces.workspace import Workspace
from goalward.jobs.launcher import JobResult
from goalward.jobs.output import tail
from goalward.jobs.secrets import Mask, MaskedStream
from goalward.languages import LANGUAGES
from goalward.plan.conditions import unmet
from goalward.plan.model import Check
from goalward.policy.checks.testids import excuses, shown
from goalward.policy.records import Outcome, Report, TestResult
from goalward.system.disk import remove
from goalward.text import duration, listed, shorten

CANNOT_RUN = (
    r"^\S*(?:sh|make|env): .{0,300}(?:not found|no such file|cannot open|can't open)",
    "directory not found",
    "can't cd to",
)
NO_TEST = "its test runner found no test to run"
EXCERPT = 6000
NOT_FOUND = 127  # the shell's status for a program that is not there
SHELL_FOUND_NO = r"(?m)^/\S*/bash: (?:line \d+: )?([\w.+-]+): command not found$"
MOST_ARTIFACT_BYTES = 200 << 20


def read(check: Check, result: JobResult, job: Path, private: Path, place: Workspace, mask: Mask) -> Outcome:
    """The outcome of the job in the folder `job`. The check wrote its artifacts and its runners' logs to `private`."""
    report = _masked(collect(private, place.path, place.untracked), mask) if private.is_dir() else None
    reason = _why_it_failed(check, result, report, job / "stdout")
    output = excerpt(job / "stdout", job / "stderr", EXCERPT)
    status = result.status
    if not reason and _passed_over_a_program(check.command, output):
        reason, status = "it could not start one of its programs", NOT_FOUND
    lacks_something = bool(reason) and could_not_run(status, output)
    if lacks_something and output.strip() and not report and not check.hidden:  # then one line is the whole story
        telling = next(filter(_cannot_run().search, output.splitlines()), output.strip())
        reason += f": {shorten(telling, 200)}"
    found_no_test = bool(reason) and not status and report == Report({})
    artifacts = _keep_artifacts(private / "artifacts", job / "artifacts", mask)
    worth_keeping = bool(artifacts) or (bool(reason) and len(output) > EXCERPT // 2)
    if not worth_keeping:
        remove(str(job))
    return Outcome(
        passed=not reason,
        status=status,
        reason=reason,
        report=report,
        output=output,
        could_not_run=lacks_something or found_no_test,
        seconds=result.seconds,
        artifacts=artifacts,
        job=job.name if worth_keeping else "",
    )


def _passed_over_a_program(command: str, output: str) -> bool:
    """Whether the shell did not find a program that the command names. `! rg TODO` would pass for want of `rg`."""
    if "||" in command:  # it has a way round
        return False
    return not set(re.findall(r"[\w.+-]+", command)).isdisjoint(re.findall(SHELL_FOUND_NO, output))


def could_not_run(status: int, output: str) -> bool:
    """Whether a check failed for want of a command, script, target or test, and so judged nothing."""
    return status in (126, 127) or (status != 0 and _cannot_run().search(output[-20_000:]) is not None)


def missing_runner(outcome: Outcome) -> str:
    """The test runner or package manager that the shell did not find, or ""."""
    runners = " ".join(language.tools.runners for language in LANGUAGES).split()
    return outcome.lack.name if outcome.lack and outcome.lack.name in runners else ""


def _cannot_run() -> re.Pattern[str]:
    patterns = [pattern for language in LANGUAGES for pattern in language.tools.cannot_run]
    return re.compile("|".join([*CANNOT_RUN, *patterns]), re.MULTILINE | re.IGNORECASE)


def _masked(report: Report | None, mask: Mask) -> Report | None:
    if not report:
        return None
    tests: dict[str, TestResult] = {}
    for test, result in report.tests.items():
        add_result(tests, mask.text(test), result)  # two ids may differ only in a secret
    return Report(tests, report.complete, {mask.text(test): took for test, took in report.seconds.items()})


def _why_it_failed(check: Check, result: JobResult, report: Report | None, stdout: Path) -> str:
    """Why the check did not pass, or "". It needs both its exit status and its runners' report to pass."""
    if result.end != "exited":
        return f"it timed out after {duration(result.seconds)}"
    failing = Outcome(False, report=report).failing
    unexcused = [shown(test) for test in failing if not excuses(test, check.excepted)]
    if unexcused:
        return f"{listed(unexcused)} failed"
    if result.status:
        # The hooks make a runner exit 0 when only excepted tests fail, so any other status is another failure.
        despite = ", which `except` does not excuse" if failing else ""
        return f"it exited with status {result.status}{despite}"
    if report and (fault := _fault_of(report)):
        return fault
    if check.expect:
        return "; ".join(unmet(check.expect, tail(str(stdout), 4_000_000)))
    return ""


def _fault_of(report: Report) -> str:
    if not report.complete:
        return "its test runner ended before it had run every test"
    if not report.tests:
        return NO_TEST
    if set(report.tests.values()) == {"skipped"}:
        return "every test was skipped"
    return ""


def _keep_artifacts(source: Path, target: Path, mask: Mask) -> dict[str, str]:
    """Copy regular files only: a link could lead to something that the check was not allowed to read."""
    if source.is_symlink() or source.parent.is_symlink():
        return {}
    hashes = {}
    room = MOST_ARTIFACT_BYTES
    for parent, _, names in os.walk(source):
        for name in sorted(names):
            path = Path(parent, name)
            status = path.lstat()
            if stat.S_ISREG(status.st_mode) and status.st_size <= room and os.access(path, os.R_OK):
                room -= status.st_size
                inner = path.relative_to(source)
                hashes[str(inner)] = _copy_masked(path, target / inner, mask)
    return hashes


def _copy_masked(path: Path, copy: Path, mask: Mask) -> str:
    """Returns the SHA-256 of the copy."""
    copy.parent.mkdir(0o700, parents=True, exist_ok=True)
    copy.touch(0o600)
    stream = MaskedStream(mask)
    with path.open("rb") as reader, copy.open("wb") as writer:
        while chunk := reader.read(1 << 20):
            writer.write(stream.feed(chunk))
        writer.write(stream.feed(b""))
    with copy.open("rb") as written:
        return hashlib.file_digest(written, "sha256").hexdigest()
