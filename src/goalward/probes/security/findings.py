"""A SARIF log as findings, with goalward's severities. A file that was not scanned is a finding too."""

import os
import re
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct

from goalward.policy.records import Severity
from goalward.probes.security.levels import Levels
from goalward.probes.security.sarif import Level, Location, Log, Message, Notification, Region, Result, Rule, Run

State = Literal["new", "old", "suppressed"]
SEVERITY_OF_LEVEL: dict[Level, Severity] = {"error": "high", "warning": "medium", "note": "low", "none": "low"}
LEAST_SCORE: dict[Severity, int] = {"critical": 9, "high": 7, "medium": 4, "low": 0}
NOT_SCANNED = "not-scanned"
# Some scanners report a file that they could not read as a result, under a rule like these.
UNREADABLE_RULE = r"(?i)invalid-syntax|(syntax|parse|parsing|io)[-_ ]?error|E902|E999"
HARD_CODED_CREDENTIAL = r"(?i)\bcwe-0*(259|321|798)\b"


class ScanFinding(Struct, frozen=True):
    severity: Severity
    tool: str
    rule: str
    file: str
    line: int | None
    title: str
    state: State = "new"
    anchor: str = ""  # what tells it from others of its rule in its file, wherever its line has moved
    commit: str = ""  # where a scanner of the history found it

    @property
    def blocks(self) -> bool:
        return self.state == "new" and self.severity != "low"


def findings_in(logs: list[Log], root: Path) -> list[ScanFinding]:
    """The findings of scans that ran in the folder `root`."""
    found = []
    for log in logs:
        for run in log.runs:
            levels = Levels(run)
            found += _from_results(run, levels, root)
            found += _from_notifications(run, levels, root)
    return found


def _from_results(run: Run, levels: Levels, root: Path) -> list[ScanFinding]:
    found = []
    for result in run.results:
        if result.kind in ("fail", "open", "review") and result.baseline_state != "absent":
            found.append(_from_result(result, run, levels, root))
    return found


def _from_result(result: Result, run: Run, levels: Levels, root: Path) -> ScanFinding:
    rule = levels.rule_of(result)
    rule_id = result.rule_id or rule.id
    file, region = _place(result.locations, run, root)
    title = _title(result.message, rule)
    if re.fullmatch(UNREADABLE_RULE, rule_id):
        return ScanFinding("high", run.tool.driver.name, NOT_SCANNED, file, region.start_line, title)
    return ScanFinding(
        severity=_scored_severity(result, rule) or SEVERITY_OF_LEVEL[levels.of_result(result)],
        tool=run.tool.driver.name,
        rule=rule_id,
        file=file,
        line=region.start_line,
        title=title,
        state=_state(result),
        anchor=region.snippet.text or " ".join(sorted(result.partial_fingerprints.values())),
        commit=result.partial_fingerprints.get("commitSha", ""),
    )


def _from_notifications(run: Run, levels: Levels, root: Path) -> list[ScanFinding]:
    """An error, or a warning about a file, means that something was not scanned. Other warnings are only shown."""
    tool = run.tool.driver.name
    found = []
    for invocation in run.invocations:
        for note in invocation.tool_execution_notifications + invocation.tool_configuration_notifications:
            level = levels.of_notification(note, invocation)
            file = _file_of_notification(note, run, root)
            text = note.message.text or note.descriptor.id
            if level == "error" or (level == "warning" and file):
                found.append(ScanFinding("high", tool, NOT_SCANNED, file, None, text))
            elif level == "warning":
                found.append(ScanFinding("low", tool, "scanner-warning", "", None, text))
    return found


def _file_of_notification(note: Notification, run: Run, root: Path) -> str:
    """Semgrep gives no location, and names the file in its text: "Syntax error at line src/a.js:3"."""
    file, _ = _place(note.locations, run, root)
    if file:
        return file
    first_line = note.message.text.partition("\n")[0]
    for word in re.findall(r"[^\s:,'\"`]+", first_line):
        path = word.rstrip(".")
        if os.path.isfile(root / path):
            return _relative(path, root)
    return ""


def _place(locations: list[Location] | None, run: Run, root: Path) -> tuple[str, Region]:
    """The file and the region of the first location."""
    if not locations:
        return "", Region()
    physical = locations[0].physical_location
    artifact = physical.artifact_location
    if not artifact.uri and 0 <= artifact.index < len(run.artifacts):
        artifact = run.artifacts[artifact.index].location
    return _relative(artifact.uri, root), physical.region


def _relative(uri: str, root: Path) -> str:
    """The path of a file, from `root` if it is in that folder."""
    if not uri:
        return ""
    text = unquote(re.sub("^file:(//[^/]*)?", "", uri)).replace("\\", "/")
    path = Path(os.path.normpath(text))
    if path.is_relative_to(root):
        path = path.relative_to(root)
    return path.as_posix()


def _state(result: Result) -> State:
    if {suppression.status for suppression in result.suppressions or []} == {"accepted"}:
        return "suppressed"
    if result.baseline_state in ("unchanged", "updated"):
        return "old"
    return "new"


def _scored_severity(result: Result, rule: Rule) -> Severity | None:
    """The severity by the property `security-severity`, which is a score or a name. It outranks the level."""
    given = str(result.properties.score or rule.properties.score).strip().lower()
    is_score = re.fullmatch(r"[0-9]+(\.[0-9]+)?", given) and float(given) > 0  # scanners write 0 for "not scored"
    for severity, least in LEAST_SCORE.items():
        if given == severity or (is_score and float(given) >= least):
            return severity
    return None


def _title(message: Message, rule: Rule) -> str:
    text = message.text or rule.message_strings.get(message.id, Message(message.id)).text
    arguments = {f"{{{number}}}": argument for number, argument in enumerate(message.arguments)}
    text = re.sub(r"\{\d+\}", lambda slot: arguments.get(slot[0], slot[0]), text)
    if re.search(HARD_CODED_CREDENTIAL, " ".join(rule.properties.tags or [])):  # the scanner may quote the password
        text = re.sub(r"(?s)(?<!\w)['\"].*['\"]", "'[masked]'", text)
    return text
