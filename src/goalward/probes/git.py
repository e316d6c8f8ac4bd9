"""What a probe asks of git. A probe may run where there is no repository, so no call raises."""

from pathlib import Path

from msgspec import Struct

from goalward.errors import UserError
from goalward.git.command import run_git


class ProbedCommit(Struct, frozen=True):
    """The commit that a probe runs on."""

    commit: str
    tree: str
    edited: bool  # a tracked file has changes that are not committed


def git(*args: str, cwd: Path | None = None) -> str | None:
    """What git printed, or None if it failed."""
    try:
        return run_git(args, cwd or Path.cwd()).decode(errors="replace").removesuffix("\n")
    except UserError:
        return None


def git_names(*args: str) -> list[str]:
    """The names that a git command lists with `-z`."""
    return (git(*args) or "").split("\0")[:-1]


def current_checkout() -> ProbedCommit | None:
    names = git("rev-parse", "HEAD", "HEAD^{tree}")
    if not names:
        return None
    commit, tree = names.split()
    return ProbedCommit(commit, tree, edited=git("status", "--porcelain", "--untracked-files=no") != "")
