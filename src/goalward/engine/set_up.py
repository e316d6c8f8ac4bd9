"""Making a workspace ready for a job: `copy`, and the set-up, which runs again only when its key changes."""

import asyncio
import os
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from cachetools import LRUCache
from msgspec import Struct
from msgspec.structs import replace

from goalward.agents.withholding import Granted, explain_withheld
from goalward.engine.shell import Shell, gist
from goalward.errors import UserError
from goalward.evidence.lacks import find_lack
from goalward.git.client import Git
from goalward.git.workspaces.workspace import Workspace
from goalward.jobs.launcher import JobResult
from goalward.languages import files
from goalward.languages.globs import matches
from goalward.policy.records import Lack
from goalward.projects import Setup, detect_setup, setup_names
from goalward.store.settings import Settings
from goalward.system.digest import digest

TRIES = 2  # the first failure may be the network's
WORTH_DOING_AHEAD = 1  # seconds
NOT_BUILT = "{vendor,deps,third_party}{,/**} .env* *.lock"  # in any language


class Named(Struct, frozen=True):
    """Every file name that these globs match."""

    globs: str

    def __contains__(self, name: object) -> bool:
        return matches(str(name), self.globs)


class FailedSetUp(Struct, frozen=True):
    """How often a set-up has failed, on which tree it last did, and what it said."""

    times: int = 0
    tree: str = ""
    problem: str = ""


