"""What all jobs of a goal may touch, on whichever machine they run."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from platformdirs import user_state_path

from goalward.git.repo import Repo
from goalward.jobs.places import caches, credentials
from goalward.jobs.sandbox import Access


def fleet_folder() -> Path:
    return user_state_path("goalward") / "fleet"


def has_fleet() -> bool:
    """Whether the user has added a node. It is told here, so that one who has not imports nothing for it."""
    return any(fleet_folder().glob("*.json"))


class Grants(Protocol):
    """The paths that the user's settings open to jobs."""

    @property
    def readable(self) -> tuple[str, ...]: ...

    @property
    def writable(self) -> tuple[str, ...]: ...


def access_for(repo: Repo, granted: Grants, pools: Iterable[Path], private: Iterable[Path]) -> Access:
    """`pools` hold the workspaces of all goals, and `private` are the folders of ours that no job may read."""

    def absolute(paths: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(os.path.normpath(repo.root / path) for path in paths)

    readable = absolute(granted.readable)
    secrets = [path for path in credentials(Path.home()) if path not in readable]
    _make_folders(absolute(granted.writable))
    return Access(
        writable=(*caches(os.environ), *absolute(granted.writable)),
        unreadable=(*secrets, *map(str, private)),
        readonly=readable,
        guarded=(*map(str, pools), sys.prefix, str(Path.home())),
        frozen=(str(repo.root), str(repo.git_dir)),
    )


def _make_folders(paths: Iterable[str]) -> None:
    """Only what exists can be opened to jobs. A name with an ending is taken for a file's."""
    for path in map(Path, paths):
        with suppress(OSError):
            if not path.suffix:
                path.mkdir(parents=True)
