"""Which machine takes a job: one that is able to, and of those the one with the most room.

A task queue that all nodes share could not decide this. A job's code has to be sent to its node before it starts, and
this machine takes jobs too.
"""

import asyncio
import math
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Literal

from msgspec import Struct

from goalward.errors import UserError
from goalward.fleet.node_facts import SYSTEM, has_program
from goalward.fleet.nodes import HERE, includes_here
from goalward.fleet.remote_jobs import Remote
from goalward.fleet.shared_goal import SharedGoal
from goalward.jobs.capacity import default_jobs, machine_size
from goalward.policy.records import Flags

NEEDS_A_MAC = r"\bgoalward\s+probe\s+(ios|macos)\b|\b(xcodebuild|xcrun)\b"
GRACE = 5.0  # seconds that a job waits for the first answer of a node that the user did not name
PATIENCES = 10  # how much longer we wait for a node when no other machine could stand in

JobKind = Literal["build", "check", "call"]  # a call is any use of an agent other than building


class Need(Struct, frozen=True):
    """What a job asks of a machine."""

    kind: JobKind
    agent: str = ""
    command: str = ""  # the check, or that of a builder's task
    here: bool = False  # it needs something that only the coordinator's machine has
    prefer: str = ""  # the machine that has its agent's session


class Member:
    """A machine of the fleet, and what this goal has running on it. The coordinator's own has no `remote`."""

    def __init__(self, remote: Remote | None) -> None:
        self.remote = remote
        if remote:
            node = remote.node
            self.name = node.name
            self.builders = node.capacity
            self.cores = node.facts.cores
            self.labels = {node.name, node.facts.system, *node.labels}
        else:
            self.name = HERE
            self.builders = default_jobs()
            self.cores, _ = machine_size()
            self.labels = {HERE, SYSTEM}
        self.busy: Counter[JobKind] = Counter()
        self.unfit: set[str] = set()  # agents that are logged out there, and checks that could not run there
        self.broken: UserError | None = None  # why it takes no more jobs in this run

    @contextmanager
    def taken(self, kind: JobKind) -> Iterator[None]:
        """Count a job as running here. On a node, that holds a lock for which `fleet remove` waits."""
        with ExitStack() as held:
            if self.remote:
                held.enter_context(self.remote.node.lock("use", shared=True, wait=False))
            self.busy[kind] += 1
            try:
                yield
            finally:
                self.busy[kind] -= 1

    def load(self, kind: JobKind) -> float:
        """How full it would be with one more job of this kind. 1 is full."""
        places = self.cores if kind == "check" else self.builders
        return (self.busy[kind] + 1) / places

    def seconds_away(self) -> float:
        if not self.remote or self.remote.state == "up":
            return 0
        return time.monotonic() - self.remote.last_up

    def is_leaving(self) -> bool:
        """Whether `fleet remove` has removed it, or is waiting to."""
        return self.remote is not None and (self.remote.node.removed or self.remote.node.draining)


