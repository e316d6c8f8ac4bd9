"""Keeps agents and checks from changing the user's files in /tmp, and agents from the sockets that hold their keys."""

import os
import re
import stat
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from glob import glob
from pathlib import Path

from msgspec.structs import replace

from goalward.system import sandbox
from goalward.system.sandbox import Access, real, shared_branch, shared_folders, within

SHARED_PATH = r"""(?<![\w.~-])(?:/private)?/(?:tmp|dev/shm)/[^\s:;,'"`<>|&()?]*[^\s:;,'"`<>|&()?.]"""
# Whoever connects to one of these can sign with the user's keys, ask for their passwords or run commands as them.
POWERFUL_SOCKET = r"/(ssh[-_./]|ssh$|tmux-|screens?/|zellij|vscode-|emacs|nvim|gnupg/|gpg-|keyring/ssh|\.?1password)"
MOST_SEATBELT_RULES = 200


def with_private_tmp(access: Access, env: Mapping[str, str], mentioned: Iterable[str]) -> Access:
    """The access of an agent, which may not change what the user has in /tmp.

    It still finds there the sockets of services, what its variables name, and, to read, what the `mentioned` texts
    name. Without a namespace, Landlock can only close /tmp as a whole.
    """
    writable, readonly = _named_paths(access, env, mentioned)
    sockets = _live_sockets()
    powerful = [path for path in sockets if re.search(POWERFUL_SOCKET, path) or within(path, access.unreadable)]
    access = replace(access, writable=(*access.writable, *writable), sockets=(*access.sockets, *powerful))
    folders = _folders_to_make_private(access, env)
    if real("/tmp") not in folders:
        return access
    if sandbox.mechanism() == "seatbelt":
        return _with_existing_files_read_only(access)
    if not sandbox.can_mount():
        return replace(access, closed=("/tmp",))
    services = [path for path in sockets if shared_branch(path) and path not in access.sockets]
    replaced = {folder: tempfile.mkdtemp(prefix="tmp-", dir=env["TMPDIR"]) for folder in folders}
    named = [*writable, *readonly, *access.writable, *access.guarded]
    for folder, private in replaced.items():
        _prepare(folder, private, named)
    return replace(
        access,
        writable=(*access.writable, *services),
        readonly=(*access.readonly, *readonly),
        replaced=access.replaced | replaced,
    )


def with_overlaid_tmp(access: Access, env: Mapping[str, str]) -> Access:
    """The access of a check, which finds the user's files in /tmp, but whose changes there are its own.

    A check runs code that an agent wrote. And two that build into /tmp/app at once must not run each other's build.
    """
    tmp = real("/tmp")
    if sandbox.mechanism() != "landlock" or not sandbox.can_mount():
        return access
    if tmp not in _folders_to_make_private(access, env) or _has_mounts_inside(tmp):
        return access
    writable, _ = _named_paths(access, env, ())
    sockets = [path for path in _live_sockets() if within(path, [tmp])]  # no connection passes through an overlay
    changes = tempfile.mkdtemp(prefix="tmp-", dir=env["TMPDIR"])
    return replace(access, writable=(*access.writable, *writable, *sockets), overlaid={tmp: changes})


def _folders_to_make_private(access: Access, env: Mapping[str, str]) -> list[str]:
    """The shared folders, but for one that `[sandbox] writable` names, or that is itself the home or the checkout."""
    settled = [real(path) for path in (*access.writable, *access.guarded, *access.frozen, env.get("HOME", "/"))]
    return [folder for folder in shared_folders() if folder not in settled]


def _has_mounts_inside(folder: str) -> bool:
    """An overlay would hide what is mounted there."""
    return os.fsencode(f" {folder}/") in Path("/proc/self/mounts").read_bytes()


def _named_paths(access: Access, env: Mapping[str, str], mentioned: Iterable[str]) -> tuple[list[str], list[str]]:
    """The paths in shared folders that a job may write, and those that it may only read."""
    protected = [real(path) for path in (*access.guarded, *access.frozen, *access.readonly, env.get("HOME", "/root"))]
    hidden = [real(path) for path in (*access.unreadable, *access.sockets)]
    writable = []
    readonly = [path for text in mentioned for path in _paths_in(text) if os.path.exists(path)]
    for name, value in env.items():
        holds_programs = name == "PATH" or name.startswith("GOALWARD_") or name.endswith(("PYTHONPATH", "NODE_PATH"))
        for path in _paths_in(value):
            if holds_programs or _overlaps(real(path), protected) or not _is_plain(path):
                readonly.append(path)
            else:
                writable.append(path)
    writable = [path for path in writable if not within(real(path), hidden)]
    already_settled = [*hidden, *map(real, (*writable, *access.writable, *access.replaced))]
    return writable, [path for path in readonly if not within(real(path), already_settled)]


def _paths_in(text: str) -> list[str]:
    paths = re.findall(SHARED_PATH, text)
    paths += filter(_is_shared, text.split(os.pathsep))  # as a whole value, a path may hold spaces
    return [os.path.normpath(path) for path in paths if "\0" not in path and real(path) not in shared_folders()]


def _is_shared(path: str) -> bool:
    return within(path, sandbox.SHARED) and os.path.exists(path)


def _is_plain(path: str) -> bool:
    """Whether a path in a shared folder stays in one when its links are resolved."""
    return shared_branch(real(path)) is not None


def _overlaps(path: str, others: list[str]) -> bool:
    return within(path, others) or any(within(other, [path]) for other in others)


def _live_sockets() -> list[str]:
    """The Unix sockets that the kernel lists, and those at the top of /tmp, which a container may have put there."""
    paths: set[str] = set()
    with suppress(OSError), os.scandir("/tmp") as entries:
        paths.update(entry.path for entry in entries if not entry.is_file() and not entry.is_dir())
    with suppress(OSError):
        table = Path("/proc/net/unix").read_bytes()
        paths.update(map(os.fsdecode, re.findall(rb"(?m) (/.*)$", table)))
    return sorted(real(path) for path in paths if is_socket(path))


def is_socket(path: str) -> bool:
    try:
        return stat.S_ISSOCK(os.stat(path).st_mode)
    except (OSError, ValueError):
        return False


def _prepare(folder: str, private: str, named: list[str]) -> None:
    """Give the private folder the links and the empty folders that lead to the named paths."""
    os.chmod(private, 0o1777)
    for path in named:
        branch = shared_branch(path)
        if not branch or not within(path, [folder]):
            continue
        with suppress(OSError):
            if os.path.islink(branch):
                os.symlink(os.readlink(branch), private + branch.removeprefix(folder))
            elif os.path.isdir(os.path.dirname(path)):
                os.makedirs(private + os.path.dirname(path).removeprefix(folder), exist_ok=True)


def _with_existing_files_read_only(access: Access) -> Access:
    """Seatbelt has no mounts, but it can protect each entry of /tmp and still allow new ones."""
    writable = [real(path) for path in access.writable]
    entries = [path for path in glob(f"{real('/tmp')}/*", include_hidden=True) if not os.path.islink(path)]
    if len(entries) > MOST_SEATBELT_RULES:
        return replace(access, closed=("/tmp",))
    return replace(access, readonly=(*access.readonly, *(path for path in entries if path not in writable)))
