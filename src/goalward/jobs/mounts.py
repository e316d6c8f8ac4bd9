"""A job's own view of the file system: a mount namespace on Linux, with or without root.

Mounts do what Landlock cannot: keep the modes of files, close a path inside a writable folder, and put one folder in
the place of another. Supervisors import this, so it imports next to nothing.
"""

import ctypes
import os
import stat
import struct
from contextlib import suppress

from goalward.jobs.landlock import checked, libc

NEW_MOUNT_NAMESPACE = 0x20000
NEW_USER_NAMESPACE = 0x10000000
BIND_WITH_SUBMOUNTS = 0x1000 | 0x4000
FOLLOW_THE_HOST = 0x80000 | 0x4000  # a disk that the user mounts appears, and our mounts never reach the user
MOUNT_SETATTR = 442
CURRENT_FOLDER = -100
WITH_SUBMOUNTS = 0x8000
READ_ONLY = 1

# A path, a kind and the file or folder to show at that path. The kind is "write", "read" or "hide"; or it is
# "overlay", and the folder takes the changes that are made to the path.
Mount = tuple[str, str, str]


def enter(mounts: list[Mount]) -> None:
    """Move this process, which must have one thread, into a new namespace, and make the mounts in their order."""
    _unshare()
    sources = _open_sources(mounts)  # first, because an earlier mount may cover the source of a later one
    for path, kind, source in mounts:
        if source not in sources:
            continue
        is_folder = stat.S_ISDIR(os.fstat(sources[source]).st_mode)
        _make_mount_point(path, is_folder)
        if kind == "overlay":
            _overlay(path, f"/proc/self/fd/{sources[source]}")
            continue
        with suppress(FileNotFoundError):  # the user has removed it since
            _show(path, kind, sources[source], is_folder)
    for path, kind, source in mounts:
        if kind == "hide" and source in sources:
            with suppress(FileNotFoundError):
                _make_read_only(path, flags=0)  # only now, since the paths that show through it needed mount points
    for descriptor in sources.values():
        os.close(descriptor)


def _unshare() -> None:
    user = os.geteuid()
    group = os.getegid()
    if user == 0:
        checked(libc.unshare(NEW_MOUNT_NAMESPACE))
    else:
        checked(libc.unshare(NEW_MOUNT_NAMESPACE | NEW_USER_NAMESPACE))
        # The user stays who they are, so their files keep their owner.
        _write("/proc/self/setgroups", "deny")
        _write("/proc/self/uid_map", f"{user} {user} 1")
        _write("/proc/self/gid_map", f"{group} {group} 1")
    _mount("none", "/", "", FOLLOW_THE_HOST)


def _write(path: str, text: str) -> None:
    with open(path, "wb", buffering=0) as file:
        file.write(text.encode())


def _open_sources(mounts: list[Mount]) -> dict[str, int]:
    sources = {}
    for source in {source for _, _, source in mounts}:
        with suppress(OSError):  # what does not exist is not mounted
            sources[source] = os.open(source, os.O_PATH)
    return sources


def _make_mount_point(path: str, is_folder: bool) -> None:
    """Make an empty file or folder to mount on, which is needed inside a folder that was replaced."""
    if os.path.lexists(path):
        return
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if is_folder:
            os.mkdir(path)
        else:
            os.mknod(path)


def _overlay(path: str, folder: str) -> None:
    """Send all changes to `path` into `folder`. Where the file system does not allow that, they stay in `path`."""
    options = f"lowerdir={path},upperdir={folder}/changes,workdir={folder}/work,volatile"  # volatile: never synced
    if os.geteuid() != 0:
        options += ",userxattr"
    with suppress(OSError):
        os.mkdir(f"{folder}/work")
        os.mkdir(f"{folder}/changes")
        os.chmod(f"{folder}/changes", 0o1777)
        _mount("overlay", path, "overlay", 0, options)
        for made_unreadable in ("work", "work/incompat", "work/incompat/volatile"):  # or they could not be removed
            os.chmod(f"{folder}/work/{made_unreadable}", 0o700)


def _show(path: str, kind: str, source: int, is_folder: bool) -> None:
    if kind != "hide":
        _mount(f"/proc/self/fd/{source}", path, "", BIND_WITH_SUBMOUNTS)
    elif is_folder:
        _mount("tmpfs", path, "tmpfs", 0)
    else:
        _mount(os.devnull, path, "", BIND_WITH_SUBMOUNTS)
    if kind == "read":
        _make_read_only(path, WITH_SUBMOUNTS)


def _mount(source: str, path: str, file_system: str, flags: int, options: str = "") -> None:
    names = [os.fsencode(source), os.fsencode(path), file_system.encode()]
    checked(libc.mount(*names, ctypes.c_ulong(flags), os.fsencode(options)), path)


def _make_read_only(path: str, flags: int) -> None:
    change = struct.pack("=QQQQ", READ_ONLY, 0, 0, 0)
    size = ctypes.c_size_t(len(change))
    checked(libc.syscall(MOUNT_SETATTR, CURRENT_FOLDER, os.fsencode(path), flags, change, size), path)
