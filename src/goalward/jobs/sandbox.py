"""What a job may touch, and how Landlock, bubblewrap or Seatbelt is told so."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from functools import cache, lru_cache

from msgspec import Struct

from goalward.errors import UserError
from goalward.jobs import seatbelt

if sys.platform == "linux":
    from goalward.jobs import landlock, mounts

Paths = tuple[str, ...]

SHARED = ("/tmp", "/dev/shm")  # many programs and test suites write here whatever TMPDIR says
TERMINALS = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts")
GRAPHICS = r"nvidia.*|dri|kfd|dxg"
NO_SANDBOX = "this machine has neither Landlock (Linux 5.19 or later) nor a bubblewrap that works"
DENIED = r"(?i)permission denied|operation not permitted|read-only file system|\bE(?:ACCES|PERM|ROFS)\b"
QUOTED_PATH = r"""['"`\u2018](/[^'"`\u2019]+)['"`\u2019]"""
BARE_PATH = r"""(?:^|[\s(=])(/[^\s:'",)]+(?: [^\s:'",(/]+/[^\s:'",)]+)*)"""
NESTED = "sandbox_apply: Operation not permitted"


class Access(Struct, frozen=True):
    """Absolute paths. Where they nest, the innermost decides; where they are equal, the denial does."""

    writable: Paths = ()
    unreadable: Paths = ()
    readonly: Paths = ()  # inside a writable folder, Landlock can enforce this only with a namespace
    guarded: Paths = ()  # never writable, even inside /tmp or a writable folder
    frozen: Paths = ()  # guarded, and the modes of their files stay too, if `can_mount`
    closed: Paths = ()  # those of the SHARED folders that this job may not write
    replaced: dict[str, str] = {}  # if `can_mount`: a path, and the writable folder that the job finds there instead
    overlaid: dict[str, str] = {}  # for Landlock, if `can_mount`: a path, and the folder that takes its changes
    sockets: Paths = ()  # that the job cannot connect to, unless Landlock has no namespace
    archives: Paths = ()  # for Seatbelt: writable folders whose transcripts and databases cannot be deleted


class Denial(Struct, frozen=True):
    """A path that a job could not use, and the line of its output that says so."""

    path: str
    line: str


class Confinement(Struct, frozen=True):
    """How a supervisor starts a job."""

    argv: Paths
    mounts: list[tuple[str, str, str]] = []  # for `mounts.enter`
    landlock: tuple[list[str], ...] = ()  # the arguments of `landlock.restrict`
    shims: str = ""  # a folder that goes first on PATH


@cache
def mechanism() -> str | None:
    """The name of this machine's sandbox, if it has one."""
    if sys.platform != "linux":
        return "seatbelt" if shutil.which("sandbox-exec") else None
    # Version 1 refuses every move between folders, and version 2 lets any file be truncated.
    if landlock.abi() < 3 and shutil.which("bwrap"):
        trial = subprocess.run([*_bubblewrap({}, {}), "true"], capture_output=True, check=False)
        if trial.returncode == 0:
            return "bubblewrap"
    return "landlock" if landlock.abi() >= 2 else None


def can_mount() -> bool:
    """Whether jobs get a mount namespace. Containers and some distributions allow none."""
    if mechanism() == "landlock":
        return _namespace_works()
    return mechanism() == "bubblewrap"


@cache
def _namespace_works() -> bool:
    def try_mount() -> None:
        mounts.enter([("/dev", "read", "/dev")])

    try:
        return not subprocess.call(["/bin/sh", "-c", ":"], stdin=subprocess.DEVNULL, preexec_fn=try_mount)
    except (OSError, subprocess.SubprocessError):
        return False


@lru_cache(maxsize=1024)
def real(path: str) -> str:
    """The path with its links resolved. Every job asks for the same few."""
    return os.path.realpath(path)


def within(path: str, folders: Iterable[str]) -> bool:
    """Whether `path` is one of the folders, or lies below one."""
    return f"{path}/".startswith(tuple(folder.rstrip("/") + "/" for folder in folders))


def shared_folders() -> list[str]:
    """The folders that every job may write."""
    if sys.platform == "darwin":
        return [real("/tmp"), real(seatbelt.users_temporary_folder())]
    return [real(folder) for folder in SHARED]


def shared_branch(path: str) -> str | None:
    """The entry of a shared folder that leads to a path: /tmp/a for /tmp/a/b/c. None for a path elsewhere."""
    for folder in shared_folders():
        if within(path, [folder]):
            name = path.removeprefix(folder).lstrip("/").partition("/")[0]
            return os.path.join(folder, name).rstrip("/")
    return None


def confine(argv: Paths, access: Access | None, own: Paths) -> Confinement:
    """How to run a command so that it has only this access.

    Sharing /tmp never opens a job's `own` folders, such as its home, should they lie there.
    """
    if access is None:
        return Confinement(argv)
    if mechanism() is None:
        raise UserError(f"There is no sandbox: {NO_SANDBOX}.", "Install bubblewrap.")
    access = _resolved(access)
    branches = _protected_branches(access, own)
    if mechanism() == "landlock" and not can_mount():
        return Confinement(argv, landlock=_landlock_alone(access, branches))
    layers = _layers(access, branches)
    if mechanism() == "landlock":
        return Confinement(argv, _mounts(access, layers), _landlock_over_mounts(access))
    argv = ("/usr/bin/env", *argv)  # env gives status 127 for a missing program
    if mechanism() == "seatbelt":
        return Confinement((*seatbelt.wrapper(layers, access.archives), *argv), shims=seatbelt.SHIMS)
    return Confinement((*_bubblewrap(layers, access.replaced), *argv))


def _resolved(access: Access) -> Access:
    """The same access in real paths, without the rules that cannot apply."""

    def resolve(paths: Iterable[str]) -> Paths:
        return tuple(map(real, paths))

    readonly = resolve(access.readonly)
    writable = tuple(path for path in resolve((*access.writable, *access.replaced)) if path not in readonly)
    # What does not exist cannot be covered, and must not cost a job the writable folder around it.
    unreadable = [path for path in resolve(access.unreadable) if os.path.exists(path) or not within(path, writable)]
    return Access(
        writable=writable,
        unreadable=tuple(unreadable),
        readonly=readonly,
        guarded=resolve((*access.guarded, *access.frozen)),
        frozen=resolve(access.frozen),
        closed=resolve(access.closed),
        replaced={real(path): folder for path, folder in access.replaced.items()},
        overlaid=access.overlaid,
        sockets=resolve(access.sockets),
        archives=resolve(access.archives),
    )


def _protected_branches(access: Access, own: Paths) -> set[str]:
    """The entries of /tmp in which a protected path lies. They are read-only as a whole, so it cannot be moved away."""
    protected = [*access.unreadable, *access.readonly, *access.guarded, *(real(path) for path in own if path)]
    return {branch for branch in map(shared_branch, protected) if branch}


def _open_shared_folders(access: Access) -> list[str]:
    return [folder for folder in shared_folders() if folder not in access.closed]


def _layers(access: Access, branches: set[str]) -> dict[str, str]:
    """Each path with "write", "read" or "hide". Outer paths come first, since a later layer covers an earlier one."""
    layers = dict.fromkeys(_open_shared_folders(access), "write")
    layers |= dict.fromkeys(branches, "read")
    layers |= dict.fromkeys(access.writable, "write")
    layers |= {path: "read" for path in access.guarded if within(path, access.writable)}
    layers |= dict.fromkeys((*access.frozen, *access.readonly), "read")
    layers |= dict.fromkeys((*access.unreadable, *access.sockets), "hide")
    return dict(sorted(layers.items()))


def _mounts(access: Access, layers: dict[str, str]) -> list[tuple[str, str, str]]:
    """The layers that Landlock cannot enforce, as mounts.

    Workspaces and caches stay on the mount that they are on, because uv and pnpm make hard links between them, and no
    hard link crosses from one mount to another.
    """
    found = [(path, "overlay", folder) for path, folder in access.overlaid.items()]
    covered = list(access.overlaid)
    for path, kind in layers.items():
        if path in access.overlaid:
            continue
        if kind == "hide" and path not in access.sockets and not shared_branch(path):
            kind = "read"  # Landlock hides it, and its error says that access was denied
        if kind != "write" or path in access.replaced or within(path, covered):
            found.append((path, kind, access.replaced.get(path, path)))
            covered.append(path)
    return found


def _landlock_over_mounts(access: Access) -> tuple[list[str], ...]:
    """Landlock's rules where mounts protect what lies in the shared folders."""
    unreadable = [path for path in access.unreadable if not shared_branch(path)]
    guarded = [path for path in access.guarded if not shared_branch(path)]
    return _landlock_rules(access, _open_shared_folders(access), unreadable, guarded)


def _landlock_alone(access: Access, branches: set[str]) -> tuple[list[str], ...]:
    """Landlock's rules without a namespace. A right on a folder reaches all below it, so /tmp is all or nothing."""
    shared = _open_shared_folders(access)
    shared = [folder for folder in shared if not any(within(branch, [folder]) for branch in branches)]
    return _landlock_rules(access, shared, list(access.unreadable), list(access.guarded))


def _landlock_rules(
    access: Access, shared: list[str], unreadable: list[str], guarded: list[str]
) -> tuple[list[str], ...]:
    readable = ["/", *access.readonly]
    writable = [*access.writable, *shared, *TERMINALS, *_graphics_devices()]
    # Without /dev, because root could read whole disks there.
    return readable, [*unreadable, "/dev"], writable, [*unreadable, *guarded]


@cache
def _graphics_devices() -> list[str]:
    return [f"/dev/{name}" for name in os.listdir("/dev") if re.fullmatch(GRAPHICS, name)]


def _bubblewrap(layers: dict[str, str], replaced: dict[str, str]) -> list[str]:
    argv = [shutil.which("bwrap") or "bwrap", "--ro-bind", "/", "/", "--dev", "/dev"]
    last = []
    for path, kind in (dict.fromkeys(_graphics_devices(), "write") | layers).items():
        if kind == "write":
            argv += ["--dev-bind-try", replaced.get(path, path), path]
        elif kind == "read":
            argv += ["--ro-bind-try", path, path]
        elif os.path.isdir(path):
            argv += ["--tmpfs", path]
            last += ["--remount-ro", path]
        elif os.path.exists(path):
            argv += ["--ro-bind", os.devnull, path]
    if os.geteuid() == 0:
        last += ["--cap-drop", "ALL"]
        for name in landlock.CAPABILITIES:
            last += ["--cap-add", f"CAP_{name}"]
    return [*argv, *last, "--"]


def explain_denial(output: str, access: Access | None) -> str | None:
    """If the output shows a path that the sandbox denied, say so, and name the setting that allows it."""
    if access is None:
        return None
    if NESTED in output:
        return "A program tried to start a sandbox inside goalward's, which macOS refuses. Turn the program's off."
    denial = find_denial(output, access)
    if not denial:
        return None
    if within(os.path.realpath(denial.path), map(real, access.unreadable)):
        return f"The sandbox hides {denial.path}. If it is a credential that jobs need, add it to `[sandbox] readable`."
    return f"The sandbox denied a write to {denial.path}. To allow it, add its folder to `[sandbox] writable`."


def find_denial(output: str, access: Access | None) -> Denial | None:
    """The last path that the output says was denied, and that the sandbox does deny."""
    if access is None:
        return None
    never_denied = [*map(real, access.writable), "/proc", "/sys", "/bin", "/usr/bin", *TERMINALS]
    for line in reversed(output[-200_000:].splitlines()):
        path = _denied_path(line)
        if path and not within(os.path.realpath(path), never_denied):
            return Denial(path, line.strip())
    return None


def _denied_path(line: str) -> str | None:
    """The path in a message such as "touch: cannot touch '/a/b': Permission denied"."""
    if len(line) > 2000 or not re.search(DENIED, line):
        return None
    found = re.findall(f"{QUOTED_PATH}|{BARE_PATH}", line)
    if not found:
        return None
    # A message starts with the program that prints it, so the last path is the one that was denied.
    path = "".join(found[-1])
    is_a_place_in_a_script = re.search(rf"{re.escape(path)}: (?:line )?\d", line)
    if "\0" in path or "..." in path or is_a_place_in_a_script:
        return None
    return path
