"""Seatbelt, the sandbox of macOS: the profile that `sandbox-exec` is given for a job.

The last rule that matches decides. But a rule for one operation goes before any rule for a group such as `file-read*`,
so those that must override each other name the same operations.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath

from goalward.jobs.landlock import inside
from goalward.languages.jobs import HOOKS

SHIMS = f"{HOOKS}/seatbelt"  # Seatbelt does not nest, so these tell Apple's tools to make no sandbox of their own
USER_TEMP_DIR = 65537  # for `os.confstr`, which has no name for it
START = (
    "(version 1) (allow default) (deny file-write*)",
    "(deny signal) (allow signal (target same-sandbox))",
    r'(allow file-write* (regex #"^/dev/(null|zero|u?random|stdout|stderr|tty.*|pty.*|ptmx|fd/.*|dtracehelper)$"))',
    # The compiler and the keychain keep their caches here.
    r'(allow file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/C/"))',
    # It runs as root, which no sandboxed program may. It only reads, and starts nothing.
    '(allow process-exec (literal "/bin/ps") (with no-sandbox))',
)
RULES = {
    "write": "(allow file-read-data file-write* (subpath {0}))",
    "read": "(allow file-read-data (subpath {0})) (deny file-write* (subpath {0}))",
    "hide": "(deny file-read-data file-write* (subpath {0}))"
    " (deny network-outbound (remote unix-socket (subpath {0})))",
    "archive": r'(deny file-write-unlink (require-all (subpath {0}) (regex #"\.(jsonl|db|sqlite)$")))',
    "pin": "(deny file-write-unlink (literal {0}))",
}


def users_temporary_folder() -> str:
    """The folder in /var/folders that `mktemp`, Java, Chrome and Xcode write, whatever TMPDIR says."""
    with suppress(OSError, ValueError):
        return os.confstr(USER_TEMP_DIR) or "/tmp"
    return "/tmp"


def wrapper(layers: dict[str, str], archives: tuple[str, ...]) -> list[str]:
    """What goes before a command. `layers` gives each path "write", "read" or "hide"."""
    layers = dict(sorted((as_stored(path), kind) for path, kind in layers.items()))
    rules = list(layers.items())
    rules += [(as_stored(path), "archive") for path in archives]
    rules += [(path, "pin") for path in dict.fromkeys(_folders_that_must_stay(layers))]
    profile = list(START)
    parameters = []  # as parameters, paths need no quoting
    for number, (path, kind) in enumerate(rules):
        profile.append(RULES[kind].format(f'(param "P{number}")'))
        parameters += ["-D", f"P{number}={path}"]
    return [shutil.which("sandbox-exec") or "sandbox-exec", "-p", "\n".join(profile), *parameters]


def _folders_that_must_stay(layers: dict[str, str]) -> Iterator[str]:
    """The writable folders that lead to a rule. Rules go by names, so moving one would take its files out of reach."""
    writable = [path for path, kind in layers.items() if kind == "write"]
    yield from filter(os.path.isdir, writable)
    for path in layers.keys() - writable:
        folders = map(str, PurePath(path).parents)
        yield from (folder for folder in folders if any(inside(folder, top) for top in writable))


@lru_cache(maxsize=1024)
def as_stored(path: str) -> str:
    """The path as the disk spells it, which is how Seatbelt sees it. A Mac also finds `Yarn` under the name `yarn`."""
    folder, name = os.path.split(path)
    if not name:
        return path
    folder = as_stored(folder)
    with suppress(OSError):
        inode = os.lstat(path).st_ino
        with os.scandir(folder) as entries:
            inodes = {entry.name: entry.inode() for entry in entries}
        if name not in inodes:
            name = next((stored for stored in inodes if inodes[stored] == inode), name)
    return os.path.join(folder, name)