class Placement:
    """Chooses among the machines of one run. `obstacle` says why no node can be used, if that is so."""

    def __init__(self, goal: SharedGoal, remotes: Sequence[Remote], flags: Flags, obstacle: str) -> None:
        self.here = Member(None)
        self.members = {member.name: member for member in (self.here, *map(Member, remotes))}
        self.patience = goal.settings.fleet.patience
        self._settings = goal.settings
        self._named = flags.nodes
        self._has_copies = bool(goal.copies())
        self._chosen = [member for member in self.members.values() if not flags.nodes or member.name in flags.nodes]
        for member in self._chosen:
            if obstacle and member.remote:
                member.broken = UserError(obstacle)
        self._make_room_for(flags.jobs or goal.settings.jobs or 0)

    def _make_room_for(self, builders: int) -> None:
        """Where the user asks for more builders than the machines are thought to bear, give each its share of them."""
        total = sum(member.builders for member in self._chosen)
        if builders <= total:
            return
        for member in self._chosen:
            member.builders = math.ceil(builders * member.builders / total)

    def able(self, need: Need) -> list[Member]:
        """The machines that may take a job, whether or not they answer at the moment."""
        candidates = list(self._chosen)
        if need.kind != "build" and not includes_here(self._named):  # `--node` binds only builders
            candidates.append(self.here)
        suited = [member for member in candidates if self._suits(member, need)]
        labels = self._labels_for(need.command)
        labelled = [member for member in suited if labels <= member.labels]
        return labelled or suited  # where no machine has the labels, the check itself says best what is missing

    def _labels_for(self, command: str) -> set[str]:
        labels = set()
        for label, texts in self._settings.fleet.labels.items():
            if any(text in command for text in texts):
                labels.add(label)
        if re.search(NEEDS_A_MAC, command):
            labels.add("macos")
        return labels

    def _suits(self, member: Member, need: Need) -> bool:
        if member.broken or (need.agent or need.command) in member.unfit or member.is_leaving():
            return False
        if member.remote:
            return self._node_suits(member.remote, need)
        return not need.agent or has_program(need.agent, self._settings)

    def _node_suits(self, remote: Remote, need: Need) -> bool:
        if need.here:
            return False
        lacks_copies = self._has_copies and not remote.node.allow_copy
        if not need.agent:
            return not lacks_copies  # without them, a check could give another verdict
        if lacks_copies and not self._named:  # an agent gets by, if the user insists
            return False
        return remote.agents is None or need.agent in remote.agents

    def any_left(self) -> bool:
        """Whether any machine of this run is still in the fleet."""
        return not all(member.is_leaving() for member in self._chosen)

    def has_stand_in(self, member: Member, need: Need) -> bool:
        """Whether another machine could take this job now."""
        return any(other is not member and not other.seconds_away() for other in self.able(need))

    async def choose(self, need: Need, unwanted: Callable[[], bool]) -> Member | None:
        """Wait for a machine. It may still be connecting. None if no machine is able, or the job is not wanted."""
        while True:
            able = self.able(need)
            if not able or unwanted():
                return None
            for member in able:
                if member.remote:
                    member.remote.start()
            answering = [member for member in able if self.answers(member)]
            best = self._best(answering, need)
            if best:
                return best
            if not answering and all(map(self._is_hopeless, able)):
                raise self.why_unusable(able[0])
            await asyncio.sleep(0.05)

    def _best(self, members: list[Member], need: Need) -> Member | None:
        """The machine to use, if any has room. Only builders ever wait for room."""

        def rank(member: Member) -> tuple[bool, bool, float]:
            return member not in self._chosen, member.name != need.prefer, member.load(need.kind)

        if need.kind == "build":
            members = [member for member in members if member.load("build") <= 1]
        return min(members, key=rank, default=None)

    def answers(self, member: Member) -> bool:
        """Whether a machine is there, or is connecting and worth the wait."""
        if not member.remote or member.remote.state == "up":
            return True
        if member.remote.state == "down":
            return False
        return member.name in self._named or member.seconds_away() < GRACE

    def is_long_gone(self, member: Member) -> bool:
        """Whether a node has been away for so long that even a job with nowhere else to go stops waiting."""
        return member.seconds_away() > PATIENCES * self.patience

    def _is_hopeless(self, member: Member) -> bool:
        remote = member.remote
        if remote and remote.state == "down" and remote.agents is None and not remote.jobs:  # it has never answered
            return True
        return self.is_long_gone(member)

    def why_unusable(self, member: Member) -> UserError:
        assert member.remote
        why = member.broken or member.remote.trouble
        fix = why.fix or "Put that right and repeat the command, or name other machines with --node."
        status = 1 if member.remote.agents else 2  # a node that never answered is a mistake in the request
        return UserError(f"The node {member.name} cannot be used: {why.cause}", fix, status)
