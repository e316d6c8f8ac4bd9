"""`fleet status`: how the nodes are. `doctor` says that too."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from goalward.commands.diagnosis import Diagnosis
from goalward.errors import UserError
from goalward.fleet import messages, nodes, ssh, temporal_server
from goalward.fleet.messages import HeldJob
from goalward.fleet.nodes import Facts, Node
from goalward.store.settings import Settings
from goalward.text import count

DOCTOR_SECONDS = 8
LOGIN_WORDS = {True: "", False: " (logged out)", None: " (login unknown)"}


class NodeStatus(Struct, frozen=True):
    """One node, as `fleet status --json` prints it."""

    name: str
    destination: str
    state: Literal["ready", "draining", "unreachable", "broken"]
    reason: str
    system: str
    cores: int
    memory: int
    jobs: int
    sandbox: str
    agents: dict[str, bool | None]
    labels: tuple[str, ...]
    allow_copy: bool
    running: list[str]  # as GOAL/JOB
    uncollected: list[str]

    @classmethod
    def of(cls, node: Node, held: list[HeldJob]) -> "NodeStatus":
        return cls(
            node.name,
            node.destination,
            state="draining" if node.draining else "ready",
            reason="",
            **asdict(replace(node.facts, jobs=node.capacity)),
            labels=node.labels,
            allow_copy=node.allow_copy,
            running=[f"{job.origin.goal}/{job.job}" for job in held if job.running],
            uncollected=[f"{job.origin.goal}/{job.job}" for job in held if not job.running],
        )

    @property
    def summary(self) -> str:
        """What the node has and does in one line, or why it cannot be used."""
        if self.reason:
            return self.reason
        parts = [
            ", ".join((self.system, *self.labels)),
            f"{count(self.cores, 'core')}, {self.memory / (1 << 30):.0f} GB, {count(self.jobs, 'builder')}",
            ", ".join(name + LOGIN_WORDS[login] for name, login in self.agents.items()) or "no built-in agent",
        ]
        if not self.sandbox:
            parts.append("no sandbox")
        if self.running:
            parts.append(f"{len(self.running)} running")
        if self.uncollected:
            parts.append(f"{len(self.uncollected)} uncollected")
        return "; ".join(parts)


def ask(node: Node, seconds: float = 60) -> tuple[Facts, list[HeldJob]]:
    """What a node says about itself, and the jobs that it holds."""
    answer = ssh.run(node.destination, ssh.module(node, "host", "facts"), timeout=seconds)
    return messages.decode(answer.encode(), tuple[Facts, list[HeldJob]])


def examine(seconds: float = 30) -> list[NodeStatus]:
    """Ask all nodes at once, and record what has changed on them."""
    with ThreadPoolExecutor(32) as threads:
        return list(threads.map(partial(_examine, seconds=seconds), nodes.recorded().values()))


def _examine(node: Node, seconds: float) -> NodeStatus:
    try:
        facts, held = ask(node, seconds)
    except UserError as error:
        state = "unreachable" if isinstance(error, ssh.Unreachable) else "broken"
        return replace(NodeStatus.of(node, []), state=state, reason=error.cause)
    if facts != node.facts:
        node = replace(nodes.named(node.name), facts=facts)  # read again, since a run may have updated it meanwhile
        node.save()
    return NodeStatus.of(node, held)


def diagnose(settings: Settings) -> Iterator[Diagnosis]:
    """What `doctor` says of the fleet. Nothing is worse than a warning, since a goal runs without its nodes."""
    try:
        temporal_server.require(settings.fleet.temporal)
        found = examine(DOCTOR_SECONDS)
    except UserError as error:
        yield Diagnosis("fleet", "warning", error.cause, error.fix)
        return
    for node in found:
        text = f"{node.name} is {node.state}: {node.summary}"
        if node.reason:
            yield Diagnosis("node", "warning", text, f"Fix that, or remove the node: goalward fleet remove {node.name}")
        elif settings.sandbox.enabled and not node.sandbox:
            yield Diagnosis("node", "warning", text, "It takes jobs only with --no-sandbox. Install bubblewrap there.")
        else:
            yield Diagnosis("node", "ok", text)