class Preparer:
    """Prepares the workspaces of one run."""

    def __init__(self, git: Git, shell: Shell, settings: Settings, tell: Callable[[str], None]) -> None:
        self._git = git
        self._shell = shell
        self._settings = settings
        self._tell = tell
        self.was_slow = asyncio.Event()  # a set-up has worked, and took long enough to be worth doing ahead
        self._told: set[str] = set()
        self._setups: LRUCache[str, Setup] = LRUCache(50)  # by tree
        self._failures: dict[tuple[str, str], FailedSetUp] = {}
        self._lacks: dict[str, Lack] = {}  # by problem

    async def prepare(self, place: Workspace, job: str, granted: Granted) -> str:
        """Copy and set up, as far as that has not been done. Returns what went wrong."""
        setup = await self._setup_of(place.tree)
        if place.is_inherited and not await self._is_as_new(setup, place):
            await place.undo_set_up()
        self._copy(place)
        if not setup.command or await self._is_prepared(setup, place):
            return ""
        # The user's command may depend on any file. One that was detected is of use even if it installs only a part.
        case = (setup.key, place.tree if self._settings.setup else str(place.path))
        failed = self._failures.get(case, FailedSetUp())
        if failed.times >= TRIES and not await self._may_be_mended(failed, place.tree):
            return failed.problem
        result = await self._run(setup, place, job, granted)
        if result.end in ("cancelled", "lost"):
            return f"The set-up command `{setup.command}` was interrupted."
        problem = ""
        self._failures.pop(case, None)
        if result.status:
            complaint = self._shell.complaint(job, place)
            problem = self._report_failure(setup, result, complaint)
            if withheld := explain_withheld(self._shell.environ, granted):
                self._tell_once(withheld, withheld)
            if lack := self._find_lack(setup, result, complaint, place):
                self._lacks[problem] = lack
            self._failures[case] = FailedSetUp(failed.times + 1, place.tree, problem)
        await self._shell.end_aside(job)
        return problem

    async def has_set_up(self, tree: str) -> bool:
        return bool((await self._setup_of(tree)).command)

    def lack_behind(self, problem: str) -> Lack | None:
        """What the machine lacked, given what `prepare` returned."""
        return self._lacks.get(problem)

    def _find_lack(self, setup: Setup, result: JobResult, complaint: str, place: Workspace) -> Lack | None:
        lack = find_lack(self._shell.failed_job(setup.command, result.status, complaint, place, self._settings.sandbox))
        # What an installer itself lacks, no dependency brings.
        return lack and replace(lack, in_set_up=True, installers=())

    async def _is_prepared(self, setup: Setup, place: Workspace) -> bool:
        return bool(place.prepared) and place.prepared == await self._key(setup, place)

    async def _is_as_new(self, setup: Setup, place: Workspace) -> bool:
        """Whether the workspace holds what this set-up would make in an empty one.

        Many installers remove nothing, so a check could otherwise pass on a package that only another goal declares.
        """
        return place.set_ups.count == 1 and await self._is_prepared(setup, place)

    async def _run(self, setup: Setup, place: Workspace, job: str, granted: Granted) -> JobResult:
        if place.prepared:
            await place.mark_prepared("")  # or a kill now would leave a half-made set-up under the old key
        if setup.may_build and await self._has_lost_a_file(place):
            await place.remove_made(lambda path: _may_be_built(path, place))
        self._tell_once(setup.command, f"setting up each workspace before its first job: {setup.command}")
        result = await self._shell.run_aside(job, setup.command, place, self._settings.limits.check_timeout, granted)
        place.count_set_up()
        await place.mark_prepared("")  # the key depends on what the set-up has made
        if not result.status:
            await place.mark_prepared(await self._key(setup, place))
            if result.seconds >= WORTH_DOING_AHEAD:
                self.was_slow.set()
        self._copy(place)  # again, since a set-up may well write its own .env
        return result

    async def _has_lost_a_file(self, place: Workspace) -> bool:
        """Whether a file is gone that the last set-up saw. Few builds remove what they had made from it."""
        if not place.set_ups.tree:
            return False
        try:
            changes = await self._git.changes(place.set_ups.tree, place.tree)
        except UserError:  # `git gc` has pruned that tree
            return True
        return any(change.kind == "deleted" for change in changes)

    async def _key(self, setup: Setup, place: Workspace) -> str:
        """What the workspace's set-up depends on.

        One that has left more than dependencies, as `npm ci && npm run build` does, may depend on any file.
        Otherwise a check would test the build of an earlier tree.
        """
        if setup.may_build and (place.set_ups.built or any(_may_be_built(path, place) for path in place.made)):
            return digest(repr((setup.key, place.tree)))
        return setup.key

    async def _setup_of(self, tree: str) -> Setup:
        if tree not in self._setups:
            self._setups[tree] = await self._find_setup(tree)
        return self._setups[tree]

    async def _find_setup(self, tree: str) -> Setup:
        detected = await detect_setup(self._git, tree)
        sources = await self._git.find(tree, Named(detected.compiled)) if detected.compiled else {}
        command = self._settings.setup
        if command is None:
            return Setup(detected.command, digest(repr((detected.key, sources))), may_build=detected.may_build)
        found = await self._git.find(tree, setup_names())
        named = [await self._named_by(word.strip("'\";()").removeprefix("./"), tree) for word in command.split()]
        return Setup(command, digest(repr((command, found, named, sources))), may_build=True)

    async def _named_by(self, word: str, tree: str) -> object:
        """The content of the file that a word of a command names, or the ids of those that it matches as a glob."""
        if "*" not in word:
            return await self._git.read(tree, word)
        found = await self._git.find(tree, Named("*"))
        return {path: blob for path, blob in found.items() if fnmatchcase(path, word)}

    async def _may_be_mended(self, failed: FailedSetUp, tree: str) -> bool:
        """Whether a file has changed that the failure names, as installers name what they miss or cannot build."""
        paths = [PurePosixPath(change.path) for change in await self._git.changes(failed.tree, tree)]
        return any(part in failed.problem for path in paths for part in path.parts)

    def _copy(self, place: Workspace) -> None:
        if self._settings.copy:
            place.copy_in(self._git.repo.root, self._settings.copy)

    def _report_failure(self, setup: Setup, result: JobResult, complaint: str) -> str:
        how = "timed out" if result.end == "timeout" else "failed"
        self._tell_once(f"{setup.key} failed", f"the set-up {how}: {gist(complaint)}")
        return f"The set-up command `{setup.command}` {how}:\n{complaint}"

    def _tell_once(self, what: str, text: str) -> None:
        if what not in self._told:
            self._told.add(what)
            self._tell(text)


def _may_be_built(path: str, place: Workspace) -> bool:
    """Whether something that set-up left may be made from the project's sources, and is no dependency or setting."""
    if matches(path, NOT_BUILT) or files.is_fetched(path) or path.endswith("/"):
        return False
    return not files.holds_packages(f"{place.path}/{path}", os.path.lexists)
