"""Which folders hold workspaces: a repository's pool, which its goals share, and each goal's own, for work by hand.

A pool stays its owner's when the repository is renamed or moved. The owner's folder names its pool, and the pool names
that folder. A copy of a repository names the same pool as the original does, so it is told apart by the original still
being there, and gets a pool of its own.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from goalward.system import locks
from goalward.system.digest import digest
from goalward.system.disk import content, store

POOL = "pool"  # in a goal's folder: the name of its pool
SHARED_POOL = ".pool"  # the same, in the folder of all of a repository's goals, none of which has such a name
OWNER = "goalward-owner"  # in a pool: the path of its owner's folder
SHARED = "repo"  # how the name of a repository's pool starts
PLAIN_PLACE = "goalward-workspaces"  # in the user's home


def pool_of(goal_folder: Path) -> Path:
    """The goal's own pool, which need not exist."""
    if claimed := _claimed_pool(goal_folder, POOL):
        return claimed
    candidates = (_pool_named(_name_for(goal_folder, number)) for number in count())
    return next(pool for pool in candidates if _owner(pool) in (None, goal_folder))


def places() -> list[Path]:
    """The folders that hold pools, outside every cache that jobs write. New ones go into the first.

    That is a plain folder in the home, unless the user has chosen a state folder whose path is no more hidden. Some
    code refuses a path with a dot folder, such as `.local`, and the space in "Application Support" breaks an unquoted
    `$PWD`. Earlier releases made pools in both.
    """
    from platformdirs import user_state_path  # hooks and `status --json` do without
    from platformdirs.unix import Unix

    plain = Path.home() / PLAIN_PLACE
    in_state = Unix("goalward").user_state_path / "pools"
    is_chosen = os.path.isabs(os.environ.get("XDG_STATE_HOME", ""))
    first = in_state if is_chosen and _dot_folders(in_state) <= _dot_folders(plain) else plain
    return list(dict.fromkeys([first, plain, in_state, user_state_path("goalward") / "pools"]))


def _dot_folders(path: Path) -> set[str]:
    return {name for name in Path(os.path.realpath(path)).parts if name.startswith(".")}


def claim(goal_folder: Path) -> None:
    """Tie the goal and its pool to each other, where the goal is now."""
    _tie(goal_folder, POOL, pool_of(goal_folder))


def shared_pool_of(goals_folder: Path) -> Path | None:
    """The repository's pool, if it has claimed one."""
    return _claimed_pool(goals_folder, SHARED_POOL)


def claim_shared(goals_folder: Path) -> Path:
    """Tie the repository and its pool to each other, where the repository is now, and return the pool.

    A new pool's name is random, so that another repository in the same place later does not inherit it.
    """
    with one_at_a_time():
        pool = shared_pool_of(goals_folder) or places()[0] / f"{SHARED}{os.urandom(4).hex()}"
        _tie(goals_folder, SHARED_POOL, pool)
        os.utime(pool / OWNER)  # which tells when a run last started
    return pool


def shared_pools() -> list[Path]:
    """The pools of all of the user's repositories."""
    return [pool.resolve() for place in places() for pool in place.glob(f"{SHARED}*")]


@contextmanager
def one_at_a_time() -> Iterator[None]:
    """Keep other processes from claiming or removing a repository's pool during the block."""
    folder = places()[0]
    folder.mkdir(0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        locks.lock(descriptor)
        yield
    finally:
        os.close(descriptor)


def _pool_named(name: str) -> Path:
    """A pool stays where it was made, since its workspaces and the journal hold its path."""
    pools = [place / name for place in places()]
    return next(filter(Path.exists, pools), pools[0])


def _tie(folder: Path, claim_file: str, pool: Path) -> None:
    if _claimed_name(folder, claim_file) != pool.name:
        store(folder / claim_file, pool.name.encode())
    if _owner(pool) != folder:
        pool.parent.mkdir(0o700, parents=True, exist_ok=True)
        store(pool / OWNER, os.fsencode(folder))


def _claimed_pool(folder: Path, claim_file: str) -> Path | None:
    name = _claimed_name(folder, claim_file)
    if name and not _belongs_to_another(_pool_named(name), folder, claim_file):
        return _pool_named(name)
    return None


def _claimed_name(folder: Path, claim_file: str) -> str:
    name = content(str(folder / claim_file)).decode(errors="replace")
    return name if name.isalnum() else ""


def _owner(pool: Path) -> Path | None:
    path = content(str(pool / OWNER))
    return Path(os.fsdecode(path)) if path else None


def _belongs_to_another(pool: Path, folder: Path, claim_file: str) -> bool:
    """Whether the pool's owner is another folder that still claims it. One that has moved away does not."""
    owner = _owner(pool)
    if owner is None or _claimed_name(owner, claim_file) != pool.name:
        return False
    return not (folder.exists() and owner.samefile(folder))


def _name_for(goal_folder: Path, number: int) -> str:
    """The first name follows from the path alone, since goals of earlier releases have claimed none."""
    return digest(f"{goal_folder}{number or ''}")[:12]
