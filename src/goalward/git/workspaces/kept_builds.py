"""Keeps a builder's build folders for the next builder in its workspace, who can then build incrementally.

Between builders they are out of the workspace. So no reviewer finds what a builder left there, and nothing takes them
for the work of a set-up.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from goalward.git.trees import parents
from goalward.git.workspaces.checkout import Checkout
from goalward.git.workspaces.edits import ignored_among
from goalward.languages import files
from goalward.system.disk import is_folder, look, remove


def put_aside(checkout: Checkout, store: Path, extras: Collection[str]) -> None:
    """Move the untracked build folders into `store`, except those that hold `extras` of set-up or `copy`."""
    holders = {*extras, *(folder for path in extras for folder in parents(path))}
    for path in checkout.untracked():
        if not files.holds_build(path) or path in holders or checkout.is_reusable_build(path):
            continue
        if is_folder(look(f"{checkout.root}/{path}")):
            kept = store / quote(os.fsencode(path), safe="")
            with suppress(OSError):  # the next build is then a cold one
                remove(str(kept))
                os.rename(f"{checkout.root}/{path}", kept)


def put_back(checkout: Checkout, store: Path) -> None:
    """Move back the folders that the checkout's tree has a place for, and that cannot be taken for work."""
    kept = {unquote(folder.name, errors="surrogateescape"): folder for folder in store.iterdir()}
    fitting = [path for path in kept if _has_place_for(checkout, path)]
    ignored = ignored_among(checkout, [f"{path}/" for path in fitting])
    for path, folder in kept.items():
        with suppress(OSError):
            if path in fitting and (f"{path}/" in ignored or files.has_cache_name(path)):
                os.rename(folder, f"{checkout.root}/{path}")
            else:
                remove(str(folder))


def _has_place_for(checkout: Checkout, path: str) -> bool:
    """Whether the name is free, and only real folders lead to it."""
    root = checkout.root
    return not look(f"{root}/{path}") and all(is_folder(look(f"{root}/{folder}")) for folder in parents(path))
