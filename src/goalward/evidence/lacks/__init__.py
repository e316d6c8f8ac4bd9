"""Telling whether a set-up or a check failed for want of something that the machine lacks.

A job's output only suggests names. Each counts once a fact confirms it: the program is not on the job's PATH, or the
path is closed to the job and open to the user. `policy/checks/lacks.py` decides whether a lack stops the run.
"""

import os
import re
from pathlib import Path

import msgspec
from msgspec.structs import replace

from goalward.evidence.lacks.job import FailedJob
from goalward.evidence.lacks.paths import denied_paths, paths_beside
from goalward.evidence.lacks.programs import missing_executables, missing_programs, unstartable_files
from goalward.jobs.sandbox import real, within
from goalward.plan.model import Check
from goalward.policy.gate.unprepared import ran_a_test
from goalward.policy.records import LACK_STATEMENT, Lack, Outcome
from goalward.system.disk import content
from goalward.text import shorten

PLACE_IN_FILE = r"""(?<![\w./+-])([\w./+-]+)(?::\d|", line \d)"""


def find_lack(job: FailedJob) -> Lack | None:
    """What the job lacked, if that can be confirmed."""
    for find in (unstartable_files, denied_paths, missing_programs, missing_executables, paths_beside):
        for lack in find(job):
            return replace(lack, said=shorten(lack.said, 200), files=(*lack.files, *_files_named(lack.said, job)))
    return None


def is_in_doubt(lack: Lack, failed: Outcome, check: Check) -> bool:
    """Whether a lack that shows only in a test's output may be no obstacle, or that test's own make-believe.

    A test may feign a denial, but hardly of a path in the user's real home.
    """
    if not ran_a_test(failed):
        return lack.is_doubtful
    if check.excepted or (lack.kind == "tool" and "passed" in failed.tests.values()):
        return True
    return not within(lack.name, [real(str(Path.home())), str(Path.home())])


def stated_lack(artifacts: Path) -> Lack | None:
    """What a probe has said that it lacks."""
    try:
        return msgspec.json.decode(content(f"{artifacts}/{LACK_STATEMENT}"), type=Lack)
    except msgspec.MsgspecError:
        return None


def _files_named(said: str, job: FailedJob) -> list[str]:
    """The project's files that the line or a traceback names, such as the script that called the program."""
    prefix = f"{job.workspace}/"
    words = re.findall(r"[\w./+-]+", said.replace(prefix, ""))
    words += re.findall(PLACE_IN_FILE, job.output.replace(prefix, ""))
    return [os.path.normpath(word) for word in words if word[0] != "/" and os.path.isfile(job.workspace / word)]
