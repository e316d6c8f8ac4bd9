"""Telling whether a set-up or a check failed for want of something that the machine lacks.

A job's output only suggests names. Each counts once a fact confirms it: the program is not on the job's PATH, or the
path is closed to the job and open to the user. `policy/checks/lacks.py` decides whether a lack stops the run.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from goalward.jobs.sandbox import Access, Denial, find_denial, real, within
from goalward.languages import LANGUAGES
from goalward.plan.model import Check
from goalward.plan.shell import is_program
from goalward.policy.gate.unprepared import ran_a_test
from goalward.policy.records import LACK_STATEMENT, Lack, Outcome
from goalward.system.disk import content
from goalward.text import shorten

NOT_STARTED = (126, 127)  # the shell's statuses for a program that it could not start
PASSED_ON = r"\b(?i:error|code|status):? 12[67]\b"  # by a wrapper with a status of its own, such as make
ABSENT = r"(?i)not found|no such file|n[o']t exist|ENOENT|(?:can't|can ?not|could not) (?:open|find|read|cd)"
FAILED_TO_START = r"_execute_child|\bspawn\w* \S+ ENOENT|executable file not found"  # in Python, Node and Go
# The ways of shells and of those languages to say that a name is no program.
NO_PROGRAM = (
    r"(?i)(?:command not found: |\bspawn(?:Sync)?:? )[`'\"]?(?P<name>[\w./+-]+)",
    r"(?i)(?P<name>[\w./+-]+)['\"]?: (?:bad interpreter|(?:command |executable file )?not found)",
    r"^\S*(?:env|make)\S*: \W?(?P<name>[\w./+-]+)\W?: No such file",
    r": (?P<name>/[\w./+-]+): No such file",
    r"^FileNotFoundError: .*: '(?P<name>[\w./+-]+)'$",
)
NO_MODULE = r"^\S*python[\d.]*: No module named (\w+)$"
NO_EXECUTABLE = r"(?i)\bexecutable\b"
PATH_IN_TEXT = r"""(?<![\w./~-])(?:\.\.)?/[^\s:'"`,;()]+"""
PLACE_IN_FILE = r"""(?<![\w./+-])([\w./+-]+)(?::\d|", line \d)"""
FOLDERS_OF_MANY_TOOLS = ("", ".cache", ".config", ".local", ".local/share", ".local/state", "Library", "Library/Caches")
LONGEST_LINE = 1000


class FailedJob(Struct, frozen=True):
    """A set-up or a check that has failed, and what it ran with."""

    command: str
    status: int
    output: str
    env: Mapping[str, str]
    workspace: Path
    checkout: Path
    access: Access | None
    granted: Mapping[str, tuple[str, ...]]  # the lists of `[sandbox]`, by their keys
    ran_tests: bool = False

    @property
    def lines(self) -> list[str]:
        return [line.strip() for line in self.output.splitlines() if len(line) <= LONGEST_LINE]


def find_lack(job: FailedJob) -> Lack | None:
    """What the job lacked, if that can be confirmed."""
    for find in (_unstartable_files, _denied_paths, _missing_programs, _missing_executables, _paths_beside):
        for lack in find(job):
            return replace(lack, said=shorten(lack.said, 200), files=(*lack.files, *_files_named(lack.said, job)))
    return None


def is_in_doubt(lack: Lack, failed: Outcome, check: Check) -> bool:
    """Whether a lack that shows only in a test's output may be no obstacle, or that test's own make-believe.

    A test may feign a denial, but hardly of a path in the user's real home.
    """
    if not ran_a_test(failed):
        return False
    if check.excepted or (lack.kind == "tool" and "passed" in failed.tests.values()):
        return True
    return not within(lack.name, [real(str(Path.home())), str(Path.home())])


def stated_lack(artifacts: Path) -> Lack | None:
    """What a probe has said that it lacks."""
    try:
        return msgspec.json.decode(content(f"{artifacts}/{LACK_STATEMENT}"), type=Lack)
    except msgspec.MsgspecError:
        return None


def _missing_programs(job: FailedJob) -> Iterator[Lack]:
    """Where tests have run, the words are a test's own output."""
    if job.ran_tests:
        return
    has_the_status = job.status in NOT_STARTED or re.search(f"{PASSED_ON}|{FAILED_TO_START}", job.output)
    runners = " ".join(language.tools.runners for language in LANGUAGES).split()
    for line in reversed(job.lines):
        module = re.search(NO_MODULE, line)
        if module and module[1] in runners:
            yield _program(module[1], f"Python has no {module[1]}", line, job)
        for name in (found["name"] for pattern in NO_PROGRAM for found in re.finditer(pattern, line)):
            is_launched = name in job.command.split() and re.search(r"(?i)command|spawn", line)  # as by `uv run`
            if (has_the_status or is_launched) and _is_missing(name, job):
                yield _program(name, f"{name} is not installed", line, job)


def _unstartable_files(job: FailedJob) -> Iterator[Lack]:
    """A file that is there, and that the shell could not start: it has no right to run, or no interpreter."""
    if job.ran_tests or job.status not in NOT_STARTED:
        return
    for line in job.lines[-1:]:
        for name in reversed(re.findall(r"(?<=: )[^:]+(?=: )", line)):
            file = job.workspace / name
            if not os.path.isfile(file) or not os.access(file, os.R_OK):
                continue
            if not file.is_relative_to(job.workspace) and not os.access(file, os.X_OK):
                yield Lack("tool", name, f"{name} is not executable", f"Run: chmod +x {shlex.quote(name)}", line)
            with file.open("rb") as script:
                first_line = re.match(rb"#! *(\S+)", script.readline(LONGEST_LINE))
            interpreter = os.fsdecode(first_line[1]) if first_line else ""
            if _is_absent_from_machine(interpreter, job):
                yield _program(interpreter, f"{interpreter} is not installed", line, job)


def _is_missing(program: str, job: FailedJob) -> bool:
    """A path in the workspace is the project's own, and so nothing that the machine could lack."""
    if "/" in program:
        return _is_absent_from_machine(program, job)
    is_script = "." in program and not re.fullmatch(r"[a-z+-]+[\d.]+", program)  # as in `bash new.sh`
    if is_script or program.isdigit():
        return False
    return not shutil.which(program, path=job.env.get("PATH"))


def _is_absent_from_machine(path: str, job: FailedJob) -> bool:
    own = [str(job.workspace.parent), job.env.get("TMPDIR") or str(job.workspace)]
    is_abridged = "..." in path
    return os.path.isabs(path) and not is_abridged and not within(path, own) and not os.path.exists(path)


def _program(name: str, cause: str, said: str, job: FailedJob) -> Lack:
    installers = [
        manifest for language in LANGUAGES if language.tools.program_folders for manifest in language.manifests
    ]
    fix = f"Install {name}, or have `setup` in goalward.toml do so. If a task adds it, list that under its `files`."
    if not is_program(name) and re.search(r"\.(?:ba)?sh\b", f"{said} {job.command}"):
        installers.append("*.{sh,bash}")  # it may be a shell function that has yet to be written
    searched = [Path(folder) for folder in job.env.get("PATH", "").split(os.pathsep)]
    own = [str(folder.relative_to(job.workspace)) for folder in searched if folder.is_relative_to(job.workspace)]
    files = [os.path.join(folder, os.path.basename(name)) for folder in ("", "bin", *own)]
    return Lack("program", name, cause, fix, said, files=tuple(files), installers=tuple(installers))


def _missing_executables(job: FailedJob) -> Iterator[Lack]:
    """A program that a library keeps in a place of its own, as those that drive a browser do."""
    advice = next(filter(None, (re.search(r"\b[a-z]+(?: [\w-]+){0,3} install\b[\w -]*", one) for one in job.lines)), "")
    for line in job.lines:
        if not (re.search(NO_EXECUTABLE, line) and re.search(ABSENT, line)):
            continue
        for path in re.findall(PATH_IN_TEXT, line)[-1:]:
            if _is_absent_from_machine(path, job):
                fix = f"Install it. The output advises: {advice[0].strip()}" if advice else "Install it."
                yield Lack("tool", path, f"{path} is not installed", fix, line)


def _denied_paths(job: FailedJob) -> Iterator[Lack]:
    denial = find_denial(job.output, job.access)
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
    lack = _grant("writable", str(place), cause, denial, job)
    is_a_folder = not place.suffix and (str(place) != path or re.search(r"(?i)mkdir|create dir", job.output))
    if is_a_folder or os.path.exists(place):
        return lack
    return replace(lack, fix=f"First create {place}. {lack.fix}", setting="")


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


def _paths_beside(job: FailedJob) -> Iterator[Lack]:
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
                    f"Name it by its full path, {meant}, and if that takes a commit, `goalward clear` this goal.",
                    line,
                )


def _files_named(said: str, job: FailedJob) -> list[str]:
    """The project's files that the line or a traceback names, such as the script that called the program."""
    prefix = f"{job.workspace}/"
    words = re.findall(r"[\w./+-]+", said.replace(prefix, ""))
    words += re.findall(PLACE_IN_FILE, job.output.replace(prefix, ""))
    return [os.path.normpath(word) for word in words if word[0] != "/" and os.path.isfile(job.workspace / word)]
