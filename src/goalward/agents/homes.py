"""Gives an agent's CLI a private home, so that no job can change the user's own.

A folder such as ~/.claude mixes the user's instructions, settings and conversations with what the CLI must write as it
works. In the private home, the CLI finds the user's folders read-only, copies of their files, and state of its own.
Only a renewed login flows back. Builders share one private home and the other roles another, so a reviewer gets
nothing from a builder, and a builder nothing from the planner who wrote the hidden examples.
"""

import os
import shutil
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from platformdirs import user_state_path

from goalward.agents.driver import Home
from goalward.jobs import logins, sandbox
from goalward.jobs.sandbox import Access
from goalward.policy.records import Role
from goalward.system.disk import content, remove, store
from goalward.system.locks import locked

USUAL_STATE = (
    *("sessions", "log", "logs", "tmp", ".tmp", "cache"),
    *("*locks", "*.lock", "*.log", "*.jsonl", "*.sqlite*", "*.db", "*.db-*"),
)
LARGEST_COPY = 4 << 20


class Housing(Struct):
    """What a job needs in order to use a CLI's homes."""

    access: Access
    env: dict[str, str] = {}
    logins: list[tuple[str, str, str]] = []  # for `JobSpec.logins`


def house(homes: Iterable[Home], role: Role, access: Access, env: Mapping[str, str]) -> Housing:
    """Prepare the homes of a CLI for one call."""
    housing = Housing(access)
    for home in homes:
        own = home.path(env)
        _make(own, home.needs)
        if home.kind == "mixed" and sandbox.mechanism() == "seatbelt":
            _open_keychain(housing, env)
        if home.kind == "settings" or _is_left_alone(own, access):
            continue
        if home.kind == "cache":
            _allow(housing, writable=[own])
        elif sandbox.mechanism() == "seatbelt":
            _protect_in_place(housing, home, own)
        else:
            _use_private_home(housing, home, own, role)
    return housing


def _is_left_alone(own: Path, access: Access) -> bool:
    """Whether the user has opened this home to jobs, or there is none to protect."""
    return sandbox.real(str(own)) in map(sandbox.real, access.writable) or not own.is_dir()


def in_use(home: Home, role: Role, access: Access | None, env: Mapping[str, str]) -> Path:
    """Where the files really are that a job of this role keeps in a "mixed" home."""
    own = home.path(env)
    if not access or _is_left_alone(own, access) or sandbox.mechanism() == "seatbelt":
        return own
    folder, _ = _folders(own, role)
    return folder / own.name


def put(home: Path, files: Mapping[str, bytes]) -> None:
    """Write files into a home, where an earlier job may have left links to elsewhere."""
    for name, data in files.items():
        for folder in reversed(Path(name).parents[:-1]):
            if (home / folder).is_symlink() and home.is_relative_to(user_state_path("goalward")):
                (home / folder).unlink()
        store(home / name, data)


def _make(own: Path, needs: dict[str, str]) -> None:
    """Make what the CLI could not make inside the sandbox."""
    with suppress(OSError):
        own.mkdir(0o700, parents=True, exist_ok=True)
        for name, text in needs.items():
            with (own / name).open("x") as file:
                file.write(text)


def _allow(housing: Housing, writable: Iterable[Path] = (), readonly: Iterable[Path] = ()) -> None:
    access = housing.access
    access = replace(access, writable=(*access.writable, *map(str, writable)))
    housing.access = replace(access, readonly=(*access.readonly, *map(str, readonly)))


def _is_state(home: Home, name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in (*USUAL_STATE, *home.state))


def _users_entries(home: Home, own: Path) -> list[Path]:
    """What the user has in a home that is neither the CLI's state nor a login."""
    entries = [entry for entry in own.iterdir() if entry.is_file() or entry.is_dir()]
    return [entry for entry in entries if entry.name not in home.logins and not _is_state(home, entry.name)]


def _open_keychain(housing: Housing, env: Mapping[str, str]) -> None:
    """Let a CLI store a renewed login, which replaces the keychain's file. The old token is spent by then.

    The folders beside that file are iCloud's, which no CLI writes.
    """
    keychains = Path(env.get("HOME") or Path.home(), "Library/Keychains")
    _allow(housing, writable=[keychains], readonly=filter(Path.is_dir, keychains.glob("*")))


