"""Tries the sandbox for real, before anything relies on it."""

import os
import shutil

from goalward.jobs import sandbox
from goalward.jobs.launcher import Jobs, JobSpec
from goalward.jobs.output import tail
from goalward.jobs.sandbox import NO_SANDBOX, Access


async def try_sandbox(jobs: Jobs, folder: str) -> str | None:
    """Try one allowed and one denied write in a new folder under `folder`. Returns why the sandbox does not work."""
    if sandbox.mechanism() is None:
        return NO_SANDBOX
    trial = os.path.abspath(f"{folder}/sandbox-{os.urandom(6).hex()}")
    os.makedirs(f"{trial}/open", 0o700)
    try:
        argv = ("/bin/sh", "-c", "echo > open/allowed; echo > denied")
        access = Access(writable=(f"{trial}/open",), guarded=(trial,))
        await jobs.ensure(JobSpec(folder=trial, argv=argv, cwd=trial, env={}, timeout=30, access=access))
        result = await jobs.result(trial)
        if os.path.exists(f"{trial}/denied"):
            return f"{sandbox.mechanism()} allowed a write that it should have denied"
        if not os.path.exists(f"{trial}/open/allowed"):
            why = tail(f"{trial}/stderr", 300).strip() or result.end
            return f"{sandbox.mechanism()} did not run a command: {why}"
        return None
    finally:
        shutil.rmtree(trial, ignore_errors=True)
