"""The programs that a job could not start."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from goalward.evidence.lacks.job import ABSENT, LONGEST_LINE, PATH_IN_TEXT, FailedJob
from goalward.jobs.sandbox import within
from goalward.languages import LANGUAGES
from goalward.plan.shell import is_program
from goalward.policy.records import Lack

NOT_STARTED = (126, 127)  # the shell's statuses for a program that it could not start
PASSED_ON = r"\b(?i:error|code|status):? 12[67]\b"  # by a wrapper with a status of its own, such as make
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


def missing_programs(job: FailedJob) -> Iterator[Lack]:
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
            if (has_the_status or is_launched or name in runners) and _is_missing(name, job):
                lack = _program(name, f"{name} is not installed", line, job)
                yield replace(lack, is_doubtful=_ended_for_another(name, job))


def _ended_for_another(program: str, job: FailedJob) -> bool:
    """Whether the shell went on without the program: by a way round, or until it missed something else."""
    if job.status not in NOT_STARTED:
        return "||" in job.command
    last_line = job.lines[-1]
    return program not in last_line and re.search(ABSENT, last_line) is not None


def unstartable_files(job: FailedJob) -> Iterator[Lack]:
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


def missing_executables(job: FailedJob) -> Iterator[Lack]:
    """A program that a library keeps in a place of its own, as those that drive a browser do."""
    advice = next(filter(None, (re.search(r"\b[a-z]+(?: [\w-]+){0,3} install\b[\w -]*", one) for one in job.lines)), "")
    for line in job.lines:
        if not (re.search(NO_EXECUTABLE, line) and re.search(ABSENT, line)):
            continue
        for path in re.findall(PATH_IN_TEXT, line)[-1:]:
            if _is_absent_from_machine(path, job):
                fix = f"Install it. The output advises: {advice[0].strip()}" if advice else "Install it."
                yield Lack("tool", path, f"{path} is not installed", fix, line)


def _is_missing(program: str, job: FailedJob) -> bool:
    """A path in the workspace is the project's own, and so nothing that the machine could lack."""
    if "/" in program:
        return _is_absent_from_machine(program, job)
    is_script = "." in program and not re.fullmatch(r"[a-z+-]+[\d.]+", program)  # as in `bash new.sh`
    if is_script or program.isdigit():
        return False
    has_own_path = re.search(r"\bPATH=", job.command) is not None  # then only the shell can tell
    return has_own_path or not shutil.which(program, path=job.env.get("PATH"))


def _is_absent_from_machine(path: str, job: FailedJob) -> bool:
    own = [str(job.workspace.parent), job.env.get("TMPDIR") or str(job.workspace)]
    is_abridged = "..." in path
    return os.path.isabs(path) and not is_abridged and not within(path, own) and not os.path.exists(path)


def _program(name: str, cause: str, said: str, job: FailedJob) -> Lack:
    installers = [
        manifest for language in LANGUAGES if language.tools.program_folders for manifest in language.manifests
    ]
    fix = f"Install {name}, or have `setup` in goalward.toml do so. If it is mistyped, correct the command."
    if _is_beyond_manifests(name):
        installers = []
    else:
        fix += " If a task adds it, list that under its `files`."
    if not is_program(name) and re.search(r"\.(?:ba)?sh\b", f"{said} {job.command}"):
        installers.append("*.{sh,bash}")  # it may be a shell function that has yet to be written
    searched = [Path(folder) for folder in job.env.get("PATH", "").split(os.pathsep)]
    own = [str(folder.relative_to(job.workspace)) for folder in searched if folder.is_relative_to(job.workspace)]
    files = [os.path.join(folder, os.path.basename(name)) for folder in ("", "bin", *own)]
    return Lack("program", name, cause, fix, said, files=tuple(files), installers=tuple(installers))


def _is_beyond_manifests(name: str) -> bool:
    """Whether it is a toolchain that no set-up brings. One that fills a program folder may, as `python` in `.venv`."""
    tools = (language.tools for language in LANGUAGES)
    return any(name in each.toolchains.split() and not each.program_folders for each in tools)
