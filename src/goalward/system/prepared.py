"""Telling what set-up made in a checkout, and whether it is still as set-up left it."""

import glob
import os
import zlib
from collections.abc import Collection, Iterator
from itertools import islice

from goalward.system.checkout import Checkout, below
from goalward.system.disk import is_cache, is_folder, look, walk
from goalward.system.listing import FOLDER

MOST_LISTED = 2000  # a folder in which set-up makes more files than this is set-up's as a whole


def made_by_setup(checkout: Checkout, known: Collection[str]) -> Iterator[str]:
    """The untracked paths, in the form that `Checkout.reset` keeps. `known` are those of the time before."""
    pending = checkout.suspects(known)
    while pending:
        top = pending.pop()
        entry = checkout.trees.entry(checkout.tree, top)
        if entry and entry.mode == FOLDER and is_folder(look(f"{checkout.root}/{top}")):
            pending += (f"{top}/{name}" for name in os.listdir(f"{checkout.root}/{top}"))
        elif not entry and top != ".git" and not checkout.is_safe_cache(top):
            yield from _untracked(checkout.root, top)
    for path, module, _ in checkout.modules():
        yield from (f"{path}/{inner}" for inner in made_by_setup(module, below(path, known)))


def _untracked(root: str, top: str) -> list[str]:
    """Each file by itself, so that work beside it is still seen, but a folder of packages as one."""

    def plain(folder: str) -> bool:
        return not is_cache(f"{root}/{folder}", True) and not folder.endswith("/.git")

    found = list(islice(walk(root, top, plain), MOST_LISTED))
    if len(found) == MOST_LISTED:
        return [top]
    paths = (f"{path}/" if is_folder(status) and plain(path) else path for path, status in found)
    return [path for path in paths if not path.endswith(("__pycache__", ".pyc"))]


def stamp(path: str) -> int:
    """For a file, the time of its last change. For a folder of packages, a digest of their names."""
    if not (status := look(path.rstrip("/"))):
        return -1
    if not is_folder(status):
        return status.st_ctime_ns
    if path.endswith("/"):
        return 0
    names = glob.glob("*", root_dir=path) + glob.glob("lib/*/site-packages/*", root_dir=path)
    return zlib.crc32(os.fsencode("/".join(sorted(name for name in names if not name.endswith("__pycache__")))))
