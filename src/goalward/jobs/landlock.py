"""Linux's Landlock, which only knows how to allow: a path is denied by allowing everything around it."""

import ctypes
import os
import struct
from collections.abc import Collection, Iterator

# System calls.
CREATE_RULESET = 444
ADD_RULE = 445
RESTRICT_SELF = 446

# Rights.
WRITE_FILE = 1 << 1
READ_FILE = 1 << 2
MOVE_BETWEEN_FOLDERS = 1 << 13
TRUNCATE = 1 << 14
CHANGE_FOLDER = sum(1 << bit for bit in (4, 5, 7, 8, 9, 10, 12))  # remove and make anything but devices
MAKE_DEVICE = 1 << 6 | 1 << 11
FILE_RIGHTS = READ_FILE | WRITE_FILE | TRUNCATE

SCOPE_SIGNAL = 1 << 1
NO_NEW_PRIVILEGES = 38
# What root keeps: enough to own files and to start a server as another user, but not to reach around the sandbox.
CAPABILITIES = {
    "CHOWN": 0,
    "DAC_OVERRIDE": 1,
    "FOWNER": 3,
    "FSETID": 4,
    "KILL": 5,
    "SETGID": 6,
    "SETUID": 7,
    "NET_BIND_SERVICE": 10,
    "NET_RAW": 13,
}

libc = ctypes.CDLL(None, use_errno=True)


def abi() -> int:
    """The version of Landlock, or -1 where the kernel has none."""
    return int(libc.syscall(CREATE_RULESET, None, 0, 1))


def checked(result: int, subject: str = "the sandbox") -> int:
    """The result of a call into the C library. Raises OSError if the call failed."""
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), subject)
    return result


def inside(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def around(path: str, holes: Collection[str]) -> Iterator[str]:
    """The fewest existing paths that cover `path` and none of the holes in it.

    For /home with the hole /home/ada/.ssh, those are the other entries of /home and of /home/ada.
    """
    if path in holes:
        return
    prefix = path.rstrip("/") + "/"
    holes = {hole for hole in holes if hole.startswith(prefix)}
    if not holes:
        yield path
        return
    names_with_holes = {hole.removeprefix(prefix).partition("/")[0] for hole in holes}
    try:
        names = os.listdir(path)
    except OSError:
        return
    for name in names:
        if name in names_with_holes:
            yield from around(prefix + name, holes)
        else:
            yield prefix + name


def restrict(readable: list[str], unreadable: list[str], writable: list[str], unwritable: list[str]) -> None:
    """Confine this process, and all that it starts, for good."""
    version = abi()
    write = WRITE_FILE | CHANGE_FOLDER | MOVE_BETWEEN_FOLDERS
    if version >= 3:
        write |= TRUNCATE
    scopes = SCOPE_SIGNAL if version >= 6 else 0
    handled = struct.pack("=QQQ", READ_FILE | write | MAKE_DEVICE, 0, scopes)
    ruleset = checked(libc.syscall(CREATE_RULESET, handled, len(handled), 0))
    try:
        _allow_around(ruleset, readable, unreadable, READ_FILE)
        _allow_around(ruleset, writable, unwritable, READ_FILE | write)
        _add_rule(ruleset, 0, READ_FILE)  # some programs open /dev/stdin anew
        checked(libc.prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0))
        if os.geteuid() == 0:
            _drop_capabilities()
        checked(libc.syscall(RESTRICT_SELF, ruleset, 0))
    finally:
        os.close(ruleset)


def _allow_around(ruleset: int, roots: list[str], holes: list[str], rights: int) -> None:
    for root in roots:
        for path in around(root, holes):
            _allow(ruleset, path, rights)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        target = os.open(path, os.O_PATH | os.O_NOFOLLOW)  # a link could lead into a hole
    except OSError:
        return
    # A file refuses the rights of a folder. If the rule still fails, the path is merely not allowed.
    if not _add_rule(ruleset, target, rights):
        _add_rule(ruleset, target, rights & FILE_RIGHTS)
    os.close(target)


def _add_rule(ruleset: int, target: int, rights: int) -> bool:
    return not libc.syscall(ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, target), 0)


def _drop_capabilities() -> None:
    header = (ctypes.c_uint32 * 2)(0x20080522, 0)
    sets = (ctypes.c_uint32 * 6)()
    checked(libc.capget(header, sets))
    permitted = sets[1]
    kept = permitted & sum(1 << bit for bit in CAPABILITIES.values())
    checked(libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)))
