"""Objects to a lock file that no longer matches its manifest, since a fresh clone would refuse to install."""

import posixpath
import re

from goalward.engine.context import Run
from goalward.engine.finders.attempt import Attempt
from goalward.engine.finders.project import read_project
from goalward.engine.finders.tools import ask_tool
from goalward.languages import LANGUAGES
from goalward.languages.dependencies import LockCheck, folders_above
from goalward.languages.globs import matches
from goalward.languages.tree import inside
from goalward.policy.records import Objection
from goalward.projects.tree import belongs


async def find_stale_lock_files(run: Run, attempt: Attempt) -> list[Objection]:
    """Ask the package manager about each lock file that the change touches, or whose manifests it touches."""
    objections = []
    for lock in await touched_locks(run, attempt):
        if await _became_stale(run, attempt, lock):
            remedy = (
                f"Run `{lock.renew}` in its folder, and keep the lock file that it writes. "
                "Otherwise a fresh clone cannot install what the manifest asks for."
            )
            objections.append(Objection("lock file", lock.path, "it no longer matches its manifest", remedy))
    return objections


async def touched_locks(run: Run, attempt: Attempt) -> list[LockCheck]:
    changed = [change.path for change in attempt.changes]
    locks = []
    for language in LANGUAGES:
        dependencies = language.dependencies
        names = f"{dependencies.manifests} {dependencies.locks}"
        if any(matches(path, names) for path in changed):
            locks += dependencies.lock_checks(await read_project(run.git, attempt.work.tree, dependencies))
    return [lock for lock in locks if belongs(lock.path) and any(_concerns(path, lock) for path in changed)]


def _concerns(path: str, lock: LockCheck) -> bool:
    is_below = posixpath.dirname(lock.path) in folders_above(path)
    return path == lock.path or (is_below and matches(path, lock.inputs))


async def _became_stale(run: Run, attempt: Attempt, lock: LockCheck) -> bool:
    """Whether the manager calls it stale, and did not before. A failure for any other cause shows nothing."""
    command = inside(posixpath.dirname(lock.path), f"({lock.command})")
    now = await ask_tool(run, attempt, "lock", command, set_up=False)
    if not now.status or not re.search(lock.stale, now.output):
        return False
    if any(change.path == lock.path and change.kind == "added" for change in attempt.changes):
        return True
    base = await run.git.tree_of(attempt.work.base)
    before = await ask_tool(run, attempt, "lock", command, tree=base, set_up=False)
    return not before.status
