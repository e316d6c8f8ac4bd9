"""Reasons to stop that no event tells of."""

import os
import shutil
from collections.abc import Iterator

import msgspec

from goalward import agents
from goalward.agents.guard import programs, settings_digest, stamps
from goalward.policy import events as on
from goalward.policy.records import HOST
from goalward.policy.screen import listed
from goalward.system.commit_hooks import installed
from goalward.system.goals import Goal
from goalward.system.settings import AgentSettings, Settings

LEAST_SPACE = 1 << 20
DIGESTS = "agent settings"  # their key in the journal
ENABLED = "enabled"  # the digest of a commit hook, whose text no job can write


class Hazards:
    """Landlock cannot keep an agent's settings and programs read-only or a commit hook executable: all are watched."""

    def __init__(self, goal: Goal, settings: Settings) -> None:
        self._state, self._journal, self._folders = goal.state, goal.journal, (goal.folder, goal.pool_folder)
        unwatched = {call.choice.agent for call in goal.state.calls.values()} - {HOST}
        names = unwatched | {choice.agent for choices in goal.state.rules.roles.values() for choice in choices}
        names.update(task.agent.partition(":")[0] for task in goal.state.current.tasks if task.agent)
        self._agents = {agents.family(name, settings.agents.get(name, AgentSettings())) or name for name in names}
        self._hooks = [str(hook) for hook in installed(goal.repo).values()]
        self._programs = stamps(programs(self._agents, os.environ))
        self._before, self._calls = self._digests(), goal.state.spent.calls
        # Agents outlive a coordinator. With none at work meanwhile, a change is the user's own.
        if unwatched and (stored := goal.journal.get(DIGESTS)):
            earlier = msgspec.json.decode(stored, type=dict[str, str])
            self._before |= {path: was for path, was in earlier.items() if path in self._before or was == ENABLED}
            self._calls = -1
        goal.journal.put(DIGESTS, self._before)

    def events(self) -> Iterator[on.Event]:
        state = self._state
        if tampering := self.tampering():
            yield on.Stopped(f"{tampering}; look at it before you go on")
        elif not state.stopped and (full := self._full_folder()):
            yield on.Stopped(f"the disk that holds {full} is full; free some space")
            # Agents and checks fail on a full disk, which says nothing about their tasks.
            yield from [on.Excused(task) for task in state.held if state.tasks[task].fault]

    def tampering(self) -> str:
        """What has changed during the calls that have ended since this was last asked."""
        if not self._before or self._calls == self._state.spent.calls:
            return ""
        before, self._before, self._calls = self._before, self._digests(), self._state.spent.calls
        if not (changed := [path for path in before if before[path] != self._before.get(path)]):
            return ""
        self._journal.put(DIGESTS, self._before)
        return f"{listed(changed, 5)} changed during the run, and decides what code runs in your own sessions"

    def _digests(self) -> dict[str, str]:
        hooks = {hook: ENABLED for hook in self._hooks if os.access(hook, os.X_OK)}
        self._programs |= stamps(self._programs)  # one that is gone runs no code, unless it comes back
        return settings_digest(self._agents, os.environ) | self._programs | hooks

    def _full_folder(self) -> str:
        for folder in self._folders:
            usage = shutil.disk_usage(folder)
            if usage.free < LEAST_SPACE < usage.total:  # some file systems report no size at all
                return str(folder)
        return ""
