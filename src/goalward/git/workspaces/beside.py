"""What a project uses from beside its checkout, as in `file:../shared`. A pool has a link to each such folder.

So `../shared` leads from a workspace where it does from the checkout. The sandbox keeps it read-only.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from goalward.git.repo import Repo

WAY_OUT = r"(\.\./)+[A-Za-z0-9_][A-Za-z0-9_.@+-]*"  # for git and for Python. A hidden name is no dependency.
PROSE = (":!*.md", ":!*.rst")
PLAIN = ("--no-line-number", "--no-column", "--no-color", "--no-recurse-submodules")  # whatever the user has set
POOLS_OWN = r"(?:agent|check)-\d+.*|leases|state|lost|goalward-owner"


def folders_beside(repo: Repo, commands: Iterable[str]) -> set[Path]:
    """The checkout's neighbours that a tracked file or one of the commands names."""
    root = repo.root
    neighbours = _neighbours(root)
    if not neighbours:
        return set()
    paths = [found[0] for command in commands for found in re.finditer(WAY_OUT, command)]
    paths += _paths_in_files(repo)
    names = {path.removeprefix("../") for path in paths if path.startswith("../")}
    return {root.parent / name for name in names & neighbours}


def _neighbours(root: Path) -> set[str]:
    """Not the checkout itself, since a check would then test the user's files in place of the work."""
    try:
        names = [entry.name for entry in os.scandir(root.parent) if entry.is_dir()]
    except OSError:
        return set()
    return {name for name in names if (root.parent / name).resolve() != root and not re.fullmatch(POOLS_OWN, name)}


def _paths_in_files(repo: Repo) -> Iterator[str]:
    """Each path that goes up, as seen from the root. It starts at its file or, in a script, maybe at the root."""
    found = repo.ask("grep", *PLAIN, "-zoIE", "-e", WAY_OUT, "--", *PROSE) or ""
    for line in found.split("\n"):
        file, _, path = line.partition("\0")
        yield posixpath.normpath(posixpath.join(posixpath.dirname(file), path))
        if file.endswith((".sh", ".bash", ".mk")):
            yield path


def link(pool: Path, folders: Iterable[Path]) -> None:
    """Show the folders beside the pool's workspaces. One that cannot be shown is named when a job misses it."""
    for folder in folders:
        with suppress(OSError):
            place = pool / folder.name
            if place.is_symlink() and place.readlink() != folder:  # the checkout has moved
                place.unlink()
            place.symlink_to(folder)
