"""A digest of the files that `copy` brings into workspaces, cheap enough for `status` to ask for."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from goalward.git.workspaces.workspace import copied_files
from goalward.system.disk import content, look, store


def digest_of_copied(root: Path, patterns: Sequence[str], cache: Path) -> str:
    """A digest of their names, contents and executable bits. They are read only if one has been touched."""
    paths = copied_files(root, patterns)
    stamps = hashlib.sha256(repr([(path, _stamp(root / path)) for path in paths]).encode()).hexdigest()
    cached_stamps, _, cached_digest = content(str(cache)).decode(errors="replace").partition(" ")
    if cached_stamps == stamps:
        return cached_digest
    digest = hashlib.sha256(repr([(path, _facts(root / path)) for path in paths]).encode()).hexdigest()
    with suppress(OSError):  # `status` works on a full disk too
        store(cache, f"{stamps} {digest}".encode())
    return digest


def _stamp(file: Path) -> tuple[int, ...]:
    status = look(os.path.realpath(file))
    if not status:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _facts(file: Path) -> tuple[str, bool] | None:
    try:
        with file.open("rb") as opened:
            return hashlib.file_digest(opened, "sha256").hexdigest(), os.access(file, os.X_OK)
    except OSError:  # it has just gone, or cannot be copied either
        return None
