"""Making a workspace ready for a job: `copy`, and the set-up, which runs again only when its key changes."""

from collections.abc import Callable, Hashable
from pathlib import PurePosixPath

from goalward.engine.shell import Shell, gist
from goalward.system.git import Git
from goalward.system.goals import digest
from goalward.system.projects import COMPILED, MARKERS, setup_for
from goalward.system.recent import Recent
from goalward.system.settings import Settings
from goalward.system.workspace import Workspace

TRIES = 2  # the first failure may be the network's


class Preparer:
    def __init__(self, git: Git, shell: Shell, settings: Settings, tell: Callable[[str], None]) -> None:
        self._git, self._shell, self._settings = git, shell, settings
        self._tell, self._told = tell, set[str]()
        self._setups: Recent[tuple[str, str]] = Recent(50)
        self._failures: dict[Hashable, tuple[int, str, str]] = {}  # how often, on which tree, and what it said

    async def prepare(self, place: Workspace, job: str) -> str:
        """Copy and set up, as far as that has not been done. Returns what went wrong."""
        if self._settings.copy:
            place.copy_in(self._git.repo.root, self._settings.copy)
        command, key = self._setups.get(place.tree) or self._setups.put(place.tree, await self._setup(place.tree))
        if not command or place.prepared == key:
            return ""
        # The user's command may depend on any file. One that was detected is of use even if it installs only a part.
        case: Hashable = (key, place.tree if self._settings.setup else place.path)
        failures, tree, problem = self._failures.get(case) or (0, "", "")
        if failures >= TRIES and not await self._may_be_mended(problem, tree, place.tree):
            return problem
        if place.prepared:
            await place.mark_prepared("")  # or a kill now would leave a half-made set-up under the old key
        self._tell_once(command, f"setting up each workspace before its first job: {command}")
        result = await self._shell.run_aside(job, command, place, self._settings.limits.check_timeout)
        await place.mark_prepared("" if result.status else key)
        if self._settings.copy:  # again, since a set-up may well write its own .env
            place.copy_in(self._git.repo.root, self._settings.copy)
        if result.end in ("cancelled", "lost"):
            return f"The set-up command `{command}` was interrupted."
        problem = ""
        self._failures.pop(case, None)
        if result.status:
            how = "timed out" if result.end == "timeout" else "failed"
            complaint = self._shell.complaint(job, place)
            problem = f"The set-up command `{command}` {how}:\n{complaint}"
            self._tell_once(f"{key} failed", f"the set-up {how}: {gist(complaint)}")
            self._failures[case] = failures + 1, place.tree, problem
        await self._shell.end_aside(job)
        return problem

    def _tell_once(self, what: str, text: str) -> None:
        if what not in self._told:
            self._told.add(what)
            self._tell(text)

    async def _may_be_mended(self, problem: str, old: str, new: str) -> bool:
        """Installers name the file or the folder that they miss or cannot build."""
        paths = (PurePosixPath(change.path) for change in await self._git.changes(old, new))
        return any(name in problem for path in paths for name in (path.name, *path.parent.parts))

    async def _setup(self, tree: str) -> tuple[str, str]:
        found, command = await self._git.find(tree, MARKERS), self._settings.setup
        if command is None:
            detected = await setup_for(found, lambda path: self._git.blob(found.get(path, "")))
            sources = await self._git.find(tree, COMPILED) if detected.compiles else {}
            return detected.command, digest(repr((detected.key, sources))) if sources else detected.key
        named = [await self._git.read(tree, word.strip("'\";()").removeprefix("./")) for word in command.split()]
        return command, digest(repr((command, found, named)))
