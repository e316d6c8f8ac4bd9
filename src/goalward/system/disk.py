"""Looking at and removing files that a job may have left in any state. Links are never followed."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress


def look(path: str) -> os.stat_result | None:
    """What is at `path`, after giving its owner back the right to read it and, in a folder, to write."""
    try:
        status = os.lstat(path)
    except OSError:  # gone, someone else's, or nested too deeply to be named
        return None
    if stat.S_ISDIR(status.st_mode):
        _allow(path, status, stat.S_IRWXU)
    elif stat.S_ISREG(status.st_mode):
        _allow(path, status, stat.S_IRUSR)
    elif stat.S_ISFIFO(status.st_mode) and path.endswith(("/.gitignore", "/.gitattributes")):
        os.unlink(path)  # git would wait for ever to read it
        return None
    return status


def _allow(path: str, status: os.stat_result, rights: int) -> None:
    if status.st_mode & rights != rights:
        with suppress(PermissionError):
            os.chmod(path, stat.S_IMODE(status.st_mode) | rights)


def is_folder(status: os.stat_result | None) -> bool:
    return status is not None and stat.S_ISDIR(status.st_mode)


def walk(root: str, top: str, enter: Callable[[str], bool]) -> Iterator[tuple[str, os.stat_result]]:
    """`top` and what is below it, each folder before its content, which is left out unless `enter` wants it."""
    pending = [top]
    while pending:
        path = pending.pop()
        status = look(f"{root}/{path}")
        if not status:
            continue
        yield path, status
        if is_folder(status) and enter(path):
            with suppress(FileNotFoundError, PermissionError):  # a container leaves folders that are not ours
                pending += [f"{path}/{name}" for name in os.listdir(f"{root}/{path}")]


def remove(path: str) -> None:
    """Remove whatever is there, read-only folders included."""
    root, _, top = path.rpartition("/")
    folders = []
    for inner, status in walk(root, top, lambda _: True):
        if is_folder(status):
            folders.append(inner)
        else:
            with suppress(FileNotFoundError):
                os.unlink(f"{root}/{inner}")
    for folder in reversed(folders):
        os.rmdir(f"{root}/{folder}")


def remove_or_move(path: str) -> None:
    """Free the name, even if the folder holds what we cannot remove, such as files that a container made as root."""
    try:
        remove(path)
    except OSError:
        os.rename(path, f"{path}.stuck-{os.urandom(4).hex()}")


def content(path: str) -> bytes:
    """The bytes of a file that need not exist."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def store(path: str | os.PathLike[str], data: bytes) -> None:
    """Write a file whole or not at all, for its owner alone."""
    folder, name = os.path.split(os.path.abspath(path))
    os.makedirs(folder, 0o700, exist_ok=True)
    draft = f"{folder}/.{name}.{os.getpid()}"
    with open(draft, "wb", opener=lambda file, flags: os.open(file, flags, 0o600)) as file:
        file.write(data)
    os.replace(draft, path)


def apart_from_shared() -> str | None:
    """Where to make a job's own TMPDIR. In /tmp, every other job could delete or forge what a check reports there."""
    if os.access("/var/tmp", os.W_OK | os.X_OK):
        return "/var/tmp"
    return None
