"""What `doctor` and `update` share: the lines that they report, and a place to run programs outside any goal."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from msgspec import Struct

from goalward.jobs.launcher import Jobs
from goalward.jobs.secrets import Mask


class Diagnosis(Struct, frozen=True):
    subject: str
    state: Literal["ok", "warning", "problem"]  # a problem would stop a run
    text: str
    fix: str = ""


def with_jobs(work: Callable[[Jobs, Path], Awaitable[list[Diagnosis]]]) -> list[Diagnosis]:
    """Do `work` with a fork server and a scratch folder, both of which are gone afterwards."""

    async def run() -> list[Diagnosis]:
        jobs = Jobs(Mask.of(os.environ))
        jobs.start()
        with TemporaryDirectory(prefix="goalward-", ignore_cleanup_errors=True) as scratch, closing(jobs):
            return await work(jobs, Path(scratch).resolve())

    return asyncio.run(run())
