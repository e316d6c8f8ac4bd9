"""Which GitHub repository a remote or a name stands for."""

import os
import re
import subprocess
from pathlib import Path

from goalward.errors import UserError
from goalward.git.command import run_git
from goalward.github.api import Repository

NAME = r"(?P<name>[\w.-]+/[\w.-]+?)"
ENDING = r"(?:\.git)?/?"
WEB_URL = rf"https?://(?:[^/]*@)?(?P<host>[^/]+)/{NAME}{ENDING}"
SSH_URL = rf"\w+://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d+)?/{NAME}{ENDING}"
SCP_ADDRESS = rf"(?:[^/]*@)?(?P<host>[^/:]+):/?{NAME}{ENDING}"
HOST_AND_NAME = rf"(?:(?P<host>[\w.:-]+)/)?{NAME}"
# github.com itself, a host of its own such as ssh.github.com, or a usual SSH alias such as github.com-work.
GITHUB_COM = r"(?i)(?:[\w-]+\.)?github\.com(?:[-_][\w-]+)?"


def find_repository(given: str | None, cwd: Path | None = None) -> Repository:
    """The repository given as [HOST/]OWNER/NAME or as a URL, or else the one that the remote is."""
    text = given or os.environ.get("GH_REPO")
    if text:
        repository = _repository_named(text) or repository_at(text)
    else:
        repository = repository_at(remote_url(cwd))
    if not repository:
        raise UserError("No GitHub repository is known here.", "Name it with --repo OWNER/NAME.")
    return repository


def _repository_named(text: str) -> Repository | None:
    match = re.fullmatch(HOST_AND_NAME, text, re.ASCII)
    if not match:
        return None
    return Repository(match["host"] or _default_host(), match["name"])


def repository_at(url: str) -> Repository | None:
    """The repository at a remote's URL, or None if that is a folder or the like."""
    web = re.fullmatch(WEB_URL, url, re.ASCII)
    if web:
        return Repository(_api_host(web["host"]), web["name"])
    ssh = re.fullmatch(SSH_URL, url, re.ASCII) or re.fullmatch(SCP_ADDRESS, url, re.ASCII)
    if not ssh:
        return None
    host = _behind_ssh_alias(ssh["host"])
    if "." not in host:  # an alias that could not be resolved, as in the sandbox, which hides ~/.ssh
        host = _default_host()
    return Repository(_api_host(host), ssh["name"])


def _default_host() -> str:
    return os.environ.get("GH_HOST") or "github.com"


def _api_host(host: str) -> str:
    return "github.com" if re.fullmatch(GITHUB_COM, host) else host


def _behind_ssh_alias(host: str) -> str:
    """The real name of a host, by the user's SSH settings. `ssh -G` prints them, and makes no connection."""
    try:
        done = subprocess.run(["ssh", "-G", "--", host], capture_output=True, timeout=10, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.TimeoutExpired):
        return host
    named = re.search(r"(?m)^hostname (\S+)", done.stdout.decode(errors="replace"))
    return named[1] if named else host


def remote_url(cwd: Path | None = None) -> str:
    """The URL of the current branch's remote, or "". A check's clone has no remote, so there the engine names it."""
    if os.environ.get("GOALWARD_REMOTE"):
        return os.environ["GOALWARD_REMOTE"]
    remotes = _git(cwd, "remote").split()
    tracked = _git(cwd, "config", f"branch.{_git(cwd, 'branch', '--show-current')}.remote")
    for name in (tracked, "origin", *remotes):
        if name in remotes:
            rewritten = _git(cwd, "remote", "get-url", "--", name)  # by `insteadOf`, perhaps to a local mirror
            return rewritten if repository_at(rewritten) else _git(cwd, "config", f"remote.{name}.url")
    return ""


def _git(cwd: Path | None, *args: str) -> str:
    try:
        return run_git(args, cwd or Path.cwd()).decode(errors="replace").strip()
    except UserError:
        return ""
