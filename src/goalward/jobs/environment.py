"""The environment of a job: the user's own, turned from their checkout towards the workspace.

Whatever still led to the checkout, or to a folder that several trees build in, could let a check pass on other code.
"""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from goalward.git.command import NO_PROMPTS, REDIRECTS
from goalward.jobs.places import base_folders
from goalward.languages import LANGUAGES, files
from goalward.languages.jobs import INSTALLED, JOB_PATH
from goalward.projects import read_checkout
from goalward.projects.tree import ProjectTree

DROPPED = frozenset({
    # These would send git or the shell to the user's checkout.
    *REDIRECTS, "GIT_CONFIG_PARAMETERS", "GIT_REPLACE_REF_BASE", "OLDPWD", "CDPATH",
    # With this set, every `bash -c` reads ~/.bashrc, which may print into a check's output or undo its PATH.
    "SSH_CLIENT", "SSH2_CLIENT",
    # A CLI that finds its host's markers refuses to nest, or talks to the user's session.
    "CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT", "CLAUDE_CODE_SESSION_ID", "CLAUDE_PROJECT_DIR",
    "CLAUDE_ENV_FILE", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_THREAD_ID", "GEMINI_CLI",
    "GEMINI_PROJECT_DIR", "GEMINI_CLI_IDE_SERVER_PORT", "CURSOR_AGENT", "COPILOT_CLI", "OPENCODE", "OPENCODE_PID",
})  # fmt: skip
# Nobody is there to page, to edit or to type a password.
UNATTENDED = NO_PROMPTS | {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GH_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GH_PROMPT_DISABLED": "1",
}
SEPARATORS = r"""\s:=,;"'"""  # around a path in a variable

_checkout_tree = lru_cache(maxsize=8)(read_checkout)
_real_path = lru_cache(maxsize=1024)(os.path.realpath)


@dataclass(frozen=True)
class StartingJob:
    """What languages are shown as a `Job`, which describes each member."""

    workspace: str
    checkout: str
    variables: Mapping[str, str]
    checkout_tree: ProjectTree

    def place(self, usual: str) -> str:
        return usual.format_map(base_folders(self.variables))

    def read(self, path: str) -> str | None:
        if not os.path.isfile(path) or not os.access(path, os.R_OK):
            return None
        return Path(path).read_text("utf-8", "replace")


def job_environment(base: Mapping[str, str], checkout: Path, workspace: Path) -> dict[str, str]:
    checkout = checkout.resolve()
    variables = _turned_variables(base, checkout, workspace)
    job = StartingJob(str(workspace), str(checkout), dict(variables), _checkout_tree(checkout))
    programs: list[str] = []
    for language in LANGUAGES:
        variables |= language.environment(job)
        programs += language.tools.program_folders.split()
    # The workspace's folders are listed before they exist, since the job may be the one that makes them.
    path = [f"{workspace}/{folder}" for folder in (*programs, f"{INSTALLED}/bin")]
    path += [JOB_PATH, *variables.get("PATH", os.defpath).split(os.pathsep)]
    own = {
        "PATH": os.pathsep.join(dict.fromkeys(path)),
        "PWD": str(workspace),
        "GOALWARD_PYTHON": sys.executable,
        "GOALWARD_WORKSPACE": str(workspace),
        "GOALWARD_CHECKOUT": str(checkout),
    }
    return variables | UNATTENDED | own


def without_workspaces_programs(env: dict[str, str], workspace: Path) -> dict[str, str]:
    """The variables of a job that must start no program which an agent could have put in its way."""
    folders = [Path(folder) for folder in env["PATH"].split(os.pathsep)]
    outside = [str(folder) for folder in folders if folder.is_absolute() and not folder.is_relative_to(workspace)]
    return env | {"PATH": os.pathsep.join(outside)}


@lru_cache(maxsize=256)
def linked_programs(folder: str, checkout: Path) -> dict[str, Path]:
    """Where each program in a folder leads that is a link to the project's code, as `npm link` makes."""
    if not os.path.isabs(folder) or not os.path.isdir(folder) or not os.access(folder, os.R_OK):
        return {}
    found = {}
    for entry in os.scandir(folder):
        inner = _within(entry.path, checkout) if entry.is_symlink() else None
        if inner and not _holds_tools(checkout, inner.parent):
            found[entry.name] = inner
    return found


def _turned_variables(base: Mapping[str, str], checkout: Path, workspace: Path) -> dict[str, str]:
    dropped = DROPPED.union(*(language.tools.redirects.split() for language in LANGUAGES))
    search_paths = {"PATH"}.union(*(language.tools.search_paths.split() for language in LANGUAGES))
    tracks_home = _within(base.get("HOME", ""), checkout) is not None  # a repository of dotfiles
    variables = {name: value for name, value in base.items() if name not in dropped}
    for name, value in variables.items():
        if name in search_paths:
            variables[name] = _turned_search_path(value, checkout, workspace)
        elif not tracks_home:
            variables[name] = _turned_text(value, checkout, workspace)
    return variables


def _turned_search_path(value: str, checkout: Path, workspace: Path) -> str:
    """Each folder of the checkout becomes the workspace's. One that holds tools also stays, behind it."""
    entries = []
    for entry in value.split(os.pathsep):
        inner = _within(entry, checkout)
        if inner is not None:
            entries.append(str(workspace / inner))
        if inner is None or _holds_tools(checkout, inner):
            entries.append(entry)
    return os.pathsep.join(dict.fromkeys(entries))


def _turned_text(value: str, checkout: Path, workspace: Path) -> str:
    """Each path in the checkout becomes the workspace's, if that has it: `ROOT=/repo`, `CFLAGS=-I/repo/include`."""

    def turned(path: str) -> str:
        inner = _within(path, checkout)
        if inner is None or _holds_tools(checkout, inner) or not os.path.exists(workspace / inner):
            return path
        return str(workspace / inner)

    if str(checkout) not in value:
        return turned(value)  # it may lead there through a link
    start = rf"(?:^|(?<=[{SEPARATORS}])|(?<=-[A-Za-z]))"
    pattern = rf"{start}{re.escape(str(checkout))}[^{SEPARATORS}]*"
    return re.sub(pattern, lambda found: turned(found[0]), value)


def _within(path: str, checkout: Path) -> Path | None:
    """Where in the checkout an absolute path leads, if it does."""
    if not os.path.isabs(path) or not f"{_real_path(path)}/".startswith(f"{checkout}/"):
        return None
    return Path(_real_path(path)).relative_to(checkout)


def _holds_tools(checkout: Path, inner: Path) -> bool:
    """Whether the path is among the user's installed tools, and not the project's code."""
    if any(part.startswith(".") or files.has_cache_name(part) or part == "site-packages" for part in inner.parts):
        return True
    marks = " ".join(language.tools.environment_marks for language in LANGUAGES).split()
    folders = (inner, inner.parent)
    return any(os.path.exists(checkout / folder / mark) for folder in folders for mark in marks)
