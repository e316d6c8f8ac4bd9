"""Telling what set-up made in a checkout, and whether it is still as set-up left it."""

import os
import zlib
from collections.abc import Iterator

from goalward.git.workspaces.checkout import Checkout
from goalward.languages import files
from goalward.system.disk import is_folder, look, walk

ABSENT = -1


def made_by_setup(checkout: Checkout) -> Iterator[str]:
    """The untracked paths, in the form that `Checkout.reset` keeps."""
    for top in checkout.untracked():
        if not checkout.entry(top) and not checkout.is_reusable_build(top):
            yield from _paths_under(checkout.root, top)
    for module in checkout.modules():
        if is_folder(look(module.checkout.root)):
            yield from (f"{module.path}/{path}" for path in made_by_setup(module.checkout))


def _paths_under(root: str, top: str) -> Iterator[str]:
    """Each file by itself, so that work beside it is still seen, but a cache such as `node_modules` as one."""

    def is_plain(folder: str) -> bool:
        return not files.is_cache(f"{root}/{folder}", os.path.lexists) and not folder.endswith("/.git")

    for path, status in walk(root, top, is_plain):
        if files.is_bytecode(path):
            continue
        if is_folder(status) and is_plain(path):
            yield f"{path}/"
        else:
            yield path


def stamp(path: str) -> int:
    """A number that changes when a job tampers with something that set-up made."""
    status = look(path.rstrip("/"))
    if not status:
        return ABSENT
    if not is_folder(status):
        return status.st_ctime_ns
    if path.endswith("/"):  # its files have stamps of their own
        return 0
    if holds_packages(path):
        return _digest(_installed_files(path))
    return _digest([name for name in os.listdir(path) if not name.startswith(".")])


def holds_packages(path: str) -> bool:
    """Whether this is a folder of installed packages, such as `node_modules`."""
    return files.holds_packages(path, os.path.lexists)


def _installed_files(folder: str) -> list[str]:
    """The name, size and time of each file among installed packages, less the caches that tools keep there."""
    root, top = os.path.split(folder)

    def is_installed(path: str) -> bool:
        if os.path.basename(path).startswith("."):  # such as node_modules/.cache
            return holds_packages(f"{root}/{path}")
        return not files.is_bytecode(path)

    found = []
    for path, status in walk(root, top, is_installed):
        if not is_folder(status):
            found.append(f"{path} {status.st_size} {status.st_mtime_ns}")
        elif is_installed(path):
            found.append(path)
    return found


def _digest(items: list[str]) -> int:
    return zlib.crc32(os.fsencode("\0".join(sorted(items))))
