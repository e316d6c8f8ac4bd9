"""Reading a SARIF 2.1.0 log. The classes are the standard's objects, with the properties that matter here."""

import json
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from goalward.errors import UserError
from goalward.probes.errors import Failed
from goalward.probes.files import read_file

MAX_MEGABYTES = 100
Level = Literal["error", "warning", "note", "none"]


class Node(Struct, frozen=True, rename="camel"):
    """Part of a log. SARIF writes names in camel case, and -1 for an index that is not given."""


class Message(Node, frozen=True):
    text: str = ""
    id: str = ""
    arguments: list[str] = []


class Properties(Node, frozen=True):
    score: float | str | None = msgspec.field(name="security-severity", default=None)
    tags: list[str] | None = None
    metrics: object = None
    tree: object = None  # ours: the git tree that was scanned


class Reference(Node, frozen=True):
    """Names a rule, a kind of notification or a component, by its id or by its place in a list."""

    id: str = ""
    index: int = -1
    tool_component: "Reference | None" = None


class ArtifactLocation(Node, frozen=True):
    uri: str = ""
    index: int = -1


class Region(Node, frozen=True):
    start_line: int | None = None
    snippet: Message = Message()


class PhysicalLocation(Node, frozen=True):
    artifact_location: ArtifactLocation = ArtifactLocation()
    region: Region = Region()


class Location(Node, frozen=True):
    physical_location: PhysicalLocation = PhysicalLocation()


class Suppression(Node, frozen=True):
    status: str = "accepted"


class ResultProvenance(Node, frozen=True):
    invocation_index: int = -1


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
    provenance: ResultProvenance = ResultProvenance()
    partial_fingerprints: dict[str, str] = {}
    properties: Properties = Properties()


class Configuration(Node, frozen=True):
    level: Level | None = None


class Override(Node, frozen=True):
    """Another level for a rule or a kind of notification, in one invocation."""

    descriptor: Reference = Reference()
    configuration: Configuration = Configuration()


class Rule(Node, frozen=True):
    """Describes a rule, or a kind of notification."""

    id: str = ""
    default_configuration: Configuration = Configuration()
    message_strings: dict[str, Message] = {}
    properties: Properties = Properties()


class Component(Node, frozen=True):
    name: str
    rules: list[Rule] | None = None
    notifications: list[Rule] | None = None


class Tool(Node, frozen=True):
    driver: Component
    extensions: list[Component] = []


class Notification(Node, frozen=True):
    """Something that the scanner says about its own work, such as a file that it could not parse."""

    message: Message = Message()
    descriptor: Reference = Reference()
    level: Level | None = None
    locations: list[Location] | None = None


class Invocation(Node, frozen=True):
    execution_successful: bool = True
    exit_code: int | None = None
    exit_signal_name: str | None = None
    rule_configuration_overrides: list[Override] = []
    notification_configuration_overrides: list[Override] = []
    tool_execution_notifications: list[Notification] = []
    tool_configuration_notifications: list[Notification] = []


class Artifact(Node, frozen=True):
    location: ArtifactLocation = ArtifactLocation()


class Revision(Node, frozen=True):
    revision_id: str = ""


class Run(Node, frozen=True):
    tool: Tool
    results: list[Result]  # the standard has a scanner leave this out when it could not scan
    invocations: list[Invocation] = []
    artifacts: list[Artifact] = []
    external_property_file_references: dict[str, object] = {}
    version_control_provenance: list[Revision] = []
    properties: Properties = Properties()


class Log(Node, frozen=True):
    version: Literal["2.1.0"]
    runs: list[Run]
    properties: Properties = Properties()

    def scanned_objects(self, run: Run) -> list[str]:
        """The git trees and commits that a run says it scanned."""
        names = [self.properties.tree, run.properties.tree]
        names += [revision.revision_id for revision in run.version_control_provenance]
        return [str(name).lower() for name in names if name]


def read_log(path: Path) -> Log:
    return parse_log(read_file(path, MAX_MEGABYTES), str(path))


def parse_log(data: bytes, name: str) -> Log:
    """The log of a scan that came to its end. `name` says where the data is from, for an error."""
    fix = "Have the scanner write a whole SARIF 2.1.0 report, with no other text around it."
    if not data.strip():
        raise UserError(f"{name} is not a complete SARIF report: empty", fix)
    try:
        log = msgspec.convert(json.loads(data, object_pairs_hook=_without_repeated_keys), Log, strict=False)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise UserError(f"{name} is not a complete SARIF report: {error}", fix) from None
    if not log.runs:
        raise UserError(f"{name} holds no scan.", fix)
    for run in log.runs:
        if run.external_property_file_references.get("results"):
            raise UserError(f"{name} keeps results in other files.", fix)
        if not _finished(run):
            raise Failed(f"{name} says that {run.tool.driver.name} did not finish.", "Scan again.")
    return log


def _finished(run: Run) -> bool:
    return all(invocation.execution_successful and not invocation.exit_signal_name for invocation in run.invocations)


def _without_repeated_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """A JSON object in which no key has two values: a second "results" must not hide the first."""
    value = dict(pairs)
    if len(value) < len(pairs) and any(value[key] != item for key, item in pairs):
        raise ValueError("a key has two values")
    return value
