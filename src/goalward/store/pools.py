"""Which folder holds a goal's workspaces. It stays the goal's own when the repository is renamed or moved.

The goal's folder names its pool, and the pool names the goal's folder. A copy of a repository names the same pool as
the original does, so it is told apart by the original still being there, and gets a pool of its own.
"""

import os
from itertools import count
from pathlib import Path

from goalward.system.digest import digest
from goalward.system.disk import content, store

POOL = "pool"  # in a goal's folder: the name of its pool
OWNER = "goalward-owner"  # in a pool: the path of its goal's folder


def pool_of(goal_folder: Path) -> Path:
    """The goal's pool, which need not exist. It is outside the repository, and outside every cache that jobs write."""
    name = _claimed_name(goal_folder)
    if name and not _belongs_to_another(_pool_named(name), goal_folder):
        return _pool_named(name)
    candidates = (_pool_named(_name_for(goal_folder, number)) for number in count())
    return next(pool for pool in candidates if _owner(pool) in (None, goal_folder))


def places() -> list[Path]:
    """The folders that hold pools. New ones go into the first.

    That is Linux's folder on a Mac too, because the space in "Application Support" breaks an unquoted `$PWD`.
    """
    from platformdirs import user_state_path  # hooks and `status --json` do without
    from platformdirs.unix import Unix

    folders = dict.fromkeys([Unix("goalward").user_state_path, user_state_path("goalward")])
    return [folder / "pools" for folder in folders]


def claim(goal_folder: Path) -> None:
    """Tie the goal and its pool to each other, where the goal is now."""
    pool = pool_of(goal_folder)
    if _claimed_name(goal_folder) != pool.name:
        store(goal_folder / POOL, pool.name.encode())
    if _owner(pool) != goal_folder:
        store(pool / OWNER, os.fsencode(goal_folder))


def _pool_named(name: str) -> Path:
    """A pool stays where it was made, since its workspaces and the journal hold its path."""
    pools = [place / name for place in places()]
    return next(filter(Path.exists, pools), pools[0])


def _claimed_name(goal_folder: Path) -> str:
    name = content(str(goal_folder / POOL)).decode(errors="replace")
    return name if name.isalnum() else ""


def _owner(pool: Path) -> Path | None:
    path = content(str(pool / OWNER))
    return Path(os.fsdecode(path)) if path else None


def _belongs_to_another(pool: Path, goal_folder: Path) -> bool:
    """Whether the pool's owner is another goal's folder that still claims it. One that has moved away does not."""
    owner = _owner(pool)
    if owner is None or _claimed_name(owner) != pool.name:
        return False
    return not (goal_folder.exists() and owner.samefile(goal_folder))


def _name_for(goal_folder: Path, number: int) -> str:
    """The first name follows from the path alone, since goals of earlier releases have claimed none."""
    return digest(f"{goal_folder}{number or ''}")[:12]