def _protect_in_place(housing: Housing, home: Home, own: Path) -> None:
    """On macOS a CLI keeps its own home, whose path may be the key to its login in the keychain.

    Seatbelt goes by names, so it can also protect files that do not exist yet.
    """
    named = [own / name for name in (*home.instructions, *home.guarded)]
    _allow(housing, writable=[own], readonly={*named, *_users_entries(home, own)})
    housing.access = replace(housing.access, archives=(*housing.access.archives, str(own)))


def _use_private_home(housing: Housing, home: Home, own: Path, role: Role) -> None:
    """Mount the private home over the user's or, where nothing can be mounted, send the CLI there."""
    folder, other_folder = _folders(own, role)
    private = folder / own.name
    mounted = sandbox.can_mount()
    private.mkdir(parents=True, exist_ok=True)
    with locked(folder / "lock"):
        shown = _refresh(home, own, private, mounted)
    for name in home.logins:
        if (other_folder / folder.name).is_dir():  # a crash may have left the only good login there
            logins.synchronise(*_login_files(own, other_folder / folder.name, name))
        files = _login_files(own, folder, name)
        logins.synchronise(*files)
        housing.logins.append(files)
    access = replace(housing.access, unreadable=(*housing.access.unreadable, str(other_folder)))
    if mounted:
        housing.access = replace(access, replaced=access.replaced | {str(own): str(private)})
        _allow(housing, readonly=shown)
        return
    housing.access = access
    housing.env |= home.relocate(own, private) if home.relocate else {home.variable: str(private)}
    for name in home.in_place:
        if name.endswith("/"):
            (own / name).mkdir(exist_ok=True)
    _allow(housing, writable=[private, *(own / name for name in home.in_place)])


def _login_files(own: Path, folder: Path, name: str) -> tuple[str, str, str]:
    """The arguments of `logins.synchronise`, for the private home in `folder`."""
    return str(own / name), str(folder / own.name / name), str(folder / f"agreed-{name}")


def _folders(own: Path, role: Role) -> tuple[Path, Path]:
    """The folder that holds this role's private home, and the one that holds the other."""
    top = user_state_path("goalward") / "agents"
    top.mkdir(0o700, parents=True, exist_ok=True)
    name = f"{own.name.lstrip('.')}-{zlib.crc32(os.fsencode(own)):08x}"
    builders = top / "builders"
    others = top / "others"
    for side in (builders, others):
        side.mkdir(exist_ok=True)
    if role == "build":
        return builders / name, others
    return others / name, builders


def _refresh(home: Home, own: Path, private: Path, mounted: bool) -> list[Path]:
    """Undo what earlier jobs did to the user's part of a private home. Returns the entries to mount read-only."""
    entries = _users_entries(home, own)
    for name in {*home.instructions, *home.guarded} - {entry.name for entry in entries}:
        remove(str(private / name))
    shown = []
    for entry in entries:
        target = private / entry.name
        with suppress(OSError):  # the user's own session may remove it meanwhile
            if entry.is_file() and entry.stat().st_size <= LARGEST_COPY:
                _copy(entry, target)
            elif mounted and not entry.is_symlink():
                _clear_mount_point(entry, target)
                shown.append(entry)
            else:
                _link(entry, target)
    return shown


def _copy(file: Path, target: Path) -> None:
    """Files are copied because several CLIs rewrite their settings at each start, and fail if they cannot."""
    data = file.read_bytes()
    if target.is_symlink() or not target.is_file():
        remove(str(target))
    if not target.exists() or content(str(target)) != data:
        store(target, data)
    shutil.copymode(file, target)


def _clear_mount_point(entry: Path, target: Path) -> None:
    """Remove what cannot be mounted on. What can must stay, since another job may have mounted on it."""
    if target.is_symlink() or target.is_dir() != entry.is_dir():
        remove(str(target))


def _link(entry: Path, target: Path) -> None:
    destination = entry.resolve()
    if not (target.is_symlink() and target.readlink() == destination):
        remove(str(target))
        target.symlink_to(destination)
