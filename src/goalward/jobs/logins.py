"""Keeps the copy of a login that an agent's CLI works on in step with the user's own file.

A CLI renews its login by itself, and the old one then stops working. So a renewal on either side has to reach the
other within moments, and nothing else that a job does to the copy may. Supervisors import this.
"""

import os
import re
import time
from contextlib import suppress

from goalward.system.locks import locked

WRITING_SECONDS = 0.5
TOKEN = rb'(?i)"\w*(?:token|refresh|access|key)"\s*:\s*"[^"]'


def synchronise(own: str, copy: str, agreed: str) -> None:
    """Pass a renewal in `copy` on to the user's file `own`, or else bring `copy` up to date.

    The file `agreed` holds what both last held, which tells who has changed since. If both have, the user's wins.
    """
    with suppress(OSError), locked(f"{agreed}.lock"):
        users = _read(own)
        agents = _read(copy)
        before = _read(agreed)
        if users == agents == before:
            return
        if users and agents and users == before and _is_whole(agents, like=users):
            _write(os.path.realpath(own), agents)
            _write(agreed, agents)
        elif users == before and _is_being_written(copy):
            return
        elif users or before:  # otherwise the user has no such login, and the file is not ours to remove
            _write(copy, users)
            _write(agreed, users)


def _is_whole(login: bytes, like: bytes) -> bool:
    """Whether a file can be a renewal of another. A CLI whose renewal is refused empties its tokens."""
    if like.rstrip().endswith(b"}") and not login.rstrip().endswith(b"}"):
        return False
    return len(re.findall(TOKEN, login)) >= len(re.findall(TOKEN, like))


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
    os.replace(draft, path)
