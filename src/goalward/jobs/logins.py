"""Keeps the copy of a login that an agent's CLI works on in step with the user's own file.

A CLI renews its login by itself, and the old one then stops working. So a renewal on either side has to reach the
other within moments, and nothing else that a job does to the copy may. Supervisors import this.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from goalward.system.locks import lock

WRITING_SECONDS = 0.5
TOKEN = rb'(?i)"\w*(?:token|refresh|access|key)"\s*:\s*"[^"]'


def synchronise(own: str, copy: str, agreed: str) -> None:
    """Bring the user's file `own` and `copy` to the same login, which has the renewals of both.

    The file `agreed` holds what both last held, which tells who has changed since.
    """
    with suppress(OSError), _alone_in(os.path.dirname(own)):
        users = _read(own)
        agents = _read(copy)
        before = _read(agreed)
        if users == agents == before:
            return
        if not users and not before:  # the user has no such login, and the file is not ours to remove
            return
        if _is_half_written(own, users, before) or _is_half_written(copy, agents, before):
            return
        login = _merged(users, agents, before)
        for path, held in ((os.path.realpath(own), users), (copy, agents), (agreed, before)):
            if _read(path) != held:  # a CLI has written since; the next round takes that in
                return
            if held != login:
                _write(path, login)


@contextmanager
def _alone_in(folder: str) -> Iterator[None]:
    """Keep out whoever synchronises another copy of the same login, without leaving a file in the user's folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS cannot lock a folder
            lock(descriptor)
        yield
    finally:
        os.close(descriptor)


def _merged(users: bytes, agents: bytes, before: bytes) -> bytes:
    """The login that both sides should have."""
    if not users or not agents or agents == before:
        return users
    if users == before:
        return agents if _is_whole(agents, like=users) else users
    with suppress(ValueError, TypeError, AttributeError):
        return _merged_entries(users, agents, before)
    return users


def _merged_entries(users: bytes, agents: bytes, before: bytes) -> bytes:
    """Merge two files that have both changed. One file may hold several logins, each under a key of its own.

    The agent's renewal of one is kept if the user's side left it alone, or lost the race for it and emptied its tokens.
    """
    import json

    theirs = json.loads(users)
    earlier = json.loads(before)
    kept = {}
    for key, entry in json.loads(agents).items():
        if key not in theirs or entry == earlier.get(key):
            continue
        old, users_entry, renewed = (json.dumps(value).encode() for value in (earlier.get(key), theirs[key], entry))
        has_no_renewal = users_entry == old or not _is_whole(users_entry, like=old)
        if has_no_renewal and _is_whole(renewed, like=old):
            kept[key] = entry
    if not kept:
        return users
    return json.dumps(theirs | kept).encode()


def _is_whole(login: bytes, like: bytes) -> bool:
    """Whether a login can be a renewal of another. A CLI whose renewal is refused empties its tokens."""
    return not _is_cut_off(login, like) and len(re.findall(TOKEN, login)) >= len(re.findall(TOKEN, like))


def _is_cut_off(login: bytes, like: bytes) -> bool:
    return like.rstrip().endswith(b"}") and not login.rstrip().endswith(b"}")


def _is_half_written(path: str, login: bytes, like: bytes) -> bool:
    return _is_cut_off(login, like) and _is_being_written(path)


def _is_being_written(path: str) -> bool:
    return os.path.exists(path) and 0 <= time.time() - os.path.getmtime(path) < WRITING_SECONDS


def _read(path: str) -> bytes:
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        return file.read()


def _write(path: str, data: bytes) -> None:
    """Replace a file in one step, or remove it if there is no data."""
    if not data:
        with suppress(FileNotFoundError):
            os.unlink(path)
        return
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())  # after a power cut, an empty file would be a lost login
    os.replace(draft, path)
