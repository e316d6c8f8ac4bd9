"""The instructions, settings and skills that a user gives their agents in a checkout, and keeps out of git.

A workspace is made from a commit, so it lacks them. Every agent gets those of all CLIs, since they read each other's.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from goalward.agents import BUILT_IN, load_driver
from goalward.git.command import fields, run_git
from goalward.languages.files import has_cache_name
from goalward.languages.globs import matches

PERSONAL = "*.local.{md,json} *.override.md"
NOT_SEARCHED = (".git", "worktrees")  # beside caches


def local_files(checkout: Path) -> list[str]:
    """The paths of such files. Other untracked files are work that the user has yet to commit, and stay out."""
    if not (checkout / ".git").exists():
        return []
    globs = " ".join(load_driver(name).local_files for name in BUILT_IN)
    untracked = ["ls-files", "-z", "--others", "--exclude-standard"]
    found = [path for path in fields(run_git(untracked, checkout)) if is_personal(path)]
    for path in fields(run_git([*untracked, "--ignored", "--directory"], checkout)):
        if not (checkout / path).is_dir():
            found.append(path)
        elif _may_hold_some(path, globs):
            found += _files_below(checkout, path)
    return sorted({path for path in found if matches(path, globs) and (checkout / path).is_file()})


def is_personal(path: str) -> bool:
    """Whether the file's name says that it is never meant for git, even where no rule ignores it."""
    return matches(path, PERSONAL)


def _may_hold_some(folder: str, globs: str) -> bool:
    """Whether an ignored folder is an agent's or lies in one, unlike `node_modules`, whose `AGENTS.md` are not ours."""
    return any(part.startswith(".") and f"{part}/" in globs for part in folder.split("/"))


def _files_below(checkout: Path, top: str) -> Iterator[str]:
    """Links are followed, since skills are often installed as links, but never twice to the same folder."""
    seen = set()
    for folder, folders, names in os.walk(checkout / top, followlinks=True):
        seen.add(os.path.realpath(folder))
        folders[:] = [name for name in folders if name not in NOT_SEARCHED and not has_cache_name(name)]
        folders[:] = [name for name in folders if os.path.realpath(f"{folder}/{name}") not in seen]
        yield from (os.path.relpath(f"{folder}/{name}", checkout) for name in names)
