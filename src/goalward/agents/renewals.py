"""Has one call renew a login that is due, while the others wait to start.

A refresh token can be redeemed once. Calls that start together would all redeem it, and all but one be refused.
"""

import asyncio
import json
import os
import time
import zlib
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from platformdirs import user_state_path

from goalward.agents.driver import Driver, text_of
from goalward.jobs.launcher import running
from goalward.system.locks import lock

LONGEST_TURN = 15.0  # seconds for a CLI to start and renew its login
LEFT_ALONE = 3600.0  # seconds after a turn in which it did not: it must be using another way to log in
POLL = 0.05


@asynccontextmanager
async def turn_to_renew(cli: Driver | None, env: Mapping[str, str], job: str) -> AsyncIterator[None]:
    """Start `job` in this block. If the login is due, no other call starts until the job has renewed it."""
    if not cli or not _is_due(cli, env):
        yield
        return
    turns = _turns_file(_login_file(cli, env))
    with turns.open("ab") as file:
        while not lock(file.fileno(), wait=False):
            await asyncio.sleep(POLL)
        yield
        if _was_tried_in_vain(turns):
            return
        end = time.monotonic() + LONGEST_TURN
        while _is_due(cli, env) and running(job):
            if time.monotonic() > end:
                turns.write_text("not renewed\n")
                return
            await asyncio.sleep(POLL)


def was_renewed_since(cli: Driver | None, env: Mapping[str, str], when: float) -> bool:
    """Whether the user's login has been written since then, and is good for now."""
    if not cli:
        return False
    renews_at = _renews_at(cli, env)
    if renews_at is None or renews_at <= time.time():
        return False
    return os.path.getmtime(_login_file(cli, env)) > when


def _is_due(cli: Driver, env: Mapping[str, str]) -> bool:
    renews_at = _renews_at(cli, env)
    return renews_at is not None and renews_at <= time.time()


def _renews_at(cli: Driver, env: Mapping[str, str]) -> float | None:
    """When the CLI will renew the user's login, or None if it has no login that tells."""
    if cli.renews_at:
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            return cli.renews_at(json.loads(text_of(_login_file(cli, env))))
    return None


def _login_file(cli: Driver, env: Mapping[str, str]) -> Path:
    home = cli.homes[0]
    return home.path(env) / home.logins[0]


def _turns_file(login: Path) -> Path:
    """The file whose lock is the turn, for all of the user's goals."""
    folder = user_state_path("goalward") / "renewals"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder / f"{zlib.crc32(os.fsencode(login)):08x}"


def _was_tried_in_vain(turns: Path) -> bool:
    status = turns.stat()
    return status.st_size > 0 and time.time() - status.st_mtime < LEFT_ALONE
