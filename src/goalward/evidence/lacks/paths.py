"""The paths that a job could not use: those that the sandbox closes, and those that lead out of the repository."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from goalward.evidence.lacks.job import ABSENT, PATH_IN_TEXT, FailedJob
from goalward.jobs.sandbox import Denial, find_denial, real, within
from goalward.policy.records import Lack

FOLDERS_OF_MANY_TOOLS = ("", ".cache", ".config", ".local", ".local/share", ".local/state", "Library", "Library/Caches")
PUT_UP_WITH = r"(?i)(?<![/.-])\b(?:warn|ignored|ignoring)\b|warning[:\]]"  # a program that says this has gone on


def denied_paths(job: FailedJob) -> Iterator[Lack]:
    complaints = [line for line in job.output.splitlines() if not re.search(PUT_UP_WITH, line)]
    denial = find_denial("\n".join(complaints), job.access)
    if not denial or not job.access:
        return
    path = os.path.realpath(denial.path)
    if within(path, map(real, job.access.unreadable)):
        credential = next(one for one in job.access.unreadable if within(path, [real(one)]))
        if not within(credential, [str(job.checkout), *job.access.frozen]):  # or it is one of our own folders
            yield _grant("readable", credential, f"the sandbox hides {denial.path}", denial, job)
    elif _may_user_write(path):
        cause = f"the sandbox denied a write to {denial.path}"
        if within(path, [*map(real, job.access.frozen), str(job.workspace.parent.parent)]):
            fix = "A job works in a copy of your repository. Have it write inside that copy, or to $TMPDIR."
            yield Lack("path", path, cause, fix, denial.line)
        else:
            yield _allowance(path, cause, denial, job)


def _may_user_write(path: str) -> bool:
    """Whether the write would work without the sandbox."""
    nearest = next(place for place in (Path(path), *Path(path).parents) if os.path.exists(place))
    return os.access(nearest, os.W_OK)


def _allowance(path: str, cause: str, denial: Denial, job: FailedJob) -> Lack:
    """The lack of a write. Only what exists can be allowed, and what may be a file is for the user to make."""
    place = _place_to_open(Path(path))
    if _is_scratch_in_home(place):
        fix = "Its name changes with each run, so give the check a home of its own: start its command with HOME=$TMPDIR"
        return Lack("path", str(place.parent), cause, fix, denial.line)
    lack = _grant("writable", str(place), cause, denial, job)
    is_a_folder = not place.suffix and (str(place) != path or re.search(r"(?i)mkdir|makedirs|create dir", job.output))
    if is_a_folder or os.path.exists(place):
        return lack
    return replace(lack, fix=f"First create {place}. {lack.fix}", setting="")


def _is_scratch_in_home(place: Path) -> bool:
    """Whether it is new, right in the home folder, and numbered. Only opening the whole home would allow that."""
    return place.parent == Path.home().resolve() and not place.exists() and bool(re.search(r"\d{3}", place.name))


def _place_to_open(path: Path) -> Path:
    """The least that lets a tool work: its own place in the home, or else the nearest folder that is not too wide."""
    home = Path.home().resolve()
    too_wide = {*home.parents, *(home / name for name in FOLDERS_OF_MANY_TOOLS)}
    candidates = [place for place in (*reversed(path.parents), path) if place not in too_wide] or [path]
    outermost = candidates[0]
    if outermost.is_relative_to(home) and (outermost.parent != home or outermost.name.startswith(".")):
        return outermost
    folders = [place for place in candidates if os.path.isdir(place)]
    return folders[-1] if folders else outermost


def _grant(key: str, path: str, cause: str, denial: Denial, job: FailedJob) -> Lack:
    """A lack that one more entry in a list of `[sandbox]` mends."""
    entries = [_from_home(entry) for entry in (*job.granted[key], path)]
    fix = f"To allow it, put this under [sandbox] in goalward.toml: {key} = {json.dumps(entries, ensure_ascii=False)}"
    return Lack("path", path, cause, fix, denial.line, setting=key, entries=tuple(entries))


def _from_home(path: str) -> str:
    home = Path.home().resolve()
    return f"~/{Path(path).relative_to(home)}" if home in Path(path).parents else path


def paths_beside(job: FailedJob) -> Iterator[Lack]:
    """A path that leads out of the repository, and that is there from the checkout and not from the workspace."""
    for line in job.lines:
        if not re.search(ABSENT, line):
            continue
        for named in re.findall(PATH_IN_TEXT, line):
            path = os.path.relpath(job.workspace / named, job.workspace)
            if not path.startswith("../") or os.path.exists(job.workspace / path):
                continue
            meant = os.path.normpath(job.checkout / path)
            if os.path.exists(meant) and meant != os.path.normpath(job.workspace / named):
                cause = f"{path} lies outside the repository, where a workspace does not have it"
                yield Lack(
                    "path",
                    path,
                    cause,
                    f"Use its full path, {meant}. If you have to commit that, `goalward clear` and start again.",
                    line,
                )
