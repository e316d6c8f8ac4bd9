"""SARIF 2.1 logs, as far as they matter here."""

import json
from typing import Literal

import msgspec
from msgspec import Struct

from goalward.errors import UserError

Level = Literal["error", "warning", "note", "none"]


class Node(Struct, frozen=True, rename="camel"):
    """Part of a log."""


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
