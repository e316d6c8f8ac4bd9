"""How the nodes are, for `fleet status` and `doctor`."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from goalward.errors import UserError
from goalward.fleet import nodes, server, ssh, wire
from goalward.fleet.host import Held
from goalward.fleet.nodes import Facts, Node
from goalward.store.settings import Settings
from goalward.text import count

DOCTOR_SECONDS = 8


class Standing(Struct, frozen=True):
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
    def of(cls, node: Node, held: list[Held]) -> "Standing":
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
        if self.reason:
            return self.reason
        marks = {True: "", False: " (logged out)", None: " (login unknown)"}
        parts = (
            ", ".join((self.system, *self.labels)),
            f"{count(self.cores, 'core')}, {self.memory / (1 << 30):.0f} GB, {count(self.jobs, 'builder')}",
            ", ".join(name + marks[login] for name, login in self.agents.items()) or "no built-in agent",
            "" if self.sandbox else "no sandbox",
            f"{len(self.running)} running" if self.running else "",
            f"{len(self.uncollected)} uncollected" if self.uncollected else "",
        )
        return "; ".join(filter(None, parts))


def ask(node: Node, seconds: float = 60) -> tuple[Facts, list[Held]]:
    answer = ssh.run(node.destination, ssh.module(node, "host", "facts"), timeout=seconds)
    return wire.decode(answer.encode(), tuple[Facts, list[Held]])


def examine(seconds: float = 30) -> list[Standing]:
    """Ask all nodes at once, and record what has changed on them."""

    def one(node: Node) -> Standing:
        try:
            facts, held = ask(node, seconds)
        except UserError as error:
            state = "unreachable" if isinstance(error, ssh.Unreachable) else "broken"
            return replace(Standing.of(node, []), state=state, reason=error.cause)
        if facts != node.facts:
            (node := replace(nodes.named(node.name), facts=facts)).save()
        return Standing.of(node, held)

    with ThreadPoolExecutor(32) as threads:
        return list(threads.map(one, nodes.recorded().values()))


def notes(settings: Settings) -> Iterator[tuple[str, Literal["ok", "warning"], str, str]]:
    """A subject, a state, a text and a fix. None is a problem, since a goal runs without its nodes."""
    try:
        server.require(settings.fleet.temporal)
        found = examine(DOCTOR_SECONDS)
    except UserError as error:
        yield "fleet", "warning", error.cause, error.fix
        return
    for node in found:
        text = f"{node.name} is {node.state}: {node.summary}"
        if node.reason:
            yield "node", "warning", text, f"Mend it, or: goalward fleet remove {node.name}"
        elif settings.sandbox.enabled and not node.sandbox:
            yield "node", "warning", text, "It takes jobs only with --no-sandbox. Install bubblewrap there."
        else:
            yield "node", "ok", text, ""
