"""Reasons to stop that no event tells of."""

import os
import shutil
from collections.abc import Iterator

import msgspec

from goalward import agents
from goalward.agents.guard import programs, settings_digest, stamps
from goalward.errors import UserError
from goalward.git.commit_hooks import installed
from goalward.jobs import sandbox
from goalward.jobs.modes import Modes
from goalward.policy import events as on
from goalward.policy.calls.by_hand import agent_calls
from goalward.store.goals import Goal
from goalward.store.settings import AgentSettings, Settings
from goalward.text import listed

LEAST_SPACE = 1 << 20
DIGESTS = "agent settings"  # their key in the journal
ENABLED = "enabled"  # the digest of a commit hook, whose text no job can write


class Hazards:
    """Watches the disk, and what a job could change where the sandbox is off, was opened or has no namespace.

    Those are the agents' settings and programs, the commit hooks, and the modes in the user's checkout.
    """

    def __init__(self, goal: Goal, settings: Settings) -> None:
        self._state = goal.state
        self._journal = goal.journal
        self._journal_file = goal.folder / "journal.db"
        self._root = goal.repo.root
        self._folders = (goal.folder, goal.pool_folder)
        adopted = {call.choice.agent for call in agent_calls(goal.state)}
        self._agents = _families(adopted | _agents_of(goal), settings)
        self._hooks = [str(hook) for hook in installed(goal.repo).values()]
        self._programs = stamps(programs(self._agents, os.environ))
        self._before = self._digests()
        self._calls_at_last_digest = goal.state.calls.spent.calls
        if adopted:  # with no agent at work since the last coordinator, a change is the user's own
            self._recall_digests()
        goal.journal.put(DIGESTS, self._before)
        modes_can_change = sandbox.mechanism() == "landlock" and not sandbox.can_mount()
        self._modes = Modes(goal.repo.root) if modes_can_change else None
        self._calls_at_last_modes = goal.state.calls.spent.calls

    def _recall_digests(self) -> None:
        """Compare with what the last coordinator saw, since its agents have outlived it."""
        stored = self._journal.get(DIGESTS)
        if not stored:
            return
        for path, digest in msgspec.json.decode(stored, type=dict[str, str]).items():
            if path in self._before or digest == ENABLED:
                self._before[path] = digest
        self._calls_at_last_digest = -1

    def events(self) -> Iterator[on.Event]:
        self._require_repository()
        yield from self._changed_modes()
        tampering = self.tampering()
        if tampering:
            yield on.Stopped(f"{tampering}; look at it before you go on")
        elif not self._state.run.stopped:
            yield from self._full_disk()

    def _require_repository(self) -> None:
        """End this process if the repository has moved. Its jobs go on, and the next run adopts them."""
        if not self._journal_file.exists():
            fix = "Its work is kept. If you have moved it, go to its new place, and: goalward run"
            raise UserError(f"The repository is no longer at {self._root}.", fix, status=1)

    def tampering(self) -> str:
        """What has changed during the calls that have ended since this was last asked."""
        if not self._before or self._calls_at_last_digest == self._state.calls.spent.calls:
            return ""
        self._calls_at_last_digest = self._state.calls.spent.calls
        before = self._before
        self._before = self._digests()
        changed = [path for path in before if before[path] != self._before.get(path)]
        if not changed:
            return ""
        self._journal.put(DIGESTS, self._before)
        return f"{listed(changed, 5)} changed during the run, and can run code in your own agent sessions"

    def _changed_modes(self) -> Iterator[on.Event]:
        if not self._modes or self._calls_at_last_modes == self._state.calls.spent.calls:
            return
        self._calls_at_last_modes = self._state.calls.spent.calls
        changes = self._modes.changes()
        if changes:
            yield on.Noted(
                "sandbox", f"File permissions in your checkout changed while an agent was at work: {listed(changes, 5)}"
            )

    def _full_disk(self) -> Iterator[on.Event]:
        state = self._state
        folder = self._full_folder()
        if folder:
            yield on.Stopped(f"the disk that holds {folder} is full; free some space")
            # Agents and checks fail on a full disk, which says nothing about their tasks.
            yield from [on.Excused(task) for task in state.held if state.tasks[task].fault]

    def _digests(self) -> dict[str, str]:
        hooks = {hook: ENABLED for hook in self._hooks if os.access(hook, os.X_OK)}
        self._programs |= stamps(self._programs)  # one that is gone runs no code, unless it comes back
        return settings_digest(self._agents, os.environ) | self._programs | hooks

    def _full_folder(self) -> str:
        for folder in filter(os.path.exists, self._folders):  # the workspaces are made again when they are needed
            usage = shutil.disk_usage(folder)
            if usage.free < LEAST_SPACE < usage.total:  # some file systems report no size at all
                return str(folder)
        return ""


def _agents_of(goal: Goal) -> set[str]:
    """The agents that the goal's roles and tasks name."""
    names = {choice.agent for choices in goal.state.rules.roles.values() for choice in choices}
    return names | {task.agent.partition(":")[0] for task in goal.state.current.tasks if task.agent}


def _families(names: set[str], settings: Settings) -> set[str]:
    return {agents.family(name, settings.agents.get(name, AgentSettings())) or name for name in names}
