"""Where a repository's goals are on disk, and which there are. No journal is opened, so hooks can ask cheaply."""

import os
from pathlib import Path

import msgspec

from goalward.errors import UserError
from goalward.git.repo import Repo
from goalward.store import pools
from goalward.system import locks
from goalward.system.disk import store

START = 'Start one: goalward run "Your goal" --check "your test command"'
CLOUD_PLAN = ".goalward/cloud/plan.md"  # only on a branch that `goalward cloud` made
ORIGIN = "goalward-origin.json"  # in a pool's folder: whose workspaces these are


def how_to_start(repo: Repo) -> str:
    """The next step for a repository without a goal."""
    if (repo.root / CLOUD_PLAN).exists():
        return "Take up the one that was handed over: goalward cloud --continue"
    return START


def home(repo: Repo) -> Path:
    """The folder that holds a folder for each of the repository's goals."""
    return repo.git_dir / "goalward"


def names(repo: Repo) -> list[str]:
    """The repository's goals, the one that was run last at the end. A name with a leading dot is a scratch journal."""
    folders = [journal.parent for journal in home(repo).glob("[!.]*/journal.db")]
    return [folder.name for folder in sorted(folders, key=_last_used)]


def _last_used(folder: Path) -> int:
    try:
        return (folder / "used").stat().st_mtime_ns
    except OSError:  # the goal is damaged, or is being cleared
        return 0


def known_name(repo: Repo, name: str | None) -> str:
    """The name, provided that a goal has it, or else the latest goal's."""
    known = names(repo)
    if name and name not in known:
        fix = f"This repository's goals: {', '.join(known)}" if known else how_to_start(repo)
        raise UserError(f"There is no goal named {name!r}.", fix)
    if not known:
        raise UserError("This repository has no goal yet.", how_to_start(repo))
    return name or known[-1]


def locate(name: str | None, folder: Path) -> tuple[Repo, str | None]:
    """The repository around a folder, and the name of the goal that is meant there, if one is.

    A workspace from `task take` is a repository of its own. In it, the goal that it belongs to is meant.
    """
    for parent in folder.parents:
        if (parent / ORIGIN).is_file():
            root, own_name = msgspec.json.decode((parent / ORIGIN).read_bytes(), type=tuple[bytes, str])
            if not os.path.isdir(root):
                fix = "If you have moved it, give the command in its new place."
                raise UserError(f"This workspace's repository is no longer at {os.fsdecode(root)}.", fix)
            return Repo.find(os.fsdecode(root)), name or own_name
    return Repo.find(folder), name


def is_running(repo: Repo, name: str) -> bool:
    """Whether a process coordinates the goal. Its journal is not opened."""
    return locks.is_locked(home(repo) / name / "lock")


def pool_folder(repo: Repo, name: str) -> Path:
    """The folder of the workspaces that a goal shares with no other, such as those for work by hand."""
    return pools.pool_of(home(repo) / name)


def mark_origin(repo: Repo, name: str) -> None:
    """Let commands that are typed in one of the goal's workspaces find the repository."""
    store(pool_folder(repo, name) / ORIGIN, msgspec.json.encode((os.fsencode(repo.root), name)))


def claim_pool(repo: Repo, name: str) -> None:
    """Tie the goal's workspaces to where the repository is now, which may not be where they were made."""
    pools.claim(home(repo) / name)
    if (pool_folder(repo, name) / ORIGIN).exists():
        mark_origin(repo, name)
