"""Which machine takes a job: one that is able to, and of those the one with the most room."""

import asyncio
import math
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from msgspec import Struct

from goalward.errors import UserError
from goalward.fleet.host import SYSTEM, has_program
from goalward.fleet.nodes import HERE, includes_here
from goalward.fleet.remote import Remote
from goalward.fleet.share import Share
from goalward.jobs.capacity import default_jobs, machine_size
from goalward.policy.records import Flags

APPLE = r"\bgoalward\s+probe\s+(ios|macos)\b|\b(xcodebuild|xcrun)\b"
GRACE = 5.0  # seconds that a job waits for the first answer of a node that the user did not name
PATIENCES = 10  # how much longer we wait for a node when no other machine could stand in


class Need(Struct, frozen=True):
    kind: str  # build, check, or call for any other use of an agent
    agent: str = ""
    command: str = ""  # the check, or that of a builder's task
    here: bool = False  # it needs something that only the coordinator's machine has
    prefer: str = ""


class Seat:
    """A machine, and what this goal has running on it."""

    def __init__(self, remote: Remote | None) -> None:
        self.remote, node = remote, remote.node if remote else None
        self.name = node.name if node else HERE
        self.builders, self.cores = (node.capacity, node.facts.cores) if node else (default_jobs(), machine_size()[0])
        self.labels = {self.name, *((node.facts.system, *node.labels) if node else (SYSTEM,))}
        self.busy: Counter[str] = Counter()
        self.unfit: set[str] = set()  # agents that are logged out there, and checks that could not run there
        self.broken: UserError | None = None

    @contextmanager
    def taken(self, kind: str) -> Iterator[None]:
        """`fleet remove` waits for the lock."""
        with self.remote.node.lock("use", shared=True, wait=False) if self.remote else nullcontext():
            self.busy[kind] += 1
            try:
                yield
            finally:
                self.busy[kind] -= 1

    def load(self, kind: str) -> float:
        return (self.busy[kind] + 1) / (self.cores if kind == "check" else self.builders)

    def away(self) -> float:
        """For how many seconds."""
        return time.monotonic() - self.remote.since if self.remote and self.remote.state != "up" else 0


class Placement:
    def __init__(self, share: Share, remotes: Sequence[Remote], flags: Flags, obstacle: str) -> None:
        self.here = Seat(None)
        self.seats = {seat.name: seat for seat in (self.here, *map(Seat, remotes))}
        self.patience = share.settings.fleet.patience
        self._settings, self._named, self._copying = share.settings, flags.nodes, bool(share.copies())
        self._chosen = [seat for seat in self.seats.values() if not flags.nodes or seat.name in flags.nodes]
        for seat in self._chosen:
            seat.broken = UserError(obstacle) if obstacle and seat.remote else None
        # More builders than the machines are thought to bear are the user's own choice.
        asked, total = flags.jobs or share.settings.jobs or 0, sum(seat.builders for seat in self._chosen)
        for seat in self._chosen if asked > total else ():
            seat.builders = math.ceil(asked * seat.builders / total)

    def able(self, need: Need) -> list[Seat]:
        """The machines that may take a job, whether or not they answer at the moment."""
        seats = [seat for seat in self._chosen if self._suits(seat, need)]
        if need.kind != "build" and not includes_here(self._named) and self._suits(self.here, need):
            seats.append(self.here)
        texts = self._settings.fleet.labels
        labels = {label for label in texts if any(text in need.command for text in texts[label])}
        labels |= {"macos"} if re.search(APPLE, need.command) else set()
        # Where no machine has them, the check itself says best what is missing.
        return [seat for seat in seats if labels <= seat.labels] or seats

    def _suits(self, seat: Seat, need: Need) -> bool:
        if seat.broken or (need.agent or need.command) in seat.unfit:
            return False
        if not (remote := seat.remote):
            return not need.agent or has_program(need.agent, self._settings)
        if need.here or remote.node.removed or remote.node.draining:
            return False
        # Without the `copy` files, a check could give another verdict. An agent gets by if the user insists.
        if self._copying and not remote.node.allow_copy and not (need.agent and self._named):
            return False
        return not need.agent or remote.agents is None or need.agent in remote.agents

    def any_left(self) -> bool:
        return any(
            not (seat.remote and (seat.remote.node.removed or seat.remote.node.draining)) for seat in self._chosen
        )

    def stand_in(self, seat: Seat, need: Need) -> bool:
        """Whether another machine could take this job now."""
        return any(other is not seat and not other.away() for other in self.able(need))

    async def choose(self, need: Need, unwanted: Callable[[], bool]) -> Seat | None:
        """Wait for a machine. It may still be connecting. None if no machine is able, or the job is not wanted."""
        while (able := self.able(need)) and not unwanted():
            for seat in able:
                if seat.remote:
                    seat.remote.start()
            answering = [seat for seat in able if self.answers(seat)]
            if room := [seat for seat in answering if need.kind != "build" or seat.load("build") <= 1]:
                return min(
                    room, key=lambda one: (one not in self._chosen, one.name != need.prefer, one.load(need.kind))
                )
            if not answering and all(map(self._hopeless, able)):
                raise self.trouble(able[0])
            await asyncio.sleep(0.05)
        return None

    def answers(self, seat: Seat) -> bool:
        remote = seat.remote
        worth_a_wait = seat.name in self._named or seat.away() < GRACE
        return not remote or remote.state == "up" or (remote.state == "connecting" and worth_a_wait)

    def _hopeless(self, seat: Seat) -> bool:
        remote = seat.remote
        never_there = remote and remote.state == "down" and remote.agents is None and not remote.jobs
        return bool(never_there) or seat.away() > PATIENCES * self.patience

    def trouble(self, seat: Seat) -> UserError:
        assert seat.remote
        why = seat.broken or seat.remote.trouble
        fix = why.fix or "Put that right and repeat the command, or name other machines with --node."
        return UserError(f"The node {seat.name} cannot be used: {why.cause}", fix, 1 if seat.remote.agents else 2)
