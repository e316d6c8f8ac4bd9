"""SARIF 2.1 logs, read as findings with goalward's severities."""

import json
import os
import re
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from goalward.errors import UserError
from goalward.policy.records import Severity

Level = Literal["error", "warning", "note", "none"]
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


class Node(Struct, frozen=True, rename="camel"):
    """Part of a log. Only the fields that matter here are declared."""


class Message(Node, frozen=True):
    text: str = ""
    id: str = ""
    arguments: list[str] = []


class Properties(Node, frozen=True):
    score: float | str | None = msgspec.field(name="security-severity", default=None)
    tags: list[str] | None = None
    tree: object = None


class Reference(Node, frozen=True):
    id: str = ""
    index: int = -1
    tool_component: "Reference | None" = None


class Place(Node, frozen=True):
    uri: str = ""
    index: int = -1


class Region(Node, frozen=True):
    start_line: int | None = None
    snippet: Message = Message()


class PhysicalLocation(Node, frozen=True):
    artifact_location: Place = Place()
    region: Region = Region()


class Location(Node, frozen=True):
    physical_location: PhysicalLocation = PhysicalLocation()


class Suppression(Node, frozen=True):
    status: str = "accepted"


class Result(Node, frozen=True):
    message: Message
    rule_id: str | None = None
    rule_index: int = -1
    rule: Reference = Reference()
    level: Level | None = None
    kind: Literal["fail", "open", "review", "pass", "notApplicable", "informational"] = "fail"
    locations: list[Location] | None = None
    suppressions: list[Suppression] | None = None
    baseline_state: str = "new"
    partial_fingerprints: dict[str, str] = {}
    properties: Properties = Properties()


class Configuration(Node, frozen=True):
    level: Level = "warning"


class Rule(Node, frozen=True):
    id: str = ""
    default_configuration: Configuration = Configuration()
    message_strings: dict[str, Message] = {}
    properties: Properties = Properties()


class Component(Node, frozen=True):
    name: str
    rules: list[Rule] | None = None


class Tool(Node, frozen=True):
    driver: Component
    extensions: list[Component] = []


class Notification(Node, frozen=True):
    message: Message = Message()
    level: str = "warning"
    locations: list[Location] | None = None


class Invocation(Node, frozen=True):
    execution_successful: bool = True
    tool_execution_notifications: list[Notification] = []
    tool_configuration_notifications: list[Notification] = []


class Artifact(Node, frozen=True):
    location: Place = Place()


class Provenance(Node, frozen=True):
    revision_id: str = ""


class Run(Node, frozen=True):
    tool: Tool
    results: list[Result]  # the standard has a scanner leave this out when it could not scan
    invocations: list[Invocation] = []
    artifacts: list[Artifact] = []
    version_control_provenance: list[Provenance] = []
    properties: Properties = Properties()


class Log(Node, frozen=True):
    version: Literal["2.1.0"]
    runs: list[Run]
    properties: Properties = Properties()

    def names(self, run: Run) -> list[str]:
        """The trees and commits that a run says it scanned."""
        names = [self.properties.tree, run.properties.tree, *(p.revision_id for p in run.version_control_provenance)]
        return [str(name).lower() for name in names if name]


def parse_log(data: bytes, name: str) -> Log:
    fix = "Have the scanner write a whole SARIF 2.1.0 report, and nothing else, there."
    try:
        log = msgspec.convert(json.loads(data, object_pairs_hook=unique), Log, strict=False)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise UserError(f"{name} is not a complete SARIF report: {error if data.strip() else 'empty'}", fix) from None
    if not log.runs:
        raise UserError(f"{name} holds no scan.", fix)
    for run in log.runs:
        if not all(invocation.execution_successful for invocation in run.invocations):
            raise UserError(f"{name} says that {run.tool.driver.name} did not finish.", "Scan again.", status=1)
    return log


def unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """A second "results" must not hide the first."""
    value = dict(pairs)
    if len(value) < len(pairs) and any(value[key] != item for key, item in pairs):
        raise ValueError("a key has two values")
    return value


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
