"""A goal's use of its repository's workspaces: taking part in the pool for one run, and leaving it for good."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from goalward import __version__
from goalward.engine.set_up import Named
from goalward.errors import UserError
from goalward.git.client import Git
from goalward.git.repo import Repo
from goalward.git.trees import is_file
from goalward.git.workspaces import beside
from goalward.git.workspaces.leases import leases_in
from goalward.git.workspaces.pool import Pool, Sharing
from goalward.git.workspaces.trimming import LONGEST_IDLE, remove_all, remove_used_by, trim
from goalward.git.workspaces.workspace import Tenant
from goalward.jobs.environment import job_environment
from goalward.languages import LANGUAGES, files
from goalward.policy.checks.trust import has_outside_text
from goalward.policy.events import CallPlaced, CheckStarted
from goalward.policy.redaction import shown_checks
from goalward.policy.state import State
from goalward.store import goal_folders, pools
from goalward.store.goals import Goal
from goalward.store.settings import Settings
from goalward.system.digest import digest
from goalward.system.disk import content

HOOK_TRIAL = "hooks-"  # with a goal's name, that of the scratch goal which tries the pre-commit hook for it
SCRIPTS = "*.{sh,bash,mk} Makefile"


@contextmanager
def open_pool(goal: Goal, settings: Settings, git: Git, *, sandboxed: bool, guest: bool) -> Iterator[Pool]:
    """The workspaces of one run."""
    goal_folders.claim_pool(goal.repo, goal.name)
    folder = goal.pool_folder
    if _shares_workspaces(goal.name):
        folder = pools.claim_shared(goal_folders.home(goal.repo))
    tenant = Tenant(goal.name, _basis(goal, settings, git, sandboxed))
    pool = Pool(git, goal.pool_folder, _in_use(goal.state), Sharing(folder, tenant))
    in_use = None  # after an error, the state may tell of work as saved that the journal could not store
    try:
        _link_dependencies(goal, settings, pool)
        yield pool
        if not guest:
            in_use = _in_use(goal.state)
            _trim_forgotten_pools()
    finally:
        pool.close(in_use)


def _link_dependencies(goal: Goal, settings: Settings, pool: Pool) -> None:
    """Make the paths that lead beside the checkout work. Those of a hidden check would show agents where it is."""
    checks = shown_checks(entry.check for entry in goal.state.current.entries)
    commands = [settings.setup or "", *(check.command for check in checks)]
    folders = beside.folders_beside(goal.repo, commands)
    for place in {pool.folder, pool.shared_folder}:
        beside.link(place, folders)


def _shares_workspaces(goal: str) -> bool:
    """A scratch goal leaves nothing behind and trusts no earlier run, unless it only prepares for a goal."""
    return not goal.startswith(".") or goal.startswith(f".{HOOK_TRIAL}")


def places(state: State) -> tuple[CallPlaced | CheckStarted, ...]:
    """Where the calls and checks that have not ended are."""
    return *state.calls.places.values(), *state.checks.running.values()


def _in_use(state: State) -> list[str]:
    return [place.workspace for place in places(state) if not place.node]


def _basis(goal: Goal, settings: Settings, git: Git, sandboxed: bool) -> str:
    """A digest of what a set-up rests on besides a job's tree."""
    root = goal.repo.root
    from_settings = goal.basis(settings)
    parts: list[object] = [__version__, root, sandboxed, from_settings.setup, from_settings.copied]
    parts.append(has_outside_text(goal.state))  # a set-up that had the user's credentials may have left them in a file
    parts += _programs(root, settings.setup or "")
    if settings.setup:
        parts.append(_boot())  # it may have started a service, or written to /tmp
        parts += _recipes(git, goal.state.branch.base_tree)
    return digest(repr(parts))


def _recipes(git: Git, tree: str) -> list[tuple[str, str]]:
    """The files that the user's set-up may read without naming them, as `make deps` reads a Makefile."""
    found = dict(git.trees.find(tree, Named(SCRIPTS))) if tree else {}
    for name, entry in git.trees.listing(tree).items():
        if is_file(entry) and _may_be_recipe(name):
            found[name] = entry
    return sorted((path, entry.id) for path, entry in found.items())


def _may_be_recipe(name: str) -> bool:
    return not (name.endswith((".md", ".rst", ".txt")) or files.is_test(name) or files.is_source(name))


def _programs(root: Path, setup: str) -> Iterator[tuple[str, int, int]]:
    """The installed runners and the programs that a set-up names. A package built for one Node fails in the next."""
    search_path = job_environment(os.environ, root, root).get("PATH", "")
    names = {name for language in LANGUAGES for name in language.tools.runners.split()}
    names.update(filter(str.isalnum, setup.split()))
    for name in sorted(names):
        if path := shutil.which(name, path=search_path):
            with suppress(OSError):
                status = os.stat(path)
                yield os.path.realpath(path), status.st_size, status.st_mtime_ns


def _boot() -> object:
    """Something that changes when the machine starts again."""
    if sys.platform == "linux":
        return content("/proc/sys/kernel/random/boot_id")
    import psutil  # Linux does without

    return psutil.boot_time() // 60


def _trim_forgotten_pools() -> None:
    """Trim the pools in which no run has started for a long time. Their repositories may be gone."""
    for pool in pools.shared_pools():
        with suppress(OSError, UserError):
            if _is_forgotten(pool):
                trim(pool)
                with pools.one_at_a_time():
                    if _is_forgotten(pool) and not leases_in(pool):
                        remove_all(pool)


def _is_forgotten(pool: Path) -> bool:
    return time.time() - (pool / pools.OWNER).stat().st_mtime > LONGEST_IDLE


def remove_workspaces(repo: Repo, name: str) -> None:
    """Remove a goal's own workspaces, and the shared ones that it had last. With the last goal, the pool goes too."""
    remove_all(goal_folders.pool_folder(repo, name))
    shared = pools.shared_pool_of(goal_folders.home(repo))
    if not shared:
        return
    for user in (name, f".{HOOK_TRIAL}{name}"):
        remove_used_by(shared.resolve(), user)
    with pools.one_at_a_time():
        if not set(goal_folders.names(repo)) - {name}:
            remove_all(shared)
