"""What a job may touch, and how Landlock, bubblewrap or Seatbelt is told so."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import astuple

from goalward.errors import UserError
from goalward.system.output import tail

if TYPE_CHECKING:
    from goalward.system.jobs import Jobs

Paths = tuple[str, ...]

SHARED = ("/tmp", "/dev/shm")  # many programs and test suites write here whatever TMPDIR says
TERMINALS = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts")
GRAPHICS = r"nvidia.*|dri|kfd|dxg"
NO_SANDBOX = "this machine has neither Landlock (Linux 5.19 or later) nor a bubblewrap that works"
DENIED = r"(?i)permission denied|operation not permitted|read-only file system|\bE(?:ACCES|PERM|ROFS)\b"
QUOTED_PATH = r"""['"`\u2018](/[^'"`\u2019]+)['"`\u2019]"""
BARE_PATH = r"""(?:^|[\s(=])(/[^\s:'",)]+(?: [^\s:'",(/]+/[^\s:'",)]+)*)"""


class Access(Struct, frozen=True):
    """Absolute paths. Where they nest, the innermost decides; where they are equal, the denial does."""

    writable: Paths = ()
    unreadable: Paths = ()
    readonly: Paths = ()  # inside a writable folder, Landlock cannot enforce this: compare `fingerprint`s
    guarded: Paths = ()  # never writable, even inside /tmp or a writable folder


@cache
def mechanism() -> str | None:
    if sys.platform != "linux":
        return "seatbelt" if shutil.which("sandbox-exec") else None
    from goalward.system.landlock import abi

    # Version 1 refuses every move between folders, and version 2 lets any file be truncated.
    if abi() < 3 and shutil.which("bwrap"):
        trial = subprocess.run([*_bubblewrap([]), "true"], capture_output=True, check=False)
        if trial.returncode == 0:
            return "bubblewrap"
    return "landlock" if abi() >= 2 else None


@lru_cache(maxsize=1024)
def _real(path: str) -> str:
    return os.path.realpath(path)


def _within(path: str, folders: Iterable[str]) -> bool:
    return f"{path}/".startswith(tuple(folder.rstrip("/") + "/" for folder in folders))


@cache
def _devices() -> Paths:
    return *TERMINALS, *(f"/dev/{name}" for name in os.listdir("/dev") if re.fullmatch(GRAPHICS, name))


def apart_from_shared() -> str | None:
    """Where to make a job's own TMPDIR. In /tmp, every other job could delete or forge what a check reports there."""
    return "/var/tmp" if sys.platform == "linux" and os.access("/var/tmp", os.W_OK | os.X_OK) else None


def confine(argv: Paths, access: Access | None, own: Paths, stdin: str) -> tuple[Paths, tuple[list[str], ...] | None]:
    """The command to run, and the arguments of `landlock.restrict` if that applies.

    Sharing /tmp never opens a job's `own` folders, such as its home, should they lie there.
    """
    if access is None:
        return argv, None
    writable, unreadable, readonly, guarded = ([*map(_real, paths)] for paths in astuple(access))
    writable = [path for path in writable if path not in readonly]
    # What does not exist cannot be covered, and must not cost a job the writable folder around it.
    unreadable = [path for path in unreadable if not _within(path, writable) or os.path.exists(path)]
    shared = [*map(_real, SHARED)]
    kept = (*unreadable, *readonly, *guarded, *(_real(path) for path in own if path))
    # The whole branch of /tmp in which such a path lies, so that it cannot be moved away either.
    branches = {
        os.path.join(top, path[len(top) + 1 :].partition("/")[0]).rstrip("/")
        for top in shared
        for path in kept
        if path.startswith(top) and _within(path, [top])
    }
    if mechanism() == "landlock":
        # A right on a folder reaches everything below it, so /tmp is all or nothing.
        shared = [top for top in shared if not any(_within(branch, [top]) for branch in branches)]
        readable = ["/", *readonly, *([_real(stdin)] if stdin else [])]  # some programs open /dev/stdin anew
        # Without /dev, because root could read whole disks there.
        return argv, (readable, [*unreadable, "/dev"], [*writable, *shared, *_devices()], [*unreadable, *guarded])
    if mechanism() is None:
        raise UserError(f"There is no sandbox: {NO_SANDBOX}.", "Install bubblewrap.")
    layers = dict.fromkeys(shared, "write") | dict.fromkeys(branches, "read") | dict.fromkeys(writable, "write")
    layers |= {path: "read" for path in guarded if _within(path, writable)}
    layers |= dict.fromkeys(readonly, "read") | dict.fromkeys(unreadable, "hide")
    wrap = _seatbelt if mechanism() == "seatbelt" else _bubblewrap
    # Outer folders come first, since later layers win; and env gives status 127 for a missing program.
    return (*wrap(sorted(layers.items())), "/usr/bin/env", *argv), None


def _bubblewrap(layers: list[tuple[str, str]]) -> list[str]:
    from goalward.system.landlock import CAPABILITIES

    argv, last = [shutil.which("bwrap") or "bwrap", "--ro-bind", "/", "/", "--dev", "/dev"], []
    for path, kind in [*((device, "write") for device in _devices()[len(TERMINALS) :]), *layers]:
        if kind != "hide":
            argv += "--dev-bind-try" if kind == "write" else "--ro-bind-try", path, path
        elif os.path.isdir(path):
            argv += "--tmpfs", path
            last += ["--remount-ro", path]
        elif os.path.exists(path):
            argv += "--ro-bind", os.devnull, path
    if os.geteuid() == 0:
        last += ["--cap-drop", "ALL", *(word for name in CAPABILITIES for word in ("--cap-add", f"CAP_{name}"))]
    return [*argv, *last, "--"]


def _seatbelt(layers: list[tuple[str, str]]) -> list[str]:
    rules = {
        "write": "(allow file-read-data file-write* {0})",
        "read": "(allow file-read-data {0}) (deny file-write* {0})",
        "hide": "(deny file-read-data file-write* {0})",
    }
    profile = [
        "(version 1) (allow default) (deny file-write*)",
        r'(allow file-write* (regex #"^/dev/(null|zero|u?random|tty.*|pty.*|ptmx|fd/.*|dtracehelper)$"))',
        # The compiler and the keychain keep their caches here.
        r'(allow file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/(C/|T/xcrun_db)"))',
        *(rules[kind].format(f'(subpath (param "P{number}"))') for number, (_, kind) in enumerate(layers)),
    ]
    # As parameters, paths need no quoting.
    paths = (word for number, (path, _) in enumerate(layers) for word in ("-D", f"P{number}={path}"))
    return [shutil.which("sandbox-exec") or "sandbox-exec", "-p", "\n".join(profile), *paths]


async def try_sandbox(jobs: "Jobs", folder: str) -> str | None:
    """Try one allowed and one denied write in a new folder under `folder`. Returns why the sandbox does not work."""
    from goalward.system.jobs import JobSpec

    if mechanism() is None:
        return NO_SANDBOX
    trial = os.path.abspath(f"{folder}/sandbox-{os.urandom(6).hex()}")
    os.makedirs(f"{trial}/open", 0o700)
    try:
        argv = ("/bin/sh", "-c", "echo > open/allowed; echo > denied")
        access = Access(writable=(f"{trial}/open",), guarded=(trial,))
        await jobs.ensure(JobSpec(folder=trial, argv=argv, cwd=trial, env={}, timeout=30, access=access))
        result = await jobs.result(trial)
        if os.path.exists(f"{trial}/denied"):
            return f"{mechanism()} allowed a write that it should have denied"
        if not os.path.exists(f"{trial}/open/allowed"):
            return f"{mechanism()} did not run a command: {tail(f'{trial}/stderr', 300).strip() or result.end}"
        return None
    finally:
        shutil.rmtree(trial, ignore_errors=True)


def explain_denial(output: str, access: Access | None) -> str | None:
    """If the output shows a path that the sandbox denied, say so, and name the setting that allows it."""
    if access is None:
        return None
    writable, unreadable = [*map(_real, access.writable)], [*map(_real, access.unreadable)]
    for line in reversed(output[-200_000:].splitlines()):
        if len(line) > 2000 or not re.search(DENIED, line):
            continue
        found = re.findall(f"{QUOTED_PATH}|{BARE_PATH}", line)
        # A message starts with the program that prints it, so the last path is the one that was denied.
        if not found or "\0" in (path := "".join(found[-1])) or re.search(rf"{re.escape(path)}: (?:line )?\d", line):
            continue
        real = os.path.realpath(path)
        if _within(real, [*writable, "/proc", "/sys", "/bin", "/usr/bin", *TERMINALS]):
            continue
        if _within(real, unreadable):
            return f"The sandbox hides {path}. If it is a credential that jobs need, add it to `[sandbox] readable`."
        return f"The sandbox denied a write to {path}. To allow it, add its folder to `[sandbox] writable`."
    return None


def fingerprint(paths: Iterable[str]) -> str:
    """A digest of what these files and folders hold. It changes when one appears, too."""
    import hashlib

    digest = hashlib.blake2b(digest_size=16)
    for path in sorted(paths):
        below = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
        for file in filter(os.path.isfile, [path, *sorted(below)]):
            try:
                with open(file, "rb") as content:
                    digest.update(os.fsencode(file) + hashlib.file_digest(content, "sha256").digest())
            except OSError:
                digest.update(os.fsencode(file))
    return digest.hexdigest()
