"""A scanner's results as findings, with goalward's severities."""

import os
import re
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct

from goalward.policy.records import Severity
from goalward.probes.sarif import Level, Log, Message, PhysicalLocation, Result, Rule, Run, Tool

LEVELS: dict[Level, Severity] = {"error": "high", "warning": "medium", "note": "low", "none": "low"}
SCORES: dict[Severity, int] = {"critical": 9, "high": 7, "medium": 4, "low": 0}
CREDENTIAL_TAG = r"(?i)\bcwe-0*(259|321|798)\b"


class Finding(Struct, frozen=True):
    severity: Severity
    tool: str
    rule: str
    file: str
    line: int | None
    title: str
    state: Literal["new", "old", "suppressed"]
    anchor: str  # what tells it from others of its rule in its file, wherever its line has moved

    @property
    def blocks(self) -> bool:
        return self.state == "new" and self.severity != "low"


def findings(log: Log, root: Path) -> list[Finding]:
    found = []
    for run in log.runs:
        components = [run.tool.driver, *run.tool.extensions]
        rules = {rule.id: rule for component in reversed(components) for rule in component.rules or []}
        for result in run.results + scan_errors(run):
            if result.kind in ("fail", "open", "review") and result.baseline_state != "absent":
                found.append(finding(result, find_rule(result, run.tool, rules), run, root))
    return found


def scan_errors(run: Run) -> list[Result]:
    """A file that the scanner could not read is not a clean one."""
    return [
        Result(note.message, "not-scanned", level="error", locations=note.locations)
        for invocation in run.invocations
        for note in invocation.tool_execution_notifications + invocation.tool_configuration_notifications
        if note.level == "error"
    ]


def find_rule(result: Result, tool: Tool, rules: dict[str, Rule]) -> Rule:
    name = result.rule_id or result.rule.id
    if name in rules:
        return rules[name]
    extension = result.rule.tool_component.index if result.rule.tool_component else -1
    listed = (tool.extensions[extension] if 0 <= extension < len(tool.extensions) else tool.driver).rules or []
    index = max(result.rule_index, result.rule.index)
    return listed[index] if 0 <= index < len(listed) else Rule(name)


def finding(result: Result, rule: Rule, run: Run, root: Path) -> Finding:
    where = result.locations[0].physical_location if result.locations else PhysicalLocation()
    place = where.artifact_location
    if not place.uri and 0 <= place.index < len(run.artifacts):
        place = run.artifacts[place.index].location
    statuses = {suppression.status for suppression in result.suppressions or []}
    old = result.baseline_state in ("unchanged", "updated")
    return Finding(
        severity=severity(result, rule),
        tool=run.tool.driver.name,
        rule=result.rule_id or rule.id,
        file=relative(place.uri, root),
        line=where.region.start_line,
        title=title(result.message, rule),
        state="suppressed" if statuses == {"accepted"} else "old" if old else "new",
        anchor=where.region.snippet.text or " ".join(sorted(result.partial_fingerprints.values())),
    )


def severity(result: Result, rule: Rule) -> Severity:
    given = str(result.properties.score or rule.properties.score).strip().lower()
    score = float(given) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", given) else 0  # scanners write 0 for "not scored"
    for name, least in SCORES.items():
        if given == name or (score and score >= least):
            return name
    return LEVELS[result.level or (rule.default_configuration.level if result.kind == "fail" else "none")]


def title(message: Message, rule: Rule) -> str:
    text = message.text or rule.message_strings.get(message.id, Message(message.id)).text
    arguments = {f"{{{number}}}": argument for number, argument in enumerate(message.arguments)}
    text = re.sub(r"\{\d+\}", lambda slot: arguments.get(slot[0], slot[0]), text)
    if re.search(CREDENTIAL_TAG, " ".join(rule.properties.tags or [])):  # the scanner may quote the password
        text = re.sub(r"(?s)(?<!\w)['\"].*['\"]", "'[masked]'", text)
    return text


def relative(uri: str, root: Path) -> str:
    path = Path(os.path.normpath(unquote(re.sub("^file:(//[^/]*)?", "", uri)).replace("\\", "/")))
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix() if uri else ""
