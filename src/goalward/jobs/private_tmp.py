"""Keeps agents and checks from changing the user's files in /tmp, and agents from the sockets that hold their keys."""

import os
import re
import stat
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from glob import escape, glob
from pathlib import Path

from msgspec.structs import replace

from goalward.jobs import sandbox
from goalward.jobs.sandbox import Access, real, shared_branch, shared_folders, within

SHARED_PATH = r"""(?<![\w.~-])(?:/private)?/(?:tmp|dev/shm)/[^\s:;,'"`<>|&()?]*[^\s:;,'"`<>|&()?.]"""
# Whoever connects to one of these can sign with the user's keys, ask for their passwords or run commands as them.
POWERFUL_SOCKET = r"/(ssh[-_./]|ssh$|tmux-|screens?/|zellij|vscode-|emacs|nvim|gnupg/|gpg-|keyring/ssh|\.?1password)"
NAMES_OUR_FILES_OR_PROGRAMS = r"PATH|PYTHONPATH|NODE_PATH|GOALWARD_.*"
MOST_SEATBELT_RULES = 200


def with_private_tmp(access: Access, env: Mapping[str, str], mentioned: Iterable[str]) -> Access:
    """The access of an agent, which may not change what the user has in /tmp.

    It still finds there the sockets of services, what its variables name, and, to read, what the `mentioned` texts
    name. Without a namespace, Landlock can only close /tmp as a whole.
    """
    sockets = _live_sockets()
    powerful = [path for path in sockets if re.search(POWERFUL_SOCKET, path) or within(path, access.unreadable)]
    access = replace(access, sockets=(*access.sockets, *powerful))
    access = replace(access, writable=(*access.writable, *_writable_by_variables(access, env)))
    folders = _folders_to_make_private(access, env)
    if real("/tmp") not in folders:
        return access
    if sandbox.mechanism() == "seatbelt":
        return _with_existing_files_read_only(access)
    if not sandbox.can_mount():
        return replace(access, closed=("/tmp",))
    readonly = _readable_by_mention(access, [*mentioned, *env.values()])
    services = [path for path in sockets if shared_branch(path) and path not in access.sockets]
    named = [*readonly, *access.writable, *access.guarded]
    replaced = {folder: _private_folder(folder, env["TMPDIR"], named) for folder in folders}
    return replace(
        access,
        writable=(*access.writable, *services),
        readonly=(*access.readonly, *readonly),
        replaced=access.replaced | replaced,
    )


def powerful_sockets() -> list[str]:
    return [path for path in _live_sockets() if re.search(POWERFUL_SOCKET, path)]


def with_overlaid_tmp(access: Access, env: Mapping[str, str]) -> Access:
    """The access of a check, which finds the user's files in /tmp, but whose changes there are its own.

    A check runs code that an agent wrote. And two that build into /tmp/app at once must not run each other's build.
    """
    tmp = real("/tmp")
    if sandbox.mechanism() != "landlock" or not sandbox.can_mount():
        return access
    if tmp not in _folders_to_make_private(access, env) or _has_mounts_inside(tmp):
        return access
    writable = _writable_by_variables(access, env)
    sockets = [path for path in _live_sockets() if within(path, [tmp])]  # no connection passes through an overlay
    sockets = [path for path in sockets if path not in access.sockets]
    changes = tempfile.mkdtemp(prefix="tmp-", dir=env["TMPDIR"])
    return replace(access, writable=(*access.writable, *writable, *sockets), overlaid={tmp: changes})


def _folders_to_make_private(access: Access, env: Mapping[str, str]) -> list[str]:
    """The shared folders, but for one that `[sandbox] writable` names, or that is itself the home or the checkout."""
    settled = [real(path) for path in (*access.writable, *access.guarded, *access.frozen, env.get("HOME", "/"))]
    return [folder for folder in shared_folders() if folder not in settled]


def _has_mounts_inside(folder: str) -> bool:
    """An overlay would hide what is mounted there."""
    return os.fsencode(f" {folder}/") in Path("/proc/self/mounts").read_bytes()


def _writable_by_variables(access: Access, env: Mapping[str, str]) -> list[str]:
    """The paths in shared folders that variables name, such as a cache or a database, unless they are protected."""
    protected = [*access.guarded, *access.frozen, *access.readonly, *access.unreadable, *access.sockets]
    protected = [real(path) for path in (*protected, env.get("HOME", "/root"))]
    values = [value for name, value in env.items() if not re.fullmatch(NAMES_OUR_FILES_OR_PROGRAMS, name)]
    paths = [path for value in values for path in _paths_in(value)]
    return [path for path in paths if _is_plain(path) and not _overlaps(real(path), protected)]


def _readable_by_mention(access: Access, texts: Iterable[str]) -> list[str]:
    """The existing paths in shared folders that the texts name, and for which the access has no rule yet."""
    settled = [real(path) for path in (*access.unreadable, *access.sockets, *access.writable, *access.replaced)]
    paths = [path for text in texts for path in _paths_in(text)]
    return [path for path in paths if os.path.exists(path) and not within(real(path), settled)]


def _paths_in(text: str) -> list[str]:
    """The paths below a shared folder that occur in a text, as in sqlite:////tmp/shop.db."""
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
    if sys.platform == "darwin":  # it has no such list
        for folder in glob("/tmp/*/"):
            paths.update(glob(f"{escape(folder)}*") if re.search(POWERFUL_SOCKET, folder) else ())
    with suppress(OSError):
        table = Path("/proc/net/unix").read_bytes()
        paths.update(map(os.fsdecode, re.findall(rb"(?m) (/.*)$", table)))
    return sorted(real(path) for path in paths if is_socket(path))


def is_socket(path: str) -> bool:
    try:
        return stat.S_ISSOCK(os.stat(path).st_mode)
    except (OSError, ValueError):
        return False


def _private_folder(folder: str, scratch: str, named: list[str]) -> str:
    """Make a stand-in for a shared folder, with the links and the folders that lead to the named paths."""
    private = tempfile.mkdtemp(prefix="tmp-", dir=scratch)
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
    return private


def _with_existing_files_read_only(access: Access) -> Access:
    """Seatbelt has no mounts, but it can protect each entry of /tmp and still allow new ones."""
    writable = [real(path) for path in access.writable]
    entries = [path for path in glob(f"{real('/tmp')}/*", include_hidden=True) if not os.path.islink(path)]
    if len(entries) > MOST_SEATBELT_RULES:
        return replace(access, closed=("/tmp",))
    return replace(access, readonly=(*access.readonly, *(path for path in entries if path not in writable)))
