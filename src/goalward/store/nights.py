"""A night on disk: several goals that run under one set of limits, and what has to outlast a crash of that run.

What the goals have spent is in their own journals. A night keeps only where it began to count.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
from msgspec import Struct

from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.policy.records import Used
from goalward.policy.run.limits import used_by
from goalward.store.goal_folders import home, names
from goalward.store.goals import Goal
from goalward.system import locks
from goalward.system.disk import content, remove, store

FOLDER = ".nights"


class Member(Struct, frozen=True):
    """A goal whose use counts towards a night's limits."""

    opened_at: float  # tells it from a later goal of the same name
    before: Used  # what it had used when it joined


class Record(Struct):
    members: dict[str, Member] = {}
    taken: list[str] = []  # the members that the latest run works on
    flags: dict[str, Any] = {}  # `-j` and the limits, as far as they were given
    seconds: float = 0  # of running time
    has_ended: bool = False  # its latest run was neither killed nor interrupted


class Night:
    """One night's folder. A record that cannot be read is an empty one."""

    def __init__(self, repo: Repo, name: str) -> None:
        self.repo = repo
        self.name = name
        self.folder = home(repo) / FOLDER / name
        self.record = Record()
        with suppress(msgspec.DecodeError):
            self.record = msgspec.json.decode(content(f"{self.folder}/night.json"), type=Record)

    def save(self) -> None:
        store(self.folder / "night.json", msgspec.json.encode(self.record))

    def forget(self) -> None:
        remove(str(self.folder))

    @contextmanager
    def marked_running(self) -> Iterator[None]:
        """Show for the block that a process works on this night. It is the goals' locks that keep others out."""
        with locks.locked(self.folder / "lock"):
            yield

    def running(self) -> bool:
        return locks.is_locked(self.folder / "lock")

    def has(self, goal: Goal) -> bool:
        member = self.record.members.get(goal.name)
        return member is not None and member.opened_at == _opened_at(goal)

    def goals(self, already_open: Sequence[Goal] = ()) -> list[Goal]:
        """The members that are still there, and can be read."""
        by_name = {goal.name: goal for goal in already_open}
        found = []
        known = names(self.repo)
        for name in self.record.members:
            with suppress(UserError):
                if name in known and self.has(goal := by_name.get(name) or Goal(self.repo, name)):
                    found.append(goal)
        return found

    def taken_goals(self) -> list[Goal]:
        return [goal for goal in self.goals() if goal.name in self.record.taken]


def _opened_at(goal: Goal) -> float:
    return next((at for _, at, _, _ in goal.journal.read()), 0)


def nights(repo: Repo) -> list[Night]:
    """The repository's nights, the latest last."""
    return [Night(repo, folder.name) for folder in sorted((home(repo) / FOLDER).glob("*"))]


def night_of(goal: Goal) -> Night | None:
    """The night in which the goal last ran, unless it has run alone since."""
    if not goal.state.run.share:
        return None
    return next((night for night in reversed(nights(goal.repo)) if night.has(goal)), None)


def night_for(repo: Repo, goals: Sequence[Goal], flags: Mapping[str, Any]) -> Night:
    """The night that a run of these goals continues, or a new one.

    Like a goal's, a night's limits count across resumes. A new night begins when a goal joins one that has ended.
    """
    known = set(names(repo))
    for cleared in nights(repo):
        if cleared.record.members and known.isdisjoint(cleared.record.members):
            cleared.forget()
    earlier = [night for night in nights(repo) if not night.running() and any(map(night.has, goals))]
    if earlier and (not earlier[-1].record.has_ended or all(map(earlier[-1].has, goals))):
        night = earlier.pop()
    else:
        night = Night(repo, str(time.time_ns()))
    for superseded in earlier:
        superseded.forget()
    record = night.record
    for goal in goals:
        if not night.has(goal):
            record.members[goal.name] = Member(_opened_at(goal), used_by(goal.state))
    record.taken = [goal.name for goal in goals]
    record.flags |= flags
    record.has_ended = False
    night.save()
    return night
