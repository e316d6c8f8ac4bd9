"""Code travels between machines as git packs of what the other side lacks."""

import os
from collections.abc import Iterable
from pathlib import Path

from goalward.git.command import BULK_SECONDS, finish_git, start_git
from goalward.git.plumbing import Plumbing

SMALL_PACK = 1 << 20  # bytes; a smaller pack becomes loose objects, since git slows down among thousands of packs


def write(plumbing: Plumbing, wanted: Iterable[str], known: Iterable[str], file: Path) -> None:
    """Write a pack of the `wanted` commits or trees, less what the `known` ones have."""
    revisions = [*wanted, *(f"^{name}" for name in known if plumbing.info(name))]
    request = os.fsencode("".join(f"{revision}\n" for revision in revisions))
    args = ["pack-objects", "--revs", "--stdout", "--delta-base-offset", "-q"]
    with file.open("wb") as pack:
        process = start_git(args, plumbing.git_dir, plumbing.env, stdout=pack)
        finish_git(process, args[0], request, BULK_SECONDS)


def read(plumbing: Plumbing, file: Path) -> None:
    """Add a pack's objects to the repository, and delete the file."""
    args = ["unpack-objects", "-q"] if file.stat().st_size < SMALL_PACK else ["index-pack", "--stdin"]
    with file.open("rb") as pack:
        process = start_git(args, plumbing.git_dir, plumbing.env, stdin=pack)
        finish_git(process, args[0], None, BULK_SECONDS)
    file.unlink()
